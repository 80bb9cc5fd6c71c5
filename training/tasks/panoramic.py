"""The default radiograph model's task: measure and remove any grain, keeping faint findings."""

from collections.abc import Sequence
from typing import Any

import torch
from monai.transforms import Compose, CopyItemsd, DeleteItemsd
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional

from noise_aware_denoise.networks.panoramic import BANDS, Grain
from noise_aware_denoise.noise.five_step import WHITE
from training.data.scans import PreparedScan
from training.settings import Probability, SettingsTable
from training.transforms import radiograph
from training.transforms.base import Batch
from training.transforms.radiograph import Scenario

from .base import Task

_IMAGE = (1, 2, 3)
_ROUNDING = 0.15  # squared grey levels; errors below this are not worth chasing


class PanoramicSettings(SettingsTable):
    """The [task] table. The first four settings are explained by the transforms that take them.

    Attributes:
        processed: The share of the coarse grain at an ordinary dose that software has shaped.
        finding_weight: The weight in the loss of whatever is removed along a finding.
        everyday_emphasis: Multiplies that weight at an ordinary dose; coarse grain triples it.
        grain_kept: The share of the grain to leave at an ordinary dose: of fine, and of coarse.
        outlier_weight: The weight of errors beyond three times an example's RMS error.
        estimate_weight: The weight of the errors in the grain's level and spectrum.
        finding_boost: Has no effect. Version 1 recipes set it.
    """

    crop: int = Field(192, gt=0, multiple_of=32)
    teeth_share: Probability = 0.6
    findings: Probability = 0.6
    specks: Probability = 0.1
    processed: Probability = 0.7
    finding_weight: NonNegativeFloat = 10.0
    everyday_emphasis: NonNegativeFloat = 1.0
    grain_kept: tuple[Probability, Probability] = (0.07, 0.28)
    outlier_weight: NonNegativeFloat = 10.0
    estimate_weight: NonNegativeFloat = 0.5
    finding_boost: float = Field(0.0, exclude=True)


def scenarios(settings: PanoramicSettings) -> list[Scenario]:
    """The examples that a batch is made of.

    An ordinary dose is simulated on smoothed references, which have lost the faintest real detail
    with their grain. Findings may therefore count more there, and some of the grain is left.
    """
    emphasis, (fine_kept, coarse_kept) = settings.everyday_emphasis, settings.grain_kept
    acquired: Any = {"emphasis": emphasis, "grain_kept": fine_kept}
    enhanced: Any = {"emphasis": 3 * emphasis, "grain_kept": coarse_kept}
    native, fine, sharp = (1,), (1, 1.25, 1.5, 2, 2.5), (2.5, 3, 3, 4)
    return [
        # The five noises, and other heavy noise.
        Scenario(0.18, native, (25, 25), sharpened=0, findings=0.2, emphasis=0.1, five_noises=True),
        Scenario(0.02, native, (8, 30), findings=0.5, emphasis=0.5),
        # An ordinary dose: as acquired, very clean, and enhanced by the machine's software.
        Scenario(0.12, native, (1.5, 5), (1.1, 1.9), 0.1, transplanted=0.7, **acquired),
        Scenario(0.03, native, (0.15, 2), (1.1, 1.9), transplanted=0.2, **acquired),
        Scenario(0.13, fine, (1.5, 7), (0.9, 1.5), settings.processed, sharpened=0.5, **enhanced),
        # A low dose, and sharp images of any dose.
        Scenario(0.25, (2,), (4, 16), processed=0.1, findings=0.7),
        Scenario(0.22, sharp, (3, 12), processed=0.8, transplanted=0.5, findings=0.7),
        Scenario(0.03, sharp, (0.7, 4), (0.5, 0.9), transplanted=0.2, **acquired),
        Scenario(0.02, sharp, (10, 40), transplanted=0.2, findings=0.5, emphasis=0.5),
    ]


class PanoramicTask(Task):
    Settings = PanoramicSettings

    def __init__(
        self, settings: PanoramicSettings, scans: Sequence[PreparedScan], device: torch.device
    ) -> None:
        self.settings = settings
        patches = radiograph.RandRadiographPatchd(
            "clean", scans, device, settings.crop, settings.teeth_share
        )
        self.pipeline = Compose(
            [
                radiograph.RandScenariod(scenarios(settings), device),
                patches,
                radiograph.SmoothReferenced("clean"),
                radiograph.RandAnatomyd("clean"),
                radiograph.RandSharpend("clean"),
                radiograph.RandTrabeculaed("clean"),
                radiograph.RandDetectorGraind("clean"),
                radiograph.RandTransplantedGraind("grain", patches.planes),
                radiograph.RandFindingsd("clean", settings.findings, settings.specks),
                CopyItemsd("clean", names="noisy"),
                radiograph.AddGraind("noisy"),
                radiograph.RandFiveNoisesd("noisy"),
                radiograph.RandImpulsesd("noisy"),
                radiograph.RandJpegd("noisy"),
                _clip_reference,
                radiograph.RandLetteringd("noisy", ("clean",)),
                radiograph.RandUnitRanged("noisy", ("clean",)),
                radiograph.MeasureGraind("noisy"),
                radiograph.RandGivenLeveld("noisy"),
                DeleteItemsd("grain"),
            ]
        )

    def loss(self, network: Any, batch: Batch) -> Tensor:
        noisy, step = batch["noisy"], batch["step"]
        grain = network.estimator(noisy)
        sigma = grain.sigma()
        given = _given_level(grain, sigma, batch)
        result = network(noisy, given, sigma, grain.descriptor.detach())

        miss = (result - batch["target"]) / step
        error = miss.square().mean(_IMAGE, keepdim=True)
        # An invented or an erased spot is a rare, large error, which the mean hardly sees.
        outliers = (miss.abs() - 3 * error.detach().sqrt()).relu().square().mean(_IMAGE)
        error = error.flatten() + self.settings.outlier_weight * outliers
        # Squared error alone fades a faint finding. This term asks that the residual hold nothing
        # of it, which restores the input where a finding is plausible but never exaggerates one.
        lost = radiograph.projections((noisy - result) / step, batch).square().sum(1)
        weight = self.settings.finding_weight * batch["emphasis"].flatten() / noisy[0].numel()
        # A target that is nearly the input is easy, and would otherwise outweigh the rest.
        floor = _ROUNDING + 0.2 * ((batch["target"] - batch["clean"]) / step).square().mean(_IMAGE)
        # The logarithm makes a decibel count the same under light noise as under heavy.
        loss = (error + weight * lost + floor).log().mean()
        return loss + self.settings.estimate_weight * _estimate_error(grain, batch)

    def score(self, network: nn.Module, batch: Batch) -> Tensor:
        """The gain in PSNR, in decibels, when the network is told nothing."""
        before, after = (
            ((image - batch["clean"]) / batch["step"]).square().mean(_IMAGE) + _ROUNDING
            for image in (batch["noisy"], network(batch["noisy"]))
        )
        return 10 * (before / after).log10().mean()


def _clip_reference(batch: Batch) -> Batch:
    return batch | {"clean": batch["clean"].clamp(0, WHITE)}


def _given_level(grain: Grain, sigma: Tensor, batch: Batch) -> Tensor:
    """The estimate or, where the example is told a level, its ratio times the true level."""
    weight = batch["grainy"] + 1e-6
    true, found = (
        (log_sigma * weight).sum(_IMAGE, keepdim=True) / weight.sum(_IMAGE, keepdim=True)
        for log_sigma in (batch["log_sigma"], grain.log_sigma.detach())
    )
    level = torch.where(batch["uniform"], true.exp(), sigma * (true - found).exp())
    return torch.where(batch["told"], batch["ratio"] * level, sigma)


def _estimate_error(grain: Grain, batch: Batch) -> Tensor:
    fitted, local = (
        functional.smooth_l1_loss(log_sigma, batch["log_sigma"], reduction="none", beta=0.1)
        for log_sigma in (grain.log_sigma, grain.local_log_sigma)
    )
    spectrum = functional.smooth_l1_loss(grain.descriptor[:, :BANDS], batch["spectrum"], beta=0.1)
    share = batch["grain_kept"].flatten(1)  # binary_cross_entropy refuses to run under autocast
    kept = functional.binary_cross_entropy_with_logits(grain.kept.logit(1e-6), share)
    return ((fitted + 0.3 * local) * batch["grainy"]).mean() + spectrum + 2 * kept
