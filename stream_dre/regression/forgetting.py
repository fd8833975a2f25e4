"""Recursive least squares with forgetting."""

import math

from stream_dre._stream import check_choice, check_number
from stream_dre.regression.base import StreamRegressor
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.kernels.local import TAIL
from stream_dre.regression.learner import BASES, Design


class ForgettingRegressor(StreamRegressor):
    """Least squares in which each label counts `forgetting` times as much as the next one.

    This is the tool for a relation that changes. It needs no scaler, and stays stable however
    long a channel is constant or a copy of another.

    Parameters
    ----------
    forgetting
        From 0.5 to 1. The model remembers about `1 / (1 - forgetting)` labels; 1 forgets nothing.
    basis
        "linear" fits a line, "kernel" adds Gaussian kernels to it, and "local" fits a line to
        the rows around each query. The last two draw on a history of 2,048 labelled rows.

    Examples
    --------
    >>> model = ForgettingRegressor(forgetting=0.9)
    >>> for slope in (2, -1):
    ...     for i in range(200):
    ...         model.learn_one({"flow": i % 7}, 5 + slope * (i % 7))
    ...     print(round(model.predict_one({"flow": 3}), 1))
    11.0
    2.0
    """

    def __init__(self, forgetting: float = 0.995, basis: str = "linear") -> None:
        check_number("forgetting", forgetting, 0.5, 1)
        check_choice("basis", basis, BASES)
        if basis == "local":
            design = Design(layout.LOCAL, age_weight=-math.log(forgetting) / TAIL)
        else:
            kernels = basis == "kernel"
            design = Design(0, forgetting=lambda _: [forgetting], has_kernels=kernels, label_wait=0)
        super().__init__(design)
        self.forgetting = forgetting
        self.basis = basis
