"""The kernels' results against slow, obvious NumPy."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import minimize

from stream_dre import OutlierDetector
from stream_dre._numerics.linalg import cholesky, cholesky_solve
from stream_dre.outliers.kernels import cells, metric, rarity
from stream_dre.outliers.kernels.state import BLOCK, COVARIANCE, GAP, METRIC, POINT, allocate
from tests.outliers.streams import noise, wandering


def dense(plane):
    blocks = [plane[start : start + BLOCK] for start in range(0, len(plane), BLOCK)]
    return block_diag(*(block[:, : len(block)] for block in blocks)).astype(float)


def test_cholesky_solves():
    root, vector = noise(20, 7), noise(1, 7)[0]
    factor, solution = root.T @ root, vector.copy()
    cholesky(factor, 7)
    cholesky_solve(factor, 7, solution)
    np.testing.assert_allclose(root.T @ root @ solution, vector)


@pytest.mark.parametrize("width", [1, 5, 16, 70])
def test_the_nearest_centre_is_found(width):
    detector = OutlierDetector()
    mixing = np.eye(width) + 0.3 * noise(width, width)
    detector.learn_many(noise(1500, width) @ mixing)
    model = detector._model
    centres = np.vstack([tile[:width].T for tile in model.centres])[: model.core["active"][0]]
    for row in noise(30, width, seed=1) @ mixing:
        detector.score_one(row)
        gaps, found = model.vectors[POINT, :width] - centres, model.vectors[GAP, :width]
        weights = dense(model.shape[METRIC])
        assert found @ weights @ found == pytest.approx(
            ((gaps @ weights) * gaps).sum(axis=1).min(), rel=1e-4, abs=1e-4
        )


def test_the_metric_inverts_the_covariance():
    detector, values = OutlierDetector(), noise(2048, 3)
    values[:, 1] = 0.8 * values[:, 0] + 0.6 * values[:, 1]
    detector.learn_many(values)
    shape, rows = detector._model.shape, detector._model.core["inliers"][0]
    covariance, identity = dense(shape[COVARIANCE]), np.eye(3)
    np.testing.assert_allclose(covariance, np.corrcoef(values.T), atol=0.1)
    inverse = np.linalg.inv(covariance + (metric.LEAST_VARIANCE + 3 / (rows + 1)) * identity)
    np.testing.assert_allclose(dense(shape[METRIC]), inverse + metric.PLAIN * identity, rtol=1e-4)


@pytest.mark.parametrize("kliep", [False, True])
def test_coefficients_are_the_optimum_of_their_method(kliep):
    rng, core = np.random.default_rng(0), allocate(1, 3, kliep).core.view(np.recarray)[0]
    core.plateau, core.age = 2.0, 1
    places, distances = rng.integers(4, size=300), 1 + rng.exponential(size=300)
    is_inlier = rng.random(300) < np.array([1, 0.9, 0.5, 0.1])[places]
    design = np.zeros((300, 4))
    for row, (cell, distance) in enumerate(zip(places, distances, strict=True)):
        cells.learn(core, cell, distance, float(is_inlier[row]), 0.0)
        design[row, cell] = min(2 / distance, 1) ** 4
    core.inlier_rows[:], core.test_rows[:] = is_inlier.sum(), 300

    imagined = np.repeat(np.eye(4), int(cells.PRIOR), axis=0)
    test, inliers = np.vstack([design, imagined]), np.vstack([design[is_inlier], imagined])
    weights = np.r_[np.full(is_inlier.sum(), 301 / (is_inlier.sum() + 1)), np.ones(len(imagined))]

    def loss(coefficients):
        if kliep:  # in the form whose optimum meets the constraint by itself
            return (test @ coefficients).sum() - weights @ np.log(inliers @ coefficients)
        return ((test @ coefficients) ** 2).sum() / 2 - weights @ inliers @ coefficients

    best = minimize(loss, np.full(4, 0.5), bounds=[(1e-6, 1)] * 4).x
    assert best[3] < 0.5
    np.testing.assert_allclose([cells.coefficient(core, k) for k in range(4)], best, atol=1e-3)


def test_scores_are_tail_shares():
    core = allocate(1, 3, False).core.view(np.recarray)[0]
    rarity.clear(core, 8)
    sample = 5 + np.random.default_rng(0).exponential(0.5, 20_000)
    for value in sample:
        rarity.count(core, value, 1.0)
    rarity.tabulate(core)
    for value in (5.2, 6, 7, 8):
        assert rarity.score(core, value) == pytest.approx(-np.log10((sample > value).mean()), 0.03)
    assert rarity.score(core, 5 + 0.5 * np.log(1e5)) == pytest.approx(5, abs=0.4)
    assert rarity.score(core, rarity.strangeness_of(core, 6.0)) == pytest.approx(6)


def test_the_scale_is_that_of_the_unpredictable_part():
    detector = OutlierDetector()
    detector.learn_many(np.hstack([3 * noise(8000, 1), 2 * wandering(8000, 1, seed=1)]))
    channels = detector._model.channels
    np.testing.assert_allclose(channels["scale"], [3, 2], rtol=0.06)
    np.testing.assert_allclose(channels["gain"], [0, 0.99], atol=0.05)
