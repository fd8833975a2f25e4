"""Test windows and their alarm levels, from the large deviations of each basis function."""

import functools
import math

import numpy as np

from stream_dre._numerics.memory import aligned_zeros
from stream_dre._numerics.records import Floats, Integers, Singles, dtype_of
from stream_dre._numerics.simd import LANES
from stream_dre.change.kernels.basis import (
    BASIS,
    FUNCTIONS,
    GRADE_PROBABILITY,
    GRADES,
    LOCATION,
    MARGINALS,
)
from stream_dre.change.kernels.state import LONGEST_WINDOW, PAIR_DECAYS, PAIR_STRIDE, Levels

# Rows of the schedule, for each tick: which windows stay open, their lengths, then for each
# function the inverse square of the sum that alarms, upwards and downwards.
KEEP, LENGTH, LIMITS = 0, 1, 2
SHORTEST_WINDOW = 4
SHORT_WINDOW_MARGIN = 0.5  # rows: the shortest windows lean on the reference's least known tails

# How the false alarms are shared out: location, spread, skew, shoulders and two lags; and the rest.
_BUDGET = np.array([0.36, 0.36, 0.03, 0.13, 0.08, 0.04])
_PAIR_BUDGET, _GROUP_BUDGET, _INDICATOR_BUDGET = 0.3, 0.15, 0.55

# Measured on Gaussian noise. A function alarms at about this times exp(-evidence) a row.
_CROSSINGS, _PAIR_CROSSINGS = 0.38, 0.1
_FAR_EVIDENCE, _FAR_RISE = 11, 0.2  # far out, the reference's own error fattens the tails
_JUMP_ROWS = 40  # of chance errors, for each that passes the far knot
_WIDTH_BITS = 4  # widths that agree in so many share a schedule


@functools.cache
def window_lengths() -> Integers:
    """The length of each lane's window at each tick.

    A window opens every second tick, and stays the longer the rounder that tick's number is. So
    sixteen windows reach back a thousand rows, with starts spaced in proportion to their age.
    """
    lanes = np.arange(LANES)
    spacing = 2 << (lanes // 2)
    first_opening = spacing * (1 + 2 * (lanes % 2))
    return (np.arange(LONGEST_WINDOW)[:, None] - first_opening) % (4 * spacing) + 1


def _tilt(values: Floats, probability: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """A function's mean under each model exp(slope * function), and the log of its normaliser."""
    values = values - probability @ values
    weights = probability * np.exp(slopes[:, None] * values)
    return (weights * values).sum(axis=1) / weights.sum(axis=1), np.log(weights.sum(axis=1))


@functools.cache
def kliep_curve(function: int) -> tuple[Floats, Floats]:
    """Window means of one function, ascending, and KLIEP's divergence over the square of each.

    For the model exp(slope * function), that KL divergence is also the rate at which the chance
    of such a mean falls with the window's length.
    """
    values = BASIS[:GRADES, function if function < MARGINALS else LOCATION].astype(float)
    slopes = 0.05 * np.sinh(np.linspace(-6, 6, 128))
    means, log_normalisers = _tilt(values, GRADE_PROBABILITY, slopes)
    return means, (slopes * means - log_normalisers) / means**2


@functools.cache
def _pair_curve(decay: float) -> tuple[Floats, Floats]:
    """Rarities, and the fading sums of products that have them, by Chernoff's bound."""
    scores, slopes = BASIS[:GRADES, LOCATION].astype(float), np.linspace(0, 2, 101)
    products = np.outer(scores, scores).ravel(), np.outer(*[GRADE_PROBABILITY] * 2).ravel()
    weights = decay ** np.arange(4 / (1 - decay))
    means, log_normalisers = (
        PAIR_STRIDE * np.interp(np.outer(slopes, weights), slopes, column)
        for column in _tilt(*products, slopes)
    )
    sums = (means * weights).sum(axis=1)
    return slopes * sums - log_normalisers.sum(axis=1), sums


def _inverse_square_limits(function: int, evidence: float, sign: int) -> Floats:
    """By window length. Where no mean reaches the evidence, the score still stays under 1."""
    means, ratios = (column[::sign][len(column) // 2 :] for column in kliep_curve(function))
    lengths = np.arange(LONGEST_WINDOW + 1)
    rows = np.maximum(lengths, 1)
    needed = evidence * (1 + SHORT_WINDOW_MARGIN / rows)
    inverse = np.interp(needed / rows, ratios * means**2, ratios) / (needed * rows)
    return np.where(lengths < SHORTEST_WINDOW, 0.0, inverse)


def _evidence(chances: float) -> float:
    return math.log(chances) + _FAR_RISE * max(math.log(chances) - _FAR_EVIDENCE, 0)


def limits(false_alarm_interval: float, width: int) -> tuple[Singles, np.ndarray]:
    """The schedule, and a record of `Levels`."""
    step = 1 << max(width.bit_length() - _WIDTH_BITS, 0)
    return _limits(false_alarm_interval, -(-width // step) * step)


@functools.lru_cache(maxsize=128)
def _limits(interval: float, width: int) -> tuple[Singles, np.ndarray]:
    chances = _CROSSINGS * interval
    levels = np.zeros(1, dtype_of(Levels))
    levels["functions"] = evidence = [_evidence(chances * width / share) for share in _BUDGET]
    pair = math.log(_PAIR_CROSSINGS * interval * max(math.comb(width, 2), 1) / _PAIR_BUDGET)
    levels["pairs"] = [np.interp(pair, *_pair_curve(decay)) ** -2 for decay in PAIR_DECAYS]
    levels["indicator"] = math.log(chances * width / _INDICATOR_BUDGET)
    levels["group"] = math.log(chances / _GROUP_BUDGET)
    levels["jump_decades"] = math.log10(interval * width / _JUMP_ROWS)

    lengths = window_lengths()
    schedule = aligned_zeros((LONGEST_WINDOW, LIMITS + 2 * FUNCTIONS, LANES), np.float32)
    schedule[:, KEEP] = lengths > 1
    schedule[:, LENGTH] = lengths
    for function in range(FUNCTIONS):
        for side, sign in enumerate((1, -1)):
            by_length = _inverse_square_limits(function, evidence[function], sign)
            schedule[:, LIMITS + 2 * function + side] = by_length[lengths]
    return schedule, levels
