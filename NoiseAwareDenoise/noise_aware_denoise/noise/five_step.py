"""The NAADA paper's radiograph noise: quantum, Poisson, Gaussian, speckle and impulse."""

import math
from dataclasses import dataclass, fields

import torch
from torch import Tensor

WHITE = 255.0


@dataclass(frozen=True)
class FiveStepNoise:
    """Five noises in turn, on grey levels 0..255. The defaults are calibrated to the paper's PSNR.

    Attributes:
        photons: Photons that reach a black pixel.
        decade: Grey levels over which the photon count falls tenfold.
        max_gaussian: Each image's Gaussian sigma is uniform up to this share of white.
        speckle: Standard deviation of the multiplicative noise.
        impulses: Share of pixels set to black or white.
    """

    photons: float = 300.0
    decade: float = 255.0
    max_gaussian: float = 0.25
    speckle: float = 0.05
    impulses: float = 0.05

    def __post_init__(self) -> None:
        for field in fields(self):
            if not 0 <= (value := getattr(self, field.name)) < math.inf:
                raise ValueError(f"{field.name} must be finite and >= 0, got {value}")
        if not (self.photons and self.decade) or self.impulses > 1:
            raise ValueError("photons and decade must be above 0, and impulses at most 1")

    def __call__(
        self, clean: Tensor, generator: torch.Generator, gaussian: Tensor | float | None = None
    ) -> Tensor:
        """Return noisy float32 images, rounded and clipped as an 8-bit file would hold them.

        `clean` is (..., H, W). `gaussian` fixes the Gaussian sigma, as a share of white;
        otherwise each image draws its own.
        """
        device = clean.device
        if gaussian is None:
            shape = (*clean.shape[:-2], 1, 1)
            gaussian = self.max_gaussian * torch.rand(shape, generator=generator, device=device)
        grey = torch.poisson(self.quantum(clean, generator).clamp_min(0), generator)
        additive, speckle = torch.randn((2, *clean.shape), generator=generator, device=device)
        grey = (grey + WHITE * gaussian * additive) * (1 + self.speckle * speckle)
        chance = torch.rand(clean.shape, generator=generator, device=device)
        grey.masked_fill_(chance < self.impulses, WHITE)
        grey.masked_fill_(chance < self.impulses / 2, 0)
        return grey.round_().clamp_(0, WHITE)

    def quantum(self, clean: Tensor, generator: torch.Generator) -> Tensor:
        """The first step alone: count the photons, at least one, and turn them back into grey."""
        expected = self.photons * torch.exp(clean.float() * (-math.log(10) / self.decade))
        counted = torch.poisson(expected, generator).clamp_min(1)
        return -self.decade * torch.log10(counted / self.photons)


# As printed, no photon reaches a pixel above about 125, so the teeth vanish.
PRESETS = {"calibrated": FiveStepNoise(), "printed": FiveStepNoise(decade=50.0, max_gaussian=0.35)}
