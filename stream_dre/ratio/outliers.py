"""Inlier-based outlier detection (Hido, Tsuboi, Kashima, Sugiyama and Kanamori, 2011)."""

from typing import Any

import numpy as np

from stream_dre._stream import Floats, check_choice
from stream_dre.ratio.basis import (
    SCALING_ROWS,
    Scaling,
    median_distance,
    squared_distances,
    subsample,
    whitening,
)
from stream_dre.ratio.inputs import read_samples
from stream_dre.ratio.kliep import KLIEP
from stream_dre.ratio.ulsif import ULSIF


def outlier_scores(
    inliers: Any, rows: Any, *, method: str = "ulsif", random_state: Any = 0
) -> Floats:
    """How strange each row is beside a clean sample: 1 minus the ratio of inliers over rows.

    Ordinary rows score about 0, and a row where no inlier goes scores about 1. `method` is
    "ulsif" or "kliep".

    >>> rng = np.random.default_rng(0)
    >>> clean, new = rng.normal(size=(2, 500, 2))
    >>> new[7] = 5, -5
    >>> int(outlier_scores(clean, new).argmax())
    7
    """
    check_choice("method", method, ("ulsif", "kliep"))
    clean, new, _ = read_samples(inliers=inliers, rows=rows)
    scaling, rng = Scaling.of(clean), np.random.default_rng(random_state)
    sphere = whitening(scaling(subsample(clean, SCALING_ROWS, rng)), 0.01)
    clean, new = scaling(clean) @ sphere, scaling(new) @ sphere
    # Outliers are few, so cross-validation would favour a flat ratio, which ranks nothing. Instead
    # a typical kernel reaches the nearest tenth of the inliers.
    few = subsample(clean, 500, rng)
    reach = np.sqrt(np.median(np.quantile(squared_distances(few, few), 0.1, axis=1)))
    width = max(reach, median_distance(few) / 20)
    centres = subsample(few, 200, rng)
    shared: dict[str, Any] = {
        "centres": centres,
        "width": width,
        "standardize": False,
        "random_state": rng,
    }
    model = ULSIF(ridge=[1e-2, 1e-3], **shared) if method == "ulsif" else KLIEP(**shared)
    return 1 - model.fit(numerator=clean, denominator=new).ratio(new)
