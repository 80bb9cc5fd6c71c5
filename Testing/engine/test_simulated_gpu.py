"""A GPU simulated on the CPU: tensors carry a device label, and torch's rules on it hold."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from noise_aware_denoise import denoise, estimate_noise, self_check
from noise_aware_denoise.models.catalogue import CATALOGUE, find_model
from noise_aware_denoise.models.loading import Model, load_model
from noise_aware_denoise.runtime import runner, verification
from noise_aware_denoise.runtime.device import CPU

Tensor = torch.Tensor
MAY_MIX_DEVICES = {
    "copy_",
    "view_as",
    "expand_as",
    "__deepcopy__",
    "_has_compatible_shallow_copy_type",
}


def device_of(tensor):
    return getattr(tensor, "simulated_device", CPU)


class SimulatedGpu(TorchFunctionMode):
    def __init__(self, device):
        super().__init__()
        self.device, self.faulty, self.cpu_convolutions = torch.device(device), None, 0

    def __torch_function__(self, function, _, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = getattr(function, "__name__", "")
        if function == Tensor.device.__get__:
            return device_of(args[0])
        if function == Tensor.data.__set__:
            args[0].simulated_device = device_of(args[1])
            return function(*args)
        if name in ("to", "cpu"):
            kwargs.pop("copy", None)  # which the parser refuses
            target, dtype, *_ = (
                torch._C._nn._parse_to(*args[1:], **kwargs) if name == "to" else (CPU, None)
            )
            target = target or device_of(args[0])
            moved = args[0].to(dtype=dtype, copy=target != device_of(args[0]))
            return self.label(moved, target)

        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        on_gpu = any(device_of(tensor) != CPU for tensor in tensors)
        if on_gpu:
            self.check(name, tensors)
        target = self.device if on_gpu else CPU
        if kwargs.get("device") is not None:
            target, kwargs["device"] = torch.device(kwargs["device"]), CPU
        self.cpu_convolutions += name.startswith("conv") and not on_gpu
        result = function(*args, **kwargs)
        if on_gpu and name == self.faulty:
            result = result.roll(1, -1)
        if name in ("copy_", "__deepcopy__"):
            return result
        tree_map(lambda leaf: isinstance(leaf, Tensor) and self.label(leaf, target), result)
        return result

    def check(self, name, tensors):
        assert name not in ("numpy", "__array__"), "numpy cannot read a GPU's tensor"
        if name in ("__getitem__", "__setitem__"):  # indices may be on the CPU
            assert device_of(tensors[0]) != CPU, "a CPU tensor is indexed or set from the GPU"
        elif name not in MAY_MIX_DEVICES:
            strays = [tensor for tensor in tensors if device_of(tensor) == CPU and tensor.ndim]
            assert not strays, f"{name} mixes devices"

    def label(self, tensor, device):
        assert device.type != "mps" or tensor.dtype != torch.float64, "Apple's GPU has no float64"
        tensor.simulated_device = device
        return tensor


@pytest.fixture
def gpu(request, monkeypatch):
    """CUDA holds the whole scan, and Apple's GPU is sent tiles."""
    mode = SimulatedGpu(getattr(request, "param", "mps"))
    card = SimpleNamespace(total_memory=2**34)
    for module in (runner, self_check):
        monkeypatch.setattr(
            module, "choose_device", lambda name="auto": (CPU if name == "cpu" else mode.device, [])
        )
    monkeypatch.setattr(runner, "fastest_precision", lambda _: torch.float32)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "simulated")
    verification.forget_verdicts()
    runner._prepared.cache_clear()
    with mode:
        yield mode
    verification.forget_verdicts()
    runner._prepared.cache_clear()


@pytest.fixture
def scans(radiograph, series):
    return {"panoramic": radiograph[1][:64, :64], "dwi": series[1].signal[:24, :24, 3:5, :9]}


@pytest.mark.parametrize("gpu", ["cuda", "mps"], indirect=True)
def test_the_simulation_catches_a_tensor_left_behind(gpu):
    with pytest.raises(AssertionError, match="mixes devices"):
        torch.ones(3, device=gpu.device).sqrt() + torch.ones(3)
    with pytest.raises(AssertionError, match="numpy"):
        torch.ones(3).to(gpu.device)[1:].numpy()


@pytest.mark.parametrize("gpu", ["cuda", "mps"], indirect=True)
@pytest.mark.parametrize("entry", CATALOGUE, ids=lambda entry: entry.name)
def test_no_tensor_is_left_on_the_wrong_device(gpu, scans, entry):
    scan = scans[entry.kind]
    options = {"mask": np.indices(scan.shape[:3])[0] > 5}
    if entry.takes_noise_level:
        options["noise_level"] = np.full(scan.shape[:3], 0.05 * scan.max())
    unusual = scan
    if entry.kind == "dwi":  # signed, with a copy, a volume passed through and a level for each
        unusual = scan[..., [0, 1, 2, 2, 3, 4]] - scan.mean()
        options.update(passthrough=[5], noise_level=np.full(6, 0.05 * scan.max()))
    for array, given in ((scan, {}), (unusual, options)):
        result = denoise(array, entry.kind, entry.name, **given)
        expected = denoise(array, entry.kind, entry.name, device="cpu", **given)
        assert result.device == gpu.device.type
        assert np.allclose(result.image, expected.image, atol=1e-3 * scan.max())
    assert estimate_noise(scan, entry.kind, entry.name).sigma > 0


@pytest.mark.parametrize("gpu", ["cuda"], indirect=True)
def test_a_large_card_takes_a_series_tiles_together_with_the_same_result(gpu, scans):
    model, scan = load_model(find_model("dwi")), scans["dwi"]
    tiled = Model("tiled", replace(model.spec, tile=8), model.network)
    together, singly = [], []
    result = denoise(scan, "dwi", tiled, progress=together.append)
    expected = denoise(scan, "dwi", tiled, progress=singly.append, device="cpu")
    assert result.device == "cuda" and len(together) < len(singly)
    assert np.allclose(result.image, expected.image, atol=1e-4 * scan.max())


@pytest.mark.parametrize("gpu", ["cuda"], indirect=True)
@pytest.mark.parametrize("slowest_first", [(0, 1, 2, 3), (3, 2, 1, 0), (2, 1, 0, 3)])
def test_a_series_comes_back_from_the_card_in_its_own_memory_order(gpu, scans, slowest_first):
    stored = np.ascontiguousarray(scans["dwi"].transpose(slowest_first), np.float32)
    scan = stored.transpose(np.argsort(slowest_first))
    result, expected = denoise(scan, "dwi"), denoise(scans["dwi"], "dwi", device="cpu")
    assert result.device == "cuda"
    assert result.image.strides == result.residual.strides == scan.strides
    assert np.allclose(result.image, expected.image, atol=1e-4 * scan.max())
    assert np.array_equal(result.residual, scan - result.image)


@pytest.mark.parametrize(
    ("kind", "operation"), [("dwi", "pad"), ("dwi", "conv3d"), ("panoramic", "conv2d")]
)
def test_a_gpu_that_is_silently_wrong_yields_to_the_cpu(gpu, scans, kind, operation):
    gpu.faulty = operation
    result = denoise(scans[kind], kind)
    assert result.device == "cpu" and "the GPU's result was wrong" in result.warnings[0]
    assert np.array_equal(result.image, denoise(scans[kind], kind, device="cpu").image)

    gpu.faulty = None
    verification._verdicts.clear()  # as in a new process
    assert denoise(scans[kind], kind).device == "cpu"


def test_each_tile_shape_is_compared_once_even_by_a_later_process(gpu, radiograph):
    def is_compared(image):
        gpu.cpu_convolutions = 0
        assert denoise(image, "panoramic").device == "mps"
        verification._verdicts.clear()
        return gpu.cpu_convolutions > 0

    image = radiograph[1]
    assert is_compared(image[:64, :64]) and not is_compared(image[64:128, :64])
    assert is_compared(image[:64, :192])


def test_a_cache_that_cannot_be_written_stops_nothing(gpu, scans, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "file"))
    assert denoise(scans["panoramic"], "panoramic").device == "mps"


def test_the_self_check_names_each_model_that_fails(gpu, monkeypatch):
    monkeypatch.setattr(self_check, "_SIDE", 32)
    gpu.faulty = "conv3d"
    lines = dict(zip((entry.name for entry in CATALOGUE), self_check.check_models(), strict=True))
    assert "mps FAILED" in lines["dwi"] and "differs by 0.000" in lines["panoramic"]
