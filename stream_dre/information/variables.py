"""Paired variables, put on a common scale. Dependence does not change under such rescaling."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri

from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import CLASS_DISTANCE, median_distance, ranker
from stream_dre.ratio.inputs import check_paired, holds_labels, read_labels, read_table

LEAST_ROWS = 10


def ranks(rows: Floats) -> Floats:
    """Each column's quantiles, from 0 to 1, which tames skew and spikes."""
    return np.column_stack([ranker(column)(column) for column in rows.T])


def normal_scores(rows: Floats) -> Floats:
    """Ranks as normal quantiles, in which a relation between Gaussians stays a line."""
    return ndtri(ranks(rows))


def normalised(rows: Floats) -> Floats:
    """Scaled so that the median distance between rows is 1."""
    return rows / median_distance(rows)


def read_variable(
    name: str, data: Any, scores: Callable[[Floats], Floats] = normal_scores
) -> Floats:
    """Numbers as normalised scores, or class labels as the corners of a simplex."""
    if not holds_labels(data):
        return normalised(scores(read_table(name, data, least=LEAST_ROWS).rows))
    classes, codes = read_labels(name, data)
    return read_table(name, np.eye(len(classes))[codes] * CLASS_DISTANCE, least=LEAST_ROWS).rows


def read_pair(x: Any, y: Any) -> list[Floats]:
    """As plain ranks, which kernels of one width cover evenly."""
    first, second = read_variable("x", x, ranks), read_variable("y", y, ranks)
    check_paired(x=first, y=second)
    return [first, second]
