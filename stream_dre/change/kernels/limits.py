"""Test windows and their alarm levels, from the large deviations of each basis function."""

import functools
import math
from typing import NamedTuple

import numpy as np

from stream_dre._numerics.memory import aligned_zeros
from stream_dre._numerics.simd import LANES
from stream_dre.change.kernels.basis import (
    BASIS,
    GRADE_PROBABILITY,
    GRADES,
    KINDS,
    LOCATION,
    MARGINALS,
    PAIR,
)
from stream_dre.change.kernels.state import LONGEST_WINDOW, NEIGHBOURS

# Rows of the schedule, for each tick: which windows stay open, their lengths, then for each kind
# of function the inverse square of the sum that alarms, upwards and downwards.
KEEP, LENGTH, LIMITS = 0, 1, 2
SHORTEST_WINDOW = 4
SHORT_WINDOW_MARGIN = 0.5

# How the false alarms are shared out: location, spread, skew, shoulders, two lags, then pairs.
_BUDGET = np.array([0.36, 0.36, 0.03, 0.13, 0.08, 0.04, 0.3])
_GROUP_BUDGET = 0.15
_JOINT_BUDGET = 0.12
# One function alarms at about this times exp(-evidence) a row, as measured on Gaussian noise.
_CROSSINGS = 0.28


class Limits(NamedTuple):
    schedule: np.ndarray
    evidence: np.ndarray  # the log-likelihood ratio at which each kind of function alarms
    group_evidence: float
    joint_evidence: float


@functools.cache
def window_lengths() -> np.ndarray:
    """The length of each lane's window at each tick.

    A window opens every second tick, and stays the longer the rounder that tick's number is. So
    sixteen windows reach back a thousand rows, with starts spaced in proportion to their age.
    """
    lanes = np.arange(LANES)
    spacing = 2 << (lanes // 2)
    first_opening = spacing * (1 + 2 * (lanes % 2))
    return (np.arange(LONGEST_WINDOW)[:, None] - first_opening) % (4 * spacing) + 1


@functools.cache
def kliep_curve(kind: int) -> tuple[np.ndarray, np.ndarray]:
    """Window means of one function, ascending, and KLIEP's divergence over the square of each.

    For the model exp(slope * function), that KL divergence is also the rate at which the chance
    of such a mean falls with the window's length.
    """
    values = BASIS[:GRADES, kind if kind < MARGINALS else LOCATION].astype(float)
    probability = GRADE_PROBABILITY
    if kind == PAIR:
        half = slice(GRADES // 2, None)
        values = np.outer(values, values[half]).ravel()
        probability = 2 * np.outer(probability, probability[half]).ravel()
    slopes = 0.05 * np.sinh(np.linspace(-6, 6, 128))
    weights = probability * np.exp(slopes[:, None] * (values - probability @ values))
    normaliser = weights.sum(axis=1)
    means = (weights * values).sum(axis=1) / normaliser - probability @ values
    return means, (slopes * means - np.log(normaliser)) / means**2


def _inverse_square_limits(kind: int, evidence: float, sign: int) -> np.ndarray:
    """By window length. Where no mean reaches the evidence, the score still stays under 1."""
    means, ratios = (column[::sign][len(column) // 2 :] for column in kliep_curve(kind))
    lengths = np.arange(LONGEST_WINDOW + 1)
    rows = np.maximum(lengths, 1)
    # The shortest windows lean on the reference's far tails, which are the least well known.
    needed = evidence * (1 + SHORT_WINDOW_MARGIN / rows)
    inverse = np.interp(needed / rows, ratios * means**2, ratios) / (needed * rows)
    return np.where(lengths < SHORTEST_WINDOW, 0.0, inverse)


def _evidence(chances: np.ndarray | float) -> np.ndarray:
    """Far out, the reference's own error fattens the tails, and the level must rise faster."""
    return np.log(chances) + 0.2 * np.maximum(np.log(chances) - 11, 0)


@functools.lru_cache(maxsize=32)
def limits(false_alarm_interval: float, width: int) -> Limits:
    pairs = sum(min(channel, NEIGHBOURS) for channel in range(width))
    groups = math.ceil((width - 1) / NEIGHBOURS)
    chances = _CROSSINGS * false_alarm_interval
    evidence = _evidence(chances * np.array([width] * PAIR + [max(pairs, 1)]) / _BUDGET)

    lengths = window_lengths()
    schedule = aligned_zeros((LONGEST_WINDOW, LIMITS + 2 * KINDS, LANES), np.float32)
    schedule[:, KEEP] = lengths > 1
    schedule[:, LENGTH] = lengths
    for kind in range(KINDS):
        for side, sign in enumerate((1, -1)):
            by_length = _inverse_square_limits(kind, evidence[kind], sign)
            schedule[:, LIMITS + 2 * kind + side] = by_length[lengths]
    # With four coefficients the tail is that of chi-squared with four degrees of freedom.
    joint = float(_evidence(chances * width / _JOINT_BUDGET))
    return Limits(
        schedule,
        evidence,
        math.log(chances * max(groups, 1) / _GROUP_BUDGET),
        joint + math.log(1 + joint),
    )
