"""Paired variables, put on a common scale. Dependence does not change under such rescaling."""

from typing import Any

import numpy as np

from stream_dre._stream import Floats
from stream_dre.ratio.basis import median_distance, ranker
from stream_dre.ratio.inputs import check_paired, holds_labels, read_labels, read_table

LEAST_ROWS = 10
# Classes lie this far apart, so that at every width a Gaussian kernel only tests for equality.
CLASS_DISTANCE = 100.0


def normal_scores(rows: Floats) -> Floats:
    """Each column's ranks as normal quantiles, which tames skew and spikes."""
    from scipy.special import ndtri

    return np.column_stack([ndtri(ranker(column)(column)) for column in rows.T])


def normalised(rows: Floats) -> Floats:
    """Scaled so that the median distance between rows is 1."""
    return rows / median_distance(rows)


def read_variable(name: str, data: Any) -> Floats:
    """Numbers as normalised normal scores, or class labels as the corners of a simplex."""
    if not holds_labels(data):
        return normalised(normal_scores(read_table(name, data, least=LEAST_ROWS).rows))
    classes, codes = read_labels(name, data)
    return read_table(name, np.eye(len(classes))[codes] * CLASS_DISTANCE, least=LEAST_ROWS).rows


def read_pair(x: Any, y: Any) -> list[Floats]:
    first, second = read_variable("x", x), read_variable("y", y)
    check_paired(x=first, y=second)
    return [first, second]
