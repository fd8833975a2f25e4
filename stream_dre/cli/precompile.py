"""Fills the disk cache with one estimator's kernels: `python -m stream_dre.cli.precompile PART`."""

import gc
import sys

import numpy as np


def compile_part(part: str) -> None:
    """Each part imports only what it needs, since several run at once."""
    rows = np.random.default_rng(0).normal(size=(400, 2))
    if part == "incidents":
        from stream_dre.incidents import IncidentDetector

        detector = IncidentDetector()
        detector.name_channels("ab")
        detector.run(rows, np.arange(400.0), np.arange(400))
    elif part == "changes":
        from stream_dre.change import ChangeDetector

        ChangeDetector().update_many(rows)
    elif part == "outliers":
        from stream_dre.conditioning.kernels.planes import PLANES
        from stream_dre.outliers import OutlierDetector

        outliers = OutlierDetector()
        outliers._add_channels("ab")
        outliers.update_conditioned(np.ones((PLANES, *rows.shape)), rows)
    else:
        from stream_dre.regression import AdaptiveRegressor

        AdaptiveRegressor().learn_one(rows[0], 0.0)


if __name__ == "__main__":
    gc.disable()  # The compiler makes millions of objects, and this process is about to end.
    compile_part(sys.argv[1])
