"""The second process, which only a command line that is run as a program starts."""

import os
import shlex
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
import pytest

from files.samples import clinical_series
from noise_aware_denoise import DenoiseError
from noise_aware_denoise.cli.standby import Standby
from noise_aware_denoise.files import find_scans, read_scan


@dataclass
class Call:
    """Runs a line of Python in place of the engine, and tells where."""

    code: str = ""
    voxels: int = 1

    def __call__(self, progress):
        exec(self.code)
        return [os.getpid()]


@pytest.fixture
def standby():
    with closing(Standby()) as standby:
        standby.start()
        yield standby


def run_program(line):
    code = "import sys; from noise_aware_denoise.cli import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", code, *shlex.split(line)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "torch" not in done.stdout.split()
    return done.stderr


def test_a_dicom_series_gives_what_it_does_in_one_process(cli):
    clinical_series(Path("in"), 3)
    assert cli("run in one --residual one.nii")[0] == 0
    run_program("run in two --residual two.nii")
    given, one, two = (read_scan(find_scans(name)[0]).array for name in ("in", "one", "two"))
    assert np.array_equal(one, two)
    assert not np.array_equal(given, two)
    assert np.array_equal(*(nibabel.load(name).get_fdata() for name in ("one.nii", "two.nii")))


def test_the_engines_refusal_reads_as_it_does_in_one_process(cli):
    clinical_series(Path("in"), 3)
    line = "run in out.nii --cross-validate"
    status, text = cli(line)
    assert (status, run_program(line)) == (2, text)
    assert not Path("out.nii").exists()


def test_progress_arrives_whatever_libraries_print_and_closing_ends_the_process(standby, capfd):
    shown = []
    (pid,) = standby.run(
        Call("os.write(1, b'Doe'); os.write(2, b'Doe'); progress(1)"), shown.append
    )
    assert (shown, tuple(capfd.readouterr())) == ([1], ("", ""))
    assert pid != os.getpid()
    assert standby.run(Call(voxels=10**8), print) == [os.getpid()]
    if os.name == "posix":
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_a_fault_quotes_nothing_and_a_crash_is_explained(standby):
    with pytest.raises(DenoiseError, match=r"ValueError at .*test_standby\.py") as caught:
        standby.run(Call("raise ValueError('Doe')"), print)
    assert "Doe" not in str(caught.value)
    for _ in range(2):  # while it is awaited, and before it is asked
        with pytest.raises(DenoiseError, match="lack of memory"):
            standby.run(Call("os._exit(1)"), print)
