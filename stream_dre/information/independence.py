"""The least-squares independence test (Sugiyama and Suzuki, 2011)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.information.variables import read_pair
from stream_dre.ratio.blocks import MAX_BLOCKS, MEMORIES, Blocks, memory
from stream_dre.ratio.inputs import check_limit
from stream_dre.ratio.permutation import (
    COLUMN_BUMPS,
    check_settings,
    column_bases,
    family_p_values,
    joint_bases,
)

MAX_ROWS = 100_000
LEAST_BLOCKS = 5  # their 120 arrangements allow a p-value under 0.01
FINEST_BUMPS = 40, 0.02
CENTRES = 40  # the statistic's cost is their square


@dataclass(frozen=True)
class IndependenceResult:
    """`p_value` is NaN when the rows hold too few blocks of `block` rows to judge."""

    p_value: float
    block: int


def independence_test(
    x: Any, y: Any, *, block: int | None = None, permutations: int = 999, random_state: Any = 0
) -> IndependenceResult:
    """Test whether x and y are independent, by their squared-loss mutual information.

    Blocks of y's rows are permuted against x's. Rows, at most 100,000, are taken to be in time
    order, and their memory sets the `block` length unless you do.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x, noise = rng.normal(size=(2, 200))
    >>> independence_test(x, x * noise).p_value < 0.01
    True
    """
    check_settings(permutations, block)
    pair, rng = read_pair(x, y), np.random.default_rng(random_state)
    total = len(pair[0])
    check_limit("independence_test", total, MAX_ROWS, "rows")
    # If either variable has no memory, its rows can be permuted freely.
    gap = 0 if block else min(max(map(memory, variable.T)) for variable in pair)
    blocks = Blocks(block or max(MEMORIES * gap, math.ceil(total / MAX_BLOCKS)), gap)
    kept = blocks.rows(total)
    if len(kept) < LEAST_BLOCKS:
        return IndependenceResult(math.nan, blocks.length)
    (smooth_x, fine_x, *finest_x), (smooth_y, fine_y, *finest_y) = (
        _features(variable[kept.ravel()], rng) for variable in pair
    )
    # A wiggly relation is fine in one variable and smooth in the other.
    views = [(smooth_x, smooth_y), (fine_x, fine_y)]
    views += [(own, smooth_y) for own in finest_x] + [(smooth_x, own) for own in finest_y]
    order = np.arange(kept.size).reshape(kept.shape)
    statistics = np.empty((len(views), permutations + 1))
    for column in statistics.T:
        # With every product of a feature of x and one of y as the basis, this is the estimate.
        for view, (first, second) in enumerate(views):
            column[view] = np.sum((first.T @ second[order.ravel()] / kept.size) ** 2) / 2
        order = rng.permutation(order)
    return IndependenceResult(float(family_p_values(statistics)[:, 0].min()), blocks.length)


def _features(rows: Floats, rng: np.random.Generator) -> list[Floats]:
    """Whitened features: a smooth set, a fine one, and for a single column a finer still."""
    if rows.shape[1] == 1:
        return [
            basis(rows[:, 0]) for basis in column_bases(rows[:, 0], [*COLUMN_BUMPS, FINEST_BUMPS])
        ]
    return [basis(rows) for basis in joint_bases(rows, CENTRES, rng)[:2]]
