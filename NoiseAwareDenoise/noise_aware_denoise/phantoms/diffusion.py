"""A diffusion series of nobody: fluid, grey matter, and white matter with crossing fibres."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import distance_transform_edt

from ..noise.rician import RicianNoise
from .brain import Brain

_SHAPE = (96, 112, 24)
_SPACING = (2.0, 2.0, 2.0)
# Fluid, grey matter, white matter, lesion.
_UNWEIGHTED = np.array([2400, 1200, 900, 1100], np.float32)
# Diffusivities, in 1e-3 mm^2/s.
_FLUID, _GREY, _ALONG_FIBRES, _ACROSS_FIBRES, _LESION = 3.0, 0.85, 1.65, 0.33, 0.4


@dataclass(frozen=True)
class DiffusionPhantom:
    """A generated series, and what is known about it.

    Attributes:
        signal: (x, y, z, volume), float32.
        bvals: (volume,), in s/mm^2.
        bvecs: (volume, 3). A weighted volume with a zero vector is a trace image.
        spacing: The voxel's size in mm.
        brain: (x, y, z), True within the head.
        fluid, grey, white, lesion: (x, y, z), each tissue's share of the voxel.
        sigma: The noise of one acquisition; 0 for a clean phantom.
    """

    signal: NDArray[np.float32]
    bvals: NDArray[np.float64]
    bvecs: NDArray[np.float64]
    spacing: tuple[float, float, float]
    brain: NDArray[np.bool_]
    fluid: NDArray[np.float32]
    grey: NDArray[np.float32]
    white: NDArray[np.float32]
    lesion: NDArray[np.float32]
    sigma: float = 0.0

    def with_noise(self, snr: float, seed: int = 0, averages: ArrayLike = 1) -> "DiffusionPhantom":
        """Add Rician noise. `snr` is that of one unweighted acquisition of white matter.

        `averages` is how many magnitude images are averaged: one count, or one for each volume.
        """
        sigma = float(_UNWEIGHTED[2] / snr)
        acquire, random = RicianNoise(sigma), np.random.default_rng([seed, 1])
        noisy = np.empty_like(self.signal)
        for volume, count in enumerate(np.broadcast_to(averages, self.bvals.shape)):
            clean = np.ascontiguousarray(self.signal[..., volume])
            noisy[..., volume] = sum(acquire(clean, random) for _ in range(count)) / count
        return replace(self, signal=noisy, sigma=sigma)


def gradient_table(
    shells: Sequence[float] = (1000,), directions: int = 20, unweighted: int = 1
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """b-values and vectors: the unweighted volumes, then `directions` for each shell."""
    index = np.arange(directions)
    height = (index + 0.5) / directions
    vectors = [np.zeros((unweighted, 3))]
    for shell in range(len(shells)):
        angle = index * np.pi * (3 - 5**0.5) + 2 * shell  # a golden spiral, turned for each shell
        ring = np.sqrt(1 - height**2)
        vectors.append(np.stack([ring * np.cos(angle), ring * np.sin(angle), height], axis=1))
    return np.r_[np.zeros(unweighted), np.repeat(shells, directions)], np.concatenate(vectors)


def diffusion_phantom(
    shape: tuple[int, int, int] = _SHAPE,
    bvals: ArrayLike | None = None,
    bvecs: ArrayLike | None = None,
    spacing: tuple[float, float, float] = _SPACING,
    seed: int = 0,
    lesion_mm: float = 0.0,
    lesions: int = 1,
) -> DiffusionPhantom:
    """A clean series. The head fills the field of view, and a few slices cut through its middle.

    Without `bvals` there are one unweighted volume and 20 directions at b = 1000. Without `bvecs`
    the directions are spread evenly. `lesion_mm` is the diameter of a ball of restricted
    diffusion, centred on a white-matter voxel of the middle slice; there are `lesions` of them.
    """
    b = gradient_table()[0] if bvals is None else np.asarray(bvals, float)
    vectors = _spread_directions(b) if bvecs is None else np.asarray(bvecs, float)
    x, y, z = ((np.arange(n) - (n - 1) / 2) * mm for n, mm in zip(shape, spacing, strict=True))
    half_axes = np.multiply(shape, spacing) * (0.39, 0.44, 0.46)
    half_axes[2] = max(half_axes[2], 0.85 * half_axes[0])
    brain = Brain(half_axes, seed)

    # A thick slice is the mean of thin ones.
    thin = _sub_positions(spacing[2], max(1, round(spacing[2] / spacing[0])))
    tissues = np.mean([brain.tissues(x, y, z + offset, spacing[0]) for offset in thin], axis=0)
    lesion = _lesions(tissues[2], spacing, lesion_mm, lesions if lesion_mm else 0)
    shares = np.concatenate([tissues * (1 - lesion), lesion[None]])

    head = np.nonzero(shares.sum(axis=0) > 0)
    variation = brain.variation(x, y, z)[head][:, None]
    amounts = np.moveaxis(shares, 0, -1)[head] * _UNWEIGHTED * (1 + 0.03 * variation)
    weighting = (b / 1000).astype(np.float32)
    values = amounts[:, [0, 3]] @ np.exp(
        -np.outer(np.array([_FLUID, _LESION], np.float32), weighting)
    )
    values += amounts[:, [1]] * np.exp(-_GREY * (1 + 0.04 * variation) * weighting)
    white = amounts[:, 2] > 0
    for share, axis in brain.fibres((x[head[0][white]], y[head[1][white]], z[head[2][white]])):
        values[white] += (amounts[white, 2] * share)[:, None] * _fibre_decay(axis, b, vectors)
    signal = np.zeros((*shape, len(b)), np.float32)
    signal[head] = values
    fluid, grey, white, lesion = shares
    within = shares.sum(axis=0) > 0.5
    return DiffusionPhantom(signal, b, vectors, spacing, within, fluid, grey, white, lesion)


def noisy_diffusion_phantom(
    shape: tuple[int, int, int] = _SHAPE,
    bvals: ArrayLike | None = None,
    bvecs: ArrayLike | None = None,
    spacing: tuple[float, float, float] = _SPACING,
    seed: int = 0,
    lesion_mm: float = 0.0,
    snr: float = 12.0,
) -> DiffusionPhantom:
    """`diffusion_phantom` with Rician noise, at the SNR of unweighted white matter."""
    return diffusion_phantom(shape, bvals, bvecs, spacing, seed, lesion_mm).with_noise(snr, seed)


def _spread_directions(bvals: NDArray) -> NDArray[np.float64]:
    vectors = np.zeros((len(bvals), 3))
    for shell in np.unique(bvals[bvals > 0]):
        vectors[bvals == shell] = gradient_table((shell,), int((bvals == shell).sum()), 0)[1]
    return vectors


def _fibre_decay(axis: NDArray, bvals: NDArray, bvecs: NDArray) -> NDArray:
    """(point, volume) attenuation. A trace image sees a third of the extra diffusion along it."""
    length = np.linalg.norm(bvecs, axis=1, keepdims=True)
    alignment = (axis @ (bvecs / np.maximum(length, 1e-9)).T.astype(np.float32)) ** 2
    alignment[:, length[:, 0] == 0] = 1 / 3
    diffusivity = _ACROSS_FIBRES + (_ALONG_FIBRES - _ACROSS_FIBRES) * alignment
    return np.exp(-diffusivity * (bvals / 1000).astype(np.float32))


def _sub_positions(width: float, count: int) -> NDArray:
    return ((np.arange(count) + 0.5) / count - 0.5) * width


def _lesions(white: NDArray, spacing: Sequence[float], diameter: float, count: int) -> NDArray:
    """Each voxel's share of balls placed far from each other and deep in the white matter."""
    share = np.zeros(white.shape, np.float32)
    middle = white.shape[2] // 2
    for _ in range(count):
        depth = distance_transform_edt((white[..., middle] > 0.9) & (share[..., middle] == 0))
        centre = (*np.unravel_index(depth.argmax(), depth.shape), middle)
        near, squares = [], []
        for length, at, mm in zip(white.shape, centre, spacing, strict=True):
            index = np.flatnonzero(np.abs(np.arange(length) - at) * mm < (diameter + mm) / 2)
            near.append(index)
            squares.append((((index - at) * mm)[:, None] + _sub_positions(mm, 7)).ravel() ** 2)
        ball = sum(np.ix_(*squares)) < (diameter / 2) ** 2
        blocks = np.reshape(ball, [size for index in near for size in (len(index), 7)])
        share[np.ix_(*near)] += blocks.mean(axis=(1, 3, 5))
    return np.minimum(share, 1)
