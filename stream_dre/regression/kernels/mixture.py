"""Mixes the experts by the errors of the predictions that they made before each label came.

The weights are those, non-negative and summing to one, that would have given the least squared
error in the long run. Late labels are slow to show that the relation has broken, so there is a
short cut: if the quickest line is usually as good as the mixture, and the mixture's errors leap,
that line starts afresh and takes over until they settle.
"""

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Singles
from stream_dre._numerics.simd import Vector, load, splat, store
from stream_dre.regression.kernels.state import EXPERTS, LOCAL, MAX_LINES, MIXTURE, Mixture

# Chosen on benchmarks.regimes and the real files of benchmarks.late_labels.
LONG_RUN, LATELY = 2000, 100  # labels
WEIGHT_RIDGE = 0.03  # shares the weight among experts that are alike
NONLINEAR_PENALTY = 0.05  # where lines do as well they get the weight, since only they extrapolate
STEPS = 2
CORRECTION_MEMORIES = (2, 32)  # labels
TINY = 1e-24  # keeps the products clear of slow, subnormal numbers
LEAP = 8.0  # times the usual squared error
LEAP_MEMORY, LEAPS_BEGIN, LEAPS_END = 4, 0.55, 0.1  # labels, and shares of them
TAKEOVER_ERROR_RATIO = 1.35
FORGETS_START = 4  # a running mean weighs its n-th value as n to one less than this power


@inline
def fading_mean(mean: Vector, value: Vector, count: int, memory: float) -> Vector:
    """A running mean that soon forgets the errors of a model's first days."""
    return mean + (value - mean) * max(FORGETS_START / (count + FORGETS_START - 1), 1 / memory)


@inner
def _improve_weights(mixture: Mixture, slopes: Singles) -> None:
    """Move weight from the expert that hurts most to the one that helps most."""
    products, weights = mixture.products, mixture.weights
    least, total = products[0, 0], splat(0.0)
    for i in range(EXPERTS):
        least, total = min(least, products[i, i]), total + load(products[i], 0) * weights[i]
    store(slopes, 0, total)
    best = worst = -1
    for i in range(EXPERTS):
        penalty = NONLINEAR_PENALTY * least * (i >= MAX_LINES)
        slopes[i] += WEIGHT_RIDGE * products[i, i] * weights[i] + penalty
        if best < 0 or slopes[i] < slopes[best]:
            best = i
        if weights[i] > 0 and (worst < 0 or slopes[i] > slopes[worst]):
            worst = i
    own = products[best, best] + products[worst, worst]
    curvature = (1 + WEIGHT_RIDGE) * own - 2 * products[best, worst]
    if slopes[worst] > slopes[best] and curvature > 0:
        moved = min(weights[worst], (slopes[worst] - slopes[best]) / curvature)
        weights[best] += moved
        weights[worst] -= moved


@inner
def score(mixture: Mixture, misses: Singles, spare: Singles) -> None:
    """Learn from each expert's miss, and the mixture's."""
    mixture.scored += 1
    count, usual = mixture.scored, mixture.usual_errors
    for e in range(MIXTURE + 1):
        mixture.errors[e] = fading_mean(mixture.errors[e], misses[e] ** 2, count, LATELY)
    for k, memory in enumerate(CORRECTION_MEMORIES):
        mixture.corrections[k] -= (misses[LOCAL] + mixture.corrections[k]) / memory
    for i in range(EXPERTS):
        products = load(misses, 0) * misses[i] + TINY
        means = fading_mean(load(mixture.products[i], 0), products, count, LONG_RUN)
        store(mixture.products[i], 0, means)
    for _ in range(STEPS):
        _improve_weights(mixture, spare)

    mixture.leaping += ((misses[MIXTURE] ** 2 > LEAP * usual[0]) - mixture.leaping) / LEAP_MEMORY
    for k in range(0 if mixture.taken_over else 2):
        error = misses[k * MIXTURE] ** 2
        if count > LATELY / 2 and usual[k] > 0:
            error = min(error, (LEAP + 1) * usual[k])
        usual[k] = fading_mean(usual[k], error, count, LONG_RUN)
    leaps = mixture.leaping > (LEAPS_END if mixture.taken_over else LEAPS_BEGIN)
    mixture.taken_over = leaps and count > LATELY and usual[0] < TAKEOVER_ERROR_RATIO * usual[1]
