import pickle

import numpy as np
import pandas as pd
import pytest
from river import anomaly, checks, compose, datasets, linear_model, preprocessing

from stream_dre import OutlierDetector
from tests.outliers.streams import noise, wandering

methods = pytest.mark.parametrize("method", ["ulsif", "kliep"])


def eventful(rows=1500):
    values = np.hstack([noise(rows, 2), wandering(rows, 1, seed=1)])
    values[::37, 1] = np.nan
    values[400::300, 0] += 9
    return values


@methods
def test_river_checks(method, monkeypatch):
    monkeypatch.setattr(datasets, "CreditCard", datasets.Shuttle)  # river would download it
    checks.check_estimator(OutlierDetector(method))


@methods
def test_rows_batches_and_frames_agree_bit_for_bit(method):
    values = eventful()
    batch = OutlierDetector(method).update_many(values)
    single, split = OutlierDetector(method), OutlierDetector(method)
    scores, outliers = [], []
    for row in values:
        scores.append(single.score_one(row))
        outliers += filter(None, [single.update(row)])
        assert single.score == scores[-1]
    parts = [split.update_many(part).scores for part in np.split(values, [1, 8, 400, 401, 401])]
    framed = OutlierDetector(method).update_many(pd.DataFrame(values, columns=list("abc")))
    assert scores == batch.scores.tolist() == np.hstack(parts).tolist() == framed.scores.tolist()
    assert outliers == batch.outliers and len(outliers) >= 4
    assert framed.outliers[-1].channels[0] in "abc"


@methods
@pytest.mark.parametrize("cut", [0, 1, 50, 777])
def test_a_pickle_resumes_bit_for_bit(method, cut):
    values, detector = eventful(), OutlierDetector(method, 0.01)
    detector.learn_many(values[:cut])
    copy = pickle.loads(pickle.dumps(detector))
    assert (copy.rows, copy.score) == (detector.rows, detector.score)
    expected, resumed = detector.update_many(values[cut:]), copy.update_many(values[cut:])
    assert np.array_equal(resumed.scores, expected.scores)
    assert resumed.outliers == expected.outliers


def test_scoring_learns_nothing_and_a_clone_starts_afresh():
    values, detector = eventful(), OutlierDetector("kliep", 0.01)
    detector.learn_many(values)
    before = pickle.dumps(detector)
    assert detector.score_many(values[:50]).tolist() == [detector.score_one(x) for x in values[:50]]
    assert pickle.dumps(detector) == before
    clone = detector.clone()
    assert (clone.method, clone.threshold, clone.rows, clone.warming_up) == ("kliep", 2, 0, True)


def test_in_a_pipeline():
    pipeline = compose.Discard("id") | preprocessing.StandardScaler() | OutlierDetector()
    for row, (a, b) in enumerate(noise(1000, 2)):
        pipeline.learn_one({"id": row, "a": a, "b": b})
    assert pipeline.score_one({"id": 0, "a": 9, "b": 0}) > 3
    assert pipeline.score_one({"id": 0, "a": 0, "b": 0}) < 1


@pytest.mark.parametrize("protect", [True, False])
def test_a_quantile_filter_shields_a_regression(protect):
    screen = anomaly.QuantileFilter(OutlierDetector(), q=0.98, protect_anomaly_detector=protect)
    pipeline = screen | linear_model.LinearRegression()
    for row, (x,) in enumerate(noise(3000, 1)):
        pipeline.learn_one({"x": 500.0 if row % 200 == 199 and row > 500 else x}, 2 * x)
    assert screen.classify(screen.score_one({"x": 500.0}))
    assert pipeline.predict_one({"x": 1.0}) == pytest.approx(2, abs=0.05)


def test_memory_is_small_and_constant():
    detector = OutlierDetector()
    detector.learn_many(noise(10, 8))
    size = len(pickle.dumps(detector))
    detector.learn_many(noise(20_000, 8))
    assert len(pickle.dumps(detector)) <= size + 16
    assert detector._scorer.nbytes < 45_000


@pytest.mark.parametrize("width", [1, 20])
def test_what_is_scored_in_between_has_no_effect_on_what_is_learnt(width):
    values, detector, outliers = noise(1500, width), OutlierDetector(), []
    values[700::100, 0] = 9
    values[750:760] = values[750]
    expected, scores = OutlierDetector().update_many(values), []
    for number, row in enumerate(values):
        # Nothing, the same row, one that differs in its last channel, and the next one.
        others = [], [row], [row + 0.5 * np.eye(width)[-1]], [row, values[(number + 1) % 1500]]
        for other in others[number // 3 % 4]:
            detector.score_one(other)
        outliers += filter(None, [detector.update(row)])
        scores.append(detector.score)
    assert scores == expected.scores.tolist() and outliers == expected.outliers
