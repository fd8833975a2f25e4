"""Active learning: where to take labels, when inputs can be set at will.

`test` and each of `candidates` are distributions with `rvs` and `pdf`, as scipy.stats makes them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.ratio.basis import ROUNDING
from stream_dre.ratio.inputs import read_column, read_table
from stream_dre.shift.features import Basis, learning_matrix, make_basis, second_moment
from stream_dre.shift.least_squares import ImportanceWeightedLeastSquares

TEST_DRAWS = 10_000  # know the test inputs' moments to a few percent
DRAWS_A_PICK = 20  # so that few rows are picked twice
UNDETERMINED = 1e-6  # of the predictions' variance, far above rounding


@dataclass(frozen=True, eq=False)
class Design:
    """Inputs to label, and the weights with which to fit their labels.

    `variance` is that of the fit's predictions at the test inputs, over that of the noise. `chosen`
    is the candidate's position, or the rows' positions in a pool. `labels` are there if the method
    had to take them itself.
    """

    inputs: Floats
    weights: Floats
    variance: float
    basis: Basis
    chosen: Any = None
    labels: Floats | None = None

    def fit(self, y: Any = None) -> ImportanceWeightedLeastSquares:
        """The model that the design was made for, given a label for each input."""
        if y is None and self.labels is None:
            raise ValueError("pass y, a label for each of the design's inputs")
        model = ImportanceWeightedLeastSquares(flattening=1.0, basis=self.basis)
        return model.fit(self.inputs, self.labels if y is None else y, self.weights)


class Goal:
    """A basis, and the test inputs at which its predictions should vary least."""

    def __init__(self, test_rows: Floats, basis: Any) -> None:
        self.rows, self.basis = test_rows, make_basis(basis, test_rows)
        self.moments = second_moment(self.basis(test_rows))

    def check_count(self, name: str, count: int, most: float = np.inf) -> None:
        check_number(f"{name}, for this basis,", count, len(self.moments), most, whole=True)

    def design(self, inputs: Floats, weights: Floats, chosen: Any = None) -> Design:
        features = self.basis(inputs)
        learning = learning_matrix(features, weights)
        variance = float(np.sum(self.moments @ learning * learning))
        # Inputs that leave part of the model undetermined only seem to have a small variance.
        missed = learning @ features - np.eye(len(learning))
        if np.sum(missed @ self.moments * missed) > UNDETERMINED * np.trace(self.moments):
            variance = np.inf
        return Design(inputs, weights, variance, self.basis, chosen)

    def strangeness(self, rows: Floats) -> Floats:
        """The squared length of each row's features, once the test inputs' are made white."""
        features = self.basis(rows)
        return np.sum(features @ np.linalg.pinv(self.moments, ROUNDING) * features, axis=1)


def q_optimal_design(
    candidates: Sequence[Any], test: Any, count: int, basis: Any = "linear", random_state: Any = 0
) -> Design:
    """Of one draw from each candidate, that on which ordinary least squares varies least.

    It is the best design if the basis can express the truth, and can be far the worst if not.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> q_optimal_design([norm(0, 1), norm(0, 5)], norm(0, 1), 100, "quadratic").chosen
    1
    """
    goal, rng = _prepare(test, basis, count, random_state)
    draws = [_draw(candidate, count, rng) for candidate in _listed(candidates)]
    return least_variance([goal.design(X, np.ones(count), i) for i, X in enumerate(draws)])


def alice_design(
    candidates: Sequence[Any], test: Any, count: int, basis: Any = "linear", random_state: Any = 0
) -> Design:
    """Of one draw from each candidate, that on which weighted least squares varies least.

    This is ALICE (Sugiyama, 2006). The weights keep the bias small when the basis is a little off.
    `test` and the `candidates` are distributions with `rvs` and `pdf`, as scipy.stats makes them.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> candidates = [norm(0, 0.5), norm(0, 1.4), norm(0, 5)]
    >>> alice_design(candidates, norm(0, 1), 100, "quadratic").chosen
    1
    """
    goal, rng = _prepare(test, basis, count, random_state)
    designs = []
    for i, candidate in enumerate(_listed(candidates)):
        inputs = _draw(candidate, count, rng)
        designs.append(goal.design(inputs, _density(test, inputs) / _density(candidate, inputs), i))
    return least_variance(designs)


def wiens_design(test: Any, count: int, basis: Any = "linear", random_state: Any = 0) -> Design:
    """A draw from the density under which weighted least squares varies least on average.

    Wiens (2000) showed it to be the test density times the length of the whitened features.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> round(wiens_design(norm(0, 1), 2000, "quadratic").inputs.std().item(), 1)
    1.3
    """
    goal, rng = _prepare(test, basis, count, random_state)
    pool = _draw(test, max(TEST_DRAWS, DRAWS_A_PICK * count), rng)
    lengths = np.sqrt(goal.strangeness(pool))
    picks = rng.choice(len(pool), count, p=lengths / lengths.sum())
    return goal.design(pool[picks], lengths.mean() / lengths[picks])


def two_stage_design(
    label: Callable[[Floats], Any],
    candidates: Sequence[Any],
    test: Any,
    count: int,
    basis: Any = "linear",
    first: int | None = None,
    random_state: Any = 0,
) -> Design:
    """Label `first` test inputs, then draw the rest from the candidate that their errors favour.

    This is Kanamori and Shimodaira's (2003) method. Residuals show the bias, and where the noise
    is, which the other designs cannot see. `label` maps rows to labels; it is called twice, and
    the design keeps its answers. `first` is a quarter of `count` by default.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> design = two_stage_design(lambda X: 3 * X[:, 0], [norm(0, 1), norm(0, 2)], norm(0, 1), 40)
    >>> design.fit().predict([2.0]).round(6)
    array([6.])
    """
    goal, rng = _prepare(test, basis, count, random_state)
    candidates = _listed(candidates)
    first = max(count // 4, len(goal.moments) + 1) if first is None else first
    check_number("first", first, len(goal.moments) + 1, count - 1, whole=True)
    early = _draw(test, first, rng)
    labels, features = read_column("label's result", label(early), early), goal.basis(early)
    residuals = labels - features @ (learning_matrix(features, np.ones(first)) @ labels)
    stakes = residuals**2 * goal.strangeness(early) * _density(test, early)
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = [np.sum(stakes / _density(candidate, early)) for candidate in candidates]
    chosen = int(np.nan_to_num(errors, nan=np.inf).argmin())
    late = _draw(candidates[chosen], count - first, rng)
    weights = np.append(np.ones(first), _density(test, late) / _density(candidates[chosen], late))
    labels = np.append(labels, read_column("label's result", label(late), late))
    return replace(goal.design(np.vstack([early, late]), weights, chosen), labels=labels)


def least_variance(designs: Sequence[Design]) -> Design:
    return min(designs, key=lambda design: design.variance)


def _prepare(test: Any, basis: Any, count: int, seed: Any) -> tuple[Goal, np.random.Generator]:
    rng = np.random.default_rng(seed)
    goal = Goal(_draw(test, TEST_DRAWS, rng), basis)
    goal.check_count("count", count)
    return goal, rng


def _listed(candidates: Any) -> list[Any]:
    listed = [candidates] if hasattr(candidates, "rvs") else list(candidates)
    if not listed:
        raise ValueError("candidates is empty")
    return listed


def _draw(distribution: Any, count: int, rng: np.random.Generator) -> Floats:
    if not (hasattr(distribution, "rvs") and hasattr(distribution, "pdf")):
        raise ValueError(
            f"a distribution needs rvs and pdf, which {type(distribution).__name__} lacks; "
            "to choose among rows that you have, use choose_from_pool"
        )
    draws = np.reshape(distribution.rvs(size=count, random_state=rng), (count, -1))
    return read_table("a distribution's draw", draws).rows


def _density(distribution: Any, rows: Floats) -> Floats:
    return np.reshape(distribution.pdf(rows), len(rows))
