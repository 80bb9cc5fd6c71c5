import pytest

from noise_aware_denoise import DenoiseError
from noise_aware_denoise.models.catalogue import CATALOGUE
from noise_aware_denoise.models.spec import read_spec
from training.architectures import build_network
from training.command import run_command
from training.recipe import find_recipes, load_recipe, shipped_recipes
from training.settings import fill
from training.tasks import task_class
from training.train import train

VERSION_1 = """
format_version = 1
summary = "A researcher's own"

[model]
architecture = "swin_restormer"
settings = { width = 16, heads = 2, blocks = "both" }
normalisation = "unit_slices"
noise_range = [1, 15]
tile = 160
margin = 16

[task]
name = "rician_slices"
crop = 64
levels = [2, 4.5]

[training]
steps = 500
batch_size = 4
optimiser = "adam"
learning_rate = 2e-4
betas = [0.9, 0.999]
min_snr = 5
"""


def recipe_named(name, *overrides):
    return load_recipe(find_recipes(name)[0], overrides)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_version_1_recipe_opens(tmp_path, encoding, newline):
    path = tmp_path / "mine.toml"
    path.write_text(VERSION_1, encoding=encoding, newline=newline)
    recipe = load_recipe(path)
    assert (recipe.name, recipe.model.kind, recipe.model.noise_range) == ("mine", "dwi", (1, 15))
    assert (recipe.training.betas, recipe.training.min_snr) == ((0.9, 0.999), 5)
    assert fill(task_class(recipe.task).Settings, recipe.task_settings, "task").levels == (2, 4.5)
    assert build_network("swin_restormer", recipe.model.settings).embedding.out_channels == 16


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format_version = 2", "newer version"),
        ("steps = ", "Cannot read the recipe"),
        ('base = "other"', "no recipe 'other'"),
        ('base = "naada"\nsteps = 3', "no setting steps"),
        ("", "model.architecture is missing"),
    ],
)
def test_a_faulty_recipe_is_explained(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(DenoiseError, match=message):
        load_recipe(tmp_path / "mine.toml")


def test_overrides_reach_every_table():
    recipe = recipe_named(
        "naada", "model.settings.heads=4", "task.noise=printed", "training.betas=[0.8, 0.9]"
    )
    assert recipe.model.settings == {**recipe_named("naada").model.settings, "heads": 4}
    assert (recipe.task_settings["noise"], recipe.training.betas) == ("printed", (0.8, 0.9))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("training.step=3", "Did you mean training.steps?"),
        ("task.corp=64", "no setting task.corp"),
        ("model.settings.depth=3", "no setting model.settings.depth"),
        ("trainig.steps=3", "no setting trainig"),
        ("steps=3", "TABLE.SETTING=VALUE"),
        ("training.steps=many", "training.steps should be a valid integer"),
        ("training.steps=0", "greater than 0"),
        ("training.steps=true", "valid integer"),
        ("training.seeds=[]", "at least 1"),
        ("training.betas=[0.9]", "training.betas is missing or incomplete"),
        ("task.name=other", "task.name should be 'five_noises'"),
        ("training.learning_rate=0,001", "valid number"),
        ("training.learning_rate=nan", "finite number"),
        ("training.optimiser=sgd", "should be 'adamw'"),
        ("model.settings.width=0", "above 0"),
        ("model.architecture=other", "no architecture"),
        ("task.crop=100", "multiple of 8"),
    ],
)
def test_a_wrong_override_is_one_message_before_any_data_is_read(capsys, override, message):
    assert run_command(lambda: train(["naada", "--data", "absent", "--set", override])) == 2
    assert message in capsys.readouterr().err


def test_with_no_arguments_the_recipes_are_listed(capsys):
    train([])
    listed = {line.split()[0] for line in capsys.readouterr().out.splitlines() if line}
    assert {"naada-paper", "radiograph-table/ada", *(entry.name for entry in CATALOGUE)} <= listed


@pytest.mark.parametrize("path", shipped_recipes(), ids=lambda path: path.stem)
def test_every_shipped_recipe_builds(path):
    recipe = load_recipe(path)
    settings = fill(task_class(recipe.task).Settings, recipe.task_settings, "task")
    network = build_network(recipe.model.architecture, recipe.model.settings)
    assert settings.crop % network.size_multiple == 0


@pytest.mark.parametrize("table", ["radiograph-table", "diffusion-table"])
def test_a_tables_networks_get_the_same_training(table):
    records = [load_recipe(path, ["training.seeds=[0]"]).record() for path in find_recipes(table)]
    assert len(records) >= 5
    assert len({repr((record["task"], record["training"])) for record in records}) == 1


@pytest.mark.parametrize("entry", CATALOGUE, ids=lambda entry: entry.name)
def test_a_shipped_model_has_the_recipe_that_made_it(entry):
    recipe, spec = recipe_named(entry.name), read_spec(entry.path)
    assert (spec.architecture, spec.settings) == (recipe.model.architecture, recipe.model.settings)
    assert spec.recipe["reached"]["steps"] == recipe.training.steps
    recorded = recipe.expected.get("recorded_score", recipe.expected["score"])
    assert spec.recipe["reached"]["score"] == pytest.approx(recorded, abs=0.01)


@pytest.mark.parametrize(
    ("general", "second"),
    [("training.steps=300", (300, 0)), ("training.minutes=5", (1200, 5))],
)
def test_what_is_set_for_the_pretraining_comes_before_what_is_set_for_both(general, second):
    own = ["pretraining.training.steps=2400", "pretraining.training.batch_size=6"]
    both = [general, "training.batch_size=2", "task.crop=32"]
    recipe = load_recipe(*find_recipes("dwi"), [*own, *both], from_scratch=True)
    early, late = recipe.pretraining.training, recipe.training
    assert (early.steps, early.minutes, early.batch_size) == (2400, 0, 6)
    assert (late.steps, late.minutes, late.batch_size) == (*second, 2)
    assert recipe.pretraining.task_settings["crop"] == recipe.task_settings["crop"] == 32
