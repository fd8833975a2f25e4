"""Readings and times from the whole range of floats."""

import json

import numpy as np
import pytest

from stream_dre import Monitor, checkpoint
from tests.monitor.streams import NAMES, changes, stepped

SPECIAL = [0.0, -0.0, 1.0, 5e-324, 1e-320, 9.9e99, -9.9e99, 1e308, np.nan, np.inf, -np.inf]


def wild(rng, shape):
    """Stretches at every scale, with single cells of any size among them."""
    scales = (10.0 ** rng.uniform(-323, 101, (shape[0] // 200, *shape[1:]))).repeat(200, axis=0)
    values = rng.normal(size=shape) * scales
    anything = rng.choice([-1, 1], shape) * 10.0 ** rng.uniform(-323, 308, shape)
    luck = rng.random(shape)
    return np.select([luck < 0.02, luck < 0.05], [rng.choice(SPECIAL, shape), anything], values)


@pytest.mark.parametrize("settings", [{}, {"method": "kliep", "period": "1h"}, {"target": 0}])
@pytest.mark.parametrize("seed", range(4))
def test_any_readings_and_times_leave_sound_state(seed, settings):
    rng = np.random.default_rng(seed)
    values, times = wild(rng, (1200, 3)), 60.0 * np.arange(1200)
    if seed % 2:
        times = wild(rng, (1200,)) if seed == 1 else np.sort(wild(rng, (1200,)))
    whole, split = Monitor(**settings), Monitor(**settings)
    report = whole.update_many(values, times=times, now=1.0)
    for part in np.array_split(np.arange(1200), 5):
        split.update_many(values[part], times=times[part], now=1.0)
        split = checkpoint.loads(checkpoint.dumps(split))
    assert split.status() == whole.status()
    json.dumps([whole.status(), *(event.to_dict() for event in report.events)], allow_nan=False)
    for scores in (report.incident_scores, report.change_scores, report.outlier_scores):
        assert np.isfinite(scores).sum() == whole.tally.samples > 1100
    assert whole.trace().values.shape == (64, len(whole.channels))


@pytest.mark.parametrize("unit", [1e-300, 1e-45, 1e90])
def test_a_fault_is_found_in_any_unit(unit):
    values, times = stepped()
    values[2400:, 0] += 70
    plain, scaled = (Monitor().update_many(values * u, NAMES, times).events for u in (1, unit))
    for kind in ("incident", "change"):
        first, second = ([e for e in events if e.kind == kind] for events in (plain, scaled))
        assert [e.channels for e in first] == [e.channels for e in second] != []
        assert [e.row for e in first] == pytest.approx([e.row for e in second], abs=2)
    assert changes(scaled)[0].channels == ("pressure",)
