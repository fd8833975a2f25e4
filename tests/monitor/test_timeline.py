import itertools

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


ONE_CHANNEL = np.zeros(1, np.int32)


def timeline_of_one_channel():
    timeline = Timeline()
    timeline.bind(1, ONE_CHANNEL, np.empty((1, 1)))
    return timeline


def admit(times, values=None, timeline=None):
    """The verdicts, the rows that pass, and their locator."""
    times = np.array(times, float)
    values = np.sin(times) if values is None else np.array(values, float)
    timeline = timeline or timeline_of_one_channel()
    return timeline.admit_many(ONE_CHANNEL, values[:, None], times, np.zeros(len(times), int))


def missed_rows(times):
    return admit(times)[1].missed


@pytest.mark.nojit
@pytest.mark.parametrize("seed", range(3))
def test_verdicts_agree_with_a_plain_version(seed):
    rng = np.random.default_rng(seed)
    back = rng.integers(0, 20, 400) * (rng.random(400) < 0.3)
    times = np.arange(400.0) - back
    altered = (times < np.maximum.accumulate(times)) & (rng.random(400) < 0.5)
    rows = [*zip(times, times * 0.37 + altered, strict=True)]
    rows = [row for row, _ in itertools.groupby(rows)]
    expected = [core.DUPLICATE if row in rows[:i] else core.FRESH for i, row in enumerate(rows)]
    verdicts, passed, _ = admit(*zip(*rows, strict=True))
    assert verdicts.tolist() == expected != [core.FRESH] * len(rows)
    assert passed.readings[:, 0].tolist() == [value for _, value in dict.fromkeys(rows)]


SECONDS = np.arange(400.0)
NOISE = np.random.default_rng(0).normal(size=400)
DELIVERIES = {
    "newest first": (SECONDS[::-1], NOISE),
    "batches swapped": (SECONDS[np.r_[:100, 200:300, 100:200, 300:400]], NOISE),
    "two senders": (SECONDS // 2 - 30 * (SECONDS % 2), NOISE),
    "two senders with the same stamps": (SECONDS // 2, NOISE),
    "a first row years ahead": (SECONDS + 3e8 * (SECONDS == 0), NOISE),
    "one stamp a minute ahead": (SECONDS + 60 * (SECONDS == 200), NOISE),
    "the end of daylight saving": (60 * SECONDS - 3600 * (SECONDS >= 200), NOISE),
    "a steady value, six rows to a stamp": (SECONDS // 6, np.full(400, 21.5)),
    "the same, from a stamp's last row": ((SECONDS + 5) // 6, np.full(400, 21.5)),
    "a value that comes to rest": (SECONDS // 6, NOISE * (SECONDS < 200)),
    "a flag, sixty rows to a stamp": (SECONDS // 60, np.r_[0, 0, NOISE[2:] > 0]),
}


@pytest.mark.parametrize("name", DELIVERIES)
def test_every_row_is_watched_once_however_often_it_is_sent(name):
    times, values = DELIVERIES[name]
    timeline = timeline_of_one_channel()
    assert (admit(START + times, values, timeline)[0] == core.FRESH).all()
    for first in (0, 301):
        again = admit(START + times[first:], values[first:], timeline)[0]
        assert (again == core.DUPLICATE).all()


def test_rows_of_one_stamp_that_are_sent_again_are_copies():
    assert watch([7] * 12, np.tile(NOISE[:6], 2))["rejected"] == {"duplicate": 6}


def test_a_steady_value_that_is_sent_again_with_new_rows_loses_none():
    times = [*SECONDS[:57] // 6, *SECONDS[30:90] // 6]
    assert watch(times, np.ones(len(times)))["samples"] == 90


def test_rows_that_differ_only_in_their_text_are_no_copies():
    monitor = Monitor()
    for time, page in [(1, "a"), (2, "a"), (3, "a"), (3, "b"), (2, "a")]:
        monitor.update({"seconds": 0.1 * time, "page": page}, time)
    assert (monitor.tally.samples, monitor.tally.rejected) == (4, {"duplicate": 1})


@pytest.mark.parametrize("wrong", [3e8, -3e8, -500])
def test_a_lone_wrong_stamp_does_not_move_the_clock(wrong):
    passed = admit(START + SECONDS + wrong * np.isin(SECONDS, [200, 300, 301]))[1]
    assert np.abs(passed.clocks - START - SECONDS).max() <= 2


@pytest.mark.parametrize("jump", [3e8, -3e8, -3600])
def test_a_clock_that_was_set_is_followed(jump):
    times = START + SECONDS + jump * (SECONDS >= 200)
    np.testing.assert_array_equal(admit(times)[1].clocks[202:], times[202:])


def test_skipped_rows_keep_their_numbers_and_change_no_result():
    values, times = stepped()
    clean = Monitor().update_many(values, NAMES, times)
    twice = Monitor()
    report = twice.update_many(values.repeat(2, axis=0)[1:], NAMES, times.repeat(2)[1:])
    assert twice.tally.rejected == {"duplicate": len(times) - 1}
    assert (twice.rows, twice.tally.samples) == (2 * len(times) - 1, len(times))
    np.testing.assert_array_equal(report.change_scores[1::2], clean.change_scores[1:])
    assert np.isnan(report.change_scores[2::2]).all()
    (before,), (after,) = changes(clean.events), changes(report.events)
    assert (after.started_row, after.row) == (2 * before.started_row - 1, 2 * before.row - 1)
    assert (after.started_time, after.time) == (before.started_time, before.time)


def test_a_late_row_is_watched_and_counted():
    status = watch([1, 2, 4, 3, 5])
    assert (status["samples"], status["out_of_order"], status["clock_resets"]) == (5, 1, 0)


@pytest.mark.parametrize(("again", "most_twice"), [(10, 0), (1024, 0), (3000, 63), (20_000, 0)])
def test_rows_sent_again_are_known_long_after(again, most_twice):
    times = np.concatenate([np.arange(20_000), np.arange(20_000 - again, 20_100)])
    _, passed, _ = admit(times)
    assert 20_100 <= len(passed.numbers) <= 20_100 + most_twice
    assert passed.clocks[-100:].tolist() == times[-100:].tolist()
    assert not passed.missed.any()


def test_one_time_in_the_far_future_costs_no_row():
    times = START + np.arange(200)
    times[50] += 1e9
    status = watch(times)
    assert (status["samples"], status["gaps"]) == (200, 0)


def test_a_gap_that_the_next_row_takes_back_was_one_wrong_stamp():
    times = START + SECONDS + 72_000 * (SECONDS == 200)
    np.testing.assert_array_equal(admit(times)[1].clocks[201:], times[201:])
    status = watch(times)
    assert (status["gaps"], status["clock_resets"], status["out_of_order"]) == (0, 0, 1)


@pytest.mark.parametrize("step", [0.1, 300])
def test_a_new_sampling_rate_is_followed_within_a_few_rows(step):
    times = START + np.r_[SECONDS, 399 + step * np.arange(1, 200)]
    assert not missed_rows(times)[404:].any() and watch(times)["gaps"] <= 3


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
    assert (monitor.rows, monitor.tally.samples) == (7, 3)
    assert monitor.tally.rejected == {"no_reading": 4}
    assert monitor.channels == ("a",)


@pytest.mark.parametrize("distance", [0, 63, 64, 4000, 4200, 30_000])
def test_a_start_is_found_long_after(distance):
    times = np.r_[0, np.arange(1, 70_000.0).repeat(2)]
    position, last = 69_999 - distance, 69_999
    whole, split = timeline_of_one_channel(), timeline_of_one_channel()
    in_batch = admit(times, timeline=whole)[2]
    admit(times[:-8], timeline=split)
    across = admit(times[-8:], timeline=split)[2]
    for locator in (in_batch, across, whole.locator()):
        assert locator.find(position, last) == (2 * position - 1, position)
