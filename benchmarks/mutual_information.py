"""Mutual information where it is known, beside scikit-learn's nearest-neighbour estimate."""

import numpy as np
from scipy.stats import norm
from sklearn.feature_selection import mutual_info_regression

from benchmarks.common import arguments, print_table
from stream_dre.information import mutual_information

CURVES = {
    "none": (np.zeros_like, 1.0),
    "x, noise 0.5": (lambda x: x, 0.5),
    "x, noise 0.02": (lambda x: x, 0.02),
    "sin(2πx), noise 0.3": (lambda x: np.sin(2 * np.pi * x), 0.3),
    "sin(16πx), noise 0.3": (lambda x: np.sin(16 * np.pi * x), 0.3),
    "sin(32πx), noise 0.3": (lambda x: np.sin(32 * np.pi * x), 0.3),
    "a sawtooth of 5, noise 0.1": (lambda x: 5 * x % 1, 0.1),
}


def true_information(curve, noise):
    """For uniform x: the entropy of y, by quadrature, less that of the noise."""
    ys, step = np.linspace(-6, 6, 2401, retstep=True)
    density = norm.pdf(ys[:, None], curve((np.arange(2000) + 0.5) / 2000), noise).mean(axis=1)
    return float(-step * density @ np.log(density + 1e-300) - norm(0, noise).entropy())


def main():
    runs = 1 if arguments(__doc__).parse_args().quick else 3
    table = []
    for name, (curve, noise) in CURVES.items():
        found = []
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            x = rng.random(2000)
            y = rng.normal(curve(x), noise)
            peer = mutual_info_regression(x[:, None], y, random_state=0)[0]
            found.append([mutual_information(x, y), peer])
        table.append([name, *np.round([true_information(curve, noise), *np.mean(found, 0)], 3)])
    header = ["y, for x from 0 to 1", "Truth", "mutual_information", "scikit-learn"]
    print_table(f"Nats, from 2,000 rows; mean of {runs}", header, table)


if __name__ == "__main__":
    main()
