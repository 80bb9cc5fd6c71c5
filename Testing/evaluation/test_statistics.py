import numpy as np
import pytest
from scipy import stats

from training.evaluation import claims
from training.evaluation.intervals import difference_over_seeds, mean_interval, wilson
from training.evaluation.methods import Method
from training.evaluation.scores import Scores, score
from training.evaluation.trials import Trial

IMAGES = np.array([30.0, 34.0, 31.5, 36.0, 29.0, 33.0])


def trials_of(patients, levels=(5,)):
    clean = np.full((8, 8), 0.5)
    return [
        Trial(patient, image, level, clean, clean + level / 100, 1.0)
        for image, patient in enumerate(patients)
        for level in levels
    ]


def scored(name, *seeds):
    values = IMAGES + np.array(seeds)[:, None]
    return Scores(Method(name, []), trials_of(range(6)), {"PSNR": values}, 1.0, {})


def test_intervals_agree_with_scipy():
    ours = mean_interval(IMAGES)
    assert (ours.low, ours.high) == pytest.approx(
        stats.ttest_1samp(IMAGES, 0).confidence_interval()
    )
    for chosen in (0, 5, 45, 50):
        expected = stats.binomtest(chosen, 50).proportion_ci(method="wilson")
        assert wilson(chosen / 50, 50) == pytest.approx(expected, abs=1e-9)


def test_one_value_has_no_interval():
    assert mean_interval([3.0]).text(1) == "3.0"


def test_equal_methods_are_seldom_told_apart_by_the_luck_of_their_seeds():
    random = np.random.default_rng(0)
    runs = IMAGES + random.normal(0, 0.3, (1000, 2, 2, 1)) + random.normal(0, 0.05, (1000, 2, 2, 6))
    gains = [difference_over_seeds(*pair) for pair in runs]
    assert 0.02 < np.mean([gain.low > 0 or gain.high < 0 for gain in gains]) < 0.08


@pytest.mark.parametrize(
    ("naada", "ada", "answer"),
    [
        ((1.0, 1.1), (0.0, 0.1), "holds"),
        ((0.0, 0.1), (1.0, 1.1), "does not hold"),
        ((0.0, 0.01), (0.0, 0.01), "does not hold"),
        ((0.3, 1.0), (0.0, 0.2), "inconclusive"),
        ((5.0,), (0.0,), "inconclusive"),
    ],
)
def test_the_attention_claim(naada, ada, answer):
    ((text, _),) = claims.judge([scored("naada", *naada), scored("ada", *ada)])
    assert text.endswith(f"**{answer}**.")


@pytest.mark.parametrize(
    ("other", "answer"),
    [((0, 0.1), "holds"), ((0, 2), "inconclusive"), ((2, 2.1), "does not hold")],
)
def test_both_blocks_must_beat_each_alone(other, answer):
    both, swin = scored("swin-restormer", 1, 1.1), scored("swin-only", 0, 0.1)
    ((text, _),) = claims.judge([both, swin, scored("restormer-only", *other)])
    assert text.endswith(f"**{answer}**.")


@pytest.mark.parametrize(("patients", "units"), [((1, 1, 2, 2, 3), 3), ((1, 1, 1, 1), 4)])
def test_levels_and_a_patients_images_are_not_counted_as_independent(patients, units):
    scores = score(Method("same", [lambda trial: trial.noisy]), trials_of(patients, (1, 10)))
    assert scores.by_unit("PSNR") == pytest.approx(np.full((1, units), 30))
    assert scores.by_unit("PSNR", 10) == pytest.approx(np.full((1, units), 20))
