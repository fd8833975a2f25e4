"""The Kullback-Leibler importance estimation procedure on sliding windows."""

from stream_dre.online.windows import WindowedRatio


class OnlineKLIEP(WindowedRatio):
    """The density ratio of the latest rows over a reference, by incremental KLIEP.

    Each row moves the coefficients one step towards the greatest mean log ratio over the test
    window. They stay positive, and the ratio's mean over the reference stays 1. `divergence` is
    that mean log ratio: the Kullback-Leibler divergence.

    Parameters
    ----------
    test_window
        How many of the latest rows are the numerator. The time for a row grows with it.
    reference_window
        How many rows are the denominator.
    reference
        "sliding": the rows just before the test window. "fixed": the stream's first rows, or those
        given to `set_reference`.
    centres
        The number of Gaussian kernels.
    kernel_width
        In units of the channels' scales. By default it is chosen, and follows the stream.

    Examples
    --------
    >>> import numpy as np
    >>> from stream_dre import OnlineKLIEP
    >>> random = np.random.default_rng(0)
    >>> healthy = random.normal(0, 1, (400, 2))
    >>> estimator = OnlineKLIEP(reference="fixed")
    >>> estimator.set_reference(healthy)
    >>> _ = estimator.update_many(random.normal([2, 0], 1, (200, 2)))
    >>> estimator.divergence > 1
    True
    >>> round(float(estimator.ratio(healthy).mean()), 9)
    1.0
    """

    def _method(self) -> tuple[bool, float, float]:
        return True, 0.0, 0.0
