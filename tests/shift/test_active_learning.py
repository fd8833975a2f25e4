import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from benchmarks import active_learning
from stream_dre import shift
from stream_dre.shift.pool import reduce_variance


def test_the_articles_table():
    table = active_learning.results(60)
    published = {0.0: (2.13, 1.40, 2.98), 0.005: (2.44, 2.70, 3.19), 0.05: (2.37, 121.9, 3.52)}
    for misfit, expected in published.items():
        found = [table[misfit][name] for name in ("ALICE", "Q-optimal", "passive")]
        assert found == pytest.approx(expected, rel=0.35)
    mean = {name: np.mean([row[name] for row in table.values()]) for name in table[0.0]}
    assert max(mean["ALICE"], mean["Wiens"], mean["pool, ALICE"]) < 0.9 * mean["passive"]
    assert table[0.0]["pool, Q-optimal"] < 0.7 * table[0.0]["passive"]


def test_a_designs_variance_is_that_of_its_fit():
    design = shift.alice_design([norm(0, 1.5)], norm(0, 1), 30, "quadratic")
    rng = np.random.default_rng(0)
    test = rng.normal(size=2000)
    errors = [np.mean(design.fit(rng.normal(size=30)).predict(test) ** 2) for _ in range(400)]
    assert np.mean(errors) == pytest.approx(design.variance, rel=0.15)


def test_wiens_density_is_the_test_density_times_the_features_length():
    design, grid = shift.wiens_design(norm(0, 1), 5000), np.linspace(-8, 8, 1001)
    expected = np.average(grid**2, weights=norm.pdf(grid) * np.sqrt(1 + grid**2))
    squares = design.inputs[:, 0] ** 2
    assert squares.mean() == pytest.approx(expected, rel=0.07)
    assert np.mean(design.weights * squares) == pytest.approx(1, rel=0.07)


@pytest.mark.parametrize("side", [0, 1])
def test_two_stages_send_labels_where_the_noise_is(side):
    rng, candidates = np.random.default_rng(0), [norm(-0.7, 1.3), norm(0.7, 1.3)]

    def label(X):
        return rng.normal(0, np.where((X[:, 0] > 0) == side, 2.0, 0.1))

    design = shift.two_stage_design(label, candidates, norm(0, 1), 200)
    assert design.chosen == side and design.labels.shape == (200,)


def test_designs_in_several_dimensions():
    candidates = [multivariate_normal(np.zeros(3), spread**2) for spread in (0.4, 1.2, 4)]
    test = multivariate_normal(np.zeros(3))
    assert shift.alice_design(candidates, test, 200).chosen == 1
    assert shift.q_optimal_design(candidates, test, 200).chosen == 2


def test_each_greedy_choice_is_the_best_by_brute_force():
    offered, test, labelled = np.random.default_rng(0).normal(size=(3, 12, 4))

    def variance(rows):
        known = np.vstack([labelled, offered[rows]])
        return np.trace(test @ np.linalg.inv(known.T @ known + np.eye(4)) @ test.T)

    chosen, gains = reduce_variance(offered, test, labelled, 5, ridge=1.0)
    for step, row in enumerate(chosen):
        before = list(chosen[:step])
        assert row == min(set(range(12)) - set(before), key=lambda i: variance([*before, i]))
        assert gains[step] == pytest.approx(1 - variance([*before, row]) / variance(before))


@pytest.mark.parametrize("method", ["alice", "q_optimal"])
def test_a_pools_rare_kind_of_row_is_labelled(method):
    pool = np.c_[np.random.default_rng(0).normal(size=500), np.arange(500) < 3]
    design = shift.choose_from_pool(pool, 20, method=method)
    assert len(set(design.chosen)) == 20 and design.chosen.min() < 3
    np.testing.assert_array_equal(design.inputs, pool[design.chosen])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: shift.alice_design([], norm(), 10), "candidates is empty"),
        (lambda: shift.alice_design([norm()], np.ones(9), 10), "choose_from_pool"),
        (lambda: shift.wiens_design(norm(), 2, "cubic"), "count, for this basis"),
        (lambda: shift.wiens_design(norm(), 10).fit(), "pass y"),
        (lambda: shift.choose_from_pool(np.arange(5.0), 6), "from 2 to 5"),
        (lambda: shift.choose_from_pool([1, np.nan, 2], 2), "pool has NaN"),
        (lambda: shift.two_stage_design(np.sum, [norm()], norm(), 20), "label's result"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
