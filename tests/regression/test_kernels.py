"""Each kernel against a slow, obvious NumPy version."""

import numpy as np
import pytest
from scipy.optimize import minimize

from stream_dre import AdaptiveRegressor, ForgettingRegressor, ImportanceWeightedRegressor
from stream_dre.regression.kernels import factor, state
from tests.regression.streams import curve, line


def ridge_fit(features, y, weights, ridges):
    weighted = features.T * weights
    return np.linalg.solve(weighted @ features + np.diag(ridges), weighted @ y)


def history_of(model):
    """The features, targets and importances of the labelled rows."""
    table = model._model.table[:, model._labelled()].astype(float)
    return table[state.FEATURES : -1].T, table[-1], table[state.IMPORTANCE]


def coefficients_of(matrix):
    coefficients = np.zeros(len(matrix) - 1)
    factor.solve(matrix, len(coefficients), coefficients)
    return coefficients


def shifted(model, spread=0.4):
    """Trained on a curve, and just reweighted toward inputs around (1, 0)."""
    model.learn_many(*curve(700))
    rng = np.random.default_rng(1)
    model.observe_many(rng.normal([1, 0], spread, (128, 2)))
    while model._core("weighed_at")[state.OBSERVED] != model._core("observed"):
        model.observe_one(rng.normal([1, 0], spread))
    return model


@pytest.mark.parametrize("seed", range(3))
def test_rotations_give_weighted_least_squares_for_each_nested_model(seed):
    rng = np.random.default_rng(seed)
    rows, weights, query = rng.normal(size=(40, 6)), rng.random(40), rng.normal(size=5)
    matrix, whitened = np.zeros((6, 6)), np.zeros(5)
    for row, weight in zip(rows, weights, strict=True):
        factor.absorb(matrix, 5, row.copy(), weight, 0.9, 0)
    factor.whiten(matrix, 5, query, whitened)
    faded = weights * 0.9 ** np.arange(40)[::-1]
    for count in range(1, 6):
        expected = query[:count] @ ridge_fit(rows[:, :count], rows[:, 5], faded, np.zeros(count))
        assert factor.nested_prediction(matrix, 5, whitened, count) == pytest.approx(expected)


@pytest.mark.parametrize("forgetting", [0.9, 0.99, 1.0])
def test_the_line_is_exponentially_weighted_least_squares(forgetting):
    X, y = line(400, noise=0.5)
    model = ForgettingRegressor(forgetting)
    model.learn_many(X, y)
    features, weights = np.c_[np.ones(400), X], forgetting ** np.arange(400)[::-1]
    penalties = model._line[4, :4]
    assert 0 < penalties[1:].max() < 0.03 * weights.sum()
    expected = features @ ridge_fit(features, y, weights, penalties)
    np.testing.assert_allclose(model.predict_many(X), expected, atol=1e-9)


def test_the_kernel_basis_forgets_exponentially():
    model = ForgettingRegressor(0.99, "kernel")
    model.learn_many(*curve(500))
    features, y, _ = history_of(model)
    matrix = model._model.factors[0]
    expected = ridge_fit(features, y, 0.99 ** np.arange(500)[::-1], matrix[-1, :-1])
    np.testing.assert_allclose(features @ coefficients_of(matrix), features @ expected, atol=0.01)


def test_the_kernels_are_gaussian():
    model = ForgettingRegressor(basis="kernel")
    model.learn_many(*curve(100))
    features = history_of(model)[0]
    gaps = features[:, 1:3, None] - model._core("kernel_centres")[:2]
    expected = np.exp(-np.einsum("ijc,j->ic", gaps**2, model._core("kernel_metric")[:2]))
    np.testing.assert_allclose(features[:, 3:], expected, atol=1e-5)


def ratio_problem(model):
    """The kernels' values at the recent inputs and in the history."""
    past = history_of(model)[0][:, 1:]
    recent = model._model.table[state.COORDINATES :][:2, :64].T.astype(float)
    mean, spread = recent.mean(axis=0), recent.var(axis=0) + 0.01 + 0.1 / 64
    moved = np.minimum(mean**2 + spread - 1 - np.log(spread), 4) + 0.1
    centres = recent[(model._core("observed") - 1 - 4 * np.arange(16)) % 64]
    metric = moved / spread / (2 * moved.sum())
    return [np.exp(-((rows[:, None] - centres) ** 2) @ metric) for rows in (recent, past)]


def test_importances_are_relative_ulsif():
    model = shifted(ImportanceWeightedRegressor())
    top, bottom = ratio_problem(model)
    matrix = 0.05 * top.T @ top / len(top) + 0.95 * bottom.T @ bottom / len(bottom)
    coefficients = np.linalg.solve(matrix + 0.01 * np.diag(np.diag(matrix)), top.mean(axis=0))
    ratio = np.maximum(bottom @ coefficients, 0) + 1e-4
    found = history_of(model)[2]
    np.testing.assert_allclose(found / found.mean(), ratio / ratio.mean(), atol=0.01)
    assert model.effective_sample_size == pytest.approx(ratio.sum() ** 2 / (ratio @ ratio), 0.01)


def test_importances_are_near_the_optimum_of_kliep():
    model = shifted(ImportanceWeightedRegressor(method="kliep"))
    top, bottom = ratio_problem(model)
    means = 0.05 * top.mean(axis=0) + 0.95 * bottom.mean(axis=0)
    best = minimize(
        lambda a: a @ means - np.log(top @ a).mean(), np.ones(16), bounds=[(1e-9, None)] * 16
    )
    ratio, found = bottom @ best.x, history_of(model)[2]
    assert np.abs(found / found.sum() - ratio / ratio.sum()).sum() < 0.1


@pytest.mark.parametrize("basis", ["linear", "kernel"])
@pytest.mark.parametrize("flattening", [0.0, 0.3, 0.5, 1.0])
def test_flattened_fit_and_its_cross_validation(basis, flattening):
    model = shifted(ImportanceWeightedRegressor(basis, flattening))
    features, y, ratio = history_of(model)
    weights = ratio**flattening
    weights *= weights.sum() / (weights @ weights)
    ridges = model._core("ridges")[: features.shape[1]]
    misses = features @ (
        coefficients_of(model._model.factors[0]) - ridge_fit(features, y, weights, ridges)
    )
    assert np.sqrt(np.average(misses**2, weights=ratio)) < 0.01

    fold = np.searchsorted(model._model.work["cuts"][0] - 64, np.arange(700), side="right") - 1
    assert np.bincount(fold, ratio) / ratio.sum() == pytest.approx(0.25, abs=0.05)
    held_out = np.zeros(700)
    for k in range(4):
        fit = ridge_fit(features, y, weights * (fold != k), ridges)
        held_out[fold == k] = (y - features @ fit)[fold == k]
    expected = np.average(held_out**2, weights=ratio) * model._core("target_scale") ** 2
    assert model.estimated_error == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("forgetting", [1.0, 0.99])
def test_the_local_model_is_a_line_weighted_around_the_query(forgetting):
    model = ForgettingRegressor(forgetting, "local")
    model.learn_many(*curve(600))
    features, y, _ = history_of(model)
    settings = np.exp(model._core("local_settings")[state.RECENT])
    assert settings[0] > 5 * settings[1], "it has learnt that only the first channel matters"
    for x in ([0.3, -1.0], [-1.5, 0.5]):
        query = (x - model._core("centre")[:2]) * model._core("inverse_scale")[:2]
        distances = (features[:, 1:] - query) ** 2 @ settings[:2] / 2
        weights = (1 + distances - np.log(forgetting) / 8 * np.arange(600, 0, -1)) ** -8.0
        ridges = np.r_[0, 3 * settings[32:34]] * (weights @ weights) / weights.sum()
        fitted = np.r_[1, query] @ ridge_fit(features, y, weights, ridges)
        expected = model._core("target_centre") + model._core("target_scale") * fitted
        assert model.predict_one(x) == pytest.approx(expected, abs=2e-3)


def test_the_mixture_has_the_least_error_on_the_simplex():
    model = AdaptiveRegressor()
    model.learn_many(*curve(1500))
    products, weights = model._core("error_products"), model._core("weights")
    products = (products + 0.03 * np.diag(np.diag(products))) / products.diagonal().min()
    handicaps = 0.1 * (np.arange(16) >= 4) * products.diagonal().min() / 1.03  # all but the lines

    def cost(w):
        return w @ products @ w + handicaps @ w

    best = minimize(
        cost,
        np.full(16, 1 / 16),
        bounds=[(0, 1)] * 16,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    )
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
    assert cost(weights) == pytest.approx(best.fun, rel=0.002)


def test_the_history_keeps_the_newest_rows_and_a_sample_of_older_ones():
    model = ImportanceWeightedRegressor(history=100)
    X, y = line(2000)
    model.learn_many(X, y)
    stamps = model._model.entries["stamp"][model._labelled()]
    assert len(set(stamps)) == 100 and set(range(1950, 2000)) <= set(stamps)
    assert 1500 < stamps.min() < 1600
    np.testing.assert_array_equal(model._model.rows[model._labelled()], X[stamps])
