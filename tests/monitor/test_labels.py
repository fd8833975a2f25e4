import numpy as np
import pytest

from stream_dre import AdaptiveRegressor, Monitor
from tests.monitor.streams import NAMES, stepped

DELAY = 20


def rows(count=300):
    values, times = stepped(count)
    inputs = [dict(zip(NAMES, cells, strict=True)) for cells in values.tolist()]
    return inputs, (values[:, 0] - 2 * values[:, 2]).tolist(), times.tolist()


def test_predictions_are_the_regressors():
    values, _ = stepped(400)
    labels = np.where(np.arange(400) % 3, values[:, 0], np.nan)
    monitor = Monitor(target="lab")
    report = monitor.update_many(np.column_stack([labels, values]), ("lab", *NAMES))
    expected = AdaptiveRegressor().update_many(values, labels)
    np.testing.assert_array_equal(report.predictions, expected)
    assert monitor.channels == NAMES
    assert monitor.tally.labels == np.isfinite(labels).sum()


@pytest.mark.parametrize(
    "send",
    [
        lambda monitor, x, y, time, row: monitor.update({"lab": y}, time),
        lambda monitor, x, y, time, row: monitor.update({"lab": y}, time + 0.4),
        lambda monitor, x, y, time, row: monitor.update(x | {"lab": y}, time),
        lambda monitor, x, y, time, row: monitor.label(y, time=time),
        lambda monitor, x, y, time, row: monitor.label(y, row=row),
    ],
)
def test_a_late_label_is_joined_to_its_row(send):
    inputs, labels, times = rows()
    monitor, regressor = Monitor(target="lab", label_wait=64), AdaptiveRegressor()
    for i, x in enumerate(inputs):
        if (old := i - DELAY) >= 0:
            send(monitor, inputs[old], labels[old], times[old], old)
            regressor.learn_one(inputs[old], labels[old])
        monitor.update(x, times[i])
        regressor.observe_one(x)
    model = monitor.status()["model"]
    assert model["prediction"] == regressor.predict_one(x)
    assert model["prediction"] == pytest.approx(labels[-1], abs=0.2)
    assert (model["labels"], monitor.tally.samples) == (len(inputs) - DELAY, len(inputs))
    assert not monitor.tally.rejected


def test_a_label_without_a_waiting_row_is_counted():
    inputs, _, times = rows(100)
    monitor = Monitor(target="lab", label_wait=50)
    monitor.update({"lab": 1.0}, times[0])
    for x, time in zip(inputs, times, strict=True):
        monitor.update(x, time)
    assert monitor.label(1.0, time=times[70])
    for too_old_twice_ahead_or_untimed in (times[10], times[70], times[-1] + 1, None):
        monitor.update({"lab": 1.0}, too_old_twice_ahead_or_untimed)
    assert (monitor.tally.labels, monitor.tally.rejected) == (1, {"unmatched_label": 5})


def test_the_usual_error_leaves_out_the_guesses_before_the_first_labels():
    inputs, labels, times = rows(500)
    noise = np.random.default_rng(1).normal(1000, 0.5, 500)
    monitor = Monitor(target="lab")
    for i, x in enumerate(inputs):
        monitor.update(x, times[i])
        if (old := i - 100) >= 0:
            monitor.label(labels[old] + noise[old], row=old)
    assert monitor.status()["model"]["usual_error"] == pytest.approx(0.5, rel=0.4)


def test_a_plant_that_starts_after_a_long_stop_is_not_degraded_for_as_long():
    table = np.random.default_rng(0).normal(size=(3500, 2))
    table[:500, 1] *= 1e-9
    monitor = Monitor(target=1)
    monitor.update_many(table)
    assert monitor.tally.last_degraded_at
    assert not monitor.status()["model"]["degraded"]


def test_a_failing_model_is_degraded_but_one_wrong_label_is_not():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(1900, 2))
    table[:, 1] = table[:, 0] + 0.1 * table[:, 1]
    table[700, 1] = 1e6
    table[1500:, 1] += rng.normal(size=400)
    monitor = Monitor(target=1)
    monitor.update_many(table[:1500], now=1.0)
    assert not monitor.tally.last_degraded_at
    monitor.update_many(table[1500:], now=2.0)
    model = monitor.status()["model"]
    assert model["degraded"]
    assert monitor.tally.last_degraded_at == 2.0
    assert model["recent_error"] > 2 * model["usual_error"]
