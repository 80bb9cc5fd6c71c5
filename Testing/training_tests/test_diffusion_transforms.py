import pytest
import torch
from monai.data import MetaTensor
from monai.transforms import CenterSpatialCropd, Compose, RandFlipd
from scipy import ndimage

from noise_aware_denoise.noise.measurement import measure_noise
from training.data.scans import PreparedScan
from training.transforms.diffusion import (
    Protocol,
    RandArtefactsd,
    RandKSpaceWindowd,
    RandLesionsd,
    RandNoiseLeveld,
    RandScannerNoised,
)
from training.transforms.diffusion.anatomy import Form, anatomies_of
from training.transforms.diffusion.kspace import filtered
from training.transforms.diffusion.noise_level import dilated
from training.transforms.diffusion.references import wiener_filtered


@pytest.fixture(scope="module")
def clean(two_shells):
    return torch.from_numpy(two_shells.signal.T[:11].copy())


def test_one_sample_passes_through_an_ordinary_monai_pipeline(clean):
    pipeline = Compose(
        [
            RandFlipd("image", 0.5),
            RandArtefactsd("image"),
            RandNoiseLeveld("image"),
            RandLesionsd("image"),
            RandScannerNoised("image"),
            CenterSpatialCropd(["image", "target"], (4, 32, 32)),
        ]
    )
    image = MetaTensor(clean.clone(), meta={"patient": "a"})
    first, again, other = (
        pipeline.set_random_state(seed)({"image": image, "protocol": Protocol(1, (10,))})
        for seed in (1, 1, 2)
    )
    assert first["image"].shape == first["target"].shape == (11, 4, 32, 32)
    assert first["image"].meta["patient"] == "a"
    assert torch.equal(first["image"], again["image"])
    assert not torch.equal(first["image"], other["image"])
    assert torch.equal(image, clean)


def test_keys_share_their_chance_and_examples_do_not(clean):
    pair = torch.stack([clean, clean])
    result = RandArtefactsd(["a", "b"]).set_random_state(0)({"a": pair, "b": pair.numpy()})
    assert torch.equal(result["a"], result["b"])
    assert not torch.equal(*result["a"])


def test_the_scanners_noise_is_as_strong_as_it_says():
    pipeline = Compose([RandNoiseLeveld("image"), RandScannerNoised("image")]).set_random_state(0)
    batch = pipeline({"image": torch.ones(24, 4, 4, 32, 32)})
    is_strong = (batch["target"] / batch["sigma"]).mean((1, 2, 3, 4)) > 12
    spread = ((batch["image"] - batch["target"]) / batch["sigma"]).std((1, 2, 3, 4))[is_strong]
    assert len(spread) > 4
    assert spread.tolist() == pytest.approx([1] * len(spread), abs=0.06)


def test_the_window_correlates_the_noise_as_it_says():
    batch = RandKSpaceWindowd("image").set_random_state(0)({"image": torch.ones(12, 1, 4, 48, 48)})
    white = torch.randn(12, 8, 4, 48, 48, generator=torch.Generator().manual_seed(0))
    noise = filtered(white, batch["window"]).real
    found = [(noise * noise.roll(1, axis)).mean((1, 2, 3, 4)) for axis in (2, 3, 4)]
    assert batch["true_correlation"].max() > 0.3
    assert torch.allclose(torch.stack(found, 1), batch["true_correlation"], atol=0.05)


def test_cleaning_a_reference_removes_most_of_its_noise_power(two_shells):
    noisy, brain = two_shells.with_noise(25), torch.from_numpy(two_shells.brain.T)
    truth, maps = (torch.from_numpy(scan.signal.T[:11].copy()) for scan in (two_shells, noisy))
    cleaned = wiener_filtered(maps, measure_noise(maps[1:], torch.ones(())))
    assert (cleaned - truth)[1:, brain].std() < 0.65 * noisy.sigma


def test_a_lone_volume_of_any_contrast_lends_its_anatomy_to_tensors(two_shells):
    anatomies = anatomies_of(PreparedScan("T2", two_shells.with_noise(100).signal[..., :1]))
    assert anatomies and all(each.form is Form.TENSOR for each in anatomies)
    assert all(each.maps[1:4].min() > 0 and each.maps[1].std() > 0.05 for each in anatomies)


def test_tissue_far_from_a_coil_is_dark_and_still_counts_as_tissue():
    pipeline = Compose([RandArtefactsd("image"), RandNoiseLeveld("image")]).set_random_state(0)
    batch = pipeline({"image": torch.ones(100, 1, 2, 16, 16), "is_synthetic": torch.tensor(False)})
    far = batch["falloff"] < 0.2
    assert 0 < far.flatten(1).any(1).float().mean() < 0.2
    assert batch["image"][far].mean() < 0.2
    assert batch["tissue"][far].float().mean() > 0.95


@pytest.mark.parametrize("reach", [0, 1, 3])
def test_dilation_stays_within_each_slice(reach):
    volumes = torch.rand(2, 3, 4, 9, 8, generator=torch.Generator().manual_seed(0))
    side = 2 * reach + 1
    expected = ndimage.maximum_filter(volumes.numpy(), (1, 1, 1, side, side), mode="nearest")
    assert torch.equal(dilated(volumes, reach), torch.from_numpy(expected))
