"""The interval of a mean absolute difference, and the yardsticks, against simulations whose truth is known."""

import numpy as np
import pytest

from llmabm.analysis import at_size, between_halves, mean_distance
from llmabm.intervals import jackknife

TRIALS = 300
GAPS = {
    "none": lambda steps: np.zeros(steps),
    "small": lambda steps: np.full(steps, 0.3),
    "crossing": lambda steps: np.linspace(-1, 1, steps),
    "large": lambda steps: np.full(steps, 10.0),
}
NOISE = {
    "independent": lambda draws: draws,
    "by run": lambda draws: draws[:, :1] + 0 * draws,
    "wandering": lambda draws: draws.cumsum(axis=1) / 3,
}


def replicates(runs):
    return np.vstack([runs.mean(axis=0), (runs.sum(axis=0) - runs) / (len(runs) - 1)])


def samples(gap, noise, runs, steps):
    random = np.random.default_rng(0)
    return (replicates(GAPS[gap](steps) + NOISE[noise](random.normal(size=(runs, steps)))) for _ in range(TRIALS))


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize(("runs", "steps"), [(3, 10), (12, 60)])
def test_the_interval_covers_the_true_distance(gap, noise, runs, steps):
    truth = np.abs(GAPS[gap](steps)).mean()
    found = map(mean_distance, samples(gap, noise, runs, steps))
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.92  # 95%, less two standard errors.


def test_a_plain_jackknife_would_not():
    plain = (jackknife(np.abs(each).mean(axis=1)) for each in samples("none", "independent", 12, 60))
    assert np.mean([each.low <= 0 for each in plain]) < 0.1


def test_far_from_the_data_it_is_students_interval():
    runs = np.array([[10, 20], [11, 21], [12, 22.0]]) + 100
    found = mean_distance(replicates(runs))
    assert (found.value, *found.ci) == pytest.approx((116, 116 - 2.4841, 116 + 2.4841), abs=1e-3)


def test_one_run_or_runs_that_agree_give_no_interval():
    assert np.isnan(mean_distance([[1.0, 2.0]]).low)
    assert np.isnan(mean_distance(replicates(np.ones((4, 3)))).low)


def test_halves_scale_to_what_a_new_sample_shows():
    random = np.random.default_rng(1)
    observed = random.normal(size=(20, 400))
    halves, most = between_halves(observed, lambda one, other: np.abs(one.mean(0) - other.mean(0)).mean())
    assert halves == pytest.approx(np.sqrt(2 / np.pi * 2 / 10), rel=0.03)
    assert most > halves
    fresh = np.abs(random.normal(size=(5, 400)).mean(0) - observed.mean(0)).mean()
    assert at_size(halves, 20, 5) == pytest.approx(fresh, rel=0.1)
