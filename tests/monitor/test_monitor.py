import json
import pickle
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from river import checks, linear_model

from stream_dre import ChangeDetector, Monitor, OutlierDetector, checkpoint
from tests.monitor.streams import NAMES, START, changes, stepped, untidy


@pytest.mark.parametrize("target", [None, "gallup"])
def test_it_is_a_river_estimator(target):
    checks.check_estimator(Monitor(target=target))


def test_it_passes_rows_on_in_a_pipeline():
    watched, plain = Monitor() | linear_model.LinearRegression(), linear_model.LinearRegression()
    for cells in stepped()[0]:
        x = dict(zip(NAMES, cells, strict=True))
        watched.learn_one(x, x["flow"])
        plain.learn_one(x, x["flow"])
    assert watched.predict_one(x) == plain.predict_one(x)
    assert watched["Monitor"].tally.changes == 1


@pytest.mark.parametrize("method", ["ulsif", "kliep"])
def test_results_are_those_of_the_detectors(method):
    values, times = stepped()
    report = Monitor(method=method).update_many(values, NAMES, times)
    changed = ChangeDetector(method=method).update_many(values)
    flagged = OutlierDetector(method=method).update_many(values, times)
    np.testing.assert_array_equal(report.change_scores, changed.scores)
    # Alone, the outlier detector refits its forecast at other rows, and is told of no change.
    assert np.corrcoef(report.outlier_scores[:2200], flagged.scores[:2200])[0, 1] > 0.99
    assert report.predictions is None
    outliers = [e.row for e in report.events if e.kind == "outlier"]
    assert outliers == np.flatnonzero(report.outlier_scores > 3).tolist() != []
    assert [(e.started_row, e.row) for e in changes(report.events)] == [
        (change.started_at, change.detected_at) for change in changed.changes
    ]


def test_a_change_as_json():
    values, times = stepped()
    (event,) = changes(Monitor().update_many(values, NAMES, times).events)
    fields = json.loads(json.dumps(event.to_dict(), allow_nan=False))
    assert fields["event"] == "change"
    assert 2190 <= fields["started_row"] <= fields["row"] < 2250
    assert fields["channels"][0] == "pressure"
    assert datetime.fromisoformat(fields["time"]).timestamp() == times[event.row]
    assert datetime.fromisoformat(fields["started_time"]).timestamp() == times[event.started_row]


@pytest.mark.parametrize("target", [None, "lab"])
@pytest.mark.parametrize("seed", range(3))
def test_results_do_not_depend_on_batches(seed, target):
    values, times = untidy(seed)
    names = (*NAMES, "lab")
    whole, single, split = (Monitor(target=target) for _ in range(3))
    expected = whole.update_many(values, names, times, now=1.0)
    assert {event.kind for event in expected.events} >= {"change", "outlier"}
    assert whole.tally.rejected.keys() >= {"duplicate", "no_reading"}

    events = []
    for cells, time in zip(values, times, strict=True):
        row = {name: cell for name, cell in zip(names, cells, strict=True) if cell == cell}
        events += single.update(row, time, now=1.0)
    assert events == expected.events
    assert single.status() == whole.status()
    assert single.tally.take_peaks() == whole.tally.take_peaks()

    cuts = np.cumsum(np.random.default_rng(seed).choice([0, 1, 2, 7, 40, 700], 80))
    reports = [
        split.update_many(values[part], names, times[part], now=1.0)
        for part in np.split(np.arange(len(times)), cuts)
    ]
    assert [event for report in reports for event in report.events] == expected.events
    for figure in ["change_scores", "outlier_scores", "incident_scores"] + ["predictions"] * bool(
        target
    ):
        joined = np.concatenate([getattr(report, figure) for report in reports])
        np.testing.assert_array_equal(joined, getattr(expected, figure))
    assert checkpoint.dumps(split) == checkpoint.dumps(whole)


def test_it_resumes_from_a_pickle():
    values, times = untidy(0)
    names, monitor = (*NAMES, "lab"), Monitor(target="lab")
    monitor.update_many(values[:2000], names, times[:2000])
    resumed = pickle.loads(pickle.dumps(monitor))
    first, second = (m.update_many(values[2000:], names, times[2000:]) for m in (monitor, resumed))
    assert first.events == second.events != []
    np.testing.assert_array_equal(first.predictions, second.predictions)


def test_frames_arrays_and_column_order_agree():
    values, times = stepped()
    expected = Monitor().update_many(values, NAMES, times).events
    frame = pd.DataFrame(values, columns=NAMES).assign(dead=np.nan)
    stamps = pd.to_datetime(times, unit="s")
    for stamp in (stamps, stamps.tz_localize("UTC").tz_convert("Asia/Tokyo"), times.tolist()):
        monitor = Monitor()
        assert monitor.update_many(frame, times=stamp).events == expected
        assert monitor.channels == NAMES
    assert Monitor().update_many(values[:, ::-1], NAMES[::-1], times).events == expected
    assert changes(Monitor().update_many(values).events)[0].channels[0] == 1


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("names", [NAMES, None])
@pytest.mark.parametrize(
    "lay_out",
    [
        np.asfortranarray,
        read_only,
        np.ndarray.tolist,
        lambda array: array.astype(">f8"),
        lambda array: array.astype(np.float32),
        lambda array: array.astype(np.int64),
        lambda array: array.repeat(2, axis=0)[::2],
    ],
)
def test_any_layout_of_an_array_gives_the_same(lay_out, names):
    values, times = (1000 + 100 * stepped(400)[0]).round(), np.arange(400.0)
    plain, other = Monitor(), Monitor()
    for part in (slice(200), slice(200, 202), slice(202, 400)):
        plain.update_many(values[part], names, times[part], now=1.0)
        other.update_many(lay_out(values[part]), names, lay_out(times[part]), now=1.0)
    assert checkpoint.dumps(other) == checkpoint.dumps(plain)


@pytest.mark.parametrize(
    "time",
    [
        int(START),
        np.float32(0) + np.float64(START),
        np.datetime64(int(START), "s"),
        datetime.fromtimestamp(START, UTC).replace(tzinfo=None),
        datetime.fromtimestamp(START, timezone(timedelta(hours=9))),
    ],
)
def test_forms_of_a_time(time):
    monitor = Monitor()
    monitor.update(1.0, time)
    assert monitor.status()["last_time"] == "2023-11-14T22:13:20Z"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.update({"new": 1.0}, "noon"), "a time must be"),
        (lambda m: m.update([1.0, 2.0]), "3 channels"),
        (lambda m: m.update_many(np.ones((9, 1)), ("new",), np.ones(8)), "one for each row"),
        (lambda m: m.update_many(np.ones((1, 1)), ("new",), np.ones(2)), "one for each row"),
        (lambda m: m.update_many(np.ones((9, 2)), ("new",)), "one name"),
        (lambda m: m.update_many(np.ones((1, 2)), ("new", "new")), "each different"),
        (lambda m: m.update_many(np.ones((9, 5000)), range(5000)), "at most 4096"),
        (lambda m: m.update_many(3.0), "a batch must have"),
        (lambda m: m.reject("malformed", -1), "count"),
        (lambda m: m.label(1.0, row=0), "no target"),
    ],
)
def test_a_wrong_call_is_named_and_changes_nothing(call, message):
    monitor = Monitor()
    monitor.update_many(stepped(20)[0], NAMES)
    before = checkpoint.dumps(monitor)
    with pytest.raises(ValueError, match=message):
        call(monitor)
    assert checkpoint.dumps(monitor) == before


@pytest.mark.parametrize(
    "setting", [{"method": "adwin"}, {"false_flag_rate": 2}, {"label_wait": 0}, {"target": 1.5}]
)
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Monitor(**setting)


@pytest.mark.parametrize("target", [None, "lab"])
def test_status_is_json_from_the_start(target):
    status = json.loads(json.dumps(Monitor(target=target).status(), allow_nan=False))
    assert status["warming_up"]
    assert status["rows"] == 0


def test_accepting_ends_the_alarm_against_a_fixed_reference():
    values, _ = stepped(rows=6000, step_at=3000)
    monitor = Monitor(reference="fixed")
    assert changes(monitor.update_many(values[:3500]).events)
    monitor.accept()
    assert not changes(monitor.update_many(values[3500:]).events)
    assert monitor.status()["change_score"] < 1
