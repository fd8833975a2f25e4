"""Which kind of model wins, and whether the adaptive one knows."""

import numpy as np
import pytest

from benchmarks import regimes
from stream_dre import AdaptiveRegressor, ForgettingRegressor, ImportanceWeightedRegressor
from stream_dre.regression import predict_with_late_labels
from tests.regression.streams import curve, line, mse


@pytest.mark.parametrize("delay", [1, 100])
def test_weighting_wins_when_old_inputs_return(delay):
    forgetting, weighting, adaptive = regimes.compare(regimes.returning_inputs, delay, [7])
    assert weighting < 0.6 * forgetting
    assert adaptive < 1.1 * weighting


@pytest.mark.parametrize("delay", [1, 100])
def test_forgetting_wins_when_the_relation_changes(delay):
    forgetting, weighting, adaptive = regimes.compare(regimes.changing_relation, delay, [7])
    assert forgetting < 0.6 * weighting
    assert adaptive < 1.1 * forgetting


def test_the_first_break_of_a_relation_is_met_without_waiting_for_a_second_delay():
    X, y = line(3000)
    y[2000:] *= -1
    best = min(regimes.error(ForgettingRegressor(keep), X, y, 50) for keep in regimes.FORGETTINGS)
    assert regimes.error(AdaptiveRegressor(), X, y, 50) < 1.1 * best


def test_a_relation_that_is_a_line_is_extrapolated():
    X, _ = line(1600)
    X[1500:] += 8
    y = X.sum(axis=1) + np.random.default_rng(1).normal(0, 0.1, 1600)
    assert mse(predict_with_late_labels(AdaptiveRegressor(), X, y, 100)[1500:], y[1500:]) < 0.1


@pytest.mark.parametrize("kind", [ForgettingRegressor, ImportanceWeightedRegressor])
@pytest.mark.parametrize("basis", ["kernel", "local"])
def test_kernel_and_local_bases_fit_a_curve(kind, basis):
    X, y = curve(1500)
    assert mse(kind(basis=basis).update_many(X, y)[1000:], y[1000:]) < 0.1 * y.var()


@pytest.mark.parametrize("method", ["ulsif", "kliep"])
def test_weighting_adapts_and_knows_its_error_before_any_new_label(method):
    rng = np.random.default_rng(0)
    x, x_test = rng.normal(1, 0.5, 2000), rng.normal(2, 0.25, 200)
    model = ImportanceWeightedRegressor(method=method)
    model.learn_many(x, np.sinc(x) + rng.normal(0, 0.25, 2000))
    assert mse(model.predict_many(x_test), np.sinc(x_test)) > 0.2
    assert model.effective_sample_size > 1500
    model.observe_many(x_test)
    assert mse(model.predict_many(x_test), np.sinc(x_test)) < 0.02
    assert model.present_flattening >= 0.5 and model.effective_sample_size < 300
    assert model.estimated_error == pytest.approx(0.25**2, rel=0.4)


def test_a_regime_older_than_the_history_is_long_still_counts():
    rng = np.random.default_rng(0)
    old, new = rng.normal(-2, 0.3, 1000), rng.normal(2, 0.3, 5000)
    model = ImportanceWeightedRegressor()
    model.learn_many(np.r_[old, new], np.abs(np.r_[old, new]))
    model.observe_many(old[:10])
    assert mse(model.predict_many(old), np.abs(old)) < 0.01


def test_the_error_is_foreseen_where_the_noise_is_larger():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 2000)
    model = AdaptiveRegressor()
    model.learn_many(x, x + rng.normal(0, np.where(x > 1, 1.0, 0.1)))
    for centre, error in [(0.4, 0.01), (1.6, 1.0)]:
        model.observe_many(rng.normal(centre, 0.1, 100))
        assert error / 2 < model.status.estimated_error < error * 2


@pytest.mark.parametrize("delay", [1, 100])
@pytest.mark.parametrize("moved", ["neither", "inputs", "relation"])
def test_diagnosis(moved, delay):
    X, _ = curve(2400, 4)
    X[2000:, 0] += 2 * (moved == "inputs")
    y = np.sin(2 * X[:, 0]) + np.random.default_rng(1).normal(0, 0.1, 2400)
    y[2000:] += moved == "relation"
    model = AdaptiveRegressor()
    predict_with_late_labels(model, X, y, delay)
    status = model.status
    assert status.diagnosis == moved and status.labels == 2400
    assert status.forgetting_weight + status.weighting_weight == pytest.approx(1)
    assert (status.forgetting_weight > 0.5) == (moved == "relation")
    assert (status.forgetting_error < status.weighting_error) == (moved == "relation")


def test_heavy_tails_are_not_taken_for_a_move():
    X = np.random.default_rng(0).standard_t(3, (2000, 4))
    model, y = AdaptiveRegressor(), line(2000)[1]
    diagnoses = set()
    for start in range(0, 2000, 50):
        model.update_many(X[start : start + 50], y[start : start + 50])
        diagnoses.add(model.status.diagnosis)
    assert diagnoses == {"neither"}


def test_rows_worth_a_label_are_the_unfamiliar_ones():
    rng = np.random.default_rng(0)
    model = AdaptiveRegressor()
    assert model.worth_labelling() == []
    model.learn_many(*line(500, 2))
    recent = rng.normal(0, 0.5, (40, 2))
    recent[[5, 6, 7]], recent[[20, 21, 22]] = [5, 0], [0, -5]
    model.observe_many(recent)
    first, second, third = model.worth_labelling(3)
    assert {tuple(first.x.values()), tuple(second.x.values())} == {(5, 0), (0, -5)}
    assert recent[first.row - 500].tolist() == list(first.x.values())
    assert 1 > first.gain > third.gain > 0
    model.learn_one(recent[0], 0.0)
    assert {request.row for request in model.worth_labelling(100)} == set(range(501, 540))


def test_rows_worth_a_label_before_any_label():
    model = ImportanceWeightedRegressor()
    model.observe_many(np.c_[[0, 1, -9, 2, 9, -1], np.ones(6)] + 1e9)
    assert {request.row for request in model.worth_labelling(2)} == {2, 4}
