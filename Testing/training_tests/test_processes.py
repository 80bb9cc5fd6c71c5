"""train.py as users start it: killed, under torchrun, and with few libraries installed."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from noise_aware_denoise.models.spec import read_spec
from training.prepare import prepare

TRAIN = str(Path(__file__).resolve().parents[2] / "training" / "train.py")
ENVIRONMENT = {**os.environ, "OMP_NUM_THREADS": "1"}
ABSENT = "scipy PIL nibabel pydicom nrrd SimpleITK skimage matplotlib tqdm tensorboard einops"


@pytest.fixture(autouse=True)
def one_thread():
    """The order of a sum depends on the number of threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def test_a_killed_run_resumes_exactly(tmp_path, tiny_arguments, train_tiny):
    command = [sys.executable, TRAIN, *tiny_arguments(tmp_path / "killed", "--steps", 120)]
    weights = tmp_path / "killed" / "tiny" / "tiny.safetensors"
    with subprocess.Popen(command, env=ENVIRONMENT) as process:
        while process.poll() is None and not (
            weights.exists() and read_spec(weights).recipe["reached"]["steps"] >= 12
        ):
            time.sleep(0.01)
        process.kill()
    state = torch.load(weights.with_name("resume.pt"), weights_only=True)
    assert 0 < state["progress"]["step"] < 120

    runs = [train_tiny(tmp_path / name, "--steps", 120) for name in ("killed", "whole")]
    resumed, whole = (torch.load(run.with_name("resume.pt"), weights_only=True) for run in runs)
    torch.testing.assert_close(resumed["learner"], whole["learner"], rtol=0, atol=0)
    torch.testing.assert_close(*map(load_file, runs), rtol=0, atol=0)


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named for Linux")
def test_two_processes_learn_what_one_does(tmp_path, tiny_arguments, train_tiny):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run(
        [*launcher, *loopback, TRAIN, *tiny_arguments(tmp_path / "two")],
        env={**ENVIRONMENT, "GLOO_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=300,
    )
    alone = train_tiny(tmp_path / "one", "--set", "training.accumulate=2")
    together = tmp_path / "two" / "tiny" / "tiny.safetensors"
    assert read_spec(together).recipe["reached"]["processes"] == 2
    two, one = (
        torch.load(run.with_name("resume.pt"), weights_only=True)["learner"]["network"]
        for run in (together, alone)
    )
    # Batch norm's running statistics are of the first process's share of each batch.
    for name in (name for name in one if "running" not in name and "tracked" not in name):
        torch.testing.assert_close(two[name], one[name], rtol=1e-4, atol=1e-5)


def test_a_cache_needs_no_image_library(tmp_path, radiographs, tiny_arguments, train_tiny):
    prepare(["panoramic", str(radiographs), str(tmp_path / "cache")])
    script = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({ABSENT.split()}));"
        "import training.tasks.rician_slices;"
        f"runpy.run_path({TRAIN!r}, run_name='__main__')"
    )
    options = ("--data", tmp_path / "cache", "--set", "training.tensorboard=true")
    subprocess.run(
        [sys.executable, "-c", script, *tiny_arguments(tmp_path / "bare", *options)],
        env=ENVIRONMENT,
        cwd=Path(TRAIN).parents[1],
        check=True,
    )
    from_cache = load_file(tmp_path / "bare" / "tiny" / "tiny.safetensors")
    torch.testing.assert_close(from_cache, load_file(train_tiny(tmp_path)), rtol=0, atol=0)
