import copy

import pytest
import torch

from noise_aware_denoise.models.catalogue import find_model
from noise_aware_denoise.models.loading import load_model
from noise_aware_denoise.networks.residual_unet import ResidualUNet, convolution
from noise_aware_denoise.runtime.cpu_convolutions import (
    WinogradAcrossSlices,
    WithinSlices,
    use_planar_convolutions,
)
from noise_aware_denoise.runtime.device import CPU
from noise_aware_denoise.runtime.runner import Runner


@pytest.mark.parametrize("slices", range(1, 11))
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last_3d])
@torch.inference_mode()
def test_winograd_gives_the_direct_result_for_any_number_of_slices(slices, layout):
    torch.manual_seed(slices)
    direct = convolution(3, 5, 7, depth=3)
    features = torch.randn(2, 5, slices, 6, 9).contiguous(memory_format=layout)
    found = WinogradAcrossSlices(direct)(features)
    torch.testing.assert_close(found, direct(features), atol=2e-5, rtol=0)


@torch.inference_mode()
def test_a_network_gives_the_same_result():
    torch.manual_seed(0)
    network, features = ResidualUNet(3, (4, 8)), torch.randn(2, 4, 7, 8, 8)
    use_planar_convolutions(fast := copy.deepcopy(network))
    assert sum(isinstance(layer, WinogradAcrossSlices) for layer in fast.modules()) == 4
    torch.testing.assert_close(fast(features), network(features), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("precision", "planar"), [(torch.float32, True), (torch.bfloat16, False)])
def test_only_float32_takes_the_transforms(precision, planar):
    network = Runner(load_model(find_model("dwi", "dwi")), CPU, precision).network
    for kind in (WinogradAcrossSlices, WithinSlices):
        assert any(isinstance(layer, kind) for layer in network.modules()) == planar
