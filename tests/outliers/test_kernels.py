"""The kernels' results against slow, obvious NumPy."""

import numpy as np
import pytest
from scipy.linalg import block_diag

from stream_dre.conditioning.kernels.planes import PLANES
from stream_dre.outliers.kernels.state import KLIEP, ULSIF, UNFITTED
from stream_dre.outliers.scorer import Scorer
from tests.outliers.streams import noise


def no_readings(residuals):
    return np.full((PLANES, *residuals.shape), np.nan)


def trained(residuals, method=ULSIF):
    """A scorer that has learnt these residuals, with no readings for the novelty rule."""
    scorer = Scorer(method)
    scorer.widen(residuals.shape[1])
    scorer.set_threshold(3.0)
    scorer.learn(no_readings(residuals), 0, residuals, np.empty(len(residuals)))
    scorer.set_threshold(2.5)  # which fits again, on the rows stored now
    return scorer


def scores(scorer, residuals):
    return scorer.score(no_readings(residuals), residuals)


def with_a_crowd(width=3):
    """From row 1,000 on, a third of the rows gather at a place that is ordinary in itself."""
    rows = noise(1800, width)
    rows[1000::3] = 0.2 * rows[1000::3] + np.eye(width)[0] * 1.5
    return rows


class Fit:
    """The basis that a scorer's stored rows and widths define."""

    def __init__(self, scorer):
        model = scorer.model
        self.ratio, points = model.detector[0]["ratio"], model.points.T.astype(float)
        self.centres, self.inliers, self.recent = np.split(points, [32, 544])
        blocks = np.split(self.inliers, range(64, points.shape[1], 64), axis=1)
        covariances = [b.T @ b / 512 + (0.003 + len(b.T) / 513) * np.eye(len(b.T)) for b in blocks]
        self.precision = block_diag(*map(np.linalg.inv, covariances))
        self.metric = self.precision + 1.5 * np.eye(points.shape[1])

    def squares(self, rows, others):
        root = np.linalg.cholesky(self.metric)
        return np.array([(((others - row) @ root) ** 2).sum(axis=1) for row in rows])

    def design(self, rows, are_inliers=False):
        to_inliers, extra = self.squares(rows, self.inliers), 0.0
        if are_inliers:
            np.fill_diagonal(to_inliers, np.inf)
            whitened = ((rows @ self.precision) * rows).sum(axis=1, keepdims=True)
            extra = whitened**2 / (512 * -(-rows.shape[1] // 64) - whitened)
        length = self.squares(rows, 0 * rows[:1]) + extra
        gap = to_inliers.min(axis=1, keepdims=True) + extra + self.ratio["from_origin"] * length
        wide = 1 / (1 + (self.squares(rows, self.centres) + extra) / self.ratio["width"])
        return wide / (1 + gap / self.ratio["reach"])

    def problem(self):
        """The design at the inliers, their weights, and the design at all stored rows."""
        inliers = self.design(self.inliers, are_inliers=True)
        totals = inliers.sum(axis=1)
        weights = np.minimum(totals, np.quantile(totals, 0.4))
        return inliers, weights / weights.sum(), np.vstack([inliers, self.design(self.recent)])


@pytest.mark.parametrize("width", [1, 5, 16, 70])
def test_ulsif_coefficients_solve_the_normal_equations(width):
    fit = Fit(trained(with_a_crowd(width)))
    inliers, weights, everything = fit.problem()
    products = everything.T @ everything / len(everything) * (1 + (0.02 + 8 / 512) * np.eye(32))
    expected = np.linalg.solve(products, weights @ inliers)
    np.testing.assert_allclose(fit.ratio["coefficients"], expected, atol=0.01 * abs(expected).max())


def test_kliep_keeps_its_constraints_and_nears_its_optimum():
    fit = Fit(trained(with_a_crowd(), KLIEP))
    inliers, weights, everything = fit.problem()
    coefficients, means = fit.ratio["coefficients"], everything.mean(axis=0)
    assert (coefficients > 0).all() and means @ coefficients == pytest.approx(1, abs=1e-3)
    scaled, shares = inliers / means, np.full(32, 1 / 32)
    start = weights @ np.log(scaled @ shares)
    for _ in range(3000):
        shares *= scaled.T @ (weights / (scaled @ shares))
    gain = weights @ np.log(inliers @ coefficients) - start
    assert gain > 0.7 * (weights @ np.log(scaled @ shares) - start)


@pytest.mark.parametrize("method", [ULSIF, KLIEP])
@pytest.mark.parametrize("width", [2, 16, 70])
def test_the_score_falls_as_the_fitted_ratio_rises(width, method):
    scorer = trained(with_a_crowd(width), method)
    fit, rows = Fit(scorer), np.clip(noise(300, width, seed=1), -2.9, 2.9)
    ratios, found = fit.design(rows) @ fit.ratio["coefficients"], scores(scorer, rows)
    assert (np.diff(found[np.argsort(ratios)]) < 0.01).all() and np.ptp(found) > 1


@pytest.mark.parametrize("method", [ULSIF, KLIEP])
def test_only_fitted_coefficients_see_a_crowd_at_an_ordinary_place(method):
    places = np.array([[1.5, 0, 0], [-1.5, 0, 0]])[:, None] + 0.2 * noise(200, 3, seed=1)

    def contrast(method):
        scorer = trained(with_a_crowd(), method)
        return scores(scorer, places[0]).mean() - scores(scorer, places[1]).mean()

    assert contrast(method) > 0.2 > 0.1 > contrast(UNFITTED)


def test_scores_are_tail_shares_and_then_decades_of_distance():
    scorer = trained(noise(60_000, 1))
    points = np.array([[1.645], [2.576], [100.0], [1000.0]])
    tenth, hundredth, far, farther = (scores(scorer, points) + scores(scorer, -points)) / 2
    assert (tenth, hundredth) == pytest.approx((1, 2), abs=0.3)
    assert farther - far == pytest.approx(1, abs=0.02)


@pytest.mark.nojit
@pytest.mark.parametrize("method", [ULSIF, KLIEP])
def test_a_young_model_sees_a_broken_relation(method):
    rows = noise(120, 2) @ [[1, 1], [0, 0.1]]
    rows[50::9, 1] = np.nan
    along, across = scores(trained(rows, method), np.array([[1.0, 1.0], [1.0, -1.0]]))
    assert along < 1 and across > 2
