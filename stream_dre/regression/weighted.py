"""Least squares on a labelled history, reweighted toward the recent inputs."""

from stream_dre._stream import check_choice, check_number
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.learner import BASES, HISTORY, WINDOW
from stream_dre.regression.weighting import WeightingRegressor

FLATTENINGS = (0.0, 0.25, 0.5, 0.75, 1.0)


class ImportanceWeightedRegressor(WeightingRegressor):
    """Fits the labelled rows that resemble the recent inputs, however old those rows are.

    This is the tool for inputs that move while the relation stays. It follows the inputs given
    to `observe_one`, so it adapts before their labels come.

    Parameters
    ----------
    basis
        "linear" fits a line and "kernel" adds Gaussian kernels to it. "local" fits a line with
        weights centred on each query, in place of the recent inputs.
    flattening
        The power of the weights, from 0 (none) to 1 (in full). By default it is the one of five
        with the least error in importance-weighted cross-validation on runs of consecutive rows.
    method
        "ulsif" or "kliep", which estimates the density ratio.
    history
        The labelled rows kept. Half are the newest, and half a sample that reaches further back.
    window
        The number of recent inputs that stand for the present.
    confidence_level
        The share of labels that prediction intervals should hold.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> model = ImportanceWeightedRegressor()
    >>> for x in rng.uniform(-2, 2, 1000):
    ...     model.learn_one({"load": x}, abs(x))
    >>> round(model.predict_one({"load": 1.7}))
    1
    >>> for x in rng.normal(1.5, 0.2, 100):
    ...     model.observe_one({"load": x})
    >>> round(model.predict_one({"load": 1.7}), 1)
    1.7
    """

    def __init__(
        self,
        basis: str = "linear",
        flattening: float | None = None,
        method: str = "ulsif",
        history: int = HISTORY,
        window: int = WINDOW,
        confidence_level: float = 0.9,
    ) -> None:
        check_choice("basis", basis, BASES)
        if flattening is not None:
            check_number("flattening", flattening, 0, 1)
            if basis == "local":
                raise ValueError("flattening does not apply to basis='local'")
        super().__init__(
            method,
            history,
            window,
            confidence_level,
            answer=layout.LOCAL if basis == "local" else layout.WEIGHTED,
            has_kernels=basis == "kernel",
            flattenings=FLATTENINGS if flattening is None else (flattening,),
            validates=basis != "local",
        )
        self.basis = basis
        self.flattening = flattening

    @property
    def present_flattening(self) -> float:
        """The flattening that predictions use now."""
        return (
            1.0 if self.basis == "local" else float(self._learner.model["weighting"]["flattening"])
        )
