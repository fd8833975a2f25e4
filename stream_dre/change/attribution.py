"""After an alarm: when the change began, and which channels moved."""

from typing import NamedTuple

import numpy as np

from stream_dre.change.engine import Engine
from stream_dre.change.kernels.basis import (
    BASIS,
    FUNCTIONS,
    LAG_ONE,
    LAG_TWO,
    LOCATION,
    UNGRADED,
)
from stream_dre.change.kernels.limits import window_lengths
from stream_dre.change.kernels.state import LONGEST_WINDOW, NEIGHBOURS

# Shares of the alarm level.
_CHANNEL_MOVED = 0.45
_GROUP_MOVED = 0.6


class Finding(NamedTuple):
    ticks: int  # since the change began
    rows: int
    size: float
    channels: list[int]
    shares: list[float]
    affected: set[int]  # those named, and any that may have moved a little with them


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


def _window_lengths(engine: Engine) -> np.ndarray:
    return window_lengths()[(engine.channels["clock"] - 1) % LONGEST_WINDOW]


def _group_members(first: int, width: int) -> np.ndarray:
    return np.arange(first, min(first + NEIGHBOURS, width))


def _cause(
    engine: Engine, own: np.ndarray, pairs: np.ndarray, pooled: np.ndarray
) -> tuple[list[int], np.ndarray, bool]:
    """The channels behind the top score, its terms row by row, and whether it is a group's."""
    groups = np.add.reduceat(pooled, np.arange(0, len(own), NEIGHBOURS))
    table = max((own, pairs, groups), key=np.max)
    number, *which, lane = map(int, np.unravel_index(table.argmax(), table.shape))
    causes = [number]
    if table is groups:
        members = _group_members(number * NEIGHBOURS, len(own))
        terms = pooled[members, lane]
        causes = members[terms >= 0.5 * terms.mean()].tolist()
    elif table is pairs:
        causes.append(number - NEIGHBOURS + which[0])

    reach = min(_window_lengths(engine)[causes[0], lane] * 3 // 2 + 8, LONGEST_WINDOW - 2)
    recent = np.stack([_recent_values(engine, cause, reach) for cause in causes], axis=1)
    series = recent[:, :, which[0] if table is own else LOCATION]
    if table is pairs:
        mine, theirs = series[:, :1], series[:, 1:]
        series = mine * (theirs - engine.channels["pair_slopes"][number, which[0]] * mine)
    return causes, series, table is groups


def explain_alarm(engine: Engine) -> Finding:
    own, pairs, pooled = tables = engine.latest_scores()
    for table in tables:
        table[engine.channels["latched_ticks"] > 0] = 0
    if (leader := engine.stream["joint_leader"][0]) >= 0:
        own[leader] *= engine.stream["unreported_score"][0] / own[leader].max()
    causes, series, is_group = _cause(engine, own, pairs, pooled)

    # The start is where a window would have to open to give the most evidence.
    evidence = (series.cumsum(axis=0) ** 2).sum(axis=1) / np.arange(1, len(series) + 1)
    ticks = int(evidence.argmax()) + 1
    lead = engine.channels[causes[0]]
    if lead["jumped"] and lead["suspect_run"] > 2:
        ticks = min(int(lead["suspect_run"]), len(series))

    lengths = _window_lengths(engine)
    same_age = (3 * lengths >= ticks) & (lengths <= 2 * ticks + 8)
    joined = (own.max(axis=1) * same_age).max(axis=1) >= _CHANNEL_MOVED
    strength = channel_scores(own, pairs).astype(float)
    moved = sorted({*causes, *np.flatnonzero(joined).tolist()}, key=lambda n: -strength[n])

    # A shift spread thinly over a group would otherwise alarm again, one channel at a time.
    affected = set(moved)
    for first in range(0, len(own), NEIGHBOURS):
        others = np.setdiff1d(_group_members(first, len(own)), moved)
        leftover = (pooled * same_age)[others].sum(axis=0).max()
        if leftover >= _GROUP_MOVED or (is_group and first <= causes[0] < first + NEIGHBOURS):
            affected.update(others.tolist())

    shifts = np.array([_recent_values(engine, n, ticks)[:, LOCATION].mean() for n in moved])
    return Finding(
        ticks=ticks,
        rows=round(ticks * lead["spacing"]) if lead["spacing"] >= 2 else ticks,
        size=float(max(shifts @ shifts, evidence[ticks - 1] / ticks) / 2),
        channels=moved,
        shares=(strength[moved] / strength[moved].sum()).tolist(),
        affected=affected,
    )
