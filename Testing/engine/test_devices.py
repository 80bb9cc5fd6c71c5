from dataclasses import replace

import numpy as np
import pytest
import torch

from noise_aware_denoise import DenoiseError, denoise
from noise_aware_denoise.filters import box_mean
from noise_aware_denoise.models.catalogue import CATALOGUE, find_model
from noise_aware_denoise.models.loading import Model, load_model
from noise_aware_denoise.runtime import device, runner
from noise_aware_denoise.runtime.precision import fastest_precision

EVERY_MODEL = pytest.mark.parametrize("entry", CATALOGUE, ids=lambda entry: entry.name)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture
def disagreement(radiograph, series, rms, monkeypatch):
    """How far a run lies from float32 on the CPU, as a share of the noise."""

    def measure(entry, on, precision=None):
        scan, sigma = radiograph[1][:200, :200], 6
        if entry.name == "naada":
            scan, sigma = scan + np.random.default_rng(0).normal(0, 30, scan.shape), 30
        elif entry.kind == "dwi":
            scan, sigma = series[1].signal[:, :, 3:5, :9], series[1].sigma
        if precision:
            monkeypatch.setattr(runner, "fastest_precision", lambda _: precision)
        result = denoise(scan, entry.kind, entry.name, device=on)
        assert result.device == on
        monkeypatch.setattr(runner, "fastest_precision", lambda _: torch.float32)
        return rms(result.image - denoise(scan, entry.kind, entry.name, device="cpu").image) / sigma

    return measure


class Overflowing(torch.nn.Module):
    """Halves its input, by way of a number that half precision cannot hold."""

    def forward(self, image):
        large = torch.full((1, 1, 1, 1), 1e6, device=image.device)
        return torch.nn.functional.conv2d(image, large).float() / 2e6


@EVERY_MODEL
@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_half_precision_agrees_with_float32(disagreement, entry, precision):
    assert 0 < disagreement(entry, "cpu", precision) < 0.1


@needs_cuda
@EVERY_MODEL
def test_cuda_agrees_with_the_cpu(disagreement, entry):
    assert disagreement(entry, "cuda") < 0.1


@needs_cuda
@pytest.mark.parametrize("shape", [(2, 40), (3, 2, 17, 9)])
def test_cudas_box_mean_and_its_gradient_are_the_cpus(shape):
    image, weight = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))

    def on(device):
        given = image.to(device).requires_grad_()
        mean = box_mean(given, 13)
        return torch.stack([mean, *torch.autograd.grad(mean, given, weight.to(device))]).cpu()

    torch.testing.assert_close(on("cuda"), on("cpu"))


@needs_cuda
def test_cuda_agrees_with_the_cpu_on_a_series_of_many_tiles(series, rms):
    noisy, model = series[1], load_model(find_model("dwi"))
    tiled = Model("tiled", replace(model.spec, tile=12), model.network)
    on_gpu, on_cpu = (
        denoise(noisy.signal, "dwi", tiled, bvals=noisy.bvals, device=on) for on in ("cuda", "cpu")
    )
    assert on_gpu.device == "cuda"
    assert rms(on_gpu.image - on_cpu.image) < 0.1 * noisy.sigma


@pytest.mark.parametrize("on", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_an_overflow_in_half_precision_is_rerun_in_float32(radiograph, monkeypatch, on):
    monkeypatch.setattr(runner, "fastest_precision", lambda _: torch.float16)
    model = Model("overflowing", load_model(find_model("naada")).spec, Overflowing())
    image = radiograph[1].astype(np.float32)
    result = denoise(image, "panoramic", model, device=on)
    assert np.allclose(result.image, (image + image.min()) / 2, atol=0.2)


def test_weights_that_give_nan_are_an_error(radiograph):
    broken = torch.nn.Conv2d(1, 1, 1)
    broken.bias.data.fill_(np.nan)
    with pytest.raises(DenoiseError, match="no valid result"):
        denoise(
            radiograph[1], "panoramic", Model("x", load_model(find_model("naada")).spec, broken)
        )


def test_a_device_out_of_memory_yields_to_the_cpu(monkeypatch):
    def work(given):
        if given.device.type == "cuda":
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        return "done"

    monkeypatch.setattr(runner, "choose_device", lambda _: (torch.device("cuda"), []))
    monkeypatch.setattr(runner, "fastest_precision", lambda _: torch.float32)
    outcome = runner.run_safely(load_model(find_model("naada")), "auto", work)
    assert outcome == ("done", device.CPU, ["Ran on the CPU: the GPU ran out of memory."])


@needs_cuda
@pytest.mark.parametrize(("megabytes", "expected"), [(450, "cuda"), (20, "cpu")])
def test_a_full_gpu_shrinks_the_batch_then_yields_to_the_cpu(radiograph, rms, megabytes, expected):
    image = np.tile(radiograph[1], (6, 8))
    torch.cuda.reset_peak_memory_stats()
    roomy = denoise(image, "panoramic", device="cuda")
    assert torch.cuda.max_memory_allocated() > 1e6 * megabytes
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 1e6 * megabytes
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        result = denoise(image, "panoramic", device="cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert result.device == expected
    assert any("ran out of memory" in text for text in result.warnings) == (expected == "cpu")
    assert rms(result.image - roomy.image) < 0.6


def test_a_card_without_kernels_is_passed_over_with_the_reason(monkeypatch):
    def no_kernel(*_, device):
        raise RuntimeError("CUDA error: no kernel image is available\nmore lines")

    monkeypatch.setattr(device, "_why_absent", lambda _: None)
    monkeypatch.setattr(device.torch, "ones", no_kernel)
    chosen, (warning,) = device.choose_device("auto")
    assert chosen.type == "cpu" and "no kernel image is available)" in warning


def test_a_processor_held_to_avx2_gets_float32(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "avx2")
    assert fastest_precision(torch.device("cpu")) == torch.float32


@pytest.mark.parametrize("allocate", [torch.empty, np.empty])
def test_running_out_of_memory_on_the_cpu_is_one_error(radiograph, allocate):
    class Greedy(torch.nn.Module):
        def forward(self, _):
            return allocate(2**55)

    model = Model("greedy", load_model(find_model("naada")).spec, Greedy())
    with pytest.raises(DenoiseError, match="not enough memory"):
        denoise(radiograph[1], "panoramic", model, device="cpu")
