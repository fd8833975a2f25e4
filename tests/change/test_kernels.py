"""Each piece of the change kernel against a slow, obvious version."""

import numba
import numpy as np
import pytest
from scipy import optimize, special, stats

from benchmarks.streams import ar, autoregress, sine
from stream_dre import ChangeDetector
from stream_dre.change.kernels import basis, limits
from stream_dre.change.kernels.kliep import joint_divergence

FUNCTIONS = basis.BASIS[: basis.GRADES, : basis.MARGINALS].astype(float)


def watched(rows, **settings):
    detector = ChangeDetector(false_alarm_interval=1e9, **settings)
    assert not detector.update_many(rows).changes
    return detector._engine


def recent_grades(engine, number, count):
    clock = engine.channels["clock"][number]
    return engine.grades[number, np.arange(clock - count, clock) % engine.grades.shape[1]]


def kliep_by_search(functions, means, ridge=0.0):
    def loss(theta):
        normaliser = special.logsumexp(functions @ theta, b=basis.GRADE_PROBABILITY)
        return normaliser - theta @ means + ridge * theta @ theta / 2

    return -optimize.minimize(loss, np.zeros(len(means))).fun


def test_window_lengths_follow_the_windows_that_open():
    lengths = limits.window_lengths()
    following = np.roll(lengths, -1, axis=0)
    assert ((following == lengths + 1) | (following == 1)).all()
    for row in np.sort(lengths, axis=1):
        assert row[0] <= 4 and row[-1] > 512 and (row[1:] <= 3 * row[:-1] + 2).all()


def test_the_forecast_is_the_least_squares_one():
    series = autoregress(np.random.default_rng(0).standard_normal(6000), 1.2, -0.5)
    weights = watched(series).channels["weights"][0]
    lags = np.column_stack([series[1:-1], series[:-2]])
    assert weights[:2] == pytest.approx(np.linalg.lstsq(lags, series[2:])[0], abs=0.06)
    assert np.abs(weights[2:]).sum() < 0.1


def test_grades_are_normal_scores_of_ranks():
    values = np.random.default_rng(1).lognormal(size=5000)
    grades = recent_grades(watched(values), 0, 1000)
    graded = grades != basis.UNGRADED
    expected = stats.norm.ppf(stats.rankdata(values) / (len(values) + 1))[-1000:]
    assert graded.mean() > 0.98
    assert np.abs(basis.BASIS[grades, 0] - expected)[graded].mean() < 0.06


@pytest.mark.parametrize("period", [24, 100, 288, 700])
def test_the_cycle_is_a_multiple_of_the_period(period):
    cycle = watched(sine(np.random.default_rng(2), 5000, period)).channels["cycle"][0]
    assert cycle and cycle / period == pytest.approx(round(cycle / period), abs=0.02)


def test_no_cycle_is_found_in_mere_memory():
    assert not watched(ar(np.random.default_rng(3), 5000, 8, 0.9)).channels["cycle"].any()


def test_every_window_holds_the_batch_ulsif_solution():
    """Solve uLSIF outright, on the reference density and the rows of each test window."""
    engine = watched(np.random.default_rng(4).standard_normal(5000), reference="fixed")
    channel = engine.channels[0]
    design = np.column_stack([np.ones(basis.GRADES), FUNCTIONS])
    gram = design.T @ (design * basis.GRADE_PROBABILITY[:, None])
    for lane, length in enumerate(limits.window_lengths()[(channel["clock"] - 1) % 1024]):
        rows = design[recent_grades(engine, 0, length)] - [0, *channel["means"][:4]]
        coefficients = np.linalg.solve(gram, rows.mean(axis=0))
        assert channel["sums"][:4, lane] / length == pytest.approx(coefficients[1:], abs=1e-4)


def test_the_score_is_pearson_divergence_over_its_alarm_level():
    rng = np.random.default_rng(5)
    detector = ChangeDetector(false_alarm_interval=1e12, reference="fixed")
    detector.update_many(np.r_[rng.standard_normal(4000), rng.normal(0.7, 1, 60)])
    channel = detector._engine.channels[0]
    lengths = limits.window_lengths()[(channel["clock"] - 1) % 1024]
    divergence = (channel["sums"][0] / lengths) ** 2 / 2
    # For a normal score the alarm level is evidence / length, widened by the reference's error.
    level = limits.limits(1e12, 1).evidence[0] / lengths * (1 + lengths / 1900)
    assert detector.score == pytest.approx((divergence / level).max(), rel=0.08)


@pytest.mark.parametrize("kind", range(basis.MARGINALS))
def test_the_tabulated_kliep_solutions_are_optimal(kind):
    means, ratios = limits.kliep_curve(kind)
    for mean, ratio in zip(means[30:100:9], ratios[30:100:9], strict=True):
        expected = kliep_by_search(FUNCTIONS[:, [kind]], np.array([mean]))
        assert ratio * mean**2 == pytest.approx(expected, rel=1e-3, abs=1e-7)


def test_joint_kliep_reaches_the_optimum():
    solve = numba.njit(lambda *arguments: joint_divergence(*arguments))
    rng = np.random.default_rng(6)
    for _ in range(30):
        count = rng.integers(8, 200)
        grades = rng.normal(rng.uniform(20, 44), rng.uniform(3, 20), count).clip(0, 63).astype(int)
        means = FUNCTIONS[grades].mean(axis=0)
        found = solve(means, 1 / count, np.zeros((4, 4)), np.zeros((4, 4)), np.zeros(64, "f4"))
        assert found == pytest.approx(kliep_by_search(FUNCTIONS, means, 1 / count), rel=0.03)
