"""What sensors really send, and what river expects."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, drift, forest, linear_model, preprocessing, tree

from benchmarks.streams import ar, mixed
from stream_dre import ChangeDetector

both_methods = pytest.mark.parametrize("method", ["ulsif", "kliep"])


def stepping(seed=0):
    rows = np.random.default_rng(seed).standard_normal((2000, 3))
    rows[1500:, 1] += 3
    return rows


def as_dicts(rows):
    return [dict(zip("abcdefgh", row, strict=False)) for row in rows.tolist()]


def feed(detector, rows):
    scores, found = [], []
    for row in rows:
        detector.update(row)
        scores.append(detector.score)
        found += [detector.last_change] * detector.drift_detected
    return scores, found


@both_methods
@pytest.mark.parametrize("reference", ["sliding", "fixed"])
def test_rows_batches_and_resumed_copies_agree_bit_for_bit(method, reference):
    rng = np.random.default_rng(0)
    rows = mixed(rng, 5000)
    rows[3000:, 5] += 2
    rows[rng.random(rows.shape) < 0.02] = np.nan
    blank = ChangeDetector(method=method, reference=reference, false_alarm_interval=2000)
    scores, found = blank.clone().update_many(np.asfortranarray(rows))
    assert found
    assert feed(blank.clone(), rows) == (scores.tolist(), found)
    assert feed(blank.clone(), as_dicts(rows))[0] == scores.tolist()

    detector, parts = blank.clone(), []
    frame = pd.DataFrame(rows, columns=list("abcdefgh"))[list("hbcdafge")]
    cuts = [0, *np.sort(rng.integers(0, 5000, 12)), 5000]
    for start, stop in zip(cuts, cuts[1:], strict=False):
        parts += detector.update_many(frame[start:stop]).scores.tolist()
        detector = pickle.loads(pickle.dumps(copy.deepcopy(detector)))
    assert parts == scores.tolist()
    assert detector.last_change.detected_at == found[-1].detected_at


@pytest.mark.parametrize("scale, offset", [(1e-6, 0), (1, 1e9), (1e12, -3e13), (1e-20, 0)])
def test_units_and_offsets_do_not_matter(scale, offset):
    rows = np.c_[stepping(), ar(np.random.default_rng(1), 2000, 1, 0.9)]
    plain, moved = (ChangeDetector().update_many(x) for x in (rows, rows * scale + offset))
    assert [c.detected_at for c in moved.changes] == [c.detected_at for c in plain.changes]
    assert np.abs(moved.scores - plain.scores).mean() < 1e-3


def put(value, rows, keys="b"):
    def spoil(dicts):
        for row in rows:
            dicts[row].update(dict.fromkeys(keys, value))

    return spoil


def drop(key, rows):
    return lambda dicts: [dicts[row].pop(key) for row in rows]


SPOILERS = {
    "NaN": put(np.nan, range(0, 2000, 7)),
    "inf": put(-np.inf, [0, 1, 70, 900]),
    "None": put(None, range(800, 1200), "abc"),
    "text cell": put("n/a", [0, 5, 900]),
    "text field": put("pump", range(2000), "z"),
    "list field": put([1, 2], range(2000), "z"),
    "constant": put(4.2, range(2000), "z"),
    "huge integer": put(10**400, [900]),
    "first spike": put(1e12, [0]),
    "early spike": put(1e12, [30]),
    "late spike": put(-1e12, [1450], "abc"),
    "missing key": drop("a", range(700, 2000)),
    "late key": drop("b", range(900)),
    "sparse key": drop("c", [row for row in range(2000) if row % 10]),
    "quantised": lambda dicts: [row.update(b=round(row["b"])) for row in dicts],
    "boots at zero": lambda dicts: [r.update(b=r["b"] + 1e9) for r in dicts[10:]],
    "reordered": lambda dicts: [row.update(a=row.pop("a")) for row in dicts[::2]],
}


@both_methods
@pytest.mark.parametrize("name", SPOILERS)
def test_dirty_input_neither_alarms_nor_blinds(method, name):
    rows = as_dicts(stepping())
    SPOILERS[name](rows)
    scores, [*gaps, change] = feed(ChangeDetector(method=method), rows)
    assert np.isfinite(scores).all()
    assert bool(gaps) == (name in ("None", "missing key"))
    assert all("is missing" in gap.summary for gap in gaps)
    assert change.channels[0] == "b" and 1500 <= change.detected_at < 1520


def test_a_spike_in_a_smooth_channel_is_no_change():
    for size in (3, 10, 1e3, 1e12):
        rows = ar(np.random.default_rng(0), 3000, 2, 0.99)
        rows[500::250, 0] += size
        assert not ChangeDetector().update_many(rows).changes


def test_a_constant_channel_alarms_when_it_moves_and_only_then():
    rows = np.repeat([5.1, 7.3, 0.0], 3000)
    found = ChangeDetector(false_alarm_interval=100).update_many(rows).changes
    assert [c.started_at for c in found] == [3000, 6000]


def test_a_slow_channel_among_fast_ones_is_watched():
    rows = np.random.default_rng(0).standard_normal((30_000, 2))
    rows[20_000:, 1] += 3
    rows[np.arange(30_000) % 50 > 0, 1] = np.nan
    [change] = ChangeDetector(false_alarm_interval=1e6).update_many(rows).changes
    assert change.channels == (1,) and change.started_at == pytest.approx(20_000, abs=150)


@pytest.mark.parametrize(
    "row, message",
    [([1, 2], "3 channels"), (1.0, "3 channels"), ([[1, 2, 3]], "one-dim"), ({"a": 1}, "'a'")],
)
def test_a_wrong_shape_is_named_and_changes_nothing(row, message):
    detector = ChangeDetector()
    detector.update_many(stepping())
    before = pickle.dumps(detector)
    with pytest.raises(ValueError, match=message):
        detector.update(row)
    assert pickle.dumps(detector) == before


@pytest.mark.parametrize(
    "name, value",
    [
        ("method", "kde"),
        ("false_alarm_interval", 0),
        ("false_alarm_interval", float("nan")),
        ("reference", None),
        ("period", -1),
        ("window", 500.5),
    ],
)
def test_a_wrong_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        ChangeDetector(**{name: value})


def test_warm_up_warning_and_shares_are_visible():
    detector, states = ChangeDetector(), []
    for row in as_dicts(stepping()):
        detector.update(row)
        states.append((detector.warming_up, detector.warning_detected, detector.drift_detected))
        if detector.warning_detected and detector.rows > 1500:
            assert max(detector.shares, key=detector.shares.get) == "b"
    warming, warning, alarm = np.array(states).T
    assert warming[:64].all() and not warming[70:].any()
    assert not (warning & alarm).any() and warning.mean() < 0.03 and alarm.sum() == 1


@both_methods
def test_river_accepts_it(method):
    checks.check_estimator(ChangeDetector(method=method))


def test_it_watches_from_inside_a_pipeline():
    detector = ChangeDetector()
    model = detector | preprocessing.StandardScaler() | linear_model.LinearRegression()
    for row in as_dicts(stepping()):
        model.predict_one(row)
        model.learn_one(row, row["a"])
    assert detector.rows == 2000 and detector.last_change.channels[0] == "b"


def test_it_retrains_a_classifier_whose_concept_flips():
    def late_accuracy(model):
        hits = []
        for i, x in enumerate(as_dicts(np.random.default_rng(0).standard_normal((3000, 2)))):
            y = (x["a"] > 0) != (i >= 2000)
            hits.append(model.predict_one(x) == y)
            model.learn_one(x, y)
        return np.mean(hits[2200:])

    plain = tree.HoeffdingTreeClassifier()
    retrained = drift.DriftRetrainingClassifier(plain.clone(), ChangeDetector())
    assert late_accuracy(retrained) > 0.9 > late_accuracy(plain)


def test_it_serves_a_forest():
    model = forest.ARFRegressor(
        n_models=3,
        drift_detector=ChangeDetector(),
        warning_detector=ChangeDetector(false_alarm_interval=1000),
        seed=0,
    )
    for i, (x, y) in enumerate(datasets.TrumpApproval()):
        model.learn_one(x, y + 50 * (i >= 700))
    assert model.n_drifts_detected() >= 3
