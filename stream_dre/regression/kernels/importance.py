"""The density ratio of the recent inputs to the labelled history, at each row of the history."""

import math
from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.simd import (
    LANES,
    Vector,
    exp,
    load,
    maximum,
    minimum,
    splat,
    store,
)
from stream_dre.regression.kernels.factor import factorise, solve
from stream_dre.regression.kernels.recent import describe_present
from stream_dre.regression.kernels.state import (
    COORDINATES,
    FEATURES,
    IMPORTANCE,
    RATIO_CENTRES,
    RATIO_KERNELS,
    TRUST,
    WEIGHTS,
)
from stream_dre.regression.kernels.table import (
    distances,
    dot,
    gram,
    scale_to_effective_size,
    table_end,
)

MIXING = 0.05  # of the relative ratio, which stays bounded where the history has no rows
RIDGE = 0.01
FLOOR = 1e-4  # where no row is like the recent ones, all rows count alike
KLIEP_STEPS = 24


@inline
def _exp_negative(x: Vector) -> Vector:
    """Never so small that products of it are subnormal."""
    return exp(0.0 - minimum(x, 20.0))


@inner
def _fit_kliep(
    plan: Any, kernels: Any, shares: Any, stop: int, means: Any, coefficients: Any
) -> None:
    """Raise the recent inputs' likelihood. Every step keeps both of KLIEP's constraints."""
    ratio = kernels[RATIO_CENTRES]
    for c in range(RATIO_CENTRES):
        means[c] = dot(kernels[c], shares, 0, stop)
        coefficients[c] = 1 / (RATIO_CENTRES * means[c])
    for _ in range(KLIEP_STEPS):
        _combine(kernels, coefficients, plan.start, ratio)
        for i in range(0, plan.start, LANES):
            store(ratio, i, load(shares, i) / (MIXING * load(ratio, i)))
        for c in range(RATIO_CENTRES):
            coefficients[c] *= dot(kernels[c], ratio, 0, plan.start) / means[c]


@inner
def _combine(kernels: Any, coefficients: Any, stop: int, out: Any) -> None:
    for i in range(0, stop, LANES):
        total = splat(0.0)
        for c in range(RATIO_CENTRES):
            total += load(kernels[c], i) * coefficients[c]
        store(out, i, maximum(total, 0.0) + FLOOR)


@inner
def weigh(plan: Any, core: Any, table: Any, scratch: Any, work: Any) -> None:
    """Fill the table's row of importances, by uLSIF or KLIEP with centres on recent inputs."""
    start, stop = plan.start, table_end(plan, core)
    kernels, shares, ratio = scratch[RATIO_KERNELS:], scratch[WEIGHTS], table[IMPORTANCE]
    point, metric = work.vectors[0], work.vectors[1]
    ridges, coefficients = work.vectors[2], work.vectors[3]
    recent = describe_present(plan, core, table, shares, metric)
    # From here on, `shares` is the denominator: the history, and a little of the present.
    for i in range(stop):
        if i < start:
            shares[i] *= MIXING
        else:
            shares[i] = (1 - MIXING) / core.stored if i < start + core.stored else 0.0
    for c in range(RATIO_CENTRES):
        column = (core.observed - 1 - c * recent // RATIO_CENTRES) % plan.window
        for j in range(plan.coordinates):
            point[j] = table[COORDINATES + j, column]
        distances(table, plan.coordinates, point, metric, stop, kernels[c])
        for i in range(0, stop, LANES):
            store(kernels[c], i, _exp_negative(load(kernels[c], i)))

    if plan.kliep:
        _fit_kliep(plan, kernels, shares, stop, point, coefficients)
    else:
        gram(kernels, RATIO_CENTRES, 0, shares, 0, stop, work.factor[:])
        for c in range(RATIO_CENTRES):
            work.factor[c, RATIO_CENTRES] = dot(kernels[c], shares, 0, start) / MIXING
            ridges[c] = RIDGE * work.factor[c, c] + 1e-12
        factorise(work.factor[:], RATIO_CENTRES, ridges)
        solve(work.factor[:], RATIO_CENTRES, coefficients)
    _combine(kernels, coefficients, stop, ratio)

    # Capped and smoothed, so that a few stray inputs are not taken for a move.
    divergence = -0.5
    for i in range(start):
        divergence += shares[i] / MIXING * min(ratio[i], 4.0) / 2
    core.divergence += (divergence - core.divergence) * 0.5 * recent / plan.window
    for i in range(start, stop, LANES):
        store(ratio, i, load(ratio, i) * (load(table[TRUST], i) > 0.0))
    core.effective_size = scale_to_effective_size(ratio, table[FEATURES], start, stop)


@inner
def flatten(plan: Any, core: Any, table: Any, power: float, weights: Any) -> None:
    start, stop = plan.start, table_end(plan, core)
    for i in range(start, stop):
        weights[i] = table[IMPORTANCE, i]
    if power == 0.5:
        for i in range(start, stop):
            weights[i] = math.sqrt(weights[i])
    elif power != 1:
        for i in range(start, stop):
            weights[i] = float(weights[i]) ** power
    for i in range(start, stop, LANES):
        store(weights, i, load(weights, i) * load(table[TRUST], i))
    scale_to_effective_size(weights, table[FEATURES], start, stop)
