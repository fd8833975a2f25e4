"""Residuals are of unit size, single out what is unforeseen, and follow a stream that moves on."""

import numpy as np
import pytest
from numpy.lib import recfunctions

from benchmarks.streams import ar, autoregress, mixed, sine
from stream_dre import ChangeDetector
from stream_dre.conditioning import Forecaster


def noise(rows, width=1, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, width))


def forecast(rows, forecaster=None):
    rows = np.ascontiguousarray(rows, float).reshape(len(rows), -1)
    if forecaster is None:
        forecaster = Forecaster()
        forecaster.widen(rows.shape[1])
    residuals = np.empty_like(rows)
    forecaster.run(rows, residuals)
    return residuals, forecaster


def in_detector(rows):
    detector, residuals = ChangeDetector(), np.empty_like(rows)
    detector.update_many(np.full_like(rows[:1], np.nan))
    detector._watch(rows, residuals)
    return residuals, detector


KINDS = {
    "independent": lambda: noise(5000),
    "skewed": lambda: np.exp(noise(5000) / 2),
    "mostly zero": lambda: (noise(5000) > 1.7) * (2 + noise(5000, seed=1)),
    "memory": lambda: ar(np.random.default_rng(0), 5000, 1, 0.95),
    "walk": lambda: noise(5000).cumsum(axis=0),
    "cycle": lambda: sine(np.random.default_rng(0), 5000, 200, 20),
}


@pytest.mark.parametrize("source", [forecast, in_detector])
@pytest.mark.parametrize("kind", KINDS)
def test_residuals_are_of_unit_size_after_the_warm_up(kind, source):
    residuals, _ = source(KINDS[kind]())
    assert np.isnan(residuals[:64]).all() and np.isfinite(residuals[64:]).all()
    assert residuals[2500:].std() == pytest.approx(1, abs=0.2)


@pytest.mark.nojit
def test_independent_rows_are_only_centred_and_scaled():
    rows = 7 + 3 * noise(400)
    residuals, forecaster = forecast(rows)
    assert residuals[300:] == pytest.approx((rows[300:] - 7) / 3, abs=0.5)
    assert forecaster.recent() == pytest.approx(rows, abs=1e-5)


def test_the_forecast_is_the_least_squares_one():
    series = autoregress(noise(6000)[:, 0], 1.2, -0.5)
    lags = np.column_stack([series[1:-1], series[:-2]])
    errors = series[2:] - lags @ np.linalg.lstsq(lags, series[2:])[0]
    assert np.abs(forecast(series)[0][-1000:, 0] - errors[-1000:]).mean() < 0.08


@pytest.mark.parametrize("period", [24, 100, 288, 700])
def test_the_cycle_is_a_multiple_of_the_period(period):
    [cycle] = forecast(sine(np.random.default_rng(2), 5000, period))[1].channels["cycle"]["length"]
    assert cycle and cycle / period == pytest.approx(round(cycle / period), abs=0.02)


def test_no_cycle_is_found_in_mere_memory():
    _, forecaster = forecast(ar(np.random.default_rng(3), 5000, 8, 0.9))
    assert not forecaster.channels["cycle"]["length"].any()


@pytest.mark.parametrize("source", [forecast, in_detector])
@pytest.mark.parametrize("period", [None, 200, 700])
def test_a_spike_spoils_no_later_residual(period, source):
    rows = sine(np.random.default_rng(0), 6000, period, 20) if period else KINDS["walk"]()
    rows[4000] += 1e4
    sizes = np.abs(source(rows)[0][3000:, 0])
    assert sizes[1000] > 3000 and np.delete(sizes, 1000).max() < 5


@pytest.mark.parametrize("level", [0, 5, 1e6])
def test_after_a_constant_a_large_move_is_far_above_a_small_one(level):
    residuals, forecaster = forecast(np.full(300, level))
    moves, peeked = level + np.array([[0.0], [1], [-1000]]), np.empty((3, 1))
    forecaster.peek(moves, peeked)
    none, small, large = peeked[:, 0]
    assert not residuals[64:].any() and none == 0 and 30 <= small < -large / 9


@pytest.mark.parametrize("source", [forecast, in_detector])
@pytest.mark.parametrize("shift", [10, 1e12])
def test_the_old_fit_serves_until_a_new_level_is_learnt(shift, source):
    rows = noise(2000)
    rows[1000:] += shift
    residuals = source(rows)[0][:, 0]
    assert (residuals[1000:1060] > 5).all() and np.abs(residuals[1120:]).max() < 5


def test_rows_batches_peeks_and_copies_agree_bit_for_bit():
    rows = mixed(np.random.default_rng(0), 1500)
    rows[700:, 0] += 30
    rows[np.random.default_rng(1).random(rows.shape) < 0.03] = np.nan
    expected, (_, forecaster) = forecast(rows)[0], forecast(rows[:1])
    for number in range(1, len(rows)):
        if number % 97 == 0:
            state, forecaster = forecaster.dump(), Forecaster()
            forecaster.load(state)
        row, peeked = rows[number : number + 1], np.empty((1, 8))
        forecaster.peek(row, peeked)
        for found in (peeked, forecast(row, forecaster)[0]):
            assert np.array_equal(found[0], expected[number], equal_nan=True)


def test_another_layout_is_rebuilt_from_the_readings():
    rows = KINDS["walk"]()
    state, rebuilt = forecast(rows[:4000])[1].dump(), Forecaster()
    rebuilt.load(state | {"channels": recfunctions.drop_fields(state["channels"], "fit")})
    assert forecast(rows[4000:], rebuilt)[0].std() == pytest.approx(1, abs=0.1)


def test_the_jump_at_an_expected_break_is_no_surprise():
    forecaster = forecast(KINDS["walk"]())[1]
    forecaster.expect_break()
    residuals, _ = forecast(500 + noise(100, seed=1).cumsum(axis=0), forecaster)
    assert np.nanmax(np.abs(residuals)) < 4 and np.isfinite(residuals[16:]).all()


@pytest.mark.parametrize("period", [100, 700], ids=["three cycles", "one cycle"])
def test_earlier_cycles_add_little_noise_to_a_smooth_wave(period):
    wave = 20 * np.sin(2 * np.pi * np.arange(9000) / period)[:, None]
    residuals, _ = forecast(wave + noise(9000))
    assert np.corrcoef(residuals[5000:, 0], noise(9000)[5000:, 0])[0, 1] > 0.89


def test_roughness_that_repeats_is_not_smoothed_away():
    pattern = np.tile(2 * noise(100, seed=1), (90, 1))
    forecaster = Forecaster()
    forecaster.widen(1)
    forecaster.set_period(100)
    residuals, _ = forecast(pattern + noise(9000), forecaster)
    assert np.corrcoef(residuals[5000:, 0], noise(9000)[5000:, 0])[0, 1] > 0.8


def test_a_fit_of_format_5_is_kept_though_it_has_no_smoothing():
    rows = sine(np.random.default_rng(0), 3200, 200, 20)
    old, new = forecast(rows[:3000])[1], Forecaster()
    new.load(old.dump() | {"channels": recfunctions.drop_fields(old.channels, "smoothing")})
    old.channels["fit"]["smoothing"] = 0
    assert np.array_equal(forecast(rows[3000:], new)[0], forecast(rows[3000:], old)[0])
