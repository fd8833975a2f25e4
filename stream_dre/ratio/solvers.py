"""The optimisations that need iteration: KLIEP's likelihood, and any smooth loss."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import ROUNDING, Design, chunks
from stream_dre.ratio.least_squares import moments

# Maps a sample's scores to each row's loss, and its slope and curvature in the score.
Loss = Callable[[Floats], tuple[Floats, Floats, Floats]]

# Newton's method, with the backtracking of Boyd and Vandenberghe's Convex Optimization.
MOST_STEPS = 100
SUFFICIENT_GAIN = 0.1  # the share of the promised gain that a step must reach
STEP_LENGTHS = 0.5 ** np.arange(50)
TOLERANCE = 1e-6  # of the gain that is left: far below a mean loss's sampling error
JITTER = 1e-9  # keeps a singular Hessian solvable
# Newton's method is slow to bring back a share or a ratio that has been cut to almost nothing.
LEAST_START, DEEPEST_CUT = 0.01, 0.9


def solve_nonnegative(matrix: Floats, vector: Floats, ridge: float) -> Floats:
    """The minimum of the quadratic that `solve_ridge` minimises, with no entry below 0."""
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
    shares = (1 - LEAST_START) * shares / shares.sum() + LEAST_START / len(shares)
    shares[-1] += LEAST_START
    fitted = numerator @ (shares / prices)
    for _ in range(MOST_STEPS):
        # Each step is a uLSIF problem with bounds, whose rows are weighted by the fit so far.
        pulls = 1 / (len(fitted) * fitted)
        hessian, pull = moments(numerator, pulls / fitted, pulls)
        pull, hessian = pull / prices, hessian / np.outer(prices, prices)
        hessian[np.diag_indices_from(hessian)] *= 1 + JITTER
        step = solve_nonnegative(hessian, hessian @ shares + pull - 1, JITTER) - shares
        gain = (pull - 1) @ step
        if gain < TOLERANCE / 10:
            break
        change = numerator @ (step / prices) / fitted
        for length in STEP_LENGTHS * min(1.0, DEEPEST_CUT / max(-change.min(), ROUNDING)):
            if np.log1p(length * change).mean() >= length * (step.sum() + SUFFICIENT_GAIN * gain):
                break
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
    penalty = np.append(np.full(len(start) - 1, ridge), JITTER)

    def objective(coefficients: Floats, scores: list[Floats]) -> float:
        total = penalty @ coefficients**2 / 2
        for (_, loss), score in zip(samples, scores, strict=True):
            total += sum(loss(piece)[0].sum() for piece in chunks(score)) / len(score)
        return float(total)

    coefficients, scores = start, [design @ start for design, _ in samples]
    value = objective(coefficients, scores)
    for _ in range(MOST_STEPS):
        gradient, hessian = penalty * coefficients, np.diag(penalty)
        for design, loss in samples:
            for features in design:
                _, slope, curvature = loss(features @ coefficients)
                gradient += slope @ features / len(design)
                if (curvature > 0).any():
                    weighted = features * np.sqrt(np.maximum(curvature, 0) / len(design))[:, None]
                    hessian += weighted.T @ weighted
        step = -np.linalg.solve(hessian, gradient)
        if -gradient @ step < TOLERANCE:
            return coefficients + step, hessian
        changes = [design @ step for design, _ in samples]
        for length in STEP_LENGTHS:
            trial = [score + length * move for score, move in zip(scores, changes, strict=True)]
            reached = objective(coefficients + length * step, trial)
            if reached <= value + length * SUFFICIENT_GAIN * (gradient @ step):
                break
        else:
            break
        coefficients, scores, value = coefficients + length * step, trial, reached
    return coefficients, hessian
