"""Prepares the next basis a little with every row, while the present one stays in use.

A cycle scales the channels and picks centres, tries each kernel width and ridge by two-fold
cross-validation of the squared error, and then sums the winner over the windows as they will be
when it takes over. Starting the sums afresh also discards their rounding errors.
"""

import math
from typing import Any

from stream_dre._numerics.jit import inner
from stream_dre._numerics.linalg import cholesky_solve, dot
from stream_dre.online.kernels import basis, kliep, ulsif
from stream_dre.online.kernels.padded import add_scaled
from stream_dre.online.kernels.state import (
    FACTOR,
    FOLD_MEANS,
    FOLD_PRODUCTS,
    INVERSE,
    SCALING,
    SUMMING,
    TEST_MEANS,
    TRYING,
    VALIDATING,
    WORK,
    place_in_windows,
)

WIDTHS = (1.0, 0.6, 0.36)  # times the median distance between centres
KLIEP_NARROWING = 0.6  # with no negative coefficients, wide kernels cannot make a steep ratio
RIDGES = (0.1, 0.01, 0.001)
ROWS_A_STEP = 2


@inner
def _enter(core: Any, matrices: Any, vectors: Any, stage: int, width: float) -> None:
    """Begin a pass over the windows."""
    core.stage, core.cursor, core.width[1 - core.live] = stage, 0, width
    core.due = core.count + math.ceil((core.reference + core.test) / ROWS_A_STEP)
    for fold in range(2):
        for j in range(vectors.shape[1]):
            vectors[FOLD_MEANS + fold, j] = 0
            for i in range(matrices.shape[1]):
                matrices[FOLD_PRODUCTS + fold, i, j] = 0


@inner
def _add_next_row(
    core: Any, rows: Any, bases: Any, features: Any, matrices: Any, vectors: Any, count: int
) -> None:
    spare, is_test = 1 - core.live, core.cursor >= core.reference
    place = place_in_windows(core, count, core.cursor)
    values = features[spare, place]
    basis.evaluate(bases[spare], core.width[spare], rows[place], values)
    is_trial = core.stage == TRYING
    fold = place % 2 if is_trial else 0
    if is_test:
        add_scaled(vectors[FOLD_MEANS + fold], 1 / core.test, values, len(values))
    amount = ulsif.weight(core, is_test)
    if amount > 0 and (is_trial or not core.kliep):
        products = matrices[FOLD_PRODUCTS + fold]
        for i in range(len(products)):
            add_scaled(products[i], amount * values[i], values, i + 1)
    core.cursor += 1


@inner
def _held_out_loss(matrices: Any, vectors: Any, ridge: float) -> float:
    size, trial, loss = matrices.shape[1], vectors[WORK], 0.0
    for fold in range(2):
        ulsif.factorise(matrices[FOLD_PRODUCTS + fold], ridge / 2, matrices[FACTOR])
        for i in range(size):
            trial[i] = vectors[FOLD_MEANS + fold, i]
        cholesky_solve(matrices[FACTOR], size, trial)
        products, means = matrices[FOLD_PRODUCTS + 1 - fold], vectors[FOLD_MEANS + 1 - fold]
        for i in range(size):
            half_square = dot(products[i], trial, i) + products[i, i] * trial[i] / 2
            loss += trial[i] * (half_square - means[i])
    return loss


@inner
def _validate_next(core: Any, matrices: Any, vectors: Any) -> None:
    spare, ridge = 1 - core.live, core.given_ridge or RIDGES[core.cursor]
    loss = _held_out_loss(matrices, vectors, ridge)
    if loss < core.best_loss - 1e-9:  # so that rounding does not decide a tie
        core.best_loss, core.best_width, core.ridge[spare] = loss, core.width[spare], ridge
    core.cursor += 1
    if core.given_ridge or core.cursor == len(RIDGES):
        core.trial += 1
        if core.given_width or core.trial == len(WIDTHS):
            _enter(core, matrices, vectors, SUMMING, core.best_width)
        else:
            _enter(core, matrices, vectors, TRYING, core.spread * WIDTHS[core.trial])


@inner
def _take_over(core: Any, features: Any, matrices: Any, vectors: Any) -> None:
    core.live, core.stage, core.cursor = 1 - core.live, SCALING, 0
    for k in range(vectors.shape[1]):
        vectors[TEST_MEANS, k] = vectors[FOLD_MEANS, k]
    if core.kliep:
        kliep.start(core, features[core.live], vectors, matrices.shape[1])
    else:
        ulsif.factorise(matrices[FOLD_PRODUCTS], core.ridge[core.live], matrices[FACTOR])
        ulsif.invert(matrices[FACTOR], matrices[INVERSE])


@inner
def advance(
    core: Any, rows: Any, bases: Any, features: Any, matrices: Any, vectors: Any, at_once: bool
) -> None:
    """Do one step of the cycle. With `at_once`, no rows will come between the steps."""
    spare = bases[1 - core.live]
    if core.stage == SCALING:
        for _ in range(min(1 + len(spare) // 32, len(spare) - core.cursor)):
            basis.choose_channel(core, rows, spare, core.cursor)
            core.cursor += 1
        if core.cursor == len(spare):
            narrowing = KLIEP_NARROWING if core.kliep else 1.0
            core.spread = core.given_width or narrowing * basis.median_distance(core, spare)
            core.trial, core.best_loss = 0, math.inf
            _enter(core, matrices, vectors, TRYING, core.spread)
    elif core.stage == VALIDATING:
        _validate_next(core, matrices, vectors)
    else:
        count = core.count if at_once else core.due
        for _ in range(min(ROWS_A_STEP, len(rows) - core.cursor)):
            _add_next_row(core, rows, bases, features, matrices, vectors, count)
        if core.cursor == len(rows) and core.stage == TRYING:
            core.stage, core.cursor = VALIDATING, 0
        elif core.cursor == len(rows):
            _take_over(core, features, matrices, vectors)
