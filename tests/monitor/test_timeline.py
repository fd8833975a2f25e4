import numpy as np
import pytest

from stream_dre import Monitor
from stream_dre.monitor.kernels import timeline as core
from stream_dre.monitor.timeline import Timeline
from tests.monitor.streams import NAMES, START, changes, stepped


def watch(times, values=None):
    if values is None:
        values = np.random.default_rng(0).normal(size=len(times))
    monitor = Monitor()
    monitor.update_many(values, times=np.array(times, float))
    return monitor.status()


def timeline_of_one_channel():
    timeline = Timeline()
    timeline.bind(np.zeros(1, np.int32), np.empty((1, 1)))
    return timeline


def admit(timeline, values, times):
    """The verdicts, the readings that pass, and the rows missed before each row."""
    verdicts, readings, missed = [], [], np.zeros(len(times), int)
    while (done := len(verdicts)) < len(times):
        missed[done] = timeline["missed"]
        judged, passed, _ = timeline.admit_many(values[done:, None], times[done:])
        verdicts += judged.tolist()
        readings.append(passed)
    return np.array(verdicts), np.concatenate(readings), missed


def missed_rows(times):
    times = np.array(times, float)
    return admit(timeline_of_one_channel(), np.sin(times), times)[2]


@pytest.mark.parametrize("seed", range(5))
def test_verdicts_agree_with_a_plain_version(seed):
    rng = np.random.default_rng(seed)
    back = rng.integers(0, 20, 2000) * (rng.random(2000) < 0.3)
    times = np.arange(2000.0) - back
    altered = (times < np.maximum.accumulate(times)) & (rng.random(2000) < 0.5)
    values = times * 0.37 + altered
    seen, newest, expected = set(), -np.inf, []
    for row in zip(times, values, strict=True):
        if row in seen:
            expected.append(core.DUPLICATE)
        elif row[0] < newest:
            expected.append(core.LATE)
        else:
            expected.append(core.FRESH)
            seen.add(row)
            newest = row[0]
    verdicts, readings, _ = admit(timeline_of_one_channel(), values, times)
    assert len(set(expected)) == 3
    assert verdicts.tolist() == expected
    np.testing.assert_array_equal(readings[:, 0], values[verdicts == core.FRESH])


def test_skipped_rows_keep_their_numbers_and_change_no_result():
    values, times = stepped()
    clean = Monitor().update_many(values, NAMES, times)
    twice = Monitor()
    report = twice.update_many(values.repeat(2, axis=0), NAMES, times.repeat(2))
    assert twice.tally.rejected == {"duplicate": len(times)}
    assert twice.rows == 2 * twice.tally.samples == 2 * len(times)
    np.testing.assert_array_equal(report.change_scores[::2], clean.change_scores)
    assert np.isnan(report.change_scores[1::2]).all()
    (before,), (after,) = changes(clean.events), changes(report.events)
    assert (after.started_row, after.row) == (2 * before.started_row, 2 * before.row)
    assert (after.started_time, after.time) == (before.started_time, before.time)


def test_a_late_row_is_counted():
    assert watch([1, 2, 4, 3, 5])["rejected"] == {"late": 1}


def test_a_coarse_clock_loses_no_row():
    values = np.random.default_rng(0).integers(0, 3, 600).astype(float)
    values[:2] = 0, 1
    assert watch(np.arange(600) // 60 * 60, values)["samples"] == 600


@pytest.mark.parametrize("again", [10, 400, 3000, 20_000])
def test_rows_sent_again_are_not_watched_again(again):
    times = np.concatenate([np.arange(20_000), np.arange(20_000 - again, 20_100)])
    status = watch(times, np.sin(times))
    assert (status["samples"], status["clock_resets"]) == (20_100, 0)
    assert sum(status["rejected"].values()) == again


@pytest.mark.parametrize("back", [3600, START])
def test_a_clock_that_was_set_back_is_followed(back):
    times = START + np.arange(6000)
    times[5000:] -= back
    status = watch(times)
    assert (status["rejected"], status["clock_resets"]) == ({"late": 100}, 1)


def test_shuffled_rows_are_no_new_clock():
    assert watch(np.random.default_rng(0).permutation(20_000))["clock_resets"] == 0


def test_one_time_in_the_far_future_costs_no_row():
    times = START + np.arange(200)
    times[50] += 1e9
    status = watch(times)
    assert (status["samples"], status["gaps"]) == (200, 0)


def test_gaps_are_counted_and_jitter_is_not():
    times = np.arange(1000) + np.random.default_rng(0).uniform(-0.3, 0.3, 1000)
    times[300:] += 5
    times[600:] += 86_400
    status = watch(times)
    assert (status["samples"], status["gaps"]) == (1000, 2)


@pytest.mark.parametrize("jitter", [0, 0.1])
def test_missed_rows_are_counted_from_the_pace(jitter):
    rng = np.random.default_rng(0)
    ticks = np.flatnonzero((rng.random(3000) > 0.05) | (np.arange(3000) < 20))
    ticks[1000:] += 50
    ticks[2000:] += 300
    missed = missed_rows(START + 0.1 * (ticks + rng.uniform(-jitter, jitter, len(ticks))))
    drift = np.cumsum(missed + 1) - 1 - ticks
    assert np.abs(np.delete(drift, 2000)).max() <= (3 if jitter else 0)


def test_no_rows_are_missed_in_an_irregular_stream_or_at_one_wrong_time():
    assert not missed_rows(np.cumsum(np.random.default_rng(0).exponential(size=5000))).any()
    assert not missed_rows([*range(50), 1e9, *range(51, 100)]).any()


@pytest.mark.parametrize("period", [None, 100])
def test_dropouts_in_a_cycle_are_no_change(period):
    ticks = np.arange(9000)
    for start, length in ((5000, 37), (6000, 1050), (7000, 25), (8000, 360)):
        ticks[start:] += length
    values = 3 * np.sin(2 * np.pi * ticks / 100) + np.random.default_rng(0).normal(size=9000)
    with_times = Monitor(period=period).update_many(values, times=ticks)
    without = Monitor(period=period).update_many(values)
    assert not [event for event in changes(with_times.events) if event.row >= 5000]
    assert [event for event in changes(without.events) if event.row >= 5000]


def test_rows_without_a_time_are_watched():
    assert watch([5, np.nan, np.inf, 6], np.ones(4))["samples"] == 4


def test_rows_with_no_reading_are_counted():
    monitor = Monitor()
    for row in [
        {},
        {"state": "off"},
        None,
        {"a": None},
        {"a": 1},
        {"a": np.inf},
        {"a": 2, "b": None},
    ]:
        monitor.update(row)
    assert (monitor.rows, monitor.tally.samples) == (7, 2)
    assert monitor.tally.rejected == {"no_reading": 5}
    assert monitor.channels == ("a",)


@pytest.mark.parametrize("distance", [0, 511, 512, 4000, 4200, 100_000, 139_000])
def test_a_start_is_found_long_after(distance):
    times = np.arange(140_000.0).repeat(2)
    position, last = 139_999 - distance, 139_999
    whole, split = timeline_of_one_channel(), timeline_of_one_channel()
    in_batch = whole.admit_many(times[:, None], times)[2]
    split.admit_many(times[:-8, None], times[:-8])
    across = split.admit_many(times[-8:, None], times[-8:])[2]
    for locator in (in_batch, across, whole.locator()):
        assert locator.find(position, last) == (2 * position, position)
