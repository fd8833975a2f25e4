"""How often the permutation tests reject at 0.05, with nothing to find and with something."""

import numpy as np
from scipy.signal import lfilter

from benchmarks.common import arguments, print_table
from stream_dre.information import independence_test
from stream_dre.ratio import two_sample_test


def autoregressive(rng, correlation, shape):
    """Stationary noise of unit variance, in time order along the first axis."""
    shocks = rng.normal(size=shape)
    shocks[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks, axis=0)


def drifting(size, correlation):
    return lambda rng, shape: rng.normal(size * autoregressive(rng, correlation, shape))


STREAMS = {
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "Poisson counts": lambda rng, shape: rng.poisson(1, shape).astype(float),
    "AR(0.5)": lambda rng, shape: autoregressive(rng, 0.5, shape),
    "AR(0.9)": lambda rng, shape: autoregressive(rng, 0.9, shape),
    "AR(0.99)": lambda rng, shape: autoregressive(rng, 0.99, shape),
    "noise on 0.4 AR(0.99)": drifting(0.4, 0.99),
    "noise on 0.2 AR(0.99)": drifting(0.2, 0.99),
    "noise on 0.1 AR(0.99)": drifting(0.1, 0.99),
    "noise on 0.3 AR(0.97)": drifting(0.3, 0.97),
    "noise on 0.2 AR(0.997)": drifting(0.2, 0.997),
}


def two_samples(stream, rng, effect):
    one, other = stream(rng, (1000, 2)), stream(rng, (1000, 2))
    return two_sample_test(one, other + [effect, 0], permutations=199).p_value


def independence(stream, rng, effect):
    x, y = stream(rng, (1000, 2)).T
    return independence_test(x, y + effect * np.abs(x), permutations=99).p_value


def main():
    runs = 30 if arguments(__doc__).parse_args().quick else 400
    for title, test in ("Two samples", two_samples), ("Independence", independence):
        rows = []
        for name, stream in STREAMS.items():
            rng = np.random.default_rng(0)
            null = np.array([test(stream, rng, 0) for _ in range(runs)])
            real = np.array([test(stream, rng, 1) for _ in range(runs // 10)])
            rows.append([name, np.mean(null <= 0.05), np.isnan(null).mean(), np.mean(real <= 0.05)])
        print_table(f"{title}, {runs} runs", ["Stream", "Level", "Not judged", "Power"], rows)


if __name__ == "__main__":
    main()
