"""A loss with no reference: how well denoised volumes predict raw ones that were withheld.

Real series hold noise that no simulation has, and are too noisy to be references at their own SNR.
A withheld volume shares their anatomy and none of their noise, so it is a true target.
"""

from typing import Any

import torch
from torch import Tensor

from noise_aware_denoise.diffusion.components import MEANS, mix
from noise_aware_denoise.filters import full_precision, upsample
from noise_aware_denoise.networks.dwi.noise_estimator import CELL
from training.transforms.base import Batch

KEYS = ("series", "withheld", "inserted", "basis", "probes", "weight", "emphasis")
_RIDGE = 0.1  # sigmas squared; without it, a network could pass hints in emptied components
_SIGNAL_WEIGHT = 5  # enough to hold FA still; at 30, real series keep more of their noise


def loss(network: Any, batch: Batch) -> Tensor:
    result, raw, withheld = _in_noise_units(network, batch)
    weight = batch["weight"]
    squares = _prediction_squares(result, withheld, weight)
    error, on_lesions = (_mean(squares * batch[key], batch) for key in ("weight", "emphasis"))
    # The regression undoes any mixing of the volumes, and its ridge even rewards a stronger
    # anisotropy. But any part of the change that withheld volumes can predict is signal.
    signal = (
        mix(_regression(withheld, result - raw, weight), withheld).square().mean(1, keepdim=True)
    )
    extra = on_lesions + _SIGNAL_WEIGHT * _mean(signal * weight, batch)
    return (error.log() + extra / error.detach()).mean()


def gain(network: Any, batch: Batch) -> Tensor:
    """How much better the result predicts than the raw volumes do, in decibels."""
    *given, withheld = _in_noise_units(network, batch)
    weight = batch["weight"]
    after, before = (_mean(_prediction_squares(g, withheld, weight) * weight, batch) for g in given)
    return 10 * (before / after).log10().mean()


def _in_noise_units(network: Any, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """The denoised and the raw volumes, both less what was inserted, and the withheld ones."""
    probes, basis = batch["probes"], batch["basis"]
    with torch.no_grad():
        count = probes.new_full((len(probes),), basis.shape[2] - 1)
        log_sigma, correlation = network.estimator(probes[:, :1], probes[:, 1:], count)
        sigma = upsample(log_sigma, CELL).exp()[:, None].clamp(min=0.01)
        series, inserted, withheld = (batch[k] / sigma for k in ("series", "inserted", "withheld"))
        variances = (mix(basis, series).square() * batch["weight"]).sum((2, 3, 4))
        variances = (variances / batch["weight"].sum((2, 3, 4)).clamp(min=1)).clamp(min=1e-6)
        variances[:, MEANS:] *= basis[:, MEANS:].any(-1)
    floor = torch.zeros_like(basis[:, 0])  # the withheld volumes have theirs
    result = network(series, basis, variances, correlation, floor)
    return result - inserted, series - inserted, withheld


def _prediction_squares(given: Tensor, withheld: Tensor, weight: Tensor) -> Tensor:
    """Each voxel's mean squared error."""
    with torch.no_grad():
        mixture = _regression(given, withheld, weight)
    return (mix(mixture, given) - withheld).square().mean(1, keepdim=True)


def _regression(given: Tensor, wanted: Tensor, weight: Tensor) -> Tensor:
    """For each patch, the mixture of the given volumes that best gives the wanted ones."""
    with full_precision(given):
        design, targets = ((part * weight).flatten(2).double() for part in (given, wanted))
        ridge = _RIDGE * (weight.sum((2, 3, 4))[..., None] + 1)
        products = design @ design.mT + ridge * torch.eye(design.shape[1], device=design.device)
        lower = torch.linalg.cholesky_ex(products).L
        halfway = torch.linalg.solve_triangular(lower, design @ targets.mT, upper=False)
        return torch.linalg.solve_triangular(lower.mT, halfway, upper=True).mT.float()


def _mean(weighted: Tensor, batch: Batch) -> Tensor:
    """Over each patch's tissue. The offset serves a patch that has none."""
    return weighted.sum((1, 2, 3, 4)) / batch["weight"].sum((1, 2, 3, 4)).clamp(min=1) + 0.02
