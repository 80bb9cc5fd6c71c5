"""Recipes: TOML files that each describe one checkpoint. Reading one needs no torch."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from noise_aware_denoise.errors import DenoiseError
from noise_aware_denoise.models.spec import NORMALISATIONS, ModelSpec
from training.settings import Probability, SettingsTable, checked, fill, refuse_unknown

FORMAT_VERSION = 1
RECIPES = Path(__file__).parent / "recipes"
TABLES = ("model", "task", "training", "expected")
Decay = Annotated[float, Field(ge=0, lt=1)]


class TrainingSettings(SettingsTable):
    """The [training] table. docs/training.md explains each setting."""

    steps: PositiveInt = 10_000
    minutes: NonNegativeFloat = 0.0
    batch_size: PositiveInt = 16
    accumulate: PositiveInt = 1
    seeds: tuple[NonNegativeInt, ...] = Field((0,), min_length=1)
    optimiser: Literal["adamw", "adam", "muon"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    betas: tuple[Decay, Decay] = (0.9, 0.99)
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["cosine", "constant"] = "cosine"
    warmup_steps: NonNegativeInt = 100
    final_rate: Probability = 0.01
    clip_norm: NonNegativeFloat = 1.0
    ema: Decay = 0.998
    validate_every: PositiveInt = 1000
    validation_batches: PositiveInt = 8
    patience: NonNegativeInt = 0
    keep: Literal["best", "last"] = "best"
    log_every: PositiveInt = 100
    min_snr: float | None = None
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    channels_last: bool = True
    cuda_graph: bool = True
    cudnn_benchmark: bool = True
    compile: bool = False
    tensorboard: bool = True


@dataclass(frozen=True)
class Recipe:
    """One checkpoint's network, task and schedule, and what a run of it is expected to reach."""

    name: str
    summary: str
    model: ModelSpec
    task: str
    task_settings: dict[str, Any]
    training: TrainingSettings
    expected: dict[str, Any]
    pretraining: "Recipe | None" = None

    def record(self) -> dict[str, Any]:
        """What a weight file keeps of its recipe, beside the model's own description."""
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "task": {"name": self.task, **self.task_settings},
            "training": self.training.model_dump(),
        }


def shipped_recipes(folder: Path = RECIPES) -> list[Path]:
    """A file whose name starts with an underscore is only a base for others."""
    return sorted(folder.rglob("[!_]*.toml"), key=lambda path: (path.parent, path.stem))


def find_recipes(name: str) -> list[Path]:
    """A shipped recipe, a shipped folder of them, or the path of a .toml file."""
    if name.endswith(".toml") and Path(name).expanduser().is_file():
        return [Path(name).expanduser()]
    if (path := RECIPES / f"{name.removesuffix('.toml')}.toml").is_file():
        return [path]
    if name.rstrip("/") in [folder.name for folder in RECIPES.iterdir() if folder.is_dir()]:
        return shipped_recipes(RECIPES / name)
    raise DenoiseError(
        f"There is no recipe '{name}'. Run training/train.py with no arguments to list them, "
        "or give the path of a .toml file."
    )


def load_recipe(path: Path, overrides: Sequence[str] = (), from_scratch: bool = False) -> Recipe:
    """Read a recipe, then apply overrides such as "training.steps=100".

    From scratch, a [pretraining] table adds a first stage. Overrides hold for both stages, which
    share an overridden length, unless one under "pretraining." gives the first stage its own.
    """
    tables = _read(path.resolve())
    changes: dict[str, Any] = reduce(_merged, map(_parse_override, overrides), {})
    first = checked(_merged(tables, changes).get("pretraining", {}), dict, "pretraining")
    recipe = _build(path, _merged(tables, changes))
    if not (first and from_scratch):
        return recipe
    own, stages = changes.get("pretraining", {}), (_merged(tables, first), tables)
    steps = [_build(path, stage).training.steps for stage in stages]
    if {"steps", "minutes"} & own.get("training", {}).keys():
        own = _merged({"training": {"minutes": 0}}, own)  # or a general --minutes would rule it
        shares = [1.0, 1.0]
    else:
        shares = [count / sum(steps) for count in steps]
    early, late = (
        _merged(stage, _shortened(changes, share))
        for stage, share in zip(stages, shares, strict=True)
    )
    pretraining = replace(_build(path, _merged(early, own)), expected={})
    return replace(_build(path, late), pretraining=pretraining)


def _shortened(changes: dict[str, Any], share: float) -> dict[str, Any]:
    training = dict(changes.get("training", {}))
    if "steps" in training:
        training["steps"] = max(1, round(share * training["steps"]))
    if "minutes" in training:
        training["minutes"] *= share
    return {**changes, "training": training}


def _build(path: Path, tables: dict[str, Any]) -> Recipe:
    refuse_unknown(tables, ("summary", "pretraining", *TABLES))
    model, task, training, expected = (checked(tables.get(key, {}), dict, key) for key in TABLES)
    spec = fill(ModelSpec, {"settings": {}, **model}, "model")
    checked(spec.normalisation, Literal[tuple(NORMALISATIONS)], "model.normalisation")
    if not 0 <= 2 * spec.margin < spec.tile:
        raise DenoiseError("model.margin must be at least 0 and under half of model.tile.")
    task = dict(task)
    task_name = checked(task.pop("name", ""), str, "task.name")
    shipped = path.resolve().is_relative_to(RECIPES.resolve())
    name = path.resolve().relative_to(RECIPES.resolve()) if shipped else Path(path.name)
    return Recipe(
        name.with_suffix("").as_posix(),
        str(tables.get("summary", "")),
        spec,
        task_name,
        task,
        fill(TrainingSettings, training, "training"),
        expected,
    )


def _read(path: Path, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path in children:
        raise DenoiseError(f"The recipe {path} is its own base. Change its `base` line.")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise DenoiseError(f"Cannot read the recipe {path} as UTF-8 TOML: {error}.") from error
    if checked(tables.pop("format_version", 1), int, "format_version") > FORMAT_VERSION:
        raise DenoiseError(f"{path} was written for a newer version. Upgrade to use it.")
    if "base" not in tables:
        return tables
    name = checked(tables.pop("base"), str, "base").removesuffix(".toml")
    beside = path.parent / f"{name}.toml"
    base_path = beside if beside.is_file() and beside != path else find_recipes(name)[0]
    base = _read(base_path.resolve(), (*children, path))
    base.pop("expected", None)  # it holds for the base alone
    return _merged(base, tables)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both_tables else value
    return merged


def _parse_override(override: str) -> dict[str, Any]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not equals or "." not in key:
        raise DenoiseError(
            f"Cannot read '--set {override}'. Write TABLE.SETTING=VALUE, as in training.steps=100."
        )
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # a shell has already eaten the quotes around a word
    for part in reversed(key.split(".")):
        value = {part: value}
    return value
