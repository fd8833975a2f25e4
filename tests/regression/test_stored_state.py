import lzma

import numpy as np
import pytest

from stream_dre import AdaptiveRegressor, checkpoint
from tests.regression.streams import MODELS, line, mse, name
from tests.regression.write_format_1 import NAMES, SAMPLE, SAVED, saved_monitor, stream

ERROR_IN_RELEASE_0_1 = 0.057  # on the 50 rows after the sample, as write_format_1.py prints it


def migrated():
    return checkpoint.loads(lzma.decompress(SAMPLE.read_bytes()))


def squared_errors(monitor, mistake=0.0):
    """On the rows after the sample, the first of which has a label that is out by `mistake`."""
    table, times = (part[SAVED:] for part in stream())
    truth = table[:, 2].copy()
    table[0, 2] += mistake
    return (monitor.update_many(table, NAMES, times).predictions - truth) ** 2


def in_another_layout(model):
    state, rebuilt = model._dump(), model.clone()
    state["fitted"]["model"] = np.zeros(1, [("renamed", "f8")])
    rebuilt._load(state)
    return rebuilt


def test_a_migrated_soft_sensor_predicts_as_well_as_before_and_goes_on_learning():
    errors = squared_errors(migrated())
    assert errors[:50].mean() < (1.1 * ERROR_IN_RELEASE_0_1) ** 2
    assert errors[-500:].mean() < errors[:50].mean() / 2


@pytest.mark.parametrize("mistake", [5.0, 40.0, 1e4])
def test_a_wrong_label_hurts_a_migrated_soft_sensor_no_more_than_a_native_one(mistake):
    found, native = (squared_errors(m, mistake)[:100] for m in (migrated(), saved_monitor()))
    assert found.mean() < 1.2 * native.mean()


def test_a_migrated_soft_sensor_keeps_its_history_and_its_waiting_rows():
    (table, times), monitor = stream(), migrated()
    y = table[:, 2]
    assert monitor.regressor.status.labels == 401
    assert monitor.status()["model"]["usual_error"] < 1
    assert not monitor.label(y[409], row=409) and not monitor.label(y[420], row=420)
    assert monitor.label(y[410], row=410) and monitor.label(y[439], time=times[439] + 0.2)
    monitor.update({"a": 1.0, "b": 1.0}, times[SAVED])
    model = monitor.status()["model"]
    assert 3.5 < model["prediction_low"] < 4 < model["prediction_high"] < 4.5
    assert model["estimated_error"] < 0.2


def test_a_rebuilt_model_still_knows_that_its_labels_come_late():
    X, y = line(1500, noise=0)
    y = 0.05 * y + np.sin(np.arange(1500) * np.pi / 50)  # the last label is the worst guess
    model = AdaptiveRegressor()
    model.observe_many(X[:50])
    for t in range(50, 1500):
        model.observe_one(X[t])
        model.learn_one(X[t - 50], y[t - 50])
    assert in_another_layout(model).status.error == pytest.approx(model.status.error, rel=0.3)


@pytest.mark.parametrize("model", MODELS, ids=name)
def test_a_changed_layout_is_rebuilt_from_the_history(model):
    (X, y), old = line(600), model.clone()
    old.learn_many(X[:500], y[:500])
    old.observe_many(X[500:550])
    new = in_another_layout(old)
    assert mse(new.predict_many(X[550:]), y[550:]) < 0.03 * y.var()
    new.learn_many(X[500:550], y[500:550])
    assert new._dump()["counts"]["observed"] == old._dump()["counts"]["observed"]
