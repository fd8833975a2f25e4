"""Channels of the kind "waveform"."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.shape_streams import cycles
from stream_dre import Monitor, checkpoint
from stream_dre.shapes import repertoire

START = 1_800_000_000
SHAPES = {"A": ("sine", 40), "B": ("square", 40), "C": ("sawtooth", 23)}


def wave(*parts, seed=0):
    """Parts such as "A3000": a shape, and its rows. All have the same RMS."""
    rng = np.random.default_rng(seed)
    return np.hstack([cycles(*SHAPES[part[0]], int(part[1:]), 0.1, rng, 0.02) for part in parts])


def monitor_with(rule=None, **settings):
    return Monitor(rules={"v": {"kind": "waveform", **(rule or {})}}, **settings)


def news(monitor, values, step=None, **others):
    """The events of incidents. With a `step`, rows have times."""
    times = step and START + step * (monitor.rows + np.arange(len(values)))
    table = np.column_stack([values, *others.values()])
    events = monitor.update_many(table, ("v", *others), times).events
    return [event for event in events if event.incident]


def kinds(events):
    return [event.kind for event in events]


@pytest.mark.parametrize("step", [None, 2e-6, 1e-3, 60.0])
def test_a_new_shape_is_open_while_it_lasts_and_pages_again_when_it_recurs(step):
    monitor = monitor_with()
    page, end, again = news(monitor, wave("A2500", "B5000", "A2500", "B1500"), step)
    assert kinds([page, end, again]) == ["incident", "resolved", "incident"]
    assert 2500 < page.row < 4000 and abs(page.started_row - 2500) < 256
    assert page.summary.startswith("v has changed to a new shape; its RMS is ")
    assert end.how == "recovered" and abs(end.ended_row - 7500) < 256
    assert again.summary.endswith("; like incident 1") and monitor.incident_score == 1
    assert page.time == (step and pytest.approx(START + step * page.row, abs=1e-6))


@pytest.mark.parametrize(
    ("name", "period", "noise", "changes"),
    [
        ("sine", 5, 0.03, {"speed": 0.15}),
        ("heartbeat", 180, 0.1, {"jitter": 0.05, "speed": 0.2}),
        ("pulse", 60, 0.3, {"amplitude": 0.3}),
        ("press", 12, 0.03, {"jitter": 0.05}),  # whose peaks look like a daily job's
        ("press", 400, 0.0, {"jitter": 0.05}),  # whose dwells look frozen
    ],
)
def test_a_healthy_wave_does_not_page(name, period, noise, changes):
    values = cycles(name, period, 10_000, noise, np.random.default_rng(0), **changes)
    assert news(monitor_with(), values) == []


@pytest.mark.parametrize(
    ("fault", "words", "rows"),
    [
        (lambda v: 4 * v, "swings far more than usual", 1300),
        (lambda v: v / 4, "swings far less than usual", 1600),
        (lambda v: v + 30, "has moved as a whole, to swing about 29.9", 1300),
        (lambda v: v[0], "has been stuck at", 260),
        (lambda v: np.nan, "has had no reading", 20),
        (lambda v: np.random.default_rng(1).normal(size=len(v)), "a new shape", 2200),
    ],
)
def test_a_gross_fault_or_a_dead_sensor_pages_once(fault, words, rows):
    values = cycles("heartbeat", 200, 8500, 0.1, np.random.default_rng(0), 0.03)
    values[3000:6000] = fault(values[3000:6000])
    page, end = news(monitor_with(), values)
    assert words in page.summary and 3000 < page.row < 3000 + rows
    assert end.kind == "resolved" and end.row > 6000


def test_a_sensor_that_freezes_while_it_is_learnt_pages():
    values = wave("A4000")
    values[900:] = 0.5
    assert kinds(news(monitor_with(), values)) == ["incident"]


def test_a_shape_that_changes_slowly_is_not_learnt_on_the_way():
    share = np.linspace(0, 1, 12_000)
    values = np.sqrt(1 - share**2) * wave("A12000") + share * wave("C12000", seed=1)
    assert kinds(news(monitor_with(), values)) == ["incident"]


def test_a_sudden_change_of_speed_pages():
    values = np.r_[wave("A3000"), cycles("sine", 30, 2000, 0.1, np.random.default_rng(0))]
    assert kinds(news(monitor_with(), values)) == ["incident"]


def test_it_pages_again_when_it_becomes_severe():
    events = news(monitor_with(), np.r_[wave("A2500", "B2000"), 20 * wave("B2000")])
    assert kinds(events) == ["incident", "worsened"]
    assert events[0].severity < 3 < events[1].severity and "far more" in events[1].summary


def test_bad_readings_are_skipped_and_hide_nothing():
    values, rng = wave("A6000", "B2000"), np.random.default_rng(0)
    values[3000:][rng.random(5000) < 0.15] = np.nan
    values[[600, 3100, 3200, 3300, 4095, 4096]] = 1e30, np.inf, -np.inf, 1e300, 1e99, -1e99
    [page] = news(monitor_with(), values)
    assert page.row > 6000


@pytest.mark.parametrize("verdict", ["normal", "accept"])
def test_a_verdict_makes_that_shape_known_and_no_other(verdict):
    monitor = monitor_with()
    [page] = news(monitor, wave("A2500", "B1300"))
    [end] = monitor.accept() if verdict == "accept" else monitor.mark(page.incident, "normal")
    assert end.how == "accepted"
    assert news(monitor, wave("B2500", "A1500", "B1500", seed=1)) == []
    assert kinds(news(monitor, wave("C1500"))) == ["incident"]


def test_a_fault_that_follows_an_accepted_shape_at_once_pages():
    monitor = monitor_with()
    news(monitor, wave("A2500", "B1300"))
    monitor.accept()
    assert kinds(news(monitor, wave("C1500"))) == ["incident"]


def test_accepting_covers_each_shape_of_the_incident_and_one_that_has_yet_to_page():
    monitor = monitor_with()
    assert kinds(news(monitor, wave("A2500", "B4000", "C2500"))) == ["incident"]
    monitor.accept()
    assert news(monitor, np.r_[wave("C1500", "B1500", seed=1), 9 * wave("A600")]) == []
    monitor.accept()
    assert news(monitor, 9 * wave("A3000", seed=1)) == []


def test_real_beats_normal_and_can_be_corrected():
    monitor, burst = monitor_with(), wave("B2000", "A2000", seed=1)
    assert len(news(monitor, np.r_[wave("A2500"), burst, burst])) == 4
    monitor.mark(2, "normal")
    assert news(monitor, burst) == []
    monitor.mark(1, "real")
    page, _ = news(monitor, burst)
    assert page.summary.endswith("like incident 1, marked real")
    monitor.mark(1, "normal")
    assert news(monitor, burst) == []


def test_shapes_that_alternate_while_it_learns_are_known():
    values = wave(*["A900", "C900"] * 4, "A2500", "C2500", "B1500")
    [page] = news(monitor_with(), values)
    assert page.row > len(values) - 1500


@pytest.mark.parametrize("baseline", [7000, "7s", "2027-01-15T08:00:00/2027-01-15T08:00:07"])
def test_a_baseline_teaches_all_its_shapes(baseline):
    values = wave("A3000", "C3000", "A2000", "C2000", "B1500")
    [page] = news(monitor_with(baseline=baseline), values, 1e-3)
    assert page.row > 10_000


def test_a_short_baseline_ends_the_learning_early():
    values = wave("A1100", "B2500")
    assert kinds(news(monitor_with(baseline=1024), values)) == ["incident"]
    assert news(monitor_with(), values) == []


def test_what_came_before_the_dates_of_a_baseline_is_forgotten():
    monitor = monitor_with(baseline="2027-01-15T08:00:03/2027-01-15T08:00:06")
    [page] = news(monitor, wave("B3000", "A4000", "B1500"), 1e-3)
    assert page.row > 7000


def test_maintenance_neither_pages_nor_teaches():
    monitor = monitor_with()
    news(monitor, wave("A1000"), 1.0)
    monitor.maintain(3000)
    assert news(monitor, wave("B3000", "A2500"), 1.0) == []
    monitor.maintain(2000)
    [page] = news(monitor, wave("B3500"), 1.0)
    assert page.row > 8500


def test_it_is_judged_and_learnt_only_while_its_switch_is_on():
    running = np.arange(12_000) % 1000 < 700
    values = np.where(running, wave("A7000", "B5000"), wave("B12000"))
    [page] = news(monitor_with({"only_while": "running"}), values, running=running)
    assert page.row > 7000


def test_a_fault_must_last_for_the_rules_time():
    values = wave("A2500", "B2800", "A2000", "B4500")
    [page] = news(monitor_with({"for": "3s"}), values, 1e-3)
    assert page.row > 7300 + 3000 and abs(page.started_row - 7300) < 256


def test_ignore_inputs_and_limits_keep_their_meaning():
    values = wave("A2500", "B2000")
    assert news(monitor_with({"ignore": True}), values) == []
    assert news(monitor_with(inputs=["v"]), values) == []
    values[2300:2310] = 7
    assert "above its limit of 5" in news(monitor_with({"high": 5}), values)[0].summary


def test_other_channels_are_watched_as_before():
    heat = np.random.default_rng(0).normal(60, 1, 5000)
    heat[3000:3100] += 30
    ruled, plain = (news(m, wave("A5000"), 60.0, heat=heat) for m in (monitor_with(), Monitor()))
    assert kinds(ruled) == ["incident", "resolved"]
    # A wave's jumps no longer count as the company of another channel's.
    assert [replace(event, rarity=0) for event in ruled] == [replace(e, rarity=0) for e in plain]


def test_the_beats_of_a_waveform_are_no_changes():
    values = cycles("heartbeat", 200, 4000, 0.1, np.random.default_rng(0), 0.03)
    ruled, plain = monitor_with(), Monitor()
    news(ruled, values), news(plain, values)
    assert ruled.tally.changes == 0 and plain.tally.changes > 5


def test_the_rule_can_be_turned_on_and_off_and_loses_no_shape():
    monitor, rules = Monitor(), {"v": {"kind": "waveform"}}
    news(monitor, wave("C1000"))
    assert monitor._pipeline.waveforms is None
    monitor.configure(rules=rules)
    assert kinds(news(monitor, wave("A2500", "C1500"))) == ["incident"]
    monitor = checkpoint.loads(checkpoint.dumps(monitor), like=Monitor())
    [end] = news(monitor, wave("C2000"))
    assert (end.kind, end.row) == ("resolved", 5000)
    monitor.configure(rules=rules)
    assert kinds(news(monitor, wave("C2100"))) == ["incident"]


def test_rows_batches_and_restored_checkpoints_agree():
    rng = np.random.default_rng(0)
    table = np.column_stack([wave("A2500", "B1500", "A2000"), wave("C3000", "A3000")])
    table = np.column_stack([table, rng.normal(size=(6000, 2))])
    table[3500:3700, 2] += 40
    table[rng.random(table.shape) < 0.02] = np.nan
    order = np.sort(np.r_[np.arange(6000), 255, 2000, 2001])  # with copies
    table, times, names = table[order], START + order * 60.0, ("v", 7, "heat", "lab")
    rules = {"v": {"kind": "waveform"}, "7": {"kind": "waveform"}}
    whole, single, broken = (
        Monitor(rules=rules, target="lab", maintenance=["02:00-03:00"]) for _ in range(3)
    )
    for monitor in whole, single, broken:
        monitor.update(dict.fromkeys(names, 0.0), START - 60.0, now=1.0)

    expected = whole.update_many(table, names, times, now=1.0)
    assert {e.channels[0] for e in expected.events if e.kind == "incident"} >= {"v", 7, "heat"}
    rows = zip(table.tolist(), times.tolist(), strict=True)
    events = [single.update(dict(zip(names, row, strict=True)), t, now=1.0) for row, t in rows]
    assert list(itertools.chain(*events)) == expected.events
    events, scores = [], []
    for part in np.split(np.arange(len(times)), [1, 3, *range(100, len(times), 331)]):
        broken = checkpoint.loads(checkpoint.dumps(broken))
        report = broken.update_many(table[part], names, times[part], now=1.0)
        events, scores = events + report.events, scores + report.incident_scores.tolist()
    assert events == expected.events
    np.testing.assert_array_equal(scores, expected.incident_scores)
    for other in single, broken, pickle.loads(pickle.dumps(whole)):
        np.testing.assert_equal(other._dump()["waveforms"], whole._dump()["waveforms"])
        assert other.status() == whole.status()


def test_memory_is_bounded_and_a_verdict_outlasts_other_incidents(monkeypatch):
    monkeypatch.setattr(repertoire, "MOST_OF_INCIDENTS", 3)
    monkeypatch.setattr("stream_dre.monitor.waveforms.FINISHED_PICTURES", 1)
    monitor, sizes = monitor_with(), []
    news(monitor, wave("A2500", "C1500"))
    monitor.mark(1, "normal")
    for _ in range(5):
        assert len(news(monitor, wave("B1280", "A1792"))) == 2
        sizes.append(monitor._pipeline.waveforms.nbytes)
    assert sizes[0] < sizes[2] == sizes[4] and monitor.picture(2) is None
    assert news(monitor, wave("C2000")) == []


def test_its_pictures_have_the_new_shape_beside_the_usual_one():
    monitor = monitor_with()
    report = monitor.update_many(wave("A2500", "B1500")[:, None], ("v",))
    usual, new = monitor.picture(1).shapes
    assert np.mean(abs(usual) < 0.5) > 0.15 > 0.01 > np.mean(abs(new) < 0.5)
    assert np.corrcoef(usual, new)[0, 1] > 0.6
    left, right = report.plot().axes[-2:]
    assert left.get_ylim() == right.get_ylim()
    assert left.get_position().x1 < right.get_position().x0
    np.testing.assert_array_equal(left.lines[0].get_ydata()[::2], usual)
    np.testing.assert_array_equal(right.lines[0].get_ydata()[::2], new)
