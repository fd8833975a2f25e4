"""Causal direction by least-squares independence regression (Yamada and Sugiyama, 2010)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.information.independence import independence_test
from stream_dre.information.least_squares import SquaredInformation, squared_mutual_information
from stream_dre.information.product_basis import SELECTION_ROWS, WIDTHS, draw_rows, take
from stream_dre.information.variables import LEAST_ROWS, normal_scores
from stream_dre.ratio.basis import ROUNDING, Scaling, gaussian
from stream_dre.ratio.inputs import check_paired, read_table
from stream_dre.ratio.least_squares import UNPENALISED, leave_one_out
from stream_dre.ratio.selection import RIDGES

# The curve is a line and bumps over the cause's normal scores. The narrowest just overlap.
BUMPS, BUMP_WIDTHS = 40, (2, 1, 0.5, 0.25, 0.12)
CENTRES = 64
STOPPING = {"maxiter": 30, "ftol": 1e-4}  # the search starts near its end
EXACT_FIT = 1e-6  # residuals below this, in spreads, are rounding, whose pattern means nothing


@dataclass(frozen=True)
class CausalResult:
    """`direction` is "x->y", "y->x", or None when both directions fit or neither does.

    Forward is x->y. A p-value tests that the residual is independent of the supposed cause, and a
    dependence is their squared-loss mutual information.
    """

    direction: str | None
    forward_p_value: float
    backward_p_value: float
    forward_dependence: float
    backward_dependence: float


def causal_direction(x: Any, y: Any, *, level: float = 0.01, random_state: Any = 0) -> CausalResult:
    """Which of two variables is a function of the other plus independent noise.

    A direction fits unless its p-value is at most `level`. This assumes that nothing else drives
    both, and a straight line with Gaussian noise fits both ways. It looks at 2,000 rows.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> cause = rng.uniform(-2, 2, 300)
    >>> causal_direction(cause**3 + rng.uniform(-2, 2, 300), cause).direction
    'y->x'
    """
    check_number("level", level, 0.001, 0.5)
    pair = [_read_column("x", x), _read_column("y", y)]
    check_paired(x=pair[0], y=pair[1])
    rng = np.random.default_rng(random_state)
    pair = [
        Scaling.of(column)(column) for column in take(pair, draw_rows(pair, SELECTION_ROWS, rng))
    ]
    fits = [(cause, _residuals(cause, effect, rng)) for cause, effect in (pair, pair[::-1])]
    forward, backward = (independence_test(*fit, random_state=rng).p_value for fit in fits)
    direction = (
        "x->y" if backward <= level < forward else "y->x" if forward <= level < backward else None
    )
    dependences = (squared_mutual_information(*fit, random_state=rng) for fit in fits)
    return CausalResult(direction, forward, backward, *dependences)


def _read_column(name: str, data: Any) -> Floats:
    rows = read_table(name, data, least=LEAST_ROWS).rows
    if rows.shape[1] != 1:
        raise ValueError(f"{name} must be one column, not {rows.shape[1]}")
    if not np.ptp(rows):
        raise ValueError(f"{name} is constant")
    return rows


def _residuals(cause: Floats, effect: Floats, rng: np.random.Generator) -> Floats:
    """Those of the curve, near the least-squares one, that leaves them least dependent."""
    ranks = normal_scores(cause)
    _, residuals, moves = min(
        (_regress(cause, ranks, effect[:, 0], width) for width in BUMP_WIDTHS),
        key=lambda fit: fit[0],
    )
    start = residuals[:, None] / (residuals.std() + ROUNDING)
    model = SquaredInformation.tune(
        [ranks, start], draw_rows([ranks], CENTRES, rng), rng, WIDTHS[:4]
    )

    def dependence(shift: Floats) -> tuple[float, Floats]:
        # Dependence is summed over the rows, so that the pull back to least squares fades.
        value, (_, gradient) = model.with_gradients([ranks, start - moves @ shift[:, None]])
        gradient = shift - len(ranks) * moves.T @ gradient[:, 0]
        return float(len(ranks) * value + shift @ shift / 2), gradient

    shift = minimize(
        dependence, np.zeros(moves.shape[1]), jac=True, method="L-BFGS-B", options=STOPPING
    ).x
    return (start[:, 0] - moves @ shift) * (residuals.std() > EXACT_FIT)


def _regress(
    cause: Floats, ranks: Floats, effect: Floats, width: float
) -> tuple[float, Floats, Floats]:
    """A ridge fit's leave-one-out error, its residuals, and axes of its uncertainty."""
    bumps = gaussian((ranks - np.linspace(ranks.min(), ranks.max(), BUMPS)) ** 2, width)
    features = np.column_stack([bumps, UNPENALISED * cause, np.full(len(cause), UNPENALISED)])
    shares = np.full(len(cause), 1 / len(cause))
    fits = leave_one_out(features, shares, shares * effect, RIDGES)
    losses = ((float(np.abs(fit.left_out[:, 0] - effect).mean()), fit) for fit in fits)
    loss, best = min(losses, key=lambda trial: trial[0])
    return loss, effect - best.scores[:, 0], features @ best.root / np.sqrt(len(cause))
