import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from benchmarks import sinc
from stream_dre import shift
from stream_dre.ratio import KLIEP
from stream_dre.shift import ImportanceWeightedClassifier as Classifier
from stream_dre.shift import ImportanceWeightedLeastSquares as LeastSquares


@pytest.mark.parametrize(("basis", "degree"), [("linear", 1), ("quadratic", 2), ("cubic", 3)])
@pytest.mark.parametrize("flattening", [0, 0.4, 1])
def test_least_squares_is_numpys_weighted_fit(basis, degree, flattening):
    x, y, x_test = sinc.draw(0)
    weights = sinc.true_weights(x)
    expected = np.polyval(np.polyfit(x, y, degree, w=weights ** (flattening / 2)), x_test)
    model = LeastSquares(flattening, basis).fit(x * 1e-6 + 1, y, weights * 1e-9)
    np.testing.assert_allclose(model.predict(x_test * 1e-6 + 1), expected, atol=1e-6)


def test_its_closed_form_error_is_leave_one_out_iwcv():
    x, y, _ = sinc.draw(0)
    model, weights = LeastSquares(0.5), sinc.true_weights(x)
    expected = shift.iwcv(model, x, y, weights, folds="leave_one_out")
    assert model.fit(x, y, weights).error_ == pytest.approx(expected)


def test_estimated_weights_mend_an_extrapolation():
    errors = [
        [
            sinc.error_of(model.fit(x, y, X_test=x_test[:300]), x_test)
            for model in (LeastSquares(0), LeastSquares(), LeastSquares(basis="kernel"))
        ]
        for x, y, x_test in map(sinc.draw, range(8))
    ]
    plain, weighted, kernel = np.median(errors, axis=0)
    assert plain > 0.3 and weighted < 0.1 and kernel < 0.12


def test_any_ratio_estimator_gives_weights():
    x, _, x_test = sinc.draw(0)
    weights = shift.importance_weights(x, x_test[:300], KLIEP())
    assert weights.mean() == pytest.approx(1)
    assert np.corrcoef(weights, sinc.true_weights(x))[0, 1] > 0.8


def test_frames_are_matched_by_name_and_collinear_columns_do_no_harm():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"])
    frame = frame.assign(copy=frame.a, constant=3.0)
    model = clone(LeastSquares()).fit(frame, frame.a - frame.b, X_test=frame.iloc[:50, ::-1])
    np.testing.assert_allclose(model.predict(frame.iloc[:, ::-1]), frame.a - frame.b, atol=1e-8)
    assert model.score(frame, 2 * (frame.a - frame.b)) == pytest.approx(0.75, abs=0.02)


def test_the_classifier_is_weighted_logistic_regression():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    X, weights = rng.normal(size=(300, 2)) + y[:, None], rng.exponential(size=300)
    expected = LogisticRegression(C=1e9, tol=1e-8).fit(X, y, np.sqrt(weights)).predict_proba(X)
    model = Classifier(0.5, ridge=0).fit(X, y, weights)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=2e-3)


def test_the_classifier_chooses_weights_when_its_boundary_is_too_simple():
    rng = np.random.default_rng(0)
    X, X_test = rng.normal(0, 1.2, (800, 2)), rng.normal([1.2, 1], 0.5, (500, 2))
    y, y_test = (rows[:, 1] > rows[:, 0] ** 2 - 0.5 for rows in (X, X_test))
    plain, chosen = (Classifier(power).fit(X, y, X_test=X_test) for power in (0, None))
    assert chosen.score(X_test, y_test) > 0.92
    assert plain.score(X_test, y_test) < 0.8


def test_class_priors():
    rng, centres = np.random.default_rng(0), np.array([[0, 0], [2, 0], [0, 2]])
    y, y_test = rng.choice(3, 2000), rng.choice(3, 2000, p=[0.7, 0.3, 0])
    X, X_test = rng.normal(centres[y]), rng.normal(centres[y_test])
    found = shift.class_priors(X, np.array(["a", "b", "c"])[y], X_test)
    assert found == pytest.approx({"a": 0.7, "b": 0.3, "c": 0}, abs=0.05)


@pytest.mark.parametrize("model", [LeastSquares(), Classifier()])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights": -np.ones(10)}, "negative"),
        ({"weights": np.ones(9)}, "weights has 9"),
        ({"y": np.ones(9)}, "y has 9"),
        ({"y": np.full(10, np.nan)}, "y has"),
        ({"X": np.full(10, np.inf)}, "X has inf"),
        ({"X": []}, "X cannot .* 0 sample"),
        ({"weights": None, "X_test": np.ones((10, 2))}, "X_test has 2 columns"),
    ],
)
def test_bad_input_is_named(model, change, message):
    good = {"X": np.arange(10.0), "y": np.arange(10) % 2, "weights": np.ones(10)}
    with pytest.raises(ValueError, match=message):
        model.fit(**good | change)
