"""Recursive least squares with forgetting, on all the channels as they are.

A line is one array: a factor, then the rows named below.
"""

from typing import Any

import numpy as np

from stream_dre._numerics.jit import inner, is_reading, kernel
from stream_dre.regression.kernels.factor import absorb, restore_ridge, solve
from stream_dre.regression.kernels.guard import screen, usable, variance

COEFFICIENTS, TOTALS = -2, -1
NOISE, LABELS, REFUSED = range(3)  # the cells of TOTALS
WORK_ROWS = 3

OBSERVE, PREDICT, LEARN = 1, 2, 4


def line_shape(width: int) -> tuple[int, int]:
    return width + 4, width + 2


def widen_line(old: Any, new: Any) -> None:
    """Copy a line into an empty one that has more channels."""
    size = old.shape[1] - 1
    new[:size, :size] = old[:size, :size]
    new[:size, -1] = old[:size, -1]
    new[-3:, :size] = old[-3:, :size]
    new[TOTALS, : size + 1] = old[TOTALS]


@inner
def clear(cells: Any) -> None:
    for i in range(len(cells)):
        cells[i] = 0


@inner
def predict_line(line: Any, guards: Any, row: Any) -> float:
    total = line[COEFFICIENTS, 0]
    for j in range(len(row)):
        guard = guards[j + 1]
        if guard.count:
            total += line[COEFFICIENTS, j + 1] * (row[j] - guard.origin)
    return total + guards[0].origin if is_reading(total) else guards[0].mean


@inner
def learn_line(
    line: Any, guards: Any, clean: Any, label: float, trust: float, keep: float, work: Any
) -> None:
    size = len(clean) + 1
    row, ridges, totals = work[0], work[1], line[TOTALS]
    row[0], row[size] = 1.0, label - guards[0].origin
    for j in range(1, size):
        row[j] = clean[j - 1] - guards[j].origin if guards[j].count else 0.0
    absorb(line, size, row, trust, keep, 0)

    # The ridge of a Bayesian who expects any one channel to be able to explain the label.
    totals[LABELS] += 1
    totals[NOISE] += (trust * row[size] ** 2 - totals[NOISE]) * max(1 / totals[LABELS], 1 / 32)
    unexplained = min(max(totals[NOISE] / (variance(guards[0]) + 1e-300), 1e-7), 1.0)
    ridges[0] = 0.0
    for j in range(1, size):
        ridges[j] = unexplained * variance(guards[j])
    restore_ridge(line, size, ridges, keep, row)
    solve(line, size, line[COEFFICIENTS])


@kernel
def run_line(
    line: Any, guards: Any, work: Any, keep: float, X: Any, y: Any, out: Any, actions: int
) -> None:
    clean = work[2, : X.shape[1]]
    for t in range(len(X)):
        if actions & PREDICT:
            for j in range(len(clean)):
                clean[j] = usable(guards[j + 1], X[t, j])
            out[t] = predict_line(line, guards, clean)
        if actions & LEARN and not np.isnan(y[t]):
            trust = screen(guards, X[t], y[t], clean)
            if trust > 0:
                learn_line(line, guards, clean, y[t], trust, keep, work)
            elif trust < 0:
                for i in range(len(line)):
                    clear(line[i])
            else:
                line[TOTALS, REFUSED] += 1
