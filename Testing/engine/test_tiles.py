from itertools import pairwise

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from noise_aware_denoise.runtime.tiles import blend_tiles, pad_to, plan_tiles, stack_tiles


def blended(image, tiles, predict, batch=3):
    return blend_tiles(torch.zeros_like(image), tiles, predict, batch, lambda _: None)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    shape=st.lists(st.integers(1, 40), min_size=2, max_size=3),
    side=st.integers(8, 24),
    margin=st.integers(0, 6),
    fixed=st.booleans(),
)
def test_an_identity_network_returns_its_input(shape, side, margin, fixed):
    image = torch.rand(2, *shape, generator=torch.Generator().manual_seed(0)) + 1
    tiles = plan_tiles(shape, [side] * len(shape), margin, fixed=fixed)
    assert torch.allclose(blended(image, tiles, lambda some: stack_tiles(image, some)), image)
    sizes = {tuple(tile.of(image).shape[1:]) for tile in tiles}
    assert len(sizes) == 1 and max(*sizes) <= side
    if fixed:
        assert sizes == {tuple(min(length, side) for length in shape)}


@pytest.mark.parametrize("length", [800, 1312, 2912, 6400])
def test_tiles_keep_to_the_networks_stride(length):
    windows = [tile.window[0] for tile in plan_tiles([length], [768], 16, multiple=32)]
    assert all(window.start % 32 == window.stop % 32 == 0 for window in windows)
    assert all(a.stop - b.start >= 32 for a, b in pairwise(windows))
    assert windows[-1].stop == length


def test_the_batch_shrinks_when_memory_runs_out():
    image, sizes = torch.rand(1, 60, 60), []

    def predict(some):
        sizes.append(len(some))
        if len(some) > 2:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        return stack_tiles(image, some)

    result = blended(image, plan_tiles((60, 60), (20, 20), 2), predict, batch=8)
    assert sizes[:4] == [8, 4, 2, 2]
    assert torch.allclose(result, image)


def test_padding_mirrors_even_a_tiny_image():
    assert pad_to(torch.tensor([[1.0, 2, 3]]), 8).tolist() == [[1, 2, 3, 2, 1, 2, 3, 2]] * 8
