import numpy as np
import pytest

from stream_dre import AdaptiveRegressor, ForgettingRegressor
from tests.regression.streams import MODELS, line, mse, name


def holes(X, y):
    rng = np.random.default_rng(1)
    for cells in (X[:700], y[:700]):
        spoilt = rng.random(cells.shape) < 0.05
        cells[spoilt] = rng.choice([np.nan, np.inf, -np.inf, 1e300], spoilt.sum())
    return X, y


def spikes(X, y):
    X[[0, 690], 1], y[[20, 695]] = 1e12, -1e12
    return X, y


def first_label_is_a_spike(X, y):
    y[0] = 1e12
    return X, y


def missing_codes(X, y):
    X[400:500, 0], y[550:650] = -9999, -9999
    return X, y


def offset_and_units(X, y):
    return X * [1, 1e-6, 1e6] + [1e9, 0, 0], y


def useless_channels(X, y):
    clock = 1.7e9 + 60.0 * np.arange(len(X))
    dying = np.where(np.arange(len(X)) < 200, X[:, 1], np.nan)
    return np.c_[X, np.ones(len(X)), 3 * X[:, 0], clock, dying], y


@pytest.mark.parametrize("model", MODELS, ids=name)
@pytest.mark.parametrize(
    "spoil",
    [holes, spikes, first_label_is_a_spike, missing_codes, offset_and_units, useless_channels],
)
def test_nothing_is_poisoned(model, spoil):
    X, y = line(1000)
    predictions = model.clone().update_many(*spoil(X.copy(), y.copy()))
    assert np.isfinite(predictions).all()
    assert np.abs(predictions[20:]).max() < 10 * np.abs(y).max()
    assert mse(predictions[700:], y[700:]) < 0.02  # the noise is 0.01


@pytest.mark.parametrize("model", [ForgettingRegressor(), AdaptiveRegressor()], ids=name)
def test_refused_labels_are_counted_but_a_lasting_level_is_learnt(model):
    X, y = line(3000)
    y[[100, 200]] = np.inf, 1e12
    model.learn_many(X[:500], y[:500])
    assert model.refused_labels == 2
    predictions = model.update_many(X[500:], y[500:] + 1000)
    assert model.refused_labels < 10
    assert mse(predictions[-100:], y[-100:] + 1000) < 1


def test_a_million_rows_with_constant_stuck_and_collinear_channels():
    X, y = line(1_000_000, 2)
    stuck = np.r_[np.random.default_rng(1).normal(size=100), np.full(len(X) - 100, 0.7)]
    X = np.c_[X, np.full(len(X), 5.0), 2 * X[:, 0] + 1, stuck]
    model = ForgettingRegressor(0.99)
    assert mse(model.update_many(X, y)[-5000:], y[-5000:]) < 0.0112
    # The covariance form of the recursion would have wound up, and would leap at this nudge.
    assert model.predict_one(X[-1] + [0, 0, 0.1, 0.1, 0.1]) == pytest.approx(y[-1], abs=0.5)
    X, _ = line(1000, 5)
    assert mse(model.update_many(X, X.sum(axis=1))[-100:], X.sum(axis=1)[-100:]) < 1e-3


def test_the_mixture_never_strays_far_from_the_labels():
    rng = np.random.default_rng(0)
    X = rng.standard_cauchy((3000, 4)) * np.repeat([1e-3, 1, 1e3], 1000)[:, None]
    y = np.tanh(X[:, 0]) + rng.normal(0, 0.1, 3000)
    predictions = AdaptiveRegressor().update_many(X, y)
    assert np.abs(predictions).max() <= 11 * np.abs(y).max()
    assert mse(predictions[1200:], y[1200:]) < y[1200:].var()
