"""Inlier-based outlier detection (Hido, Tsuboi, Kashima, Sugiyama and Kanamori, 2011)."""

from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_choice
from stream_dre.ratio.basis import (
    SCALING_ROWS,
    Scaling,
    median_distance,
    squared_distances,
    subsample,
    whitening,
)
from stream_dre.ratio.encoding import encode_samples
from stream_dre.ratio.kliep import KLIEP
from stream_dre.ratio.ulsif import ULSIF

# Outliers are few, so cross-validation would favour a flat ratio, which ranks nothing. These fixed
# settings are checked on labelled tables by benchmarks/ratio_accuracy.py.
NEAREST_SHARE = 0.1  # of the inliers, which a typical kernel reaches
LEAST_WIDTH = 0.05  # of the median distance, for inliers that are mostly copies
WIDTH_ROWS, CENTRES = 500, 200
RIDGES = [1e-2, 1e-3]
VARIANCE_FLOOR = 0.01


def outlier_scores(
    inliers: Any, rows: Any, *, method: str = "ulsif", random_state: Any = 0
) -> Floats:
    """How strange each row is beside a clean sample: 1 minus the ratio of inliers over rows.

    Ordinary rows score about 0, and a row where no inlier goes scores about 1. `method` is
    "ulsif" or "kliep".

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> clean, new = rng.normal(size=(2, 500, 2))
    >>> new[7] = 5, -5
    >>> int(outlier_scores(clean, new).argmax())
    7
    """
    check_choice("method", method, ("ulsif", "kliep"))
    clean, new, encoding = encode_samples(inliers=inliers, rows=rows)
    scaling = Scaling.of(clean, indicators=encoding.indicators)
    rng = np.random.default_rng(random_state)
    sphere = whitening(scaling(subsample(clean, SCALING_ROWS, rng)), VARIANCE_FLOOR)
    clean, new = scaling(clean) @ sphere, scaling(new) @ sphere
    few = subsample(clean, WIDTH_ROWS, rng)
    reach = np.sqrt(np.median(np.quantile(squared_distances(few, few), NEAREST_SHARE, axis=1)))
    width = max(reach, LEAST_WIDTH * median_distance(few))
    centres = subsample(few, CENTRES, rng)
    shared: dict[str, Any] = {
        "centres": centres,
        "width": width,
        "standardize": False,
        "random_state": rng,
    }
    model = ULSIF(ridge=RIDGES, **shared) if method == "ulsif" else KLIEP(**shared)
    return 1 - model.fit(numerator=clean, denominator=new).ratio(new)
