import pickle

import numpy as np
import pandas as pd
import pytest

from stream_dre import AdaptiveRegressor, ForgettingRegressor, ImportanceWeighted, Monitor
from tests.regression.streams import MODELS, line, mse, name

each_model = pytest.mark.parametrize("model", MODELS, ids=name)


def progressive(model, rows, labels):
    predictions = []
    for x, y in zip(rows, labels, strict=True):
        predictions.append(model.predict_one(x))
        model.learn_one(x, y)
    return np.array(predictions)


@pytest.mark.parametrize("model", [*MODELS, ImportanceWeighted()], ids=name)
@pytest.mark.parametrize("row", [lambda k: {f"c{k}": 1}, lambda k: {"colour": "rgb"[k]}])
@pytest.mark.parametrize("order", [np.tile, np.repeat])
def test_one_hot_keys_and_text_are_told_apart(model, row, order):
    model = model.clone()
    for k in order(np.arange(3), 100).tolist():
        model.learn_one(row(k), 10 * k)
    assert [model.predict_one(row(k)) for k in range(3)] == pytest.approx([0, 10, 20], abs=1.5)


def test_one_example_of_each_key_is_enough_for_a_line():
    model = ForgettingRegressor()
    progressive(model, [{"c0": 1}, {"c1": 1}, {"c2": 1}], [0, 10, 20])
    found = [model.predict_one({f"c{k}": 1}) for k in range(3)]
    assert found == pytest.approx([0, 10, 20], abs=0.5)


@each_model
@pytest.mark.parametrize("spread", [0, 1])
def test_a_sensor_that_drops_out_is_not_read_as_zero(model, spread):
    X, y = line(900, 2)
    rows = [{"flow": a, "heat": 350 + spread * b} for a, b in X.tolist()]
    for x in rows[600:]:
        del x["heat"]
    y += (1 - spread) * X[:, 1]
    predictions = progressive(model.clone(), rows, y)
    assert np.abs(predictions - y)[600:].max() < 6
    assert mse(predictions[600:], y[600:]) < 0.2 + 1.3 * spread


def documents(count, words=20_000):
    rng = np.random.default_rng(0)
    effects, rows = rng.normal(size=words), []
    for heat in rng.normal(size=count).tolist():
        drawn, counts = np.unique(rng.zipf(1.3, 8) % words, return_counts=True)
        x = {f"w{word}": n for word, n in zip(drawn.tolist(), counts.tolist(), strict=True)}
        rows.append((x | {"heat": heat}, effects[drawn] @ counts + 3 * heat))
    return zip(*rows, strict=True)


def test_word_counts_over_many_keys_are_learnt_in_bounded_columns():
    (rows, y), model = documents(3000), AdaptiveRegressor()
    assert mse(progressive(model, rows, y)[-500:], y[-500:]) < 0.15 * np.var(y)
    assert model._learner.rows.shape[1] < 160


def shops(count):
    rng = np.random.default_rng(0)
    shop, heat = rng.integers(0, 150, count), rng.normal(size=count)
    frame = pd.DataFrame({"heat": heat, "shop": [f"s{k}" for k in shop]})
    return frame.assign(id=[f"u{k}" for k in range(count)]), rng.normal(size=150)[shop] + heat


def test_many_categories_are_learnt_beside_an_identifier():
    (frame, y), model = shops(2500), AdaptiveRegressor()
    predictions, twin = model.update_many(frame, y), AdaptiveRegressor()
    assert mse(predictions[-500:], y[-500:]) < 0.15
    for t, x in enumerate(frame[:300].to_dict("records")):
        twin = pickle.loads(pickle.dumps(twin)) if t % 70 == 0 else twin
        twin.observe_one(x)
        assert twin.predict_one(x) == predictions[t]
        twin.learn_one(x, y[t])


def test_a_monitor_learns_categories_from_late_labels():
    (frame, y), monitor, misses = shops(2500), Monitor(target="lab"), []
    for t, x in enumerate(frame.to_dict("records")):
        monitor.update(x)
        misses.append(monitor._pipeline.sensor.prediction - y[t])
        if t >= 20:
            monitor.label(y[t - 20], row=t - 20)
    assert mse(misses[-500:], 0) < 0.15
