"""Quiet streams stay quiet, and changes are found once, soon and in the right place."""

import numpy as np
import pytest

from benchmarks import streams
from benchmarks.streams import BEFORE, ar, sine
from stream_dre import ChangeDetector

both_methods = pytest.mark.parametrize("method", ["ulsif", "kliep"])


def changes(rows, **settings):
    return ChangeDetector(**settings).update_many(rows).changes


def noise(rows, width=1, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, width))


@pytest.mark.parametrize("name", streams.QUIET | streams.MORE_QUIET)
def test_false_alarms_keep_the_promise(name):
    rows = (streams.QUIET | streams.MORE_QUIET)[name](np.random.default_rng(0), 63_000)
    assert sum(c.detected_at >= 3000 for c in changes(rows, false_alarm_interval=5000)) <= 24


@both_methods
@pytest.mark.parametrize("interval", [1000, 10_000])
@pytest.mark.parametrize("width", [1, 4])
def test_the_promise_is_not_kept_by_silence(method, interval, width):
    found = changes(noise(40 * interval, width), method=method, false_alarm_interval=interval)
    assert 10 <= len(found) <= 70


@both_methods
def test_delays(method):
    means = []
    for make in streams.CHANGES.values():
        runs = [
            changes(make(np.random.default_rng(seed)), method=method, false_alarm_interval=10_000)
            for seed in range(12)
        ]
        delays = [run[0].detected_at - BEFORE + 1 if run else 1000 for run in runs]
        means.append(np.mean([delay for delay in delays if delay > 0]))
    assert np.exp(np.log(means).mean()) < 33


@pytest.mark.parametrize("name", streams.DEPENDENT_CHANGES)
def test_changes_in_dependent_streams_are_found_in_time(name):
    make, limit = streams.DEPENDENT_CHANGES[name]
    runs = [changes(make(np.random.default_rng(s)), false_alarm_interval=10_000) for s in range(20)]
    assert sum(any(0 <= c.detected_at - BEFORE < limit for c in run) for run in runs) >= 16


@both_methods
@pytest.mark.parametrize("shift", [1.5, 5, 1e3, 1e12])
def test_each_step_is_one_event_with_its_start_and_channel(method, shift):
    rows = noise(3000, 5)
    starts = [1000, 1600, 2200]
    for start in starts:
        rows[start:, 3] += shift
    found = changes(rows, method=method)
    assert [c.started_at for c in found] == pytest.approx(starts, abs=8)
    assert [c.channels[0] for c in found] == [3, 3, 3]
    assert all(sum(c.shares) == pytest.approx(1) and c.size > 0.4 for c in found)


def test_other_channels_are_watched_while_one_learns_again():
    rows = noise(1400, 3)
    rows[1000:, 0] += 4
    rows[1050:, 2] -= 4
    assert [c.channels for c in changes(rows)] == [(0,), (2,)]


def test_a_jump_in_a_random_walk_is_a_change():
    rows = noise(3000).cumsum(axis=0)
    rows[2500:] += 60
    assert [c.started_at for c in changes(rows)] == [2500]


def test_a_change_of_frequency_is_found():
    phase = np.cumsum(np.repeat([0.3, 0.45], 2000))
    [change] = changes(np.sin(phase) + 0.2 * noise(4000)[:, 0])
    assert 2000 <= change.detected_at < 2060


def test_dynamics_that_keep_changing_are_found_on_short_references():
    def found(seed):
        steps = np.repeat([0.3, 0.7] * 3, 600)
        return len(changes(np.sin(steps.cumsum()) + 0.4 * noise(3600, seed=seed)[:, 0]))

    assert np.mean([found(seed) for seed in range(10)]) >= 4


@pytest.mark.parametrize("period", [None, 200])
def test_a_cycle_with_sharp_edges_is_learnt_and_kept_through_a_step(period):
    rows = noise(8000) + 8.0 * (np.arange(8000) % 200 < 70)[:, None]
    rows[4000:] += 3
    rows[4500:] += 3
    found = [c.started_at for c in changes(rows, period=period) if period or c.started_at > 1000]
    assert found == pytest.approx([4000, 4500], abs=6)


def test_a_period_longer_than_the_window_can_be_given():
    rows = noise(30_000) + 8.0 * (np.arange(30_000) % 3000 < 1000)[:, None]
    rows[24_000:25_000] -= 8
    found = changes(rows, period=3000, false_alarm_interval=1e7)
    assert found[0].started_at == pytest.approx(24_000, abs=3)


@pytest.mark.parametrize("gap", [37, 1050, 10**9 + 13])
def test_skipped_rows_keep_the_phase_and_hide_no_step(gap):
    def events(shift):
        detector = ChangeDetector()
        ticks = np.r_[np.arange(4000), np.arange(4000, 5000) + gap]
        rows = 6 * np.sin(2 * np.pi * ticks / 100) + noise(5000)[:, 0]
        detector.update_many(rows[:4000])
        detector.skip(gap)
        return [c.started_at for c in detector.update_many(rows[4000:] + shift).changes]

    assert events(0) == []
    assert events(3) == pytest.approx([4000], abs=4)


@pytest.mark.parametrize(
    "make", [lambda rng, n: rng.standard_normal((n, 1)), lambda rng, n: ar(rng, n, 1, 0.9), sine]
)
def test_a_fixed_reference_reports_slow_drift_once(make):
    rows = make(np.random.default_rng(1), 63_000)
    rows[3000:, 0] += np.linspace(0, 4, 60_000)
    detector = ChangeDetector(reference="fixed")
    late = [c for c in detector.update_many(rows).changes if c.detected_at > 2048]
    assert 1 <= len(late) <= 3 and late[0].detected_at < 30_000 and late[-1].detected_at < 40_000
    assert detector.score > 1 and not detector.warning_detected

    detector.accept()
    assert detector.warming_up
    detector.update_many(make(np.random.default_rng(2), 3000) + 4)
    assert detector.score < 1 and not detector.warming_up


def test_a_fixed_reference_is_kept_through_a_fault():
    rows = noise(6000, 2)
    rows[3000:3500, 1] += 3
    rows[3800:, 1] += 3
    found = changes(rows, reference="fixed")
    assert [c.started_at for c in found] == pytest.approx([3000, 3800], abs=3)


@pytest.mark.parametrize("reference", ["fixed", "sliding"])
def test_a_given_reference_needs_no_warm_up(reference):
    detector = ChangeDetector(reference=reference)
    detector.accept(noise(1000, 20, seed=1))
    assert not detector.warming_up and detector.rows == 0
    [change] = detector.update_many(noise(100, 20) + 3 * np.eye(20)[17]).changes
    assert change.channels[0] == 17 and change.detected_at < 10


def test_a_spell_of_garbage_slides_out_of_the_reference():
    rows = noise(7000)[:, 0]
    rows[:2500] = np.where(noise(2500, seed=1)[:, 0] > 2, 1e30, rows[:2500])
    rows[:2500:40] = -1e30
    rows[6800:] += 5
    assert changes(rows)[-1].started_at == pytest.approx(6800, abs=3)
