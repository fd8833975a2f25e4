"""Unconstrained least-squares importance fitting on sliding windows."""

from stream_dre._stream import check_number
from stream_dre.online.windows import WindowedRatio


class OnlineULSIF(WindowedRatio):
    """The density ratio of the latest rows over a reference, by exact incremental uLSIF.

    After every row the coefficients are those of a batch solve on the two windows, at a cost that
    does not depend on their length. `divergence` is the Pearson divergence.

    Parameters
    ----------
    test_window
        How many of the latest rows are the numerator.
    reference_window
        How many rows are the denominator.
    reference
        "sliding": the rows just before the test window. "fixed": the stream's first rows, or those
        given to `set_reference`.
    centres
        The number of Gaussian kernels.
    kernel_width
        In units of the channels' scales. By default it is chosen, and follows the stream.
    ridge
        The penalty on the coefficients. By default it is chosen, and follows the stream.
    relative
        The test window's share in the denominator. The true ratio is then at most 1 / relative.

    Examples
    --------
    >>> import numpy as np
    >>> from stream_dre import OnlineULSIF
    >>> random = np.random.default_rng(0)
    >>> estimator = OnlineULSIF()
    >>> _ = estimator.update_many(random.normal(0, 1, 1000))
    >>> abs(estimator.divergence) < 0.1
    True
    >>> for value in random.normal(2, 1, 100):
    ...     estimator.update(value)
    >>> estimator.divergence > 1, estimator.ratio(2.5) > 1 > estimator.ratio(-1.0)
    (True, True)
    """

    def __init__(
        self,
        test_window: int = 100,
        reference_window: int = 500,
        reference: str = "sliding",
        centres: int = 32,
        kernel_width: float | None = None,
        ridge: float | None = None,
        relative: float = 0.0,
    ) -> None:
        super().__init__(test_window, reference_window, reference, centres, kernel_width)
        if ridge is not None:
            check_number("ridge", ridge, 1e-5, 1e6)
        check_number("relative", relative, 0, 0.99)
        self.ridge = ridge
        self.relative = relative

    def _method(self) -> tuple[bool, float, float]:
        return False, self.relative, self.ridge or 0.0
