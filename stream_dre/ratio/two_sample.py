"""The least-squares two-sample test (Sugiyama, Suzuki, Itoh, Kanamori and Kimura, 2011)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_dre._stream import Floats
from stream_dre.ratio.basis import CHUNK_ROWS, chunks, subsample
from stream_dre.ratio.blocks import Blocks, choose_blocks
from stream_dre.ratio.inputs import check_limit, read_samples
from stream_dre.ratio.permutation import (
    Basis,
    check_settings,
    column_bases,
    family_p_values,
    joint_bases,
)

MAX_COLUMNS = 4096
QUANTILES = np.linspace(0, 1, 513)[1::2]


@dataclass(frozen=True)
class ColumnDifference:
    """How far apart one column's two samples lie: from 0 (alike) to 1 (no overlap).

    `p_value` allows for the other columns. It is NaN when the column moves so slowly that the
    samples hold too few blocks of `block` rows to judge it.
    """

    name: Any
    divergence: float
    p_value: float
    block: int


@dataclass(frozen=True)
class TwoSampleResult:
    """`p_value` covers each column and their joint law. It is NaN if none could be judged.

    `columns` has the clearest difference first.
    """

    p_value: float
    columns: tuple[ColumnDifference, ...]


def two_sample_test(
    first: Any,
    second: Any,
    *,
    block: int | None = None,
    permutations: int = 1999,
    random_state: Any = 0,
) -> TwoSampleResult:
    """Test whether two samples come from one distribution, by permuting blocks of rows.

    Rows are taken to be in time order, and each column's memory sets the length of its blocks.
    Pass `block` to set it yourself: 1 for independent rows that have been sorted.

    >>> rng = np.random.default_rng(0)
    >>> before, after = rng.normal(size=(2, 300, 3))
    >>> after[:, 2] *= 1.5
    >>> result = two_sample_test(before, after)
    >>> result.p_value < 0.01, result.columns[0].name
    (True, 2)
    """
    check_settings(permutations, block)
    one, other, names = read_samples(first=first, second=second, least=block or 2)
    samples, width = (one, other), one.shape[1]
    check_limit("two_sample_test", width, MAX_COLUMNS, "columns")
    rng = np.random.default_rng(random_state)
    layouts = [Blocks(block)] * width if block else choose_blocks(one, other)
    judged = sorted({blocks for blocks in layouts if block or blocks.suffice(len(one), len(other))})
    pooled = _pool(one, other, rng)
    bases = [column_bases(column, rng) for column in pooled.T]
    p_values, least = np.full(width, np.nan), np.nan
    for blocks in judged:
        own = [column for column in range(width) if layouts[column] == blocks]
        views: list[tuple[Any, Basis]] = [(c, basis) for c in own for basis in bases[c]]
        together = [column for column in range(width) if layouts[column] <= blocks]
        if len(together) > 1:
            views += [(together, basis) for basis in joint_bases(pooled[:, together], 100, rng)]
        found = family_p_values(_statistics(samples, views, blocks, permutations, rng))
        found = np.minimum(found * len(judged), 1)  # the block lengths share the level
        p_values[own] = found[: 2 * len(own)].reshape(-1, 2).min(axis=1)
        least = np.fmin(least, found.min())
    columns = [
        ColumnDifference(name, _divergence(*pair), float(p_value), blocks.length)
        for name, pair, p_value, blocks in zip(
            names or range(width), zip(one.T, other.T, strict=True), p_values, layouts, strict=True
        )
    ]
    columns.sort(key=lambda column: (np.nan_to_num(column.p_value, nan=2), -column.divergence))
    return TwoSampleResult(float(least), tuple(columns))


def _pool(one: Floats, other: Floats, rng: np.random.Generator) -> Floats:
    """Rows to build the bases on, drawn with no regard to their sample."""
    drawn = subsample(np.arange(len(one) + len(other)), 4096, rng)
    return np.concatenate(
        [one[drawn[drawn < len(one)]], other[drawn[drawn >= len(one)] - len(one)]]
    )


def _statistics(
    samples: tuple[Floats, Floats],
    views: list[tuple[Any, Basis]],
    blocks: Blocks,
    permutations: int,
    rng: np.random.Generator,
) -> Floats:
    """For each view, the divergence as observed and then under each permutation of the blocks."""
    kept = [blocks.rows(len(sample)) for sample in samples]
    observed = np.repeat([True, False], [len(rows) for rows in kept])
    arrangements = np.vstack([observed, rng.permuted(np.tile(observed, (permutations, 1)), axis=1)])
    statistics = []
    for columns, basis in views:
        means = np.vstack(
            [_block_means(s, columns, basis, rows) for s, rows in zip(samples, kept, strict=True)]
        )
        means = (means - means.mean(axis=0)) / len(kept[0])
        parts = [np.sum((part @ means) ** 2, axis=1) / 2 for part in chunks(arrangements, 500)]
        statistics.append(np.concatenate(parts))
    return np.array(statistics)


def _block_means(sample: Floats, columns: Any, basis: Basis, kept: NDArray[np.intp]) -> Floats:
    means = []
    for group in chunks(kept, max(CHUNK_ROWS // kept.shape[1], 1)):
        pieces = chunks(group.T)
        total = sum(_features(sample, columns, basis, piece).sum(axis=0) for piece in pieces)
        means.append(total / kept.shape[1])
    return np.vstack(means)


def _features(sample: Floats, columns: Any, basis: Basis, rows: NDArray[np.intp]) -> Floats:
    flat = rows.ravel()
    features = basis(sample[np.ix_(flat, columns)] if np.ndim(columns) else sample[flat, columns])
    return features.reshape(*rows.shape, features.shape[1])


def _divergence(one: Floats, other: Floats) -> float:
    """Twice the Pearson divergence from the even mixture, less what chance alone would give."""
    rng = np.random.default_rng(0)
    even = np.concatenate([np.quantile(side, QUANTILES, method="nearest") for side in (one, other)])
    basis = column_bases(even, rng)[-1]
    first, second = (basis(subsample(side, 20_000, rng)) for side in (one, other))
    gap = np.sum((first.mean(axis=0) - second.mean(axis=0)) ** 2)
    chance = sum(side.var(axis=0).sum() / len(side) for side in (first, second))
    return float(np.clip((gap - chance) / 4, 0, 1))
