"""Least-squares independent component analysis (Suzuki and Sugiyama, 2011)."""

import itertools
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.information.least_squares import SquaredInformation
from stream_dre.information.product_basis import SELECTION_ROWS, WIDTHS, draw_rows
from stream_dre.information.variables import LEAST_ROWS
from stream_dre.ratio.basis import deviation, subsample
from stream_dre.ratio.estimator import Estimator
from stream_dre.ratio.inputs import align, check_limit, read_table
from stream_dre.ratio.rotations import climb

MAX_COMPONENTS = 16
LEAST_VARIANCE = 1e-10  # of a principal component of scaled columns: any less is rounding
LEAST_SPREAD = 1e-302  # below this, `components_` could overflow
CENTRES = 50
LARGEST_RIDGE = 1e-2  # a larger one would flatten the dependence that is left near the solution
START_ANGLES = 6
# Sweeps end when no pair turns further, in radians, than the search's rows can fix a direction.
SWEEPS, LEAST_TURN = 6, 0.02


class IndependentComponents(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Unmixes columns into sources with the least squared-loss mutual information.

    It turns each pair of whitened components in turn, since sources that are independent in pairs
    are independent. At most one may be Gaussian. `count` keeps that many leading principal
    components first, 16 at most. The search sees 2,000 rows. Order and sign are arbitrary.

    `components_` maps centred rows to sources of unit variance, and `mixing_` maps them back.

    Examples
    --------
    >>> sources = np.random.default_rng(0).uniform(size=(500, 2))
    >>> found = IndependentComponents().fit_transform(sources @ [[1, 2], [1, -1]])
    >>> abs(np.corrcoef(found.T, sources.T)[:2, 2:]).max(axis=0).round(2)
    array([1., 1.])
    """

    def __init__(self, count: int | None = None, *, random_state: Any = 0) -> None:
        self.count = count
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        rows, names = read_table("X", X, least=LEAST_ROWS, flat=False)
        self._start_fit()
        self.mean_ = rows.mean(axis=0)
        centred = rows - self.mean_
        unit = deviation(rows)
        if (unit[unit > 0] < LEAST_SPREAD).any():
            raise ValueError(f"a column of X varies by less than {LEAST_SPREAD:g}: rescale it")
        unit[unit == 0] = np.inf
        centred /= unit
        variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
        rank = int(np.sum(variances > LEAST_VARIANCE))
        if not rank:
            raise ValueError("every column of X is constant")
        count = rank if self.count is None else self.count
        check_number(f"count, for X of rank {rank},", count, 1, rank, whole=True)
        check_limit("IndependentComponents", count, MAX_COMPONENTS, "components (set count)")
        spreads, axes = np.sqrt(variances[-count:]), axes[:, -count:]
        rng = np.random.default_rng(self.random_state)
        rotation = _unmix(subsample(centred, SELECTION_ROWS, rng) @ axes / spreads, rng)
        self.components_ = rotation @ (axes / spreads).T / unit
        self.mixing_ = np.nan_to_num(unit, posinf=0)[:, None] * (axes * spreads) @ rotation.T
        self._n_features_out = count
        return self._finish_fit(rows.shape[1], names)

    def transform(self, X: Any) -> Floats:
        return (self._read(X) - self.mean_) @ self.components_.T

    def inverse_transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        sources = align("X", read_table("X", X), "the sources", len(self.components_), None)
        return sources @ self.mixing_.T + self.mean_


def _unmix(rows: Floats, rng: np.random.Generator) -> Floats:
    rotation, centres = np.eye(rows.shape[1]), draw_rows([rows], CENTRES, rng)
    pairs = [list(pair) for pair in itertools.combinations(range(len(rotation)), 2)]
    if not pairs:
        return rotation
    # The settings must suit a mixture, in which there is dependence to see.
    mixed = rows @ np.linalg.qr(rng.normal(size=rotation.shape))[0]
    trials = [np.hsplit(mixed[:, pair] @ turn.T, 2) for pair in pairs[:2] for turn in _turns(2)]
    tuned = (SquaredInformation.tune(trial, centres, rng, WIDTHS[1:4]) for trial in trials)
    model = max(tuned, key=lambda model: model.held_out)
    model = model._replace(ridge=min(model.ridge, LARGEST_RIDGE))
    for _ in range(SWEEPS):
        largest = 0.0
        for pair in pairs:
            turn = _separate(rows @ rotation[pair].T, model)
            rotation[pair] = turn @ rotation[pair]
            largest = max(largest, abs(turn[0, 0] * turn[0, 1]))
        if largest < LEAST_TURN:
            break
    return rotation


def _turns(count: int) -> list[Floats]:
    """Rotations spread over a right angle, beyond which the components only swap."""
    angles = np.arange(count) * np.pi / 2 / count
    return [
        np.array([[cos, sin], [-sin, cos]])
        for cos, sin in zip(np.cos(angles), np.sin(angles), strict=True)
    ]


def _separate(rows: Floats, model: SquaredInformation) -> Floats:
    def independence(turn: Floats) -> tuple[float, Floats]:
        value, gradients = model.with_gradients(np.hsplit(rows @ turn.T, 2))
        return -value, -np.hstack(gradients).T @ rows

    start = min(_turns(START_ANGLES), key=lambda turn: model.value(np.hsplit(rows @ turn.T, 2)))
    return climb(independence, start)
