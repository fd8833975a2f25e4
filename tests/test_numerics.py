"""The building blocks of all kernels, against NumPy."""

import numba
import numpy as np
import pytest

from stream_dre._numerics import linalg, packed, simd
from stream_dre._numerics.jit import bind, inner
from stream_dre._numerics.order import quantile, select
from stream_dre._numerics.records import dtype_of
from stream_dre._numerics.uncompiled import uncompiled

pytestmark = pytest.mark.nojit


def test_vectors_do_what_numpy_does():
    @numba.njit
    def compute(a, b, out):
        x = kept = simd.load(a, 0)
        y = simd.load(b, 0)
        simd.store(out, 0, simd.where(x < y, simd.exp(x) / y, simd.sqrt(abs(x)) - 2 * y))
        simd.store(out, 16, simd.shift_in(simd.maximum(x, y), 7.0))
        simd.store(out, 32, simd.log(simd.exp(5 * x)) + (x > y) - (y > 0))
        x += 1
        return simd.lane_sum(kept), simd.lane_max(y), simd.first_lane_at(kept, 1.0)

    a, b = 3 * np.random.default_rng(0).standard_normal((2, 16), np.float32)
    out = np.zeros((3, 16), np.float32)
    assert compute(a, b, out) == pytest.approx((a.sum(), b.max(), np.argmax(a >= 1)), rel=1e-5)
    assert out[0] == pytest.approx(np.where(a < b, np.exp(a) / b, abs(a) ** 0.5 - 2 * b), 1e-5)
    assert out[1].tolist() == [7, *np.maximum(a, b)[:-1]]
    assert out[2] == pytest.approx(5 * a + (a > b) - (b > 0), abs=2e-5)


def test_packed_numbers_compare_as_numpy_compares_them():
    @numba.njit
    def compare(a, b):
        return packed.larger(a, b), packed.smaller(a, b)

    values = [packed.LOWEST, -300, -1, 0, 1, 300, packed.HIGHEST]
    for a, b in np.random.default_rng(0).choice(values, (100, 2, 4)).tolist():
        words = packed.pack(*a), packed.pack(*b)
        assert compare(*words) == (packed.larger(*words), packed.smaller(*words))
        parts = [[packed.part(word, i) for i in range(4)] for word in compare(*words)]
        assert parts == [np.maximum(a, b).tolist(), np.minimum(a, b).tolist()]


@pytest.mark.parametrize("seed", range(20))
def test_selection_agrees_with_sorting(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, [2, 5, 1000][seed % 3], rng.integers(1, 200)).astype(np.float32)
    rank, expected = rng.integers(len(values)), np.sort(values)
    assert select(values, 0, len(values), rank) == expected[rank]
    assert values[: rank + 1].max() == expected[rank] == values[rank:].min()


@pytest.mark.parametrize("share", [0.0, 0.1, 0.5, 0.9, 1.0])
def test_a_quantile_is_that_of_the_first_values(share):
    values = np.random.default_rng(0).normal(size=60)
    expected = np.quantile(values[:47], share, method="inverted_cdf")
    assert quantile(values, 47, share) == expected


@pytest.mark.parametrize("first, second, step", [("f8", "f8", 1), ("f4", "f4", 1), ("f4", "f8", 2)])
def test_products_of_rows_of_any_length(first, second, step):
    @numba.njit
    def compute(a, b, size):
        total = 0.0
        for _ in range(2):
            total += linalg.dot(a, b, size) / 2
        linalg.add_scaled(a, 3, b, size)
        return total

    for size in (0, 1, 8, 15, 16, 37):
        a, b = np.random.default_rng(size).standard_normal((2, 80))
        row = a.astype(first)
        total = compute(row, b.astype(second)[::step], size)
        assert total == pytest.approx(a[:size] @ b[::step][:size], abs=1e-5)
        a[:size] += 3 * b[::step][:size]
        assert row == pytest.approx(a, abs=1e-5)


def test_cholesky_solves_a_system():
    @numba.njit
    def solve(matrix, vector):
        linalg.cholesky(matrix, len(vector))
        linalg.cholesky_solve(matrix, len(vector), vector)

    design = np.random.default_rng(0).standard_normal((50, 19))
    vector = design[0].copy()
    solve(design.T @ design, vector)
    assert vector == pytest.approx(np.linalg.solve(design.T @ design, design[0]))


class Level:
    mean: float


class Channel:
    level: Level
    size: int


@inner
def _add(level, value):
    level.mean += value


def test_records_have_their_fields_as_attributes_with_or_without_the_jit():
    def run(channels, value):
        for channel in channels:
            _add(channel.level, value)
            channel.size += 1

    channels = np.zeros(2, dtype_of(Channel))
    uncompiled(run)(channels, 1.5)
    bind(uncompiled(run) if numba.config.DISABLE_JIT else numba.njit(run), channels, 1.0)()
    assert channels["level"]["mean"].tolist() == [2.5, 2.5] and channels["size"].tolist() == [2, 2]
