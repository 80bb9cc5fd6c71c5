import csv
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from noise_aware_denoise import DenoiseError, denoise
from noise_aware_denoise.models.spec import read_spec
from training.architectures import build_network, load_trained
from training.evaluate import evaluate
from training.loop.learner import Learner
from training.loop.run import learning_rate
from training.recipe import TrainingSettings
from training.train import train


def same_weights(first, second):
    first, second = load_file(first), load_file(second)
    return all(torch.equal(first[name], second[name]) for name in first)


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_one_seed_gives_the_same_weights_and_another_does_not(tmp_path, train_tiny):
    first = train_tiny(tmp_path / "a")
    train_tiny(tmp_path / "b", "--seeds", 0, 1)
    again, other = (tmp_path / f"b/tiny-seed{n}/tiny-seed{n}.safetensors" for n in (0, 1))
    assert same_weights(first, again)
    assert not same_weights(first, other)


def test_a_run_leaves_its_best_weights_curves_and_split(tmp_path, train_tiny):
    weights = train_tiny(tmp_path, "--set", "training.tensorboard=true")
    curves = rows_of(weights.with_name("curves.csv"))
    assert [row["step"] for row in curves] == ["2", "4", "6", "8"]
    scores = {int(row["step"]): float(row["score"]) for row in curves if row["score"]}
    reached = read_spec(weights).recipe["reached"]
    assert (reached["steps"], reached["best_step"]) == (8, max(scores, key=scores.get))
    board = EventAccumulator(str(weights.with_name("tensorboard"))).Reload()
    assert {event.step: event.value for event in board.Scalars("score")} == pytest.approx(scores)
    split = rows_of(weights.with_name("split.csv"))
    assert sorted(row["split"] for row in split) == ["test", *["train"] * 5, "validation"]
    assert b".png" not in weights.read_bytes()  # file names may be patients' names


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_pausing_at_every_step_changes_nothing(tmp_path, train_tiny, optimiser):
    options = ("--steps", 4, "--set", f"training.optimiser={optimiser}")
    for _ in range(4):
        paused = train_tiny(tmp_path / "paused", *options, "--pause-after", 0)
    assert same_weights(paused, train_tiny(tmp_path / "whole", *options))


def test_a_run_is_replaced_only_with_force(tmp_path, train_tiny, save_radiograph):
    weights = train_tiny(tmp_path)
    before = weights.read_bytes()
    for name in "abc":
        save_radiograph(tmp_path / "other" / f"{name}.png")
    with pytest.raises(DenoiseError, match=r"differs in training\.steps.*--force"):
        train_tiny(tmp_path, "--steps", 3)
    with pytest.raises(DenoiseError, match="differs in data"):
        train_tiny(tmp_path, "--data", tmp_path / "other")
    assert train_tiny(tmp_path).read_bytes() == before
    weights.with_name("resume.pt").unlink()
    with pytest.raises(DenoiseError, match="exists already"):
        train_tiny(tmp_path)
    assert weights.read_bytes() == before
    assert read_spec(train_tiny(tmp_path, "--steps", 3, "--force")).recipe["reached"]["steps"] == 3


def test_a_time_budget_ends_the_run_at_the_end_of_the_cosine(tmp_path, train_tiny):
    weights = train_tiny(tmp_path, "--minutes", 1e-9, "--set", "training.steps=1000")
    assert read_spec(weights).recipe["reached"]["steps"] == 1
    settings = TrainingSettings(learning_rate=1.0, warmup_steps=9, final_rate=0.2)
    rates = [learning_rate(settings, *at) for at in ((0, 0), (9, 0), (50, 0.5), (99, 1))]
    assert rates == pytest.approx([0.1, 1, 0.6, 0.2])


def test_fine_tuning_stops_early_and_never_ends_worse_than_it_began(tmp_path, train_tiny):
    start = shutil.copy(train_tiny(tmp_path / "a", "--steps", 60), tmp_path / "start.safetensors")
    ruinous = ("--set", "training.learning_rate=50", "--set", "model.settings.width=3")
    tuned = train_tiny(
        tmp_path / "b", "--from", start, "--steps", 100, "--set", "training.patience=2", *ruinous
    )
    record = read_spec(tuned).recipe
    assert (record["from"], record["reached"]["steps"]) == ("start.safetensors", 8)
    assert same_weights(start, tuned)


def test_fine_tuning_starts_from_a_shipped_model_of_the_same_network(tmp_path, train_tiny):
    tuned = load_trained(train_tiny(tmp_path, "--from", "naada", "--steps", 1))
    shipped = load_trained("naada")
    assert tuned.spec.settings == shipped.spec.settings
    for ours, theirs in zip(tuned.network.parameters(), shipped.network.parameters(), strict=True):
        torch.testing.assert_close(ours, theirs, atol=0.02, rtol=0.01)
    with pytest.raises(DenoiseError, match="is a swin_restormer network"):
        train_tiny(tmp_path, "--from", "swin-restormer")


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_a_step_that_is_not_finite_changes_nothing(optimiser):
    class MeanTask:
        def loss(self, network, batch):
            return network(batch["image"]).mean()

    network, image = build_network("naada", {"width": 4}), torch.rand(2, 1, 16, 16)
    settings = TrainingSettings(optimiser=optimiser, ema=0, weight_decay=0.1)
    learner = Learner(network, MeanTask(), settings, torch.device("cpu"))
    learner.step([{"image": image}], 0, 0.01)
    before = {k: v.clone() for k, v in network.state_dict().items() if v.is_floating_point()}
    learner.step([{"image": image * torch.nan}], 1, 0.01)
    for kept in (network, learner.average):
        torch.testing.assert_close({name: kept.state_dict()[name] for name in before}, before)
    loss, skipped = learner.take_totals()
    assert (0 < loss < 1, skipped) == (True, 1)


def test_a_whole_table_trains_in_one_command_and_the_engine_runs_it(
    tmp_path, save_series, two_shells
):
    for name in "ab":
        save_series(tmp_path / "scans" / name)
    small = (
        "task.size=32",
        "task.crop=32",
        "training.batch_size=2",
        "training.validation_batches=1",
    )
    places = ["--data", str(tmp_path / "scans"), "--out", str(tmp_path), "--device", "cpu"]
    train(["diffusion-table", *places, "--steps", "1", *(f"--set={item}" for item in small)])
    weights = sorted(tmp_path.glob("diffusion-table/*/*.safetensors"))
    assert len(weights) == 8
    image = two_shells.with_noise(10).signal[:, :, 2, 1]
    for path in weights:
        result = denoise(image, "dwi", load_trained(path), noise_level="5%")
        assert np.corrcoef(result.image.ravel(), image.ravel())[0, 1] > 0.99


def test_pretraining_shares_the_length_and_is_skipped_when_fine_tuning(tmp_path, train_tiny):
    staged = ("--set", "pretraining.training.learning_rate=0.02", "--steps", 10)
    final = read_spec(train_tiny(tmp_path, *staged)).recipe
    first = read_spec(tmp_path / "tiny-pretraining" / final["from"]).recipe
    assert (first["reached"]["steps"], final["reached"]["steps"]) == (5, 5)
    assert first["training"]["learning_rate"] == 0.02 != final["training"]["learning_rate"]

    tuned = read_spec(train_tiny(tmp_path / "b", *staged, "--from", "naada")).recipe
    assert (tuned["from"], tuned["reached"]["steps"]) == ("naada", 10)
    assert not (tmp_path / "b" / "tiny-pretraining").exists()


def test_validate_repeats_a_runs_score(tmp_path, train_tiny, tiny_recipe, radiographs, capsys):
    weights = train_tiny(tmp_path)
    evaluate(["validate", str(tiny_recipe), "--data", str(radiographs), "--model", str(weights)])
    score = float(capsys.readouterr().out.split("Score ")[1].split(";")[0])
    assert score == pytest.approx(read_spec(weights).recipe["reached"]["score"], abs=0.02)
