"""After an alarm: when the change began, and which channels moved."""

from typing import NamedTuple

import numpy as np

from stream_dre._kernels.change.basis import (
    BASIS,
    FUNCTIONS,
    LAG_ONE,
    LAG_TWO,
    LOCATION,
    UNGRADED,
)
from stream_dre._kernels.change.limits import window_lengths
from stream_dre._kernels.change.state import LONGEST_WINDOW, NEIGHBOURS
from stream_dre.change.engine import Engine

_MOVED = 0.45  # of the alarm level: a channel with this much evidence is named


class Finding(NamedTuple):
    ticks: int  # since the change began
    rows: int
    size: float
    channels: list[int]
    shares: list[float]
    affected: set[int]  # those named, and any that may have moved a little with them
    cause: tuple


def _recent_values(engine: Engine, number: int, ticks: int) -> np.ndarray:
    """A channel's function values, newest first, with shape (ticks, functions)."""
    channel = engine.channels[number]
    grades = engine.grades[number, (channel["clock"] - 1 - np.arange(ticks + 2)) % LONGEST_WINDOW]
    values = BASIS[grades, :FUNCTIONS].astype(float)
    values[:-1, LAG_ONE] *= np.sign(values[1:, LOCATION])
    values[:-2, LAG_TWO] *= np.sign(values[2:, LOCATION])
    values[grades != UNGRADED] -= channel["means"][:FUNCTIONS]
    return values[:ticks]


def channel_scores(own: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Each channel's evidence: its best function's score, and a little of its best pair's."""
    best_pairs = pairs.max(axis=2)
    paired = best_pairs.max(axis=1)
    for distance in range(1, min(NEIGHBOURS + 1, len(own))):
        paired[:-distance] = np.maximum(paired[:-distance], best_pairs[distance:, -distance])
    return own.max(axis=(1, 2)) + 0.3 * paired


def explain_alarm(engine: Engine) -> Finding:
    own, pairs, pooled = tables = engine.latest_scores()
    for table in tables:
        table[engine.channels["latched_ticks"] > 0] = 0
    if (joint_leader := engine.stream["joint_leader"][0]) >= 0:
        own[joint_leader] *= engine.stream["score"][0] / own[joint_leader].max()
    groups = np.add.reduceat(pooled, np.arange(0, len(own), NEIGHBOURS))
    leader = max((own, pairs, groups), key=np.max)
    number, *which, lane = np.unravel_index(leader.argmax(), leader.shape)
    if leader is groups:
        members = np.arange(number * NEIGHBOURS, min((number + 1) * NEIGHBOURS, len(own)))
        terms = pooled[members, lane]
        causes = members[terms >= min(terms.max(), 0.5 * terms.mean())].tolist()
    elif leader is pairs:
        causes = [number, number - NEIGHBOURS + which[0]]
    else:
        causes = [number]

    lead = engine.channels[causes[0]]
    length = window_lengths()[(lead["clock"] - 1) % LONGEST_WINDOW, lane]
    reach = min(2 * length + 8, LONGEST_WINDOW - 2)
    recent = np.stack([_recent_values(engine, cause, reach) for cause in causes], axis=1)
    if leader is groups:
        series = recent[:, :, LOCATION]
    elif leader is pairs:
        mine, theirs = recent[:, :1, LOCATION], recent[:, 1:, LOCATION]
        series = mine * (theirs - lead["pair_slopes"][which[0]] * mine)
    else:
        series = recent[:, :, which[0]]
    fit = (series.cumsum(axis=0) ** 2).sum(axis=1) / np.arange(1, reach + 1)
    ticks = int(fit.argmax()) + 1

    strength = channel_scores(own, pairs)
    moved = {*causes, *np.flatnonzero(own.max(axis=(1, 2)) >= _MOVED)}
    ranked = sorted(map(int, moved), key=lambda number: -strength[number])
    means = np.array([_recent_values(engine, number, ticks).mean(axis=0) for number in ranked])
    size = max((means**2).sum(), fit.max() / ticks) / 2
    shares = strength[ranked].astype(float)
    rows = round(ticks * lead["spacing"]) if lead["spacing"] >= 2 else ticks
    # A shift spread thinly over a group would otherwise alarm again, one channel at a time.
    affected = set(ranked)
    for first in range(0, len(own), NEIGHBOURS):
        others = [n for n in range(first, min(first + NEIGHBOURS, len(own))) if n not in moved]
        spread_thinly = leader is groups and first == number * NEIGHBOURS
        if spread_thinly or pooled[others].sum(axis=0).max() >= _MOVED:
            affected.update(others)
    cause = (
        "group" if leader is groups else "pair" if leader is pairs else int(which[0]),
        ranked[0],
        ticks,
    )
    return Finding(
        ticks, rows, float(size), ranked, (shares / shares.sum()).tolist(), affected, cause
    )
