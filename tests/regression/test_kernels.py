"""Each kernel against a slow, obvious NumPy version."""

import numpy as np
import pytest
from scipy.optimize import minimize

from stream_dre import AdaptiveRegressor, ForgettingRegressor, ImportanceWeightedRegressor
from stream_dre.regression.kernels import state
from tests.regression.streams import curve, line


def ridge_fit(features, y, weights, ridges):
    weighted = features.T * weights
    return np.linalg.solve(weighted @ features + np.diag(ridges), weighted @ y)


def with_one(X):
    return np.c_[np.ones(len(X)), X]


def standardised(values, history):
    return (values - history.mean(axis=0)) / history.std(axis=0)


def importances(model):
    return model._learner.table[state.IMPORTANCE, model._learner.labelled].astype(float)


def shifted(model):
    """Trained on 512 rows of a curve, which it has just rescaled, and weighted toward (1, 0)."""
    X, y = curve(512)
    model.learn_many(X, y)
    rng, learner, recent = np.random.default_rng(1), model._learner, []
    while len(recent) < 300 or learner.schedule["weighed_at"][0] != learner.counts["observed"]:
        recent.append(rng.normal([1, 0], 0.4))
        model.observe_one(recent[-1])
    return X, y, np.array(recent[-64:])


@pytest.mark.parametrize(("forgetting", "rows"), [(0.9, 400), (0.99, 400), (0.9999, 20_000)])
def test_the_line_is_exponentially_weighted_least_squares(forgetting, rows):
    X, y = line(rows, noise=0.05)
    X[:, 0] += np.linspace(0, 5, rows)  # so that rows long gone from the history matter
    model = ForgettingRegressor(forgetting)
    model.learn_many(X, y)
    fit = ridge_fit(with_one(X), y, forgetting ** np.arange(rows)[::-1], np.zeros(4))
    np.testing.assert_allclose(model.predict_many(X[-20:]), with_one(X[-20:]) @ fit, atol=0.02)


@pytest.mark.nojit
def test_a_short_stream_gives_ordinary_least_squares():
    X, y = line(40, noise=0.01)
    model = ForgettingRegressor(1.0)
    model.learn_many(X, y)
    fit = np.linalg.lstsq(with_one(X), y, rcond=None)[0]
    np.testing.assert_allclose(model.predict_many(X), with_one(X) @ fit, atol=0.03)


def test_the_kernel_basis_is_gaussian_and_forgets_exponentially():
    (X, y), model = curve(512), ForgettingRegressor(0.99, "kernel")
    model.learn_many(X, y)
    basis, points = model._learner.model["basis"], standardised(X, X)
    kernels = np.exp(-((points[:, None] - basis["centres"][:, :2]) ** 2) @ basis["metric"][:2])
    features, noise = with_one(np.c_[points, kernels]), model._learner.model["lines"]["noise"][0]
    ridges = noise * np.r_[0, np.maximum(np.ptp(features[:, 1:], axis=0) / 6, 1) ** 2]
    fit = ridge_fit(features, y, 0.99 ** np.arange(512)[::-1], ridges)
    np.testing.assert_allclose(model.predict_many(X), features @ fit, atol=1e-4)


def ratio_problem(X, recent):
    """The kernels' values at the recent inputs and in the history."""
    recent, past = standardised(recent, X), standardised(X, X)
    mean, spread = recent.mean(axis=0), recent.var(axis=0) + 0.01 + 0.1 / 64
    moved = np.minimum(mean**2 + spread - 1 - np.log(spread), 4) + 0.1
    metric = moved / spread / (2 * moved.sum())
    return [np.exp(-((rows[:, None] - recent[::-4]) ** 2) @ metric) for rows in (recent, past)]


def test_importances_are_relative_ulsif():
    model = ImportanceWeightedRegressor()
    top, bottom = ratio_problem(*shifted(model)[::2])
    matrix = 0.05 * top.T @ top / len(top) + 0.95 * bottom.T @ bottom / len(bottom)
    coefficients = np.linalg.solve(matrix + 0.01 * np.diag(np.diag(matrix)), top.mean(axis=0))
    ratio = np.maximum(bottom @ coefficients, 0) + 1e-4
    np.testing.assert_allclose(importances(model), ratio, atol=0.01)
    assert model.effective_sample_size == pytest.approx(ratio.sum() ** 2 / (ratio @ ratio), 0.01)


def test_importances_are_near_the_optimum_of_kliep():
    model = ImportanceWeightedRegressor(method="kliep")
    top, bottom = ratio_problem(*shifted(model)[::2])
    means = 0.05 * top.mean(axis=0) + 0.95 * bottom.mean(axis=0)
    best = minimize(
        lambda a: a @ means - np.log(top @ a).mean(), np.ones(16), bounds=[(1e-9, None)] * 16
    )
    ratio, found = bottom @ best.x, importances(model)
    assert np.abs(found / found.sum() - ratio / ratio.sum()).sum() < 0.1


@pytest.mark.parametrize("flattening", [0.0, 0.3, 1.0])
def test_flattened_fit_and_its_cross_validation(flattening):
    model = ImportanceWeightedRegressor(flattening=flattening)
    X, y, recent = shifted(model)
    ratio, weighting = importances(model), model._learner.model["weighting"]
    weights = ratio**flattening
    weights *= weights.sum() / (weights @ weights)
    features, ridges = with_one(standardised(X, X)), np.array([0, 1, 1]) * weighting["ridge"]
    expected = with_one(standardised(recent, X)) @ ridge_fit(features, y, weights, ridges)
    np.testing.assert_allclose(model.predict_many(recent), expected, atol=1e-3)

    weighting["validated_size"] = 0.0
    model.observe_one(recent[0])
    fold, held_out = np.minimum(4 * np.cumsum(ratio) // ratio.sum(), 3), np.zeros(512)
    for k in range(4):
        fit = ridge_fit(features, y, weights * (fold != k), ridges)
        held_out[fold == k] = (y - features @ fit)[fold == k]
    error = np.average(held_out**2, weights=ratio) / y.var()
    assert weighting["validated_error"] == pytest.approx(error, rel=0.02)


@pytest.mark.parametrize("forgetting", [1.0, 0.99])
def test_the_local_model_is_a_line_weighted_around_the_query(forgetting):
    (X, y), model = curve(1024), ForgettingRegressor(forgetting, "local")
    model.learn_many(X, y)
    settings = np.exp(model._learner.model["local"]["settings"])
    assert settings[0] > 5 * settings[1], "it has learnt that only the first channel matters"
    features = with_one(standardised(X, X))
    for x in ([0.3, -1.0], [-1.5, 0.5]):
        query = standardised(np.array(x), X)
        distances = (features[:, 1:] - query) ** 2 @ settings[:2] / 2
        weights = (1 + distances - np.log(forgetting) / 8 * np.arange(1024, 0, -1)) ** -8.0
        hands = weights.reshape(-1, 128)
        weights = np.where(hands == hands.max(axis=0), hands, 0).ravel()
        ridges = np.r_[0, 3 * settings[32:34]] * (weights @ weights) / weights.sum()
        expected = np.r_[1, query] @ ridge_fit(features, y, weights, ridges)
        assert model.predict_one(x) == pytest.approx(expected, abs=2e-3)


def test_the_mixture_has_the_least_error_on_the_simplex():
    model = AdaptiveRegressor()
    model.learn_many(*curve(1500))
    mixture = model._learner.model["mixture"]
    products, weights = mixture["products"][:, :9].astype(float), mixture["weights"][:9]
    products = (products + 0.03 * np.diag(np.diag(products))) / products.diagonal().min()
    handicaps = 0.1 * (np.arange(9) >= 3)  # all but the lines

    def cost(w):
        return w @ products @ w + handicaps @ w

    sums_to_one = {"type": "eq", "fun": lambda w: w.sum() - 1}
    best = minimize(cost, np.full(9, 1 / 9), bounds=[(0, 1)] * 9, constraints=sums_to_one)
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1, abs=1e-4)
    assert cost(weights) == pytest.approx(best.fun, rel=0.002)


def test_the_intervals_quantile_is_weighted_by_importance():
    model = ImportanceWeightedRegressor()
    shifted(model)
    learner = model._learner
    entries, calibration = learner.entries[learner.labelled], learner.model["calibration"]
    scores = entries["error"] / entries["scale"]
    order = np.argsort(scores)[: np.isfinite(scores).sum()]
    scores, weights = scores[order], importances(model)[order]
    correlation = np.sin(np.pi / 2 * max(calibration["agreement"], 0))
    even = 5 * ((1 + correlation) / (1 - correlation)) ** 2 / len(scores)
    weights = weights * weights.sum() / (weights @ weights) + even
    weighted = scores[np.searchsorted(np.cumsum(weights), 0.9 * (weights.sum() + 1))]
    expected = 1.645 / 1.3 * weighted / np.quantile(scores, 0.9)
    assert calibration["quantile"] == pytest.approx(expected, rel=0.03)


def test_the_history_keeps_the_newest_rows_and_a_sample_of_older_ones():
    model = ImportanceWeightedRegressor(history=100)
    X, y = line(2000)
    model.learn_many(X, y)
    history = model._dump()["labelled"]
    assert len(set(history["stamp"])) == 100 and set(range(1950, 2000)) <= set(history["stamp"])
    assert 1500 < history["stamp"].min() < 1600
    np.testing.assert_array_equal(history["inputs"], X[history["stamp"]])
