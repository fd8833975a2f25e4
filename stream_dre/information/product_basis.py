"""The model of p(x, y) / (p(x) p(y)): products of a kernel on x and a kernel on y.

A product's mean under p(x) p(y) is the product of its factors' means, so all n² pairings of the
rows cost no more than the n that were observed.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.cluster import kmeans_plusplus

from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import Rows, chunks, gaussian, squared_distances, subsample

Pair = Sequence[Floats]
# Gives the best model of some rows for these centres and widths. It has a `width` and a `merit`.
Tuner = Callable[[Pair, Rows, np.random.Generator, Floats], Any]

WIDTHS = 2.0 ** np.array([1, 0, -0.67, -1.33, -2, -3])  # of normalised variables
SELECTION_ROWS = 2000
CENTRES = 100  # as in the methods' papers
# A strong relation lies along a thin band, which takes more and narrower kernels to cover. These
# are checked by benchmarks/mutual_information.py.
STRONG, MORE_CENTRES, FINER = 0.25, 300, 2.0 ** np.array([0, -0.5, -1])
# The widths tried for each variable alone. At the finest a kernel holds ten of 2,000 rows.
OWN_WIDTHS = 2.0 ** np.arange(0, -7.1, -0.5)
JUDGED_ROWS = 400
OPTIMISM_CHARGE = 0.25
LEAST_STRETCH = 2.0  # a kernel model hardly notices less
LEAST_RATIO = 1e-2  # one held-out row beyond every kernel must not decide a likelihood


def draw_rows(pair: Pair, most: int, rng: np.random.Generator) -> Rows:
    """The positions of at most `most` rows."""
    return subsample(np.arange(len(pair[0])), most, rng)


def take(pair: Pair, rows: Rows) -> list[Floats]:
    return [variable[rows] for variable in pair]


def _own_widths(pair: Pair, rng: np.random.Generator) -> Floats:
    """The width that suits each variable.

    A wiggly relation needs narrow kernels on x and wide ones on y. They are found cheaply, by
    leave-one-out on the quotient of kernel density estimates, which needs no fit.
    """
    judged, kernels = draw_rows(pair, JUDGED_ROWS, rng), []
    for variable in pair:
        distances = squared_distances(variable[judged], variable)
        distances[np.arange(len(judged)), judged] = np.inf
        kernels.append(np.stack([gaussian(distances, width) for width in OWN_WIDTHS], axis=1))
    # One imagined independent row keeps a lone row's ratio near 1.
    joint = kernels[0] @ kernels[1].mT
    apart = kernels[0].sum(axis=2)[:, :, None] * kernels[1].sum(axis=2)[:, None] / len(pair[0])
    scores = np.log((joint + 1) / (apart + 1)).mean(axis=0)
    return OWN_WIDTHS[list(np.unravel_index(scores.argmax(), scores.shape))]


def merit(model: Any) -> float:
    """The best of many noisy held-out values flatters flexible models, so those pay a little."""
    return model.held_out - OPTIMISM_CHARGE * model.optimism


def best_model(pair: Pair, rng: np.random.Generator, tune: Tuner) -> tuple[Pair, Pair, Any]:
    """The rescaled pair, the rows chosen on, and the model that `tune` judges best on them."""
    rows = draw_rows(pair, SELECTION_ROWS, rng)

    def trial(scales: Floats, count: int, widths: Floats) -> tuple[Any, Floats]:
        few = [variable[rows] * scale for variable, scale in zip(pair, scales, strict=True)]
        return tune(few, _spread_out(few, count, rng), rng, widths), scales

    own = _own_widths(take(pair, rows), rng)
    widths = np.append(WIDTHS, OWN_WIDTHS[(own.max() <= OWN_WIDTHS) & (WIDTHS[-1] > OWN_WIDTHS)])
    trials = [trial(np.ones(2), CENTRES, widths)]
    if own.max() >= LEAST_STRETCH * own.min():
        trials.append(trial(own.max() / own, CENTRES, widths))
    model, scales = max(trials, key=lambda trial: merit(trial[0]))
    if model.held_out > STRONG:
        finer, _ = trial(scales, MORE_CENTRES, model.width * FINER)
        model = max(model, finer, key=merit)
    pair = [variable * scale for variable, scale in zip(pair, scales, strict=True)]
    return pair, take(pair, rows), model


def _spread_out(pair: Pair, most: int, rng: np.random.Generator) -> Rows:
    """The positions of rows that leave fewer holes between them than a random draw does."""
    rows = np.hstack(pair)
    return np.unique(
        kmeans_plusplus(rows, min(most, len(rows)), random_state=rng.integers(2**31))[1]
    )


def factors(pair: Pair, centres: Pair, width: float) -> list[Floats]:
    """Each variable's kernels, and last a constant."""
    kernels = (gaussian(squared_distances(*own), width) for own in zip(pair, centres, strict=True))
    return [np.column_stack([own, np.ones(len(own))]) for own in kernels]


def factors_in_chunks(pair: Pair, centres: Pair, width: float) -> Iterator[list[Floats]]:
    return (factors(piece, centres, width) for piece in zip(*map(chunks, pair), strict=True))
