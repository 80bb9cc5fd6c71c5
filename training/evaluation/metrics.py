"""Scores of one 2-D image against its reference."""

import numpy as np
from numpy.typing import NDArray
from skimage.metrics import peak_signal_noise_ratio, structural_similarity


def psnr(clean: NDArray, image: NDArray, peak: float) -> float:
    return float(peak_signal_noise_ratio(*_comparable(clean, image, peak), data_range=peak))


def ssim(clean: NDArray, image: NDArray, peak: float) -> float:
    return float(structural_similarity(*_comparable(clean, image, peak), data_range=peak))


def _comparable(clean: NDArray, image: NDArray, peak: float) -> tuple[NDArray, NDArray]:
    return clean.astype(float), np.clip(image, 0, peak).astype(float)
