import pickle

import numpy as np
import pandas as pd
import pytest

from benchmarks.shape_streams import covering, quiet_streams, starts, wave
from stream_dre import ShapeDetector


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def joined(rng, *names, period=31.7, rows=1500, noise=0.1):
    return np.concatenate([wave(name, period, rows, noise, rng) for name in names])


def test_each_change_is_found_once_and_a_return_is_one_too(rng):
    scores, changes = ShapeDetector().update_many(joined(rng, "sine", "square", "pulse", "sine"))
    assert [c.started_at for c in changes] == pytest.approx([1500, 3000, 4500], abs=50)
    assert np.flatnonzero(scores >= 1).tolist() == [c.detected_at for c in changes]
    assert all(c.detected_at - c.started_at < 300 and 0.5 < c.size <= 1 for c in changes)


def test_a_slow_wave_is_judged_by_means_of_rows(rng):
    values = joined(rng, "sine", "pulse", period=600, rows=6000, noise=0.3)
    [change] = ShapeDetector().update_many(values).changes
    assert change.started_at == pytest.approx(6000, abs=300)
    assert change.step > 1
    first = values[change.started_at : change.started_at + change.step]
    assert change.after[0] == pytest.approx(first.mean())


def test_quiet_streams_stay_quiet(rng):
    groups = quiet_streams(6000, (20, 45.2, 500), rng)
    groups["exact"] = [wave("sine", p, 6000, 0, rng) for p in (24, 50.27, 500)]
    groups["no wave"] = [np.full(3000, 0.1), np.arange(3000) / 10]
    assert [name for name in groups for x in groups[name] if starts(ShapeDetector(), x)] == []


def test_a_wave_that_stops_and_starts_changes_twice(rng):
    values = joined(rng, "sine", "sine", "sine")
    values[1500:3000] = 0.1
    assert starts(ShapeDetector(), values) == pytest.approx([1500, 3000], abs=50)


def test_units_a_step_and_a_spike_do_not_matter(rng):
    values = joined(rng, "sine", "square")
    [start] = starts(ShapeDetector(), values)
    assert (
        starts(ShapeDetector(), 1e9 + values) == starts(ShapeDetector(), values / 1e30) == [start]
    )
    values[500:] = 3 * values[500:] + 10
    values[900] = 1e90
    assert starts(ShapeDetector(), values) == pytest.approx([1500], abs=50)


@pytest.mark.parametrize("missing", [np.nan, np.inf])
def test_gaps_are_no_change_and_their_rows_are_counted(rng, missing):
    values = joined(rng, "sine", "sine", "square", period=50)
    values[800:][rng.random(3700) < 0.05] = missing
    values[:13] = values[1500:2111] = missing
    assert starts(ShapeDetector(), values) == pytest.approx([3000], abs=50)


def test_the_channels_that_changed_are_named_in_one_change(rng):
    frame = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["a", "b", "c"]).assign(
        motor=joined(rng, "sine", "square"),
        pump=joined(rng, "pulse", "sawtooth"),
        fan=joined(rng, "sine", "sine", period=30),
        site="north",
    )
    [change] = ShapeDetector().update_many(frame).changes
    assert sorted(change.channels) == ["motor", "pump"]
    assert sum(change.shares) == pytest.approx(1)
    readings = frame[change.channels[0]].tolist()
    assert list(change.before) == readings[: change.started_at]
    assert list(change.after) == readings[change.started_at : change.detected_at + 1]


def test_the_readings_of_two_changes_tell_whether_a_shape_was_seen_before(rng):
    values = joined(rng, "sine", "square", "pulse", "sine", "square", period=27.3)
    first, second, _, last = ShapeDetector().update_many(values).changes
    assert not starts(ShapeDetector(), second.before + last.after)
    assert starts(ShapeDetector(), first.before + last.after)


@pytest.mark.nojit
def test_rows_batches_and_pickles_agree_and_nothing_looks_ahead(rng):
    frame = pd.DataFrame({"a": joined(rng, "sine", "pulse", period=9.3, rows=300), "b": np.nan})
    frame.loc[150::7, "b"] = 1.0
    frame.loc[[0, 1, 90, 91], "a"] = np.nan
    whole = ShapeDetector().update_many(frame)
    by_rows, in_parts, scores, alarms, changes = ShapeDetector(), ShapeDetector(), [], [], []
    for row in frame.to_dict("records"):
        by_rows.update({name: value for name, value in row.items() if not np.isnan(value)})
        scores.append(by_rows.score)
        alarms += [by_rows.last_change] * by_rows.drift_detected
    for start in range(0, len(frame), 37):
        in_parts = pickle.loads(pickle.dumps(in_parts))
        changes += in_parts.update_many(frame[start : start + 37]).changes
    assert scores == whole.scores.tolist()
    assert len(changes) == 1
    assert alarms == changes == whole.changes
    restored = pickle.loads(pickle.dumps(in_parts))
    assert (restored.last_change, restored.score, restored.rows) == (changes[0], scores[-1], 600)


def test_memory_is_bounded(rng):
    detector, sizes = ShapeDetector(), []
    for rows in 1000, 40_000:
        detector.update_many(rng.normal(size=rows))
        sizes.append(len(pickle.dumps(detector)))
    assert sizes[0] == sizes[1] < detector.nbytes < 250_000


def test_bad_rows_are_refused_and_leave_it_working(rng):
    detector, values = ShapeDetector(), joined(rng, "sine", "square")
    detector.update(None)
    assert detector.update_many([]).changes == []
    detector.update_many(values[1:1000])
    with pytest.raises(ValueError, match="1 channels, but a row has 2"):
        detector.update([1.0, 2.0])
    assert starts(detector, values[1000:]) == pytest.approx([1500], abs=50)


def test_covering_weighs_segments_by_their_length():
    assert covering([25], [], 100) == pytest.approx(0.25**2 + 0.75**2)
    assert covering([25], [25, 50], 100) == pytest.approx(0.25 + 0.75 * 2 / 3)


def test_the_cleanest_copies_of_a_whole_period_are_seldom_taken_for_a_change():
    values = wave("square", 17, 60_000, 0.1, np.random.default_rng(17))
    assert len(ShapeDetector().update_many(values).changes) <= 2
