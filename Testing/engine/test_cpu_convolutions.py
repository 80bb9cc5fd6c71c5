import copy

import pytest
import torch

from noise_aware_denoise.networks.residual_unet import ResidualUNet, convolution
from noise_aware_denoise.runtime.cpu_convolutions import (
    WinogradAcrossSlices,
    use_planar_convolutions,
)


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
def test_a_network_gives_the_same_result_and_is_unchanged_in_bfloat16():
    torch.manual_seed(0)
    network, features = ResidualUNet(3, (4, 8)), torch.randn(2, 4, 7, 8, 8)
    use_planar_convolutions(fast := copy.deepcopy(network))
    assert sum(isinstance(layer, WinogradAcrossSlices) for layer in fast.modules()) == 4
    torch.testing.assert_close(fast(features), network(features), atol=1e-4, rtol=0)
    with torch.autocast("cpu", torch.bfloat16):  # whose rounding the transforms would magnify
        assert torch.equal(fast(features), network(features))
