"""What was learnt outlives a release, a layout and a change of settings."""

import copy

import numpy as np
import pytest
from numpy.lib import recfunctions

from stream_dre import ChangeDetector
from stream_dre.change.migration import from_format_1, readings_of_format_1
from tests.change.format_1_sample import PATH, SETTINGS, STORED, stream


def format_1():
    with np.load(PATH) as arrays:
        learnt = {"engine": dict(arrays), "empty_rows": 0, "drift_detected": False}
    return learnt | {"channels": list(range(5)), "numbered": True, "last_change": None}


def loaded(state, **settings):
    detector = ChangeDetector(**settings)
    detector._load(state)
    return detector


def in_another_layout(detector):
    state = copy.deepcopy(detector._dump())
    arrays = state["model"]["arrays"]
    arrays["channels"] = recfunctions.drop_fields(arrays["channels"], "reference")
    return state


def test_a_fixed_reference_of_format_1_still_catches_its_drift():
    detector = loaded(from_format_1(format_1()), **SETTINGS)
    assert detector.rows == STORED and not detector.warming_up
    [change] = detector.update_many(stream()[STORED:]).changes
    assert change.channels == (0,) and change.detected_at < 4500


@pytest.mark.parametrize("column, factor", [(1, -1), (3, 0), (4, 2)])
def test_format_1_keeps_its_relations_cycles_and_constants(column, factor):
    rows = stream()[STORED : STORED + 60]
    rows[:, column] *= factor
    [change] = loaded(from_format_1(format_1()), **SETTINGS).update_many(rows).changes
    assert column in change.channels


def test_format_1_gives_its_readings():
    assert readings_of_format_1(format_1()) == pytest.approx(
        stream()[STORED - 512 : STORED], abs=1e-5
    )


def test_another_layout_is_rebuilt_with_no_new_warm_up():
    rows, detector = stream()[:2600], ChangeDetector()
    rows[2500:, 1] += 3
    detector.update_many(rows[:2500])
    rebuilt = loaded(in_another_layout(detector))
    assert rebuilt.rows == 2500 and not rebuilt.warming_up
    [change] = rebuilt.update_many(rows[2500:]).changes
    assert change.channels[0] == 1 and change.detected_at < 2515


@pytest.mark.parametrize("method", ["ulsif", "kliep"])
def test_a_retired_field_of_the_streams_record_loses_nothing(method):
    """Format 2 has such fields."""
    rows, detector = stream()[:3000], ChangeDetector(method)
    detector.update_many(rows[:2500])
    state = copy.deepcopy(detector._dump())
    arrays = state["model"]["arrays"]
    record = arrays["stream"]
    fields = [(name, record.dtype[name]) for name in record.dtype.names]
    arrays["stream"] = recfunctions.require_fields(record, [("joint_leader", int), *fields])
    restored = loaded(state, method=method)
    assert np.array_equal(*(each.update_many(rows[2500:]).scores for each in (restored, detector)))


def test_a_fixed_reference_is_rebuilt_from_its_own_readings():
    rows, detector = stream()[:, :3], ChangeDetector(**SETTINGS, false_alarm_interval=1e12)
    detector.update_many(rows[:3000])
    detector.update_many(rows[8000:])  # by now the recent readings are all far from the reference
    [change] = loaded(in_another_layout(detector), **SETTINGS).update_many(rows[8900:]).changes
    assert change.channels == (0,)


def test_the_interval_changes_in_place():
    rows, detector = np.random.default_rng(0).standard_normal(100_000), ChangeDetector()
    assert not detector.update_many(rows[:10_000]).changes
    detector.configure(false_alarm_interval=3000)
    assert not detector.warming_up and detector.clone().false_alarm_interval == 3000
    assert 12 <= len(detector.update_many(rows[10_000:]).changes) <= 50


def test_a_freed_slot_starts_quietly_and_disturbs_no_other():
    rows, detector = stream()[:2500, 1:], ChangeDetector()
    rows[1000:, 0] = 1e6 * np.random.default_rng(1).exponential(size=1500)
    rows[1020:, 3] = 8
    detector.update_many(rows[:1000])
    detector._clear(0)
    assert [change.channels for change in detector.update_many(rows[1000:]).changes] == [(3,)]
