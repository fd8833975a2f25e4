import pickle

import numpy as np
import pytest
from river import (
    datasets,
    evaluate,
    forest,
    linear_model,
    metrics,
    naive_bayes,
    preprocessing,
    tree,
)

from stream_dre import ImportanceWeighted
from tests.regression.streams import line, mse


def learn(model, xs, ys):
    for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
        model.learn_one({"x": x, "one": 1.0}, y)


def observe(model, xs):
    for x in xs.tolist():
        model.observe_one({"x": x, "one": 1.0})


def predict(model, xs):
    return np.array([model.predict_one({"x": x, "one": 1.0}) for x in xs.tolist()])


@pytest.mark.parametrize(
    "learner",
    [
        preprocessing.StandardScaler() | linear_model.LinearRegression(),
        linear_model.BayesianLinearRegression(),
        linear_model.PARegressor(C=0.01),
        tree.HoeffdingTreeRegressor(),
        forest.ARFRegressor(n_models=2, max_features=None, seed=0),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_weights_help_learners_that_ignore_w_too(learner):
    rng = np.random.default_rng(0)
    x, x_test = rng.uniform(-2, 2, 600), rng.normal(1.5, 0.15, 200)
    model = ImportanceWeighted(learner)
    learn(model, x, x**2)
    observe(model, x_test)
    plain_error = mse(predict(model.model, x_test), x_test**2)
    assert mse(predict(model, x_test), x_test**2) < 0.8 * plain_error


def test_the_plain_model_answers_while_nothing_moves_and_again_afterwards():
    rng, model = np.random.default_rng(0), ImportanceWeighted()
    for x in rng.uniform(-2, 2, (30, 50)):
        learn(model, x, np.abs(x))
        assert model.present_model is model.model
    assert model.estimated_error == pytest.approx(1 / 3, rel=0.3)
    x_test = rng.normal(1.8, 0.1, 150)
    observe(model, x_test)
    assert model.present_model is not model.model and model.effective_sample_size < 300
    assert model.estimated_error == pytest.approx(mse(predict(model.model, x_test), x_test), 0.3)
    observe(model, rng.uniform(-2, 2, 200))
    assert model.present_model is model.model


def test_a_lasting_move_does_not_fall_back_on_a_model_set_in_its_old_ways():
    rng, model = np.random.default_rng(0), ImportanceWeighted(history=128, window=64)
    x = np.r_[rng.normal(-2, 0.3, 1000), rng.normal(2, 0.3, 1200)]
    learn(model, x, np.abs(x))
    assert mse(predict(model, x[-100:]), x[-100:]) < 0.01 < mse(predict(model.model, x), abs(x))


def test_a_change_of_class_priors_is_followed_without_labels():
    rng = np.random.default_rng(0)
    y, y_test = rng.random(1500) < 0.1, rng.random(1000) < 0.9
    x, x_test = rng.normal(1.5 * y), rng.normal(1.5 * y_test)
    model = ImportanceWeighted(naive_bayes.GaussianNB(), shift="prior")
    for value, label in zip(x.tolist(), y.tolist(), strict=True):
        model.learn_one({"x": value}, label)
    for value in x_test[:250].tolist():
        model.observe_one({"x": value})
    assert np.mean(predict(model.model, x_test) != y_test) > 0.4
    assert np.mean(predict(model, x_test) != y_test) < 0.15
    assert model.estimated_error > 0.3


def test_river_evaluates_it_alone_and_in_a_pipeline():
    classifier = preprocessing.StandardScaler() | ImportanceWeighted(
        linear_model.LogisticRegression()
    )
    assert (
        evaluate.progressive_val_score(datasets.Phishing(), classifier, metrics.ROCAUC()).get()
        > 0.9
    )
    polls = datasets.TrumpApproval().take(300)
    assert evaluate.progressive_val_score(polls, ImportanceWeighted(), metrics.MAE()).get() < 1


def test_river_sees_its_kind_and_name_also_after_pickling():
    pipeline = preprocessing.StandardScaler() | ImportanceWeighted(naive_bayes.GaussianNB())
    pipeline = pickle.loads(pickle.dumps(pipeline))
    assert isinstance(pipeline["ImportanceWeighted"], ImportanceWeighted)
    assert metrics.Accuracy().works_with(pipeline) and not metrics.MAE().works_with(pipeline)


def test_gaps_and_text_do_not_poison_the_model():
    X, y = line(800)
    model = ImportanceWeighted(tree.HoeffdingTreeRegressor(leaf_prediction="mean"))
    linear = ImportanceWeighted(linear_model.LinearRegression())
    for t, (x, label) in enumerate(zip(X.tolist(), y.tolist(), strict=True)):
        row = dict(enumerate(x)) | ({0: [np.nan, np.inf, None][t % 3]} if t % 40 == 0 else {})
        label = [np.nan, np.inf, None][t % 3] if t % 41 == 0 else label
        linear.learn_one(row, label)
        model.learn_one(row | {3: "north"}, label)
    assert mse([linear.predict_one(dict(enumerate(x))) for x in X], y) < 0.1
    assert np.isfinite(model.predict_one({0: np.nan, 3: "north"}))


def test_it_resumes_bit_for_bit_while_a_copy_is_in_training():
    rng, model = np.random.default_rng(0), ImportanceWeighted(linear_model.LinearRegression())
    x, x_test = rng.uniform(-2, 2, 300), rng.normal(1.5, 0.2, 200)
    learn(model, x, np.abs(x))
    observe(model, x_test[:40])
    resumed = pickle.loads(pickle.dumps(model))
    for twin in (model, resumed):
        learn(twin, x_test[40:], x_test[40:])
    assert model.present_model is not model.model
    np.testing.assert_array_equal(predict(model, x), predict(resumed, x))


class Unsteady(linear_model.BayesianLinearRegression):
    """Its copies fit the history, but are wild on each new row."""

    is_copy = False

    def clone(self):
        copy = super().clone()
        copy.is_copy, copy.seen = True, set()
        return copy

    def learn_one(self, x, y):
        getattr(self, "seen", set()).add(x["x"])
        super().learn_one(x, y)

    def predict_one(self, x):
        return super().predict_one(x) + 100 * (self.is_copy and x["x"] not in self.seen)


def test_copies_that_do_harm_lose_their_say():
    rng = np.random.default_rng(0)
    x = rng.normal(np.linspace(0, 10, 2000), 0.2)
    y = np.sin(x) + rng.normal(0, 0.3, 2000)
    rows = [({"x": value, "one": 1.0}, label) for value, label in zip(x.tolist(), y, strict=True)]
    wrapped, bare = (
        evaluate.progressive_val_score(rows, model, metrics.MSE(), delay=5).get()
        for model in (ImportanceWeighted(Unsteady()), Unsteady())
    )
    assert wrapped < 1.05 * bare
