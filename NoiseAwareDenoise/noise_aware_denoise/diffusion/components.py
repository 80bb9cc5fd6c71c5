"""The mixtures of volumes that the diffusion networks work on.

They are principal components, all of them kept. No rank is chosen, and the noise level comes from
a network, never from the eigenvalues.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ..filters import full_precision
from .tissue import tissue

MEANS = 2  # a basis starts with the weighted and the unweighted mean
GROUP_SIZE = 5  # components a group: the five that a diffusion tensor adds to a shell's mean
_MOST_PROBES = 4
_USUAL_SPREAD = 3  # sound volumes' unexplained variances lie within this factor of their median


def mix(matrix: Tensor, volumes: Tensor) -> Tensor:
    """Apply (N, K, V) matrices across the volumes of (N, V, slices, rows, columns) series."""
    shape = (*matrix.shape[:2], *volumes.shape[2:])
    with full_precision(volumes):  # a lone product runs faster than a batch of one
        return (matrix.squeeze(0) @ volumes.flatten(2).squeeze(0)).view(shape)


def tissue_moments(sample: Tensor) -> Tensor:
    """The mean products, over tissue, of (N, V, voxels) with a row of ones after the volumes.

    The result is (N, V + 1, V + 1), so its last column holds the means. Float64, on the CPU.
    """
    inside = tissue(sample)[:, None]
    rows = (functional.pad(sample, (0, 0, 0, 1), value=1.0) * inside).double()
    return (rows @ rows.mT / inside.sum(-1, keepdim=True).clamp(min=1)).cpu()


def component_basis(moments: Tensor, unweighted: list[int]) -> tuple[Tensor, Tensor]:
    """Return the basis and variances that `DiffusionNetwork` takes, from `tissue_moments`.

    What is taken from a component is taken from all its volumes, and a group shares one filter. So
    a corrupted volume enters no mixture: it is a component by itself, in a group after the others.
    """
    products, means = moments[:, :-1, :-1], moments[:, :-1, -1].abs() + 1e-9
    is_unweighted = torch.zeros_like(means)
    is_unweighted[:, unweighted] = 1
    corrupted = _corrupted_volumes(products, unweighted)
    sound = (~corrupted).double()
    leading = torch.stack([means * (1 - is_unweighted) * sound, means * is_unweighted], 1)
    leading = functional.normalize(leading, dim=-1, eps=1e-30)
    # A negative variance sorts the corrupted volumes last, where their rows become padding.
    mixed = products * sound[:, None] * sound[..., None] + torch.diag_embed(sound - 1)
    rest = _components_beside(mixed, leading[:, : 2 if unweighted else 1])
    rest = (
        rest * (torch.arange(rest.shape[1]) < rest.shape[1] - corrupted.sum(1)[:, None])[..., None]
    )
    first = (~corrupted).byte().argsort(dim=1, stable=True)[:, : int(corrupted.sum(1).max())]
    alone = functional.one_hot(first, means.shape[1]) * corrupted[:, None]
    basis = torch.cat([leading, _in_groups(rest, least=1), _in_groups(alone.double())], 1)
    variances = ((basis @ products) * basis).sum(-1).clamp(min=1e-6)
    variances[:, MEANS:] *= basis[:, MEANS:].any(-1)
    return basis.float(), variances.float()


def probe_mixtures(moments: Tensor, shell: list[int]) -> Tensor:
    """(N, 1 + P, V) weights: a shell's mean, then the contrasts in it that hold least anatomy."""
    products, means = moments[:, shell][:, :, shell], moments[:, shell, -1].abs() + 1e-9
    mean = functional.normalize(means[:, None], dim=-1, eps=1e-30)
    count = len(shell)
    # The very weakest contrast is left out: a computed trace image empties it of noise too.
    end = count - 1 if count < 4 else int(0.9 * (count - 1))
    probes = _components_beside(products, mean)[:, max(end // 2, end - _MOST_PROBES) : end]
    mixtures = moments.new_zeros(len(moments), 1 + max(probes.shape[1], 1), moments.shape[1] - 1)
    mixtures[..., shell] = torch.cat([mean / math.sqrt(count), probes if count > 1 else mean], 1)
    return mixtures.float()


def _corrupted_volumes(products: Tensor, unweighted: list[int]) -> Tensor:
    """(N, V): the weighted volumes that a regression on all the others explains unusually badly."""
    count = products.shape[1]
    weighted = [volume for volume in range(count) if volume not in unweighted]
    corrupted = torch.zeros(len(products), count, dtype=torch.bool)
    if len(weighted) >= 2 * GROUP_SIZE:  # fewer directions cannot explain each other
        ridge = (1e-9 * products.mean((1, 2), keepdim=True).abs() + 1e-30) * torch.eye(count)
        unexplained = 1 / torch.linalg.inv(products + ridge).diagonal(dim1=1, dim2=2)[:, weighted]
        usual = unexplained.median(1, keepdim=True).values
        corrupted[:, weighted] = unexplained > _USUAL_SPREAD * usual
    return corrupted


def _in_groups(rows: Tensor, least: int = 0) -> Tensor:
    """Pad (N, K, V) rows with zeros to whole groups."""
    groups = max(least, math.ceil(rows.shape[1] / GROUP_SIZE))
    return functional.pad(rows, (0, 0, 0, groups * GROUP_SIZE - rows.shape[1]))


def _components_beside(products: Tensor, taken: Tensor) -> Tensor:
    """The principal components at right angles to the rows of `taken`, strongest first."""
    free = torch.linalg.qr(taken.mT, mode="complete").Q[..., taken.shape[1] :]
    vectors = torch.linalg.eigh(free.mT @ products @ free).eigenvectors
    return (free @ vectors.flip(-1)).mT
