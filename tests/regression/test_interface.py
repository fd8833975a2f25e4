import pickle

import numpy as np
import pandas as pd
import pytest
from river import checks, linear_model, naive_bayes

from stream_dre import (
    AdaptiveRegressor,
    ForgettingRegressor,
    ImportanceWeighted,
    ImportanceWeightedRegressor,
)
from tests.regression.streams import MODELS, line, mse, name

each_model = pytest.mark.parametrize("model", MODELS, ids=name)


@pytest.mark.parametrize(
    "model",
    [
        ForgettingRegressor(),
        ForgettingRegressor(basis="kernel"),
        ImportanceWeightedRegressor(),
        AdaptiveRegressor(),
        ImportanceWeighted(replay=1),
        ImportanceWeighted(linear_model.LogisticRegression(), "prior", history=64, replay=1),
        ImportanceWeighted(naive_bayes.GaussianNB(), replay=1),
    ],
    ids=name,
)
def test_rivers_checks(model):
    checks.check_estimator(model)


@each_model
@pytest.mark.parametrize("channels", [1, 3, 40])
def test_rows_batches_and_a_resumed_copy_agree_bit_for_bit(model, channels):
    X, y = line(300, channels)
    X[150:] += 2
    X[np.random.default_rng(0).random(X.shape) < 0.02], y[::7] = np.nan, np.nan
    expected = model.clone().update_many(X, y)
    single, found = model.clone(), []
    for t, (x, label) in enumerate(zip(X.tolist(), y.tolist(), strict=True)):
        single.observe_one(x)
        if t % 97 == 1:
            single = pickle.loads(pickle.dumps(single))
        found.append(single.predict_one(x))
        if not np.isnan(label):
            single.learn_one(x, label)
    np.testing.assert_array_equal(found, expected)


@each_model
def test_predicting_teaches_nothing(model):
    model, twin = model.clone(), model.clone()
    assert model.predict_one({"a": 1.0}) == 0.0 and model.channels == ()
    X, y = line(300)
    for x, label in zip(pd.DataFrame(X, columns=list("abc")).to_dict("records"), y, strict=True):
        model.predict_one({"a": 1e12, "b": None, "c": label, "new": 3.0, "text": "new"})
        model.predict_one(x)
        model.learn_one(x, label)
        twin.learn_one(x, label)
    assert model.channels == ("a", "b", "c")
    assert model.predict_one(x) == twin.predict_one(x)


@each_model
@pytest.mark.parametrize("channels", [3, 33])
def test_a_channel_that_comes_late_is_learnt(model, channels):
    X, y = line(2000, channels)
    frame, model = pd.DataFrame(X).add_prefix("x"), model.clone()
    model.learn_many(frame[:40].drop(columns="x0"), y[:40])
    assert mse(model.update_many(frame[40:], y[40:])[-300:], y[-300:]) < 0.1 * y.var()


def test_wide_rows_keep_a_curved_channel_and_a_dense_line():
    X, y = line(3000, 100)
    y = y / y.std() + X[:, 66] ** 2
    assert mse(AdaptiveRegressor().update_many(X, y)[-500:], y[-500:]) < 0.1 * y.var()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ForgettingRegressor(forgetting=1.5), "forgetting"),
        (lambda: ForgettingRegressor(basis="cubic"), "basis"),
        (lambda: ImportanceWeightedRegressor(flattening=2), "flattening"),
        (lambda: ImportanceWeightedRegressor("local", 0.5), "flattening"),
        (lambda: AdaptiveRegressor(method="kmm"), "method"),
        (lambda: AdaptiveRegressor(history=1), "history"),
        (lambda: AdaptiveRegressor(window=10.5), "window"),
        (lambda: ImportanceWeighted("forest"), "model"),
        (lambda: ImportanceWeighted(shift="prior"), "classifier"),
    ],
)
def test_a_wrong_parameter_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("model", [ForgettingRegressor(), AdaptiveRegressor()], ids=name)
def test_wrong_input_is_named_and_changes_nothing(model):
    X, y = line(50)
    model.learn_many(X, y)
    before = pickle.dumps(model)
    for call, message in [
        (lambda: model.learn_one([1.0, 2.0], 1.0), "3 channels"),
        (lambda: model.learn_one(X[0], "high"), "label must be a number"),
        (lambda: model.update_many(X, y[:-1]), "one label for each of 50 rows"),
        (lambda: model.update_many(X, ["high"] * 50), "label must be a number"),
        (lambda: model.update_many(X[:, :2], y), "3 channels"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("seed", range(12))
def test_any_order_of_calls_on_any_size_of_history(seed):
    rng = np.random.default_rng(seed)
    sizes = {"history": int(rng.integers(32, 90)), "window": int(rng.integers(8, 70))}
    basis, method = ("linear", "kernel", "local")[seed % 3], ("ulsif", "kliep")[seed // 6]
    weighted = ImportanceWeightedRegressor(basis, method=method, **sizes)
    model = twin = AdaptiveRegressor(method, **sizes) if seed % 2 else weighted
    for step in range(40):
        twin = pickle.loads(pickle.dumps(twin))
        shape = rng.integers(0, 30), rng.integers(1, 3 + step)
        X = rng.choice([0.0, 1.0, -3.5, 1e9, np.nan], shape, p=[0.4, 0.3, 0.2, 0.01, 0.09])
        frame, y = pd.DataFrame(X), rng.choice([0.0, 2.0, np.nan, np.inf], len(X))
        action = ("learn_many", "update_many")[step % 2]
        for each in (model, twin):
            getattr(each, action)(frame.add_prefix("x"), y)
        query = dict(zip(model.channels, rng.normal(size=50), strict=False))
        assert np.isfinite(model.predict_one(query))
        assert model.predict_one(query) == twin.predict_one(query)
        assert np.isfinite([request.gain for request in model.worth_labelling(2)]).all()
        assert 0 <= model.effective_sample_size <= model.history + 1
