import math

import numpy as np
import pytest

from stream_dre import AdaptiveRegressor, ImportanceWeightedRegressor, Monitor
from tests.regression.streams import curve, line

each_kind = pytest.mark.parametrize("kind", [AdaptiveRegressor, ImportanceWeightedRegressor])


@each_kind
@pytest.mark.parametrize(("level", "delay"), [(0.9, 1), (0.9, 100), (0.6, 10)])
def test_coverage_is_as_asked(kind, level, delay):
    X, _ = line(4000)
    y = X[:, 0] + np.random.default_rng(1).standard_t(4, 4000) * np.exp(X[:, 1] / 2)
    model, covered = kind(confidence_level=level), []
    assert model.predict_one(X[0], with_interval=True).width == math.inf
    for t, x in enumerate(X):
        if t >= delay:
            model.learn_one(X[t - delay], y[t - delay])
        covered.append(y[t] in model.predict_one(x, with_interval=True))
    assert np.mean(covered[1000:]) == pytest.approx(level, abs=0.025)
    assert model.coverage == pytest.approx(level, abs=0.04)


@each_kind
@pytest.mark.parametrize(("centre", "noise"), [(0.4, 0.1), (1.6, 1.0)])
def test_intervals_and_the_error_follow_the_inputs_before_any_label(kind, centre, noise):
    rng = np.random.default_rng(0)
    x, recent = rng.uniform(0, 2, 2000), rng.normal(centre, 0.1, 200)
    model = kind()
    model.learn_many(x, x + rng.normal(0, np.where(x > 1, 1.0, 0.1)))
    model.observe_many(recent)
    low, high = model.predict_intervals(recent)
    assert np.mean(high - low) == pytest.approx(2 * 1.645 * noise, rel=0.3)
    least, most = model.estimated_error_range
    assert least < model.estimated_error < most and least / 1.5 < noise**2 < most * 1.5


def test_a_monitor_reports_its_intervals():
    X, y = curve(1500)
    monitor = Monitor(target=0)
    report, model = monitor.update_many(np.c_[y, X]), monitor.status()["model"]
    inside = (report.prediction_low <= y) & (y <= report.prediction_high)
    assert np.isnan(report.prediction_low[0]) and 0.87 < inside[500:].mean() < 0.95
    assert model["prediction_low"] == report.prediction_low[-1] < model["prediction"]
    assert model["estimated_error_low"] < 0.11 < model["estimated_error_high"]
