import numpy as np
import pytest

from stream_dre import AdaptiveRegressor, ImportanceWeighted
from stream_dre.monitor.soft_sensor import SoftSensor
from tests.regression.streams import MODELS, line, mse, name

EXTREMES = [0.0, 1.0, 5e-324, 1e-320, 1e-300, -1e-45, 9e99, -9e99, 1e308, np.nan, np.inf, -np.inf]
pytestmark = pytest.mark.filterwarnings("error")


def wild(seed, rows=400):
    """Columns of any size, some of which change size, with extreme cells among them."""
    rng = np.random.default_rng(seed)
    shape = rows, rng.choice([2, 5, 40])
    table = rng.normal(size=shape) if seed % 3 else rng.integers(0, 2, shape).astype(float)
    for start in (0, rng.integers(rows)):
        sizes = rng.choice([1, 1, 1, 1e-320, 1e-300, 1e-45, 1e45, 1e99], shape[1])
        table[start:] = np.clip(table[start:], -1e100, 1e100) * sizes
    spoilt = rng.random(shape) < rng.choice([0.002, 0.05, 0.5])
    table[spoilt] = rng.choice(EXTREMES, spoilt.sum())
    return table[:, 1:], table[:, 0]


@pytest.mark.parametrize("model", MODELS, ids=name)
def test_any_floats_give_finite_predictions_and_are_got_over(model):
    for seed in range(9):
        X, y = wild(seed)
        fresh = model.clone()
        assert np.isfinite(fresh.update_many(X, y)).all()
        if hasattr(fresh, "predict_intervals"):
            low, high = fresh.predict_intervals(X[-20:])
            assert (low <= high).all() and not fresh.estimated_error < 0
            assert getattr(fresh, "status", None) is None or fresh.status.labels <= len(y)
    X, y = wild(10, 60)
    clean, labels = line(12_000, X.shape[1])
    predictions = model.clone().update_many(np.r_[X, clean], np.r_[y, labels])
    assert mse(predictions[-500:], labels[-500:]) < 0.3 * labels.var()


@pytest.mark.parametrize("seed", range(4))
def test_the_wrapper_and_the_soft_sensor_take_any_floats(seed):
    X, y = wild(seed)
    wrapper, sensor = ImportanceWeighted(replay=8), SoftSensor(label_wait=50)
    sensor.widen(X.shape[1])
    for row, (x, label) in enumerate(zip(X, y.tolist(), strict=True)):
        assert np.isfinite(wrapper.predict_one(x))
        wrapper.learn_one(x, label)
        assert np.isfinite(sensor.update(x, label if abs(label) < 1e100 else np.nan, row, row))
    assert sensor.describe()["prediction"] is not None


@pytest.mark.parametrize("model", MODELS, ids=name)
@pytest.mark.parametrize("unit", [2.0**-990, 2.0**300])
def test_units_do_not_matter(model, unit):
    X, y = line(300)
    expected = model.clone().update_many(X, y)
    found = model.clone().update_many(X * [unit, 1, unit], y * unit)
    np.testing.assert_allclose(found / unit, expected, atol=1e-3)


def test_one_tiny_value_among_zeros_and_ones():
    X = np.random.default_rng(0).integers(0, 2, (600, 2)).astype(float)
    X[100, 0] = 5e-324
    assert mse(AdaptiveRegressor().update_many(X, X[:, 0])[200:], X[200:, 0]) < 1e-3
