import pickle

import numpy as np
import pytest

from stream_dre import OutlierDetector
from tests.outliers.streams import between, blamed, noise, wandering

DAMAGE = {
    "missing": lambda column, rng: np.where(rng.random(len(column)) < 0.3, np.nan, column),
    "infinite": lambda column, rng: np.where(rng.random(len(column)) < 0.05, -np.inf, column),
    "dead for a while": lambda column, rng: np.r_[column[:900], [np.nan] * 900, column[1800:]],
    "late": lambda column, rng: np.r_[[np.nan] * 1000, column[1000:]],
    "constant": lambda column, rng: 0 * column + 7,
    "stuck for a while": lambda column, rng: np.r_[column[:900], [column[900]] * 2100],
    "quantised": lambda column, rng: np.round(column / column.std()),
    "a counter": lambda column, rng: np.arange(len(column)),
    "spike first": lambda column, rng: np.r_[1e12, column[1:]],
    "spike third": lambda column, rng: np.r_[column[:2], 1e12, column[3:]],
    "spike in warm-up": lambda column, rng: np.r_[column[:20], 1e12, column[21:]],
    "largest float": lambda column, rng: np.r_[column[:700], 1e308, -9e99, column[702:]],
}


@pytest.mark.parametrize("make", [noise, wandering])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_channel_neither_floods_nor_blinds(make, damage):
    values = make(3000, 3)
    values[:, 0] = DAMAGE[damage](values[:, 0], np.random.default_rng(0))
    values[2500, 1] += 10
    values[2700, 0] = values[2699, 0] + 100 if np.isfinite(values[2699, 0]) else 100
    flags = blamed(values)
    assert flags[2500] == (1,)
    assert flags[2700] == (0,)
    assert len(flags) <= 18


def test_a_missing_channel_does_not_break_its_relation_to_another():
    values = noise(6000, 3)
    values[:, 1] = values[:, 0] + 0.02 * values[:, 1]
    values[3000::10, 1] = np.nan
    assert between(blamed(values), 3000, 6000) <= 9


def test_untidy_dicts_score_as_their_numbers_do():
    tidy, untidy = OutlierDetector(), OutlierDetector()
    for row, (a, b) in enumerate(noise(400, 2).tolist()):
        tidy.update({"a": a, "b": np.nan if row % 7 == 3 else b})
        cells = {"note": "ok", "b": b, "a": a}
        if row % 7 == 3:
            cells = [{"a": a}, {"a": a, "b": None}, {"b": "fault", "a": a}][row % 3]
        untidy.update(cells)
        assert untidy.score == tidy.score
    assert tidy.score > 0


def test_empty_rows_are_counted_and_score_nothing():
    detector = OutlierDetector()
    assert detector.update({}) is None
    detector.learn_many(noise(300, 2))
    assert detector.update([np.nan, None]) is None and detector.score == 0
    assert detector.update([40, 0]).row == 302


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.update([1, 2, 3]), "2 channels, but a row has 3"),
        (lambda d: d.update_many(np.zeros((4, 5))), "2 channels, but a row has 5"),
        (lambda d: d.update_many(np.zeros((2, 2, 2))), "shape"),
        (lambda d: d.score_one({"a": 1}), "numbered"),
        (lambda d: d.skip(-1), "rows"),
        (lambda d: d.update([1, 2], time="noon"), "a time must be"),
        (lambda d: d.update_many(np.zeros((4, 2)), times=[1, 2]), "one for each row"),
        (lambda d: d.update_conditioned(np.ones((6, 4, 1)), np.ones((4, 1))), "shape"),
        (lambda d: d.configure(false_flag_rate=2), "false_flag_rate"),
    ],
)
def test_a_wrong_shape_is_named_and_changes_nothing(call, message):
    detector = OutlierDetector()
    detector.learn_many(noise(200, 2))
    before = pickle.dumps(detector)
    with pytest.raises(ValueError, match=message):
        call(detector)
    assert pickle.dumps(detector) == before


@pytest.mark.parametrize(
    "setting", [{"method": "knn"}, {"false_flag_rate": 0}, {"false_flag_rate": "1%"}]
)
def test_a_wrong_parameter_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        OutlierDetector(**setting)
