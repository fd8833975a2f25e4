"""The two-sample test's statistics, as observed and as chance would give them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_dre._numerics.records import Floats
from stream_dre.ratio.aspects import Aspect
from stream_dre.ratio.basis import CHUNK_ROWS, ROUNDING, chunks
from stream_dre.ratio.blocks import Blocks
from stream_dre.ratio.drift import drift_gaps
from stream_dre.ratio.permutation import Basis

# The prior chance that a column's level drifts, and that its spread or a rarer value's share does.
# They trade the test's level against its power, and were set with benchmarks/permutation_levels.py.
LEVEL_DRIFTS, REST_DRIFTS = 0.75, 0.15
AT_ONCE = 500  # arrangements, to bound the memory


class Arrangements:
    """Ways to deal two samples' blocks between them. The first is the observed one.

    The samples, and their `pooled` rows, have a column for each aspect.
    """

    def __init__(
        self,
        samples: tuple[Floats, Floats],
        pooled: Floats,
        blocks: Blocks,
        permutations: int,
        rng: np.random.Generator,
    ) -> None:
        self._samples, self._pooled, self._rng = samples, pooled, rng
        self._kept = [blocks.rows(len(sample)) for sample in samples]
        self._first = np.repeat([True, False], [len(rows) for rows in self._kept])
        shuffled = rng.permuted(np.tile(self._first, (permutations, 1)), axis=1)
        self._dealt = np.vstack([self._first, shuffled])
        self._drifts: dict[int, tuple[Floats, Floats]] = {}

    def allow_drift(self, aspects: dict[int, Aspect]) -> None:
        """Add to every arrangement but the observed one such drifts as these aspects may have."""
        series, slopes = [], []
        for position, aspect in aspects.items():
            factors = aspect.factors(self._pooled[:, position])
            features = factors(self._pooled[:, position])
            spread = features.std(axis=0) + np.sqrt(ROUNDING)
            series.append(self._means(position, factors) / spread)
            # The regression of any feature on these says how far it moves with each.
            slopes.append((features - features.mean(axis=0)) / spread / len(features))
        sizes = [own.shape[1] for own in series]
        is_level = np.concatenate([np.arange(size) == 0 for size in sizes])
        one, other = np.split(np.hstack(series), [self._first.sum()])
        gaps = np.zeros((len(self._dealt), len(is_level)))
        for group, chance in (is_level, LEVEL_DRIFTS), (~is_level, REST_DRIFTS):
            if group.any():
                sides = one[:, group], other[:, group]
                gaps[1:, group] = drift_gaps(*sides, chance, len(gaps) - 1, self._rng)
        drifts = np.hsplit(gaps * np.mean(~self._first), np.cumsum(sizes)[:-1])
        self._drifts = dict(zip(aspects, zip(drifts, slopes, strict=True), strict=True))

    def divergences(self, positions: Any, basis: Basis) -> Floats:
        """The Pearson divergence of the first sample from both, in a whitened basis."""
        means = self._means(positions, basis) / self._first.sum()
        gaps = np.vstack([part @ means for part in chunks(self._dealt, AT_ONCE)])
        features = basis(self._pooled[:, positions])
        for position in self._drifts.keys() & set(np.ravel(positions).tolist()):
            drifts, slopes = self._drifts[position]
            gaps += drifts @ (slopes.T @ features)
        return np.sum(gaps**2, axis=1) / 2

    def strongest(self, positions: Any, basis: Basis) -> tuple[Floats, int]:
        """The largest divergence in any one feature, and which that is as observed."""
        means = self._means(positions, basis)
        means /= np.linalg.norm(means, axis=0) + ROUNDING
        parts = [np.max((part @ means) ** 2, axis=1) / 2 for part in chunks(self._dealt, AT_ONCE)]
        return np.concatenate(parts), int(np.abs(self._first @ means).argmax())

    def _means(self, positions: Any, basis: Basis) -> Floats:
        sides = zip(self._samples, self._kept, strict=True)
        means = np.vstack([_block_means(sample, positions, basis, rows) for sample, rows in sides])
        return means - means.mean(axis=0)


def _block_means(sample: Floats, positions: Any, basis: Basis, kept: NDArray[np.intp]) -> Floats:
    means = []
    for group in chunks(kept, max(CHUNK_ROWS // kept.shape[1], 1)):
        pieces = chunks(group.T)
        total = sum(_features(sample, positions, basis, piece).sum(axis=0) for piece in pieces)
        means.append(total / kept.shape[1])
    return np.vstack(means)


def _features(sample: Floats, positions: Any, basis: Basis, rows: NDArray[np.intp]) -> Floats:
    flat = rows.ravel()
    features = basis(
        sample[np.ix_(flat, positions)] if np.ndim(positions) else sample[flat, positions]
    )
    return features.reshape(*rows.shape, features.shape[1])
