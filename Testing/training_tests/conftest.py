import nibabel
import numpy as np
import pytest
from PIL import Image

from noise_aware_denoise.phantoms import dental_phantom, diffusion_phantom, gradient_table
from training.train import train

TINY = """
format_version = 1
base = "naada"

[model]
settings = { width = 2 }
tile = 32
margin = 4

[task]
crop = 32

[training]
steps = 8
batch_size = 4
warmup_steps = 2
validate_every = 4
validation_batches = 1
log_every = 2
precision = "float32"
tensorboard = false
"""


@pytest.fixture(scope="session")
def save_radiograph():
    """Saves a different clean picture at each call."""
    phantom, rng = dental_phantom((128, 256)), np.random.default_rng(0)

    def save(path, noise=1.0):
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = phantom + rng.normal(0, noise, phantom.shape)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)

    return save


@pytest.fixture(scope="session")
def two_shells():
    return diffusion_phantom((40, 40, 6), *gradient_table((1000, 3000), 10))


@pytest.fixture(scope="session")
def save_series(two_shells):
    """Saves the phantom with new noise at each call, as NIfTI with FSL tables."""
    rng = np.random.default_rng(0)

    def save(stem, snr=200):
        stem.parent.mkdir(parents=True, exist_ok=True)
        signal = two_shells.with_noise(snr, int(rng.integers(2**31))).signal
        nibabel.save(nibabel.Nifti1Image(signal, np.diag([2.0, 2, 2, 1])), f"{stem}.nii")
        np.savetxt(f"{stem}.bval", two_shells.bvals[None])
        np.savetxt(f"{stem}.bvec", two_shells.bvecs.T)

    return save


@pytest.fixture(scope="session")
def radiographs(tmp_path_factory, save_radiograph):
    folder = tmp_path_factory.mktemp("radiographs")
    for number in range(7):
        save_radiograph(folder / f"{number}.png")
    return folder


@pytest.fixture(scope="session")
def tiny_recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipes") / "tiny.toml"
    path.write_text(TINY)
    return path


@pytest.fixture(scope="session")
def tiny_arguments(tiny_recipe, radiographs):
    def arguments(out, *options):
        given = (tiny_recipe, "--data", radiographs, "--out", out, "--device", "cpu", *options)
        return list(map(str, given))

    return arguments


@pytest.fixture(scope="session")
def train_tiny(tiny_arguments):
    """Trains a tiny NAADA in this process, and returns the path of its weights."""

    def run(out, *options):
        train(tiny_arguments(out, *options))
        return out / "tiny" / "tiny.safetensors"

    return run
