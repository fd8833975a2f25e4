import lzma
import pickle

import numpy as np
import pytest

from stream_dre import checkpoint
from tests.regression.streams import MODELS, line, mse, name
from tests.regression.write_format_1 import SAMPLE, stream


@pytest.fixture
def released():
    return pickle.loads(lzma.decompress(SAMPLE.read_bytes()))


def test_regressors_pickled_by_the_last_release_predict_and_go_on_learning(released):
    rows, y = stream()
    for model in released[0]:
        for x, label in zip(rows, y, strict=True):
            assert model.predict_one(x) == pytest.approx(label, abs=1.5)
            model.learn_one(x, label)


def test_a_migrated_soft_sensor_keeps_its_history_and_its_waiting_rows(released):
    (rows, y), monitor = stream(), checkpoint.loads(released[1])
    assert monitor.regressor.status.labels == 161
    assert monitor.status()["model"]["usual_error"] < 1
    assert not monitor.label(y[169], row=169) and not monitor.label(y[180], row=180)
    assert monitor.label(y[170], row=170) and monitor.label(y[199], time=1.7e9 + 199.2)
    monitor.update(rows[0], 1.7e9 + 200)
    model = monitor.status()["model"]
    assert model["prediction_low"] < y[0] < model["prediction_high"] < y[0] + 3


@pytest.mark.parametrize("model", MODELS, ids=name)
def test_a_changed_layout_is_rebuilt_from_the_history(model):
    (X, y), old, new = line(600), model.clone(), model.clone()
    old.learn_many(X[:500], y[:500])
    old.observe_many(X[500:550])
    state = old._dump()
    state["fitted"]["model"] = np.zeros(1, [("renamed", "f8")])
    new._load(state)
    assert mse(new.predict_many(X[550:]), y[550:]) < 0.03 * y.var()
    new.learn_many(X[500:550], y[500:550])
    assert new._dump()["counts"]["observed"] == old._dump()["counts"]["observed"]
