"""Climbing a function of a frame: a matrix whose orthonormal rows span a subspace.

Each way of turning takes a frame and the gradient there, and gives the frame as a function of
the angle turned, with the rate at which the function rises at first.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import expm

from stream_dre._numerics.records import Floats

Objective = Callable[[Floats], tuple[float, Floats]]
Turn = tuple[Callable[[float], Floats], float]

# In radians. A sample of a few thousand rows fixes a direction to about 0.02.
LEAST_ANGLE, MOST_ANGLE = 1e-3, 0.5
SUFFICIENT_GAIN = 0.25  # Armijo's rule: the share of the promised gain that a turn must reach
TOLERANCE = 1e-4  # of the objective
LEAST_RATE = 1e-9
MOST_TURNS, TURNS_A_MOVE = 40, 4
SPARE_GUESSES = 3  # axes tried beyond those that the frame may hold already


def orthonormal(rows: Floats) -> Floats:
    """Gram-Schmidt: the first k rows keep their span."""
    axes, triangle = np.linalg.qr(rows.T)
    return (axes * np.where(np.diag(triangle) < 0, -1, 1)).T


def extensions(frame: Floats, guesses: list[Floats]) -> list[Floats]:
    """Frames of one more dimension to start from. Each guess is a ranked set of axes."""
    size = len(frame) + 1
    starts = [np.vstack([frame, axis]) for axes in guesses for axis in axes[: size + SPARE_GUESSES]]
    starts += [axes[:size] for axes in guesses if 1 < size <= len(axes)]
    return [orthonormal(start) for start in starts]


def _gradient(frame: Floats, gradient: Floats) -> Turn:
    """A straight step, then back to the nearest frame."""
    rate = float(np.linalg.norm(gradient - gradient @ frame.T @ frame))

    def turn(angle: float) -> Floats:
        left, _, right = np.linalg.svd(frame + angle / rate * gradient, full_matrices=False)
        return left @ right

    return turn, rate


def _natural_gradient(frame: Floats, gradient: Floats) -> Turn:
    """Along a geodesic of the Stiefel manifold, so the rows never stop being orthonormal."""
    span = np.linalg.qr(np.vstack([frame, gradient]).T)[0]
    product = (frame @ span).T @ (gradient @ span)
    skew = product - product.T
    rate = float(np.linalg.norm(skew) / np.sqrt(2))
    return lambda angle: frame @ span @ expm(angle / rate * skew) @ span.T, rate


def _givens(frame: Floats, gradient: Floats) -> Turn:
    """In the plane of one axis inside the subspace and one outside: the steepest such pair."""
    outside = np.linalg.qr(frame.T, mode="complete")[0].T[len(frame) :]
    rates = gradient @ outside.T
    if not rates.size:
        return lambda angle: frame, 0.0
    inner, outer = np.unravel_index(np.abs(rates).argmax(), rates.shape)
    towards = np.sign(rates[inner, outer]) * outside[outer]

    def turn(angle: float) -> Floats:
        turned = frame.copy()
        turned[inner] = np.cos(angle) * frame[inner] + np.sin(angle) * towards
        return turned

    return turn, float(abs(rates[inner, outer]))


def _subspace_rotation(frame: Floats, gradient: Floats) -> Turn:
    """Only out of the subspace, since a turn within it changes nothing (Plumbley, 2005)."""
    outward = gradient - gradient @ frame.T @ frame
    left, speeds, right = np.linalg.svd(outward, full_matrices=False)
    rate = float(np.linalg.norm(speeds))

    def turn(angle: float) -> Floats:
        angles = angle / rate * speeds
        return left * np.cos(angles) @ left.T @ frame + left * np.sin(angles) @ right

    return turn, rate


TURNS = {
    "gradient": _gradient,
    "natural_gradient": _natural_gradient,
    "givens": _givens,
    "subspace_rotation": _subspace_rotation,
}


def climb(objective: Objective, frame: Floats, way: str = "natural_gradient") -> Floats:
    """The frame at a local maximum of the objective, which gives its value and gradient."""
    # One Givens rotation moves one coordinate, where the other ways move them all.
    moves = frame.size if way == "givens" else 1
    value, gradient = objective(frame)
    reach = np.inf
    for _ in range(MOST_TURNS + TURNS_A_MOVE * moves):
        turn, rate = TURNS[way](frame, gradient)
        if rate < LEAST_RATE:
            break
        angle = min(MOST_ANGLE, reach * rate)
        while angle > LEAST_ANGLE:
            trial = turn(angle)
            reached, slope = objective(trial)
            if reached > value + SUFFICIENT_GAIN * angle * rate:
                break
            angle /= 2
        else:
            break
        gain = reached - value
        frame, value, gradient, reach = trial, reached, slope, 2 * angle / rate
        if gain * moves < TOLERANCE * abs(value):
            break
    return frame
