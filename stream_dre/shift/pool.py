"""Active learning: which of the rows at hand to label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_choice
from stream_dre.ratio.basis import ROUNDING
from stream_dre.ratio.inputs import read_table
from stream_dre.shift.designs import Design, Goal, least_variance
from stream_dre.shift.features import second_moment

TILTS = np.linspace(0, 1, 11)
START_RIDGE = 1e-6  # makes the variance finite before any row is chosen


def choose_from_pool(
    pool: Any, count: int, basis: Any = "linear", method: str = "alice", random_state: Any = 0
) -> Design:
    """The `count` rows of a pool whose labels would best predict all of it.

    "alice" (Sugiyama and Nakajima, 2009) samples rows with a tilt toward the unusual ones, and
    weights them to undo it. "q_optimal" adds the row that cuts the variance of ordinary least
    squares most, one at a time; it trusts the basis. The design's `chosen` are the rows' positions.

    Examples
    --------
    >>> pool = np.linspace(-1, 1, 101)
    >>> sorted(choose_from_pool(pool, 4, method="q_optimal").chosen.tolist())
    [0, 1, 99, 100]
    """
    check_choice("method", method, ("alice", "q_optimal"))
    rows = read_table("pool", pool, least=2).rows
    goal = Goal(rows, basis)
    goal.check_count("count", count, len(rows))
    if method == "q_optimal":
        features = goal.basis(rows)
        chosen, _ = reduce_variance(features, features, features[:0], count, ridge=START_RIDGE)
        return goal.design(rows[chosen], np.ones(count), chosen)
    rng, strangeness = np.random.default_rng(random_state), goal.strangeness(rows) + ROUNDING
    designs = []
    for tilt in TILTS:
        chances = _inclusion_chances(strangeness**tilt, count)
        chosen = np.argsort(rng.random(len(rows)) / chances)[:count]
        designs.append(goal.design(rows[chosen], count / len(rows) / chances[chosen], chosen))
    return least_variance(designs)


def _inclusion_chances(sizes: Floats, count: int) -> Floats:
    """In proportion to the sizes, but at most one: no row can be chosen twice."""
    descending = np.sort(sizes)[::-1]
    rest = np.cumsum(descending[::-1])[::-1][:count]
    scales = (count - np.arange(count)) / rest
    return np.minimum(sizes * scales.max(), 1.0)


def reduce_variance(
    offered: Floats, test: Floats, labelled: Floats, count: int, ridge: float
) -> tuple[NDArray[np.intp], Floats]:
    """Choose rows of features greedily, to cut a ridge fit's variance at the test rows.

    Returns their positions, and the share of the variance left by then that each one removes.
    """
    moments = second_moment(test)
    covariance = np.linalg.inv(labelled.T @ labelled + ridge * np.eye(len(moments)))
    chosen, gains = np.zeros(min(count, len(offered)), np.intp), np.zeros(min(count, len(offered)))
    for step in range(len(chosen)):
        pulls = offered @ covariance
        spreads = 1 + np.sum(pulls * offered, axis=1)
        cuts = np.sum(pulls @ moments * pulls, axis=1) / spreads
        cuts[chosen[:step]] = -np.inf
        best = chosen[step] = cuts.argmax()
        gains[step] = cuts[best] / np.sum(moments * covariance)
        covariance -= np.outer(pulls[best], pulls[best]) / spreads[best]
    return chosen, gains
