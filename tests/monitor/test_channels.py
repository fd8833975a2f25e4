"""Channels that come and go, and the cells that get none."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import inputs
from stream_dre import Monitor, checkpoint
from tests.monitor.streams import START, changes


def feed(monitor, names, first, count, step=600):
    values = np.random.default_rng(first).normal(size=(count, len(names)))
    return monitor.update_many(values, names, START + step * np.arange(first, first + count))


def test_a_channel_that_stopped_long_ago_makes_room():
    monitor = Monitor()
    monitor.max_channels = 2
    feed(monitor, ("kept", "old"), 0, 500)
    feed(monitor, ("kept", "new"), 500, 100)
    assert monitor.channels == ("kept", "old")
    assert monitor.left_out == {"new": "too_many_channels"}
    assert (monitor.tally.samples, monitor.tally.blanked) == (600, {"too_many_channels": 100})

    report = feed(monitor, ("kept", "new"), 600, 900)
    assert (monitor.channels, monitor.left_out) == (("kept", "new"), {})
    assert not [e for e in report.events if e.kind in ("incident", "change") and e.row > 700]
    events = checkpoint.loads(checkpoint.dumps(monitor)).update({"kept": 0.0, "new": 99.0})
    assert events[0].channels == ("new",)


def test_a_wide_stream_whose_names_keep_changing_stops_growing():
    monitor = Monitor()
    for week in range(20):
        feed(monitor, [f"pod {week + i // 10}-{i % 10}" for i in range(20)], 168 * week, 168, 3600)
    assert len(monitor.channels) <= 80
    assert not monitor.left_out and "pod 20-9" in monitor.channels


def test_channels_that_come_one_by_one_seldom_move_the_detectors():
    monitor, row, sizes = Monitor(), {}, set()
    for name in range(300):
        row[f"c{name}"] = 0.5 * name
        monitor.update(row)
        sizes.add(monitor.change_detector.nbytes)
    assert len(sizes) < 60
    assert len(monitor.channels) == len(monitor.bands()) == len(monitor.status()["shares"]) == 300


@pytest.mark.parametrize("target", [None, "lab"])
@pytest.mark.parametrize("width", [1, 8, 40, 200])
def test_the_estimate_of_memory_is_a_near_bound(width, target):
    monitor = Monitor(target=target)
    feed(monitor, range(width), 0, 50)
    assert 0.6 < monitor.nbytes / Monitor.nbytes_for(width, bool(target)) <= 1
    assert len(checkpoint.dumps(monitor)) < monitor.nbytes


@pytest.mark.parametrize("case", ["Shares", "Missing", "Word counts", "One-hot"])
def test_a_change_in_how_often_is_named_and_pages_nobody(case):
    make, name = next(entry for title, entry in inputs.CASES.items() if title.startswith(case))
    rows = inputs.stream(make, 0, 1800, 1500)
    single, split = Monitor(), Monitor()
    events = [e for time, row in enumerate(rows) for e in single.update(row, time, now=1.0)]
    (change,) = changes(events)
    assert change.channels[0].startswith(name) and 1500 <= change.row < 1700
    assert "of rows" in change.to_dict()["summary"]
    assert single.tally.incidents == 0 and single.tally.outliers < 8

    again = []
    for part in np.array_split(np.arange(len(rows)), 7):
        table = [[rows[i].pop("flow"), rows[i].pop("heat")] for i in part]
        again += split.update_many(
            table, ("flow", "heat"), part, 1.0, [rows[i] for i in part]
        ).events
        split = checkpoint.loads(checkpoint.dumps(split))
    assert again == events
    assert checkpoint.dumps(split) == checkpoint.dumps(single)


def test_a_frame_of_text_alone_is_watched():
    frame = pd.DataFrame(
        {"plan": ["free"] * 500 + ["paid"] * 200, "id": map("u{}".format, range(700))}
    )
    monitor = Monitor()
    (change,) = monitor.update_many(frame).events
    assert (change.channels, monitor.channels, monitor.tally.samples) == (("plan",), (), 700)
    assert monitor.status()["left_out"] == {"id": "identifier"}
