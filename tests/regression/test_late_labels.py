import numpy as np
import pytest
from river import base, linear_model, metrics, preprocessing

from benchmarks.late_labels import by_river
from stream_dre import AdaptiveRegressor, ImportanceWeighted, ImportanceWeightedRegressor
from stream_dre.regression import evaluate_with_late_labels, observe_one, predict_with_late_labels
from tests.regression.streams import line, mse


class Diary(base.Regressor):
    def __init__(self):
        self.events = []

    def learn_one(self, x, y):
        self.events.append(f"learn {x[0]}")

    def observe_one(self, x):
        self.events.append(f"observe {x[0]}")

    def predict_one(self, x):
        self.events.append(f"predict {x[0]}")
        return 1.0


def test_the_order_of_events():
    model, rows = Diary(), [({0: 0}, 3.0), ({0: 1}, None), ({0: 2}, 5.0)]
    assert evaluate_with_late_labels(rows, model, metrics.MAE(), delay=2).get() == 4.0
    assert ", ".join(model.events) == (
        "observe 0, predict 0, observe 1, predict 1, learn 0, observe 2, predict 2, learn 2"
    )


def test_a_metric_of_the_wrong_kind_is_refused():
    with pytest.raises(ValueError, match="Accuracy cannot score Diary"):
        evaluate_with_late_labels([], Diary(), metrics.Accuracy(), delay=1)


@pytest.mark.parametrize("metric", [metrics.Accuracy(), metrics.ROCAUC()], ids=["labels", "proba"])
def test_classifiers_are_evaluated(metric):
    X, y = line(400)
    rows = zip((dict(enumerate(x)) for x in X.tolist()), (y > 0).tolist(), strict=True)
    model = ImportanceWeighted(linear_model.LogisticRegression())
    assert evaluate_with_late_labels(rows, model, metric, delay=10).get() > 0.85


@pytest.mark.parametrize("show", [observe_one, lambda model, x: model.learn_one(x, None)])
def test_unlabelled_inputs_reach_a_model_in_a_pipeline(show):
    rng = np.random.default_rng(0)
    pipeline = preprocessing.StandardScaler() | ImportanceWeightedRegressor()
    for x in rng.uniform(-2, 2, 1500):
        pipeline.learn_one({"x": x}, abs(x))
    for x in rng.normal(1.5, 0.2, 40):
        show(pipeline, {"x": x})
    assert pipeline.predict_one({"x": 1.7}) == pytest.approx(1.7, abs=0.15)


def wandering(rows):
    """The last label is nearly perfect if it is fresh, and useless if it is late."""
    X, y = line(rows, noise=0)
    return X, 0.05 * y + np.sin(np.arange(rows) * np.pi / 50)


@pytest.mark.parametrize(
    ("delay", "rows", "scaled"), [(50, 2000, False), (50, 2000, True), (2550, 9000, False)]
)
def test_models_are_judged_by_what_they_knew_at_the_time(delay, rows, scaled):
    X, y = wandering(rows)
    regressor = AdaptiveRegressor(history=256)
    model = preprocessing.StandardScaler() | regressor if scaled else regressor
    predictions = predict_with_late_labels(model, X, y, delay)
    assert mse(predictions[-500:], y[-500:]) < 1.5 * y.var()  # the last label's is 4 times
    assert regressor.status.error > 0.5 * y.var()


def test_fresh_labels_are_not_taken_for_those_of_similar_unlabelled_rows():
    X, y = line(1000, 1)
    model = AdaptiveRegressor()
    for x, label, labelled in zip(X, y, np.random.default_rng(1).random(1000) < 0.7, strict=True):
        model.learn_one(x, label if labelled else None)
    assert model._learner.counts["observed"] == 1000


def test_labels_may_come_out_of_order_or_never():
    X, y = line(900)
    rng, model = np.random.default_rng(0), AdaptiveRegressor()
    for block in np.arange(900).reshape(-1, 30):
        model.observe_many(X[block])
        answered = rng.permutation(block)[:20]
        model.learn_many(X[answered], y[answered])
    assert model._learner.counts["observed"] == 900 and model.status.labels == 600
    assert model.status.error < 0.02


@pytest.mark.parametrize("scaled", [False, True])
def test_rivers_delayed_validation_does_as_well_as_observing(scaled):
    X, y = wandering(2500)
    model = preprocessing.StandardScaler() | AdaptiveRegressor() if scaled else AdaptiveRegressor()
    observed = predict_with_late_labels(model.clone(), X, y, 50)
    assert mse(by_river(model, X, y, 50)[500:], y[500:]) < 1.1 * mse(observed[500:], y[500:])


def test_labels_later_than_the_ledger_is_long_are_not_taken_for_prompt_ones():
    X, y = wandering(24_000)
    predictions = predict_with_late_labels(AdaptiveRegressor(history=256), X, y, 9050)
    assert mse(predictions[-500:], y[-500:]) < 1.5 * y.var()
