import lzma
import pickle
import zlib

import numpy as np
import pytest

from stream_dre import Monitor, checkpoint
from stream_dre.monitor.migration import upgraded
from tests.monitor import checkpoint_sample as sample
from tests.monitor.streams import NAMES, changes, stepped, untidy


@pytest.fixture(scope="module")
def saved():
    monitor = Monitor(false_alarm_interval=5000)
    monitor.update_many(stepped(100)[0], NAMES)
    return checkpoint.dumps(monitor)


@pytest.mark.parametrize(
    "settings", [{}, {"target": "lab", "label_wait": 100}, {"method": "kliep", "period": 24}]
)
def test_a_stream_that_is_restored_again_and_again_is_unbroken(settings):
    values, times = untidy(1)
    names, unbroken, broken = (*NAMES, "lab"), Monitor(**settings), Monitor(**settings)
    expected = unbroken.update_many(values, names, times, now=1.0)
    events, scores = [], []
    for part in np.split(np.arange(len(times)), [0, 1, 2, 30, *range(60, len(times), 97)]):
        broken = checkpoint.loads(checkpoint.dumps(broken), like=unbroken)
        report = broken.update_many(values[part], names, times[part], now=1.0)
        events += report.events
        scores += report.change_scores.tolist()
    assert events == expected.events != []
    np.testing.assert_array_equal(scores, expected.change_scores)
    assert broken.status() == unbroken.status()
    assert checkpoint.dumps(broken) == checkpoint.dumps(unbroken)


def released(name="", version=1):
    return checkpoint.loads(lzma.decompress(sample.path(version, name).read_bytes()))


def test_format_1_gets_a_long_memory_from_its_readings():
    monitor = released()
    assert monitor.learnt.seconds > 1400 and not monitor.warming_up
    times = sample.stream()[1][sample.SAVED_ROWS :][:20]
    rows = np.random.default_rng(0).normal([50, 0], size=(20, 2))
    events = monitor.update_many(rows, sample.NAMES[:2], times).events
    assert {(e.kind, e.channels[0]) for e in events} >= {("incident", "flow"), ("outlier", "flow")}


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5, 6])
def test_a_released_fixed_reference_still_catches_its_drift(version):
    monitor, (table, times) = released("fixed", version), sample.drifting()
    monitor = checkpoint.loads(checkpoint.dumps(monitor))
    later = slice(sample.FIXED_ROWS, None)
    report = monitor.update_many(table[later], times=times[later])
    assert [change.channels for change in changes(report.events)] == [(2,)]
    np.testing.assert_allclose(report.predictions[:50], table[later, 3][:50], atol=0.3)


def test_a_monitor_of_format_1_that_has_had_no_row_opens():
    assert checkpoint.dumps(released("empty")) == checkpoint.dumps(Monitor())


def test_fields_are_found_by_name(saved):
    def reverse(value):
        if isinstance(value, dict):
            return {name: reverse(part) for name, part in value.items()}
        if not (isinstance(value, np.ndarray) and value.dtype.names):
            return value
        moved = np.zeros(value.shape, [(n, value.dtype[n]) for n in reversed(value.dtype.names)])
        for name in value.dtype.names:
            moved[name] = value[name]
        return moved

    original, other = checkpoint.loads(saved), Monitor(false_alarm_interval=5000)
    other._load(reverse(original._dump()))
    first, second = (m.update_many(stepped()[0], NAMES) for m in (original, other))
    assert first.events == second.events != []
    np.testing.assert_array_equal(first.incident_scores, second.incident_scores)


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5, 6])
def test_a_released_format_still_opens_and_goes_on(version):
    monitor = released(version=version)
    assert (monitor.false_alarm_interval, monitor.channels) == (50_000, ("flow", "pressure"))
    assert (monitor.rows, monitor.tally.rejected) == (sample.SAVED_ROWS, {"malformed": 2})
    table, times = sample.stream()
    assert monitor.label(2 * table[1499, 0], time=times[1499])

    report = monitor.update_many(table[1490:], sample.NAMES, times[1490:])
    assert monitor.tally.rejected["duplicate"] == 10
    (change,) = changes(report.events)
    assert change.channels[0] == "pressure"
    assert times[sample.STEP_AT] <= change.time < times[sample.STEP_AT + 30]
    np.testing.assert_allclose(report.predictions[10:30], 2 * table[1500:1520, 0], atol=0.3)


@pytest.mark.parametrize("version", [2, 3, 4, 5, 6])
def test_learning_verdicts_an_open_incident_and_maintenance_survive_an_upgrade(version):
    monitor = checkpoint.loads(checkpoint.dumps(released("verdicts", version)))

    def news(start, stop, **levels):
        events = monitor.update_many(*sample.plant(start, stop, **levels)).events
        return [event for event in events if event.incident]

    [open_incident] = monitor.open_incidents
    assert open_incident.summary.startswith("flow rose to") and monitor.learnt.share == 1
    assert [incident.verdict for incident in monitor.incidents[-3:]] == ["normal", "real", None]
    assert news(26.0625, 26.125, flow=100, bearing=0) == [] and monitor.in_maintenance
    assert news(26.125, 29, flow=100) == [] and not monitor.in_maintenance
    [end] = news(29, 30.5)
    assert (end.incident, end.how) == (open_incident.number, "recovered")

    assert news(30.5, 30.6, bearing=120) + news(30.6, 31.5) == []
    for day, levels, words in [
        (31.5, {"bearing": 40}, "marked real"),
        (33.5, {"bearing": 90}, "bearing rose"),
        (35.5, {"flow": 100}, f"like incident {open_incident.number}"),
    ]:
        page, _ = news(day, day + 0.1, **levels) + news(day + 0.1, day + 2)
        assert words in page.summary
    assert monitor.bands()["load"].high < 25 and monitor.bands()["flow"].high < 35
    assert "missed its daily peak" in news(37.5, 38.5, load=20)[0].summary


@pytest.mark.parametrize("version", [5, 6])
def test_a_released_relation_and_climb_go_on(version):
    monitor = released("machine", version)
    assert monitor.time_left()["disk"].seconds == pytest.approx(19 * 86_400, rel=0.1)
    monitor.update_many(*sample.machine(31, 31.2, heat=4))
    assert any("above what load implies" in each.summary for each in monitor.open_incidents)


@pytest.mark.parametrize("version", [5, 6])
def test_a_released_model_keeps_its_reference_and_its_waiting_rows(version):
    monitor = released("model", version)
    assert monitor.label(1, key=2050)
    monitor.update_many(sample.scored(2100, 3600, 0.3)[:, :3], ("id", "risk", "p"))
    assert monitor.open_incidents[0].summary.startswith("estimated accuracy fell")


def test_a_released_waveform_keeps_its_shapes_and_its_incident():
    monitor = released("waveform", 6)
    assert monitor.picture(1).shapes and [each.number for each in monitor.open_incidents] == [1]
    rows = np.r_[sample.vibration(4500, 7000), sample.vibration(7000, 8500, is_square=True)]
    end, page = [event for event in monitor.update_many(rows).events if event.incident]
    assert end.how == "recovered" and page.summary.endswith("like incident 1")


@pytest.mark.parametrize("make", [sample.plain, sample.fixed, sample.with_verdicts])
def test_a_checkpoint_holds_no_stray_memory(make, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1_800_000_000.0)
    saved = []
    for byte in (0x00, 0xA5):
        litter = [np.full(size, byte, np.uint8) for size in range(8, 40_000, 8)]
        del litter
        saved.append(zlib.crc32(checkpoint.dumps(make())))
    assert saved[0] == saved[1]


def test_a_value_that_format_2_took_for_normal_stays_so_without_its_incident():
    data = lzma.decompress(sample.path(2, "verdicts").read_bytes())
    state = checkpoint._read(data, None)[2]
    state["incidents"]["log"] = state["incidents"]["log"][-1:]
    monitor = Monitor()
    monitor._load(upgraded(state, 2, None, None))
    monitor = checkpoint.loads(checkpoint.dumps(monitor))
    for level, pages in ((120, []), (200, ["bearing"])):
        start = 27 if level == 120 else 28
        events = monitor.update_many(
            *sample.plant(start, start + 1, bearing=level, flow=100)
        ).events
        assert [event.channels[0] for event in events if event.kind == "incident"] == pages


def test_any_flipped_byte_or_cut_is_refused(saved):
    places = [*range(40), *np.random.default_rng(0).integers(len(saved), size=100), len(saved) - 1]
    for place in places:
        flipped = bytearray(saved)
        flipped[place] ^= 1
        for data in (flipped, saved[:place]):
            with pytest.raises(checkpoint.CheckpointError, match="damaged|newer|does not hold"):
                checkpoint.loads(data)


def test_a_newer_format_is_refused(saved):
    with pytest.raises(checkpoint.CheckpointError, match="format 7, from a newer release"):
        checkpoint.verify(saved[:8] + b"\x07" + saved[9:])


def test_a_pickle_is_refused():
    with pytest.raises(checkpoint.CheckpointError, match="not a stream_dre checkpoint"):
        checkpoint.loads(pickle.dumps(Monitor()))


def test_changed_settings_are_named(saved):
    with pytest.raises(checkpoint.SettingsChanged, match="method was 'ulsif' and is now 'kliep'"):
        checkpoint.loads(saved, like=Monitor(method="kliep"))


def test_names_keep_their_types():
    monitor = Monitor(false_alarm_interval=np.int64(5000))
    monitor.update({1: 0.0, "1": 0.0, ("pump", 2): 0.0, 'é"\n\udc80': 0.0, "$array": 0.0})
    monitor.reject("$array")
    restored = checkpoint.loads(checkpoint.dumps(monitor))
    assert (restored.channels, restored.tally) == (monitor.channels, monitor.tally)
