import json
import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc")

# A process of its own, since earlier tests leave holes in the heap.
PRELUDE = """
import resource
import numpy as np
from noise_aware_denoise.runtime.memory import keep_freed_memory

def megabytes(field):
    with open("/proc/self/statm") as counts:
        return int(counts.read().split()[field]) * resource.getpagesize() / 2**20

def tile():  # not torch's, whose aligned blocks fragment the heap differently in each process
    return [np.ones(20 * 2**20, np.uint8) for _ in range(10)]
"""


def printed_by(code):
    return json.loads(subprocess.check_output([sys.executable, "-c", PRELUDE + code]))


def test_a_tiles_memory_is_kept_for_the_next_until_the_run_ends():
    reserved, *kept, left = printed_by("""
start = megabytes(1)
with keep_freed_memory():
    resident = [megabytes(1)]
    for _ in range(5):
        tile()
        resident.append(megabytes(1))
print([each - start for each in (*resident, megabytes(1))])
""")
    assert reserved < 50
    assert all(190 < each < 250 for each in kept)
    assert left < 50


def test_a_limit_on_address_space_does_not_stop_a_small_run():
    total = printed_by("""
limit = int((megabytes(0) + 150) * 2**20)
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
with keep_freed_memory():
    print(int(np.ones(2**20).sum()))
""")
    assert total == 2**20
