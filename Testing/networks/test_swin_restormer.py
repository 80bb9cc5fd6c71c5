import itertools

import pytest
import torch
from torch.nn import functional as F

from noise_aware_denoise.networks.restormer_block import ChannelAttention, RestormerBlock
from noise_aware_denoise.networks.swin_block import SwinBlock, WindowAttention
from noise_aware_denoise.networks.swin_restormer import SwinRestormer


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def cuts(length, shifted):
    edges = sorted({0, length, *range(4 * shifted, length, 8)})
    return [slice(*pair) for pair in itertools.pairwise(edges)]


@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("shape", [(16, 24), (8, 8)])
@torch.no_grad()
def test_window_attention_follows_its_formula(shifted, shape):
    """Written with no rolling and no mask: shifted windows are simply cut short at the edges."""
    attention, features = WindowAttention(6, 2, shifted), torch.randn(2, *shape, 6)
    table = attention.position_bias.normal_().view(2, 15, 15)
    result = attention(features)
    for window in itertools.product(range(2), cuts(shape[0], shifted), cuts(shape[1], shifted)):
        pixels = features[window]
        rows, columns = torch.cartesian_prod(*map(torch.arange, pixels.shape[:2])).T
        bias = table[:, rows[:, None] - rows + 7, columns[:, None] - columns + 7]
        query, key, value = attention.query_key_value(pixels.flatten(0, 1)).split(6, 1)
        heads = [
            torch.softmax(query[:, part] @ key[:, part].T / 3**0.5 + bias[head], 1) @ value[:, part]
            for head, part in enumerate((slice(0, 3), slice(3, 6)))
        ]
        expected = attention.projection(torch.cat(heads, 1))
        torch.testing.assert_close(result[window].flatten(0, 1), expected)


def test_the_mask_keeps_opposite_edges_apart():
    features = torch.randn(1, 16, 16, 4, requires_grad=True)
    WindowAttention(4, 2, shifted=True)(features)[0, 0, 0].sum().backward()
    seen = features.grad[0].abs().sum(-1) > 0
    assert seen[:4, :4].all()
    assert seen.sum() == 16


@torch.no_grad()
def test_channel_attention_follows_its_formula():
    attention, features = ChannelAttention(6, 2), torch.randn(2, 5, 7, 6)
    attention.temperature.copy_(torch.tensor([2.0, 5.0]).view(2, 1, 1))
    query, key, value = (
        part(features).flatten(1, 2).mT.unflatten(1, (2, 3))
        for part in (attention.query, attention.key, attention.value)
    )
    cosines = F.normalize(query, dim=-1) @ F.normalize(key, dim=-1).mT
    mixed = torch.softmax(cosines * attention.temperature, -1) @ value
    expected = attention.projection(mixed.flatten(1, 2).mT)
    torch.testing.assert_close(attention(features).flatten(1, 2), expected)


def test_the_layers_are_the_published_ones():
    network = SwinRestormer()
    attentions = [block.attention[1] for block in network.encoder]
    assert [(one.shifted, one.heads) for one in attentions] == [(False, 4), (True, 4), (False, 4)]
    assert (network.embedding.in_channels, network.embedding.out_channels) == (2, 64)
    later = [*network.bottleneck, *network.refinement]
    assert [type(block) for block in later] == [RestormerBlock] * 3


@pytest.mark.parametrize(("blocks", "kind"), [("swin", SwinBlock), ("restormer", RestormerBlock)])
def test_an_ablation_has_one_kind_of_block_at_equal_depth(blocks, kind):
    network = SwinRestormer(8, blocks=blocks)
    found = [*network.encoder, *network.bottleneck, *network.refinement]
    assert [type(block) for block in found] == [kind] * 6


@torch.no_grad()
def test_sigma_is_heeded_as_a_number_or_as_a_map():
    network, image = SwinRestormer(8), torch.rand(2, 1, 16, 24)
    network.noise.weight.normal_()
    sigma = torch.tensor([0.05, 0.1]).view(2, 1, 1, 1)
    result = network(image, sigma)
    assert torch.equal(result, network(image, sigma.expand_as(image).clone()))
    assert (result - network(image, 2 * sigma)).abs().mean() > 0.01


def test_autocast_does_not_round_the_image():
    image = torch.rand(1, 1, 8, 8)
    with torch.autocast("cpu", torch.bfloat16):  # untrained, it predicts no noise
        assert torch.equal(SwinRestormer(8)(image, torch.full((1, 1, 1, 1), 0.1)), image)
