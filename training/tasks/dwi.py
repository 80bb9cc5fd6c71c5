"""The default diffusion model's task: measure and remove any scanner's noise, on any protocol."""

from collections.abc import Sequence
from typing import Any

import torch
from monai.transforms import Compose, DeleteItemsd, OneOf, SelectItemsd
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from noise_aware_denoise.diffusion.components import mix
from noise_aware_denoise.filters import box_mean
from training.data.scans import PreparedScan
from training.settings import Probability, SettingsTable
from training.transforms.base import Batch
from training.transforms.diffusion import (
    PrepareAcquiredd,
    Protocol,
    RandArtefactsd,
    RandKSpaceWindowd,
    RandLesionsd,
    RandLoneVolumePatchesd,
    RandNoiseLeveld,
    RandPrepareSeriesd,
    RandProtocold,
    RandScannerNoised,
    RandSeriesPatchd,
    RandWithheldPatchd,
)
from training.transforms.diffusion.noise_level import dilated

from . import withheld
from .base import Task

PROTOCOLS = {
    Protocol(0, (1,)): 14,
    Protocol(1, (1,)): 13,
    Protocol(0, (1, 1, 1)): 2,
    Protocol(1, (3,)): 14,
    Protocol(1, (6,)): 3,
    Protocol(1, (2, 2)): 1,
    Protocol(0, (9,)): 1.5,
    Protocol(1, (12,)): 13,
    Protocol(1, (15,)): 10,
    Protocol(1, (20,)): 17,
    Protocol(3, (30,)): 3,
    Protocol(1, (1,) * 10, is_ivim=True): 2,
    Protocol(4, (14, 14, 14)): 4,
    Protocol(6, (30, 30, 30)): 1.5,
    Protocol(0, (1,), is_flat=True): 2,
    Protocol(1, (18,), is_flat=True): 1.5,
    Protocol(8, (8,) * 5, is_flat=True, is_ivim=True): 1,
}
# The loss reads none of these.
_SPENT = (
    "body", "reference_sigma", "zoom", "is_synthetic", "corrupted", "window", "brightness",
    "tissue", "sigma", "air_gain", "averages", "coils", "lesions", "kept", "is_plain",
    "lone_patches", "unfiltered_sigma", "falloff",
)  # fmt: skip
_BODY_THRESHOLD = 0.2  # between the loss weights that `RandPrepareSeriesd` gives to air and body
_SMALL_REGION = 100  # voxels; the mean of fewer is mostly noise, and counts less


class DiffusionSettings(SettingsTable):
    """The [task] table. A patch has `slices` slices of `crop` rows and columns.

    The loss adds `diffusivity_weight` times each voxel's error in mean diffusivity, and
    `invention_weight` times that of any bright spot made from nothing. In an exam of two volumes it
    adds `adc_bias_weight` times the error in each kind of tissue's mean ADC. The `withheld_share`
    of the batches are real series as acquired, whose loss counts `withheld_weight` times. The other
    settings are explained by the transforms that take them.
    """

    slices: PositiveInt = 14
    crop: int = Field(48, gt=0, multiple_of=8)
    real_share: Probability = 0.75
    made_up_share: Probability = 0.1
    cleaned_share: Probability = 0.55
    lesion_weight: NonNegativeFloat = 3.0
    pair_lesion_weight: NonNegativeFloat = 500.0
    invention_weight: NonNegativeFloat = 100.0
    lesion_boost: NonNegativeFloat = 0.0
    diffusivity_weight: NonNegativeFloat = 0.25
    adc_bias_weight: NonNegativeFloat = 2.0
    withheld_share: Probability = 0.12
    withheld_weight: NonNegativeFloat = 3.0


class DiffusionTask(Task):
    Settings = DiffusionSettings
    cleans_noisy_scans = True

    def __init__(
        self, settings: DiffusionSettings, scans: Sequence[PreparedScan], device: torch.device
    ) -> None:
        self.settings = settings
        size = (settings.slices, settings.crop, settings.crop)
        shares = (settings.real_share, settings.made_up_share, settings.cleaned_share)
        patches = RandSeriesPatchd("series", scans, device, size, *shares)
        simulated = Compose(
            [
                RandProtocold(PROTOCOLS),
                patches,
                RandArtefactsd("series"),
                RandKSpaceWindowd("series"),
                RandNoiseLeveld("series"),
                RandLesionsd("series", settings.lesion_boost),
                RandLoneVolumePatchesd("series"),
                RandScannerNoised("series"),
                RandPrepareSeriesd("series", settings.lesion_weight, settings.pair_lesion_weight),
                DeleteItemsd(_SPENT),
            ]
        )
        acquired = RandWithheldPatchd("series", patches.anatomies, device, size)
        real = Compose(
            [
                acquired,
                RandLesionsd("series"),
                RandLoneVolumePatchesd("series"),
                PrepareAcquiredd("series", settings.lesion_weight),
                SelectItemsd(withheld.KEYS),
            ]
        )
        share = settings.withheld_share * bool(acquired.protocols)
        self.pipeline = OneOf([simulated, real], (1 - share, share))

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        if "withheld" in batch:
            return self.settings.withheld_weight * withheld.loss(network, batch)
        result = _denoised(network, batch)
        squares = (result - batch["target"]).square()
        error = _mean_error(squares, batch)
        # The logarithm makes a decibel count the same at every SNR and volume count. Lesions stay
        # outside it, or an example with many would hardly count for more than one with none.
        on_lesions = _weighted_sum(squares, batch["emphasis"])
        invented = _weighted_sum(_invented(result, batch).square(), batch["weight"])
        extra = on_lesions + self.settings.invention_weight * invented
        loss = (error.log() + extra / (_total_weight(batch) * error.detach())).mean()
        if "unweighted_probes" in batch:
            loss = loss + self._diffusivity_loss(result, batch)
        estimator: Any = network.estimator
        for shell, share in (("weighted", 1.0), ("unweighted", 0.4)):
            if f"{shell}_probes" not in batch:
                continue
            mixed, weight = batch[f"{shell}_probes"], batch["cell_weight"]
            log_sigma, correlation = estimator(mixed[:, :1], mixed[:, 1:], batch[f"{shell}_count"])
            true = batch[f"{shell}_log_sigma"]
            miss = functional.smooth_l1_loss(log_sigma, true, reduction="none", beta=0.05)
            loss = loss + share * (miss * weight).sum() / (weight.sum() + 1)
            loss = loss + share * functional.l1_loss(correlation, batch["true_correlation"])
        return loss

    def _diffusivity_loss(self, result: Tensor, batch: Batch) -> Tensor:
        ours, true = (_decay(image, batch) for image in (result, batch["target"]))
        miss = (ours - true) * batch["snr"]
        error = _mean_error(miss.square(), batch)
        loss = self.settings.diffusivity_weight * error.log()
        if result.shape[1] == 2:
            bias = _regional_means(miss, true, batch["weight"]).square().sum(1)
            loss = loss + self.settings.adc_bias_weight * bias / error.detach()
        return loss.mean()

    def score(self, network: nn.Module, batch: Batch) -> Tensor:
        """How far the error lies below the noise, in decibels."""
        if "withheld" in batch:
            return withheld.gain(network, batch)
        squares = (_denoised(network, batch) - batch["target"]).square()
        return -10 * _mean_error(squares, batch).log10().mean()


def _denoised(network: nn.Module, batch: Batch) -> Tensor:
    return network(
        *(batch[key] for key in ("series", "basis", "variances", "correlation", "floor"))
    )


def _decay(series: Tensor, batch: Batch) -> Tensor:
    """The logarithm of the unweighted mean over the weighted: about b times mean diffusivity."""
    return -(mix(batch["means"], series).clamp(min=0) + 0.5).log().diff(dim=1)


def _regional_means(miss: Tensor, decay: Tensor, weight: Tensor) -> Tensor:
    """(N, 3): the mean where diffusion is free, where it is restricted, and in the rest.

    Squared error alone pulls fluid and infarcts toward the usual tissue, and clinicians read their
    mean ADC. The regions come from a smoothed map, or they would sort a reference's own noise.
    """
    usual = _weighted_sum(decay, weight) / (_weighted_sum(torch.ones_like(decay), weight) + 1)
    excess = box_mean(decay, 3) - usual.view(-1, 1, 1, 1, 1)
    free, restricted = ((excess - 0.4) / 0.5).clamp(0, 1), ((-excess - 0.2) / 0.2).clamp(0, 1)
    regions = torch.cat([free, restricted, 1 - free - restricted], 1) * (weight > _BODY_THRESHOLD)
    return (miss * regions).sum((2, 3, 4)) / (regions.sum((2, 3, 4)) + _SMALL_REGION)


def _invented(result: Tensor, batch: Batch) -> Tensor:
    """By how much a voxel outshines all that was measured about it, and the truth by a sigma.

    Without that margin, ordinary errors would count on one side only, and darken the result.
    """
    return (result - torch.maximum(dilated(batch["series"], 1), batch["target"] + 1)).relu()


def _mean_error(squares: Tensor, batch: Batch) -> Tensor:
    """For each example. The offset keeps a nearly perfect one from ruling the gradient."""
    return _weighted_sum(squares, batch["weight"]) / _total_weight(batch) + 0.02


def _weighted_sum(squares: Tensor, weight: Tensor) -> Tensor:
    return (squares * weight).mean(1).sum((1, 2, 3))


def _total_weight(batch: Batch) -> Tensor:
    """At least a tenth of a patch's, so that a sliver of tissue gives no outsized gradient."""
    weight = batch["weight"]
    return weight.sum((1, 2, 3, 4)).clamp(min=0.1 * weight[0].numel())
