import copy

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch import nn

from noise_aware_denoise.networks.naada import Naada, NoiseAwareAttention, noise_map


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_feature_maps_have_the_published_sizes():
    network, shapes = Naada(width=2), []
    for stage in (*network.encoder, network.attention, *network.decoder, network.output):
        stage.register_forward_hook(lambda _, __, output: shapes.append(output.shape[1:]))
    network(torch.rand(1, 1, 224, 224))
    channels, sides = (2, 4, 8, 16, 32, 32, 16, 8, 4, 2, 1), (224, 114, 60, 32, 32)
    sides = (*sides, 32, 32, 60, 114, 224, 224)
    assert shapes == [(count, side, side) for count, side in zip(channels, sides, strict=True)]


def test_the_papers_width_has_twenty_million_parameters():
    with torch.device("meta"):
        count = sum(parameter.numel() for parameter in Naada().parameters())
    assert count == pytest.approx(20e6, rel=0.02)


def test_the_noise_map_is_the_local_deviation():
    features = torch.randn(1, 2, 9, 10)
    values = features.numpy()
    detail = values - ndimage.uniform_filter(values, (1, 1, 3, 3))
    expected = np.sqrt(ndimage.uniform_filter(detail**2, (1, 1, 3, 3)) + 1e-6)
    inside = np.s_[..., 2:-2, 2:-2]
    np.testing.assert_allclose(noise_map(features)[inside], expected[inside], rtol=1e-4)
    np.testing.assert_allclose(noise_map(torch.full((1, 1, 4, 4), 5.0)), 1e-3, rtol=1e-4)


@pytest.mark.parametrize("noise_aware", [True, False])
@torch.no_grad()
def test_attention_follows_its_formula(noise_aware):
    attention, features = NoiseAwareAttention(12, 3, noise_aware), torch.randn(2, 12, 4, 5)
    if noise_aware:
        attention.gamma.fill_(2.5)
    for image, result in zip(features, attention(features), strict=True):
        query, key, value = attention.query_key_value(image.flatten(1).T).split(12, 1)
        if noise_aware:
            query = query + 2.5 * attention.noise_query(noise_map(image[None])[0].flatten(1).T)
        heads = []
        for head in (slice(0, 4), slice(4, 8), slice(8, 12)):
            scores = torch.exp(query[:, head] @ key[:, head].T / 4**0.5)
            heads.append(scores / scores.sum(1, keepdim=True) @ value[:, head])
        torch.testing.assert_close(result.flatten(1).T, attention.projection(torch.cat(heads, 1)))


def test_ada_lacks_only_the_noise_query():
    full = Naada(width=2).state_dict()
    torch.manual_seed(0)
    plain = Naada(width=2, noise_aware=False).state_dict()
    extra = {"attention.gamma", "attention.noise_query.weight", "attention.noise_query.bias"}
    assert set(full) - set(plain) == extra
    assert all(torch.equal(full[name], plain[name]) for name in plain)


@torch.no_grad()
def test_folding_batch_norm_keeps_the_result():
    network, image = Naada(width=4), torch.rand(2, 1, 24, 40)
    for _ in range(20):  # moves the statistics away from their initial values
        network(image)
    fused = copy.deepcopy(network.eval())
    fused.fuse_for_inference()
    assert not any(isinstance(module, nn.BatchNorm2d) for module in fused.modules())
    torch.testing.assert_close(fused(image), network(image))


def test_the_result_is_float32_under_autocast():
    with torch.autocast("cpu", torch.bfloat16):
        assert Naada(width=2)(torch.rand(1, 1, 16, 16)).dtype == torch.float32
