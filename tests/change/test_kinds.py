"""Error streams, wide streams, counters, schedules and given references."""

import numpy as np
import pytest

from benchmarks import error_streams, streams, wide_streams
from benchmarks.change_peers import adwin, ours
from stream_dre import ChangeDetector


def changes(rows, times=None, **settings):
    return ChangeDetector(**settings).update_many(rows, times).changes


def noise(rows, width=1, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, width))


@pytest.mark.parametrize("move", error_streams.MOVES[:8])
def test_a_moving_error_rate_is_found_sooner_than_by_adwin(move):
    mine, peer = (error_streams.mean_delay(alarms, move, 15) for alarms in (ours(), adwin))
    assert mine <= peer


@pytest.mark.parametrize("share", [0.002, 0.05, 0.5])
def test_rare_and_common_indicators_keep_the_promise(share):
    rows = np.random.default_rng(0).random((100_000, 4)) < share
    assert len(changes(rows, false_alarm_interval=10_000)) <= 18


@pytest.mark.parametrize("stay", [0.65, 0.95])
def test_an_indicator_that_keeps_its_state_does_too(stay):
    rows = np.cumsum(np.random.default_rng(0).random(100_000) > stay) % 2
    assert len(changes(rows, false_alarm_interval=10_000)) <= 18


@pytest.mark.parametrize("name, apart", [("DriftRetraining", 1000), ("ARF", 300)])
def test_classifiers_do_as_well_as_with_their_own_detectors(name, apart):
    stream = error_streams.drifting(error_streams.CONCEPTS["STAGGER"], apart, 6 * apart)
    mine, default = (
        error_streams.accuracy(error_streams.MODELS[name](make), stream)
        for make in (lambda *_: ChangeDetector(), lambda *_: None)
    )
    assert mine >= default


def test_many_quiet_channels_keep_the_promise_from_the_first_row():
    assert sum(len(changes(noise(450, 700, seed))) for seed in range(12)) <= 1


@pytest.mark.parametrize("rank, start", [(0, 500), (0, 1200), (30, 1200)])
def test_an_embedding_that_moves_is_one_event(rank, start):
    [change] = changes(wide_streams.embedding(np.random.default_rng(0), start, rank))
    assert 0 <= change.detected_at - start < 200 and abs(change.started_at - start) < 40


@pytest.mark.parametrize("before, after", [(0.8, -0.8), (0.8, 0), (0, 0.9)])
def test_a_relation_counts_between_any_two_channels(before, after):
    [change] = changes(wide_streams.relation(np.random.default_rng(0), 1200, before, after))
    assert set(change.channels[:2]) == {2, 57} and 1200 <= change.detected_at < 1400


@pytest.mark.parametrize("on, off", [(108, 180), (30, 258), (200, 500)])
def test_an_exact_schedule_is_learnt_and_a_missed_turn_is_found(on, off):
    rows = np.tile(np.repeat([80.0, 20.0], [on, off]), 30)
    rows[25 * (on + off) :][:on] = 20
    starts = [c.started_at for c in changes(rows) if c.detected_at > 3 * (on + off)]
    assert starts[0] == 25 * (on + off)


def test_a_counter_is_watched_as_its_rate_through_resets():
    rates = np.random.default_rng(0).poisson(np.repeat([50, 75], [3000, 500]))
    totals = np.concatenate([part.cumsum() for part in np.split(rates, [900, 2000])])
    assert [c.started_at for c in changes(totals)] == pytest.approx([3000], abs=3)


def test_a_channel_that_stops_being_a_counter_starts_quietly():
    rows = np.r_[np.random.default_rng(0).poisson(50, 1000).cumsum(), 20 + noise(1000)[:, 0]]
    rows[1700:] += 4
    assert [c.started_at for c in changes(rows)] == pytest.approx([1700], abs=3)


def daily(jitter):
    rng = np.random.default_rng(0)
    times = 1.7e9 + 60.0 * np.flatnonzero(rng.random(14 * 1440) > 0.01)
    rows = rng.standard_normal(len(times)) + 9 * (times % 86_400 < 30_000)
    return rows, times + rng.normal(0, jitter, len(times))


@pytest.mark.parametrize("jitter", [0, 3])
def test_a_period_in_time_survives_lost_rows_and_jitter(jitter):
    rows, times = daily(jitter)
    rows[18_000:] += 3
    found = changes(rows, times, period="1d")
    assert [c.started_at for c in found] == pytest.approx([18_000], abs=5)


def test_a_period_in_time_gives_the_same_by_rows_and_needs_times():
    rows, times = (each[:3000] for each in daily(3))
    detector, scores = ChangeDetector(period="1d"), []
    for row, time in zip(rows, times, strict=True):
        detector.update(row, time=time)
        scores.append(detector.score)
    assert scores == detector.clone().update_many(rows, times=times).scores.tolist() and any(scores)
    with pytest.raises(ValueError, match="needs its time"):
        detector.update(1.0)
    with pytest.raises(ValueError, match="period must span"):
        changes(rows, times, period="30s")


def square_wave(rng, rows):
    return noise(rows, seed=rng) + 8.0 * ((np.arange(rows) + rng.integers(200)) % 200 < 70)[:, None]


JOINED = {
    "smooth": streams.MORE_QUIET["low-pass filtered (4)"],
    "walk": streams.MORE_QUIET["random walk (4)"],
    "sine": streams.sine,
    "square wave": square_wave,
}


@pytest.mark.parametrize("name", JOINED)
def test_the_jump_from_a_given_reference_is_no_change(name):
    def alarms(seed, spoil):
        rng, detector = np.random.default_rng(seed), ChangeDetector()
        reference = JOINED[name](rng, 2000)
        detector.accept(reference)
        live = JOINED[name](rng, 700)
        live = live + spoil * reference.std() * rng.standard_normal(live.shape)
        return bool(detector.update_many(live).changes)

    assert sum(alarms(seed, 0) for seed in range(12)) <= 1
    assert all(alarms(seed, 1) for seed in range(12))


def test_a_change_inside_a_given_reference_is_not_reported_afterwards():
    rng, detector = np.random.default_rng(0), ChangeDetector()
    detector.accept(rng.random(1000) < np.repeat([0.1, 0.5], [960, 40]))
    assert not detector.update_many(rng.random(200) < 0.12).changes


def test_errors_that_jump_straight_after_a_change_are_a_second_one():
    rng, detector = np.random.default_rng(0), ChangeDetector()
    detector.update_many(rng.random(1000) < 0.3)
    while not detector.drift_detected:
        detector.update(rng.random() < 0.05)
    assert detector.warning_detected  # it was a fall
    [change] = detector.update_many(rng.random(300) < np.repeat([0.05, 0.8], [15, 285])).changes
    assert change.detected_at < detector.rows - 260
