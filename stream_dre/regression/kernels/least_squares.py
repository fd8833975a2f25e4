"""Ridge regression: with forgetting on all the features, and weighted on a table's columns."""

from stream_dre._numerics.jit import inner
from stream_dre._numerics.linalg import add_scaled, cholesky, cholesky_solve, dot
from stream_dre._numerics.records import Floats, Singles
from stream_dre._numerics.simd import LANES, load, store
from stream_dre.regression.kernels.state import (
    COEFFICIENTS,
    FEATURES,
    ONE,
    PENALTIES,
    TARGET,
    Model,
)

GROUP = 8  # rows of features are padded to a multiple of this, which is quicker to add
NOISE_MEMORY = 32  # labels
LEAST_NOISE = 1e-7  # as a share of the label's variance; it keeps collinear channels solvable
ROUNDING = 1e-5  # outweighs that of float32 sums


@inner
def solve_lines(model: Model, grams: Floats, vectors: Floats, labels: int, factor: Floats) -> None:
    """Solve the lines whose turn it is, which is all of them if `labels` is 0."""
    lines, size = model.lines, model.plan.features
    for k in range(lines.count):
        if labels % lines.solve_every[k] == 0:
            # The ridge of a Bayesian who expects any one feature to be able to explain the label.
            ridge, out = min(max(lines.noise[k], LEAST_NOISE), 1.0), vectors[COEFFICIENTS + k]
            for i in range(size):
                for j in range(i + 1):
                    factor[i, j] = grams[k, i, j]
                factor[i, i] += ridge * vectors[PENALTIES, i]
                out[i] = grams[k, size, i]
            cholesky(factor, size)
            cholesky_solve(factor, size, out)


@inner
def learn_lines(model: Model, grams: Floats, vectors: Floats, trust: float, labels: int) -> None:
    """Add the features, and the target after them, to each line's lower triangle of products."""
    lines, size, row = model.lines, model.plan.features, vectors[FEATURES]
    for k in range(lines.count):
        gram, coefficients, keep = grams[k], vectors[COEFFICIENTS + k], lines.forgetting[k]
        miss = row[size] - dot(coefficients, row, size)
        if not model.schedule.has_novelty:  # what the features cannot yet express is not noise
            lines.noise[k] += (trust * miss * miss - lines.noise[k]) / min(labels, NOISE_MEMORY)
        for i in range(size + 1):
            add_scaled(gram[i], keep - 1, gram[i], (i | GROUP - 1) + 1)
            add_scaled(gram[i], trust * row[i], row, (i | GROUP - 1) + 1)


@inner
def fit_table(
    table: Singles,
    size: int,
    weights: Singles,
    stop: int,
    spare: Singles,
    factor: Floats,
    out: Floats,
) -> None:
    """Fit the target on the first `size` features. `out` brings their ridges."""
    for a in range(size):
        row = table[ONE + a]
        for i in range(0, stop, LANES):
            store(spare, i, load(row, i) * load(weights, i))
        for b in range(a + 1):
            factor[a, b] = dot(spare, table[ONE + b], stop)
        factor[a, a] += out[a] + ROUNDING * factor[a, a] * (a > 0)
        out[a] = dot(spare, table[TARGET], stop)
    cholesky(factor, size)
    cholesky_solve(factor, size, out)
