import numpy as np
import pytest

from stream_dre import Monitor, checkpoint

NAMES = ("lab", "flow", "heat")


def plant(rows, start=1000, stop=None, factor=1.3, noise=0.5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2))
    y = 50 + 3 * X[:, 0] + np.sin(2 * X[:, 1]) + rng.normal(0, noise, rows)
    y[start:stop] *= factor
    return np.c_[y, X]


def pages(events):
    return [event for event in events if event.kind in ("incident", "resolved")]


def run(monitor, table, **more):
    return pages(monitor.update_many(table, NAMES, **more).events)


def test_a_bias_is_one_incident_for_as_long_as_it_lasts():
    monitor = Monitor(target="lab")
    opened, ended = run(monitor, plant(16_000, stop=14_000))
    assert 1048 < opened.row < 1100 and abs(opened.started_row - 1000) <= 16
    assert (opened.channels, opened.incident, ended.how) == (("lab",), 1, "recovered")
    assert 14_000 < ended.row < 14_100
    band = monitor.incidents[0].readings["lab"]
    assert (band.value, band.expected) == pytest.approx((65, 50), abs=4)
    assert opened.summary.startswith("lab keeps above what its inputs imply")


def test_rows_batches_and_restored_state_give_the_same_incidents():
    table = plant(1700, stop=1400, factor=0.7)
    table[1150:1200, 1] += 60
    expected = run(Monitor(target="lab"), table)
    monitor, found = Monitor(target="lab"), []
    for row, cells in enumerate(table.tolist()):
        monitor = checkpoint.loads(checkpoint.dumps(monitor)) if row % 175 == 0 else monitor
        found += pages(monitor.update(dict(zip(NAMES, cells, strict=True))))
    assert [event.to_dict() for event in found] == [event.to_dict() for event in expected]
    assert [event.channels for event in found if event.kind == "incident"] == [("lab",), ("flow",)]


def test_a_bias_that_grows_pages_again_and_its_sentence_follows_it():
    table, monitor = plant(2400, factor=1.05), Monitor(target="lab")
    table[1800:, 0] += 30
    events = monitor.update_many(table, NAMES).events
    first, second = (event for event in events if event.incident)
    assert (first.kind, second.kind, second.incident) == ("incident", "worsened", 1)
    assert first.severity < 3 < second.severity and 1800 < second.row < 1850
    assert monitor.open_incidents[0].readings["lab"].value == pytest.approx(82.5, abs=3)


def test_late_labels_page_too():
    table, monitor, events = plant(1300), Monitor(target="lab"), []
    for row, (_, flow, heat) in enumerate(table.tolist()):
        events += monitor.update({"flow": flow, "heat": heat})
        if row >= 50:
            monitor.label(table[row - 50, 0], row=row - 50)
    assert [event.channels for event in pages(events)] == [("lab",)]


def test_a_few_wrong_labels_or_new_inputs_are_no_bias():
    table = plant(3000, stop=1030)
    table[2000:, 2] += 6
    heat = table[2000:, 2]
    table[2000:, 0] += np.sin(2 * heat) - np.sin(2 * heat - 12) + np.maximum(heat - 3.5, 0) ** 2
    assert ("lab",) not in [event.channels for event in run(Monitor(target="lab"), table)]


@pytest.mark.parametrize("end", [Monitor.accept, lambda monitor: monitor.mark(1, "normal")])
def test_a_person_ends_it_and_it_does_not_page_again(end):
    table, monitor = plant(3000), Monitor(target="lab")
    assert len(run(monitor, table[:1200])) == len(monitor.open_incidents) == 1
    assert [event.how for event in end(monitor)] == ["accepted"]
    assert not run(monitor, table[1200:]) and not monitor.open_incidents


def test_a_mild_bias_settles_after_a_day():
    times = 1.7e9 + 20.0 * np.arange(6000)
    _, ended = run(Monitor(target="lab"), plant(6000, factor=1.03), times=times)
    assert ended.how == "settled" and 4300 < ended.row - 1000 < 4400


def test_it_is_silent_in_maintenance_and_under_a_rule():
    table, monitor = plant(1700), Monitor(target="lab")
    assert not run(Monitor(target="lab", rules={"lab": {"ignore": True}}), table)
    run(monitor, table[:990])
    monitor.maintain("1d")
    assert not run(monitor, table[990:1500])
    monitor.end_maintenance()
    assert len(run(monitor, table[1500:])) == 1


@pytest.mark.parametrize("rows", [1300, 6000])
def test_its_picture_has_the_labels_over_what_was_expected_from_before_its_start(rows):
    monitor = Monitor(target="lab")
    run(monitor, plant(rows))
    picture = checkpoint.loads(checkpoint.dumps(monitor)).picture(1)
    above = (picture.values > picture.high)[:, 0]
    assert picture.channels == ("lab",) and len(picture.rows) <= 64
    assert picture.rows[0] < 1000 and picture.rows[-1] > 0.95 * rows
    assert above[picture.rows > 1020].all() and not above[picture.rows < 1000].any()
