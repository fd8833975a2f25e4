"""The optimisations behind the batch methods: least squares, likelihood, and any smooth loss."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stream_dre._stream import Floats
from stream_dre.ratio.basis import Design, chunks

# Maps a sample's scores to each row's loss, and its slope and curvature in the score.
Loss = Callable[[Floats], tuple[Floats, Floats, Floats]]


class RidgePath(NamedTuple):
    """(matrix + ridge I)⁻¹ for many ridges, from one eigendecomposition. A column is a ridge."""

    axes: Floats
    gains: Floats

    @classmethod
    def of(cls, matrix: Floats, ridges: Floats) -> "RidgePath":
        values, axes = np.linalg.eigh(matrix)
        return cls(axes, 1 / (np.maximum(values, 0)[:, None] + ridges))

    def solve(self, vector: Floats) -> Floats:
        return self.axes @ ((vector @ self.axes)[:, None] * self.gains)

    def leverages(self, features: Floats) -> Floats:
        """Each row's quadratic form in the inverse."""
        return np.square(features @ self.axes) @ self.gains


def solve_ridge(matrix: Floats, vector: Floats, ridge: float) -> Floats:
    return np.asarray(np.linalg.solve(matrix + ridge * np.eye(len(matrix)), vector), np.float64)


def solve_nonnegative(matrix: Floats, vector: Floats, ridge: float) -> Floats:
    """The minimum of the quadratic that `solve_ridge` minimises, with no entry below 0."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    lower = np.linalg.cholesky(matrix + ridge * np.eye(len(matrix)))
    target = solve_triangular(lower, vector, lower=True, check_finite=False)
    return nnls(lower.T, target, maxiter=30 * len(vector))[0]


def maximise_likelihood(
    numerator: Design, masses: Floats, floor: float, start: Floats | None = None
) -> Floats:
    """KLIEP's problem: the largest mean log ratio with coefficients ≥ 0 and masses · them = 1.

    `masses` are the features' means over the denominator, and the last feature is the constant.
    Where the denominator never goes, a kernel has no mass and its coefficient no bound. So a
    kernel is charged a mass of at least `floor`, and what it does not use goes to the constant.
    """
    # In terms of shares = prices * coefficients this is the likelihood of a mixture. Adding their
    # sum to the loss makes it 1 at the optimum, which leaves only the bounds.
    prices = np.maximum(masses, floor)
    shares = np.ones(len(prices)) if start is None else start * prices
    shares = 0.99 * shares / shares.sum() + 0.01 / len(shares)
    shares[-1] += 0.01
    fitted = numerator @ (shares / prices)
    for _ in range(100):
        pull, hessian = numerator.moments(1 / fitted)
        pull, hessian = pull / prices, hessian / np.outer(prices, prices)
        hessian[np.diag_indices_from(hessian)] *= 1 + 1e-9
        step = solve_nonnegative(hessian, hessian @ shares + pull - 1, 1e-9) - shares
        gain = (pull - 1) @ step
        if gain < 1e-7:
            break
        change = numerator @ (step / prices) / fitted
        # Newton's method is slow to bring back a row whose ratio has been cut to almost nothing.
        length = min(1.0, 0.9 / max(-change.min(), 1e-12))
        while length > 1e-9 and np.log1p(length * change).mean() < length * (
            step.sum() + gain / 10
        ):
            length /= 2
        shares, fitted = shares + length * step, fitted * (1 + length * change)
    coefficients = shares / shares.sum() / prices
    coefficients[-1] += max(1 - masses @ coefficients, 0)
    return coefficients


def minimise_loss(
    samples: Sequence[tuple[Design, Loss]], ridge: float, start: Floats
) -> tuple[Floats, Floats]:
    """Newton's method on the samples' mean losses plus a ridge. Also gives the last Hessian.

    The last feature is the constant, which the ridge spares.
    """
    penalty = np.append(np.full(len(start) - 1, ridge), 1e-9)

    def objective(coefficients: Floats, scores: list[Floats]) -> float:
        total = penalty @ coefficients**2 / 2
        for (_, loss), score in zip(samples, scores, strict=True):
            total += sum(loss(piece)[0].sum() for piece in chunks(score)) / len(score)
        return float(total)

    coefficients, scores = start, [design @ start for design, _ in samples]
    value = objective(coefficients, scores)
    for _ in range(100):
        gradient, hessian = penalty * coefficients, np.diag(penalty)
        for design, loss in samples:
            for features in design:
                _, slope, curvature = loss(features @ coefficients)
                gradient += slope @ features / len(design)
                if (curvature > 0).any():
                    weighted = features * np.sqrt(np.maximum(curvature, 0) / len(design))[:, None]
                    hessian += weighted.T @ weighted
        step = -np.linalg.solve(hessian, gradient)
        if -gradient @ step < 1e-6:
            return coefficients + step, hessian
        changes = [design @ step for design, _ in samples]
        for length in 0.5 ** np.arange(50):
            trial = [score + length * move for score, move in zip(scores, changes, strict=True)]
            reached = objective(coefficients + length * step, trial)
            if reached <= value + length * (gradient @ step) / 10:
                break
        else:
            break
        coefficients, scores, value = coefficients + length * step, trial, reached
    return coefficients, hessian
