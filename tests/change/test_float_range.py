"""No reading, however large or small, corrupts the detector or the forecast, or blinds them."""

import numpy as np
import pytest

from benchmarks.streams import ar, sine
from stream_dre import ChangeDetector
from stream_dre.conditioning import Forecaster

EDGES = [0, 5e-324, -5e-324, 1e-308, 1e-45, 1, 3e38, 9e99, -9e99, 1e308, np.inf, -np.inf, np.nan]


def wild(rng, rows):
    """Spells of noise, cycles, flags, ramps and constants at any scale, and wild readings."""
    spells = []
    while sum(map(len, spells)) < rows:
        length = int(rng.choice([3, 40, 300, 900]))
        ticks, noise = np.arange(length), rng.standard_normal(length)
        shapes = [noise, noise.cumsum(), noise > 1, ticks % 70 < 20, ticks, ticks * 0]
        shapes += [np.exp(200 * noise.clip(-3, 3)), rng.choice(EDGES, length)]
        scale, offset = 10.0 ** rng.uniform(-323, 105, 2) * [1, rng.integers(2)]
        with np.errstate(all="ignore"):
            spells.append(shapes[rng.integers(len(shapes))] * scale + offset)
    column = np.concatenate(spells)[:rows]
    return np.where(rng.random(rows) < rng.choice([0, 0.01, 0.7]), rng.choice(EDGES, rows), column)


def wild_then_calm(seed, width):
    rng = np.random.default_rng(seed)
    spoilt = np.column_stack([wild(rng, 3000) for _ in range(width)])
    return np.r_[spoilt, rng.standard_normal((1500, width))]


@pytest.mark.parametrize("seed", range(40))
def test_the_detector_survives_and_recovers(seed):
    rows = wild_then_calm(seed, [1, 3, 18][seed % 3])
    detector = ChangeDetector(
        method="kliep" if seed % 5 == 0 else "ulsif",
        reference="fixed" if seed % 4 == 0 else "sliding",
        period=70 if seed % 7 == 0 else None,
        window=512,
    )
    if seed % 2:
        detector.accept(rows[2000:3000])
    scores, changes = detector.update_many(rows[:3000])
    assert np.isfinite(scores).all() and np.isfinite(list(detector.shares.values())).all()
    for change in changes:
        assert 0 <= change.started_at <= change.detected_at and np.isfinite(change.size)
        assert sum(change.shares) == pytest.approx(1)
    if detector.reference == "fixed":
        detector.accept()
    detector.update_many(rows[3000:])
    assert detector.update_many(rows[3000:3030] + 9).changes


@pytest.mark.parametrize("seed", range(20))
def test_the_forecast_survives_and_recovers(seed):
    rows, forecaster = wild_then_calm(seed, 6), Forecaster(512)
    residuals = np.empty_like(rows)
    forecaster.widen(6)
    forecaster.run(rows, residuals)
    assert not (np.abs(residuals) > 1e15).any()
    assert residuals[-300:].std(axis=0) == pytest.approx(np.ones(6), abs=0.3)


@pytest.mark.parametrize("scale", [1e-300, 1e-45, 1e-20, 1e40, 1e95])
def test_results_do_not_depend_on_units(scale):
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((4000, 2))
    rows = np.c_[
        noise[:, 0], noise[:, 1] > 1, ar(rng, 4000, 1, 0.9), sine(rng, 4000), np.zeros(4000)
    ]
    rows[2000:, 0] += 2
    rows[2500:, 1] = noise[2500:, 1] > 0
    rows[3000:, 4] = 1
    plain, scaled = (ChangeDetector().update_many(x) for x in (rows, rows * scale))
    assert [c.channels for c in plain.changes[-3:]] == [(0,), (1,), (4,)]
    assert [c.detected_at for c in scaled.changes] == [c.detected_at for c in plain.changes]
    assert np.abs(scaled.scores - plain.scores).mean() < 1e-3
