import numpy as np
import pytest

from noise_aware_denoise import phantoms


@pytest.fixture(scope="session")
def rms():
    return lambda values: float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


@pytest.fixture(scope="session")
def radiograph():
    """A clean patch of teeth, and the same under white noise of 6 grey levels."""
    clean = phantoms.dental_phantom((600, 1300))[230:470, 480:810]
    noise = np.random.default_rng(0).normal(0, 6, clean.shape)
    return clean, np.clip(np.rint(clean + noise), 0, 255).astype(np.uint8)


@pytest.fixture(scope="session")
def series():
    """A clean phantom of 21 volumes, and the same under Rician noise."""
    clean = phantoms.diffusion_phantom((44, 52, 8), spacing=(3.0, 3.0, 3.0))
    return clean, clean.with_noise(12)
