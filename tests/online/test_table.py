import numba
import numpy as np
import pytest

from stream_dre.online.kernels import table

fit = numba.njit(lambda *arguments: table.fit(*arguments))
gaussian = numba.njit(lambda *arguments: table.gaussian(*arguments))


@pytest.mark.parametrize("is_kliep", [False, True])
def test_a_table_gives_the_optimum_of_its_method(is_kliep):
    rng, metric = np.random.default_rng(0), np.array([0.5, 0.2])
    rows = np.r_[rng.normal([1, 0], 0.7, (96, 2)), rng.normal(0, 1, (400, 2))]
    numerator = np.r_[np.full(96, 1 / 96), np.zeros(400)].astype("f4")
    denominator = (0.05 * numerator + 0.95 * (numerator == 0) / 400).astype("f4")
    design, ratio = np.zeros((9, 496), "f4"), np.zeros(496, "f4")
    for k in range(8):
        gaussian(rows.T.astype("f4", order="C"), 2, rows[k], metric, 496, design[k])
    fit(design, 8, numerator, 96, denominator, 496, is_kliep, 0.01, table.workspace(8), ratio)

    kernels = np.exp(-((rows[:, None] - rows[:8]) ** 2) @ metric)
    if is_kliep:
        scaled, shares = kernels[:96] / (denominator @ kernels), np.full(8, 1 / 8)
        for _ in range(3000):
            shares *= scaled.T @ (1 / (scaled @ shares)) / 96
        assert np.log(ratio[:96]).mean() == pytest.approx(np.log(scaled @ shares).mean(), abs=0.02)
        assert denominator @ ratio == pytest.approx(1, abs=1e-4)
    else:
        products = (kernels.T * denominator) @ kernels * (1 + 0.01 * np.eye(8))
        expected = kernels @ np.linalg.solve(products, numerator @ kernels)
        np.testing.assert_allclose(ratio, np.maximum(expected, 0), atol=1e-3)
