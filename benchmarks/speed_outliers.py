"""Time a row of OutlierDetector and the online ratio estimators, beside their peers."""

import numpy as np
import pandas as pd
from densratio import densratio
from river import anomaly

from benchmarks.common import arguments, compare, feed, print_table, row_times, settled
from stream_dre import OnlineKLIEP, OnlineULSIF, OutlierDetector

SETTLING = 6000
MODELS = {
    "OutlierDetector": OutlierDetector,
    "OutlierDetector, KLIEP": lambda: OutlierDetector("kliep"),
    "OnlineULSIF": OnlineULSIF,
    "OnlineULSIF, windows × 10": lambda: OnlineULSIF(1000, 5000),
    "OnlineKLIEP": OnlineKLIEP,
    "OnlineKLIEP, windows × 10": lambda: OnlineKLIEP(1000, 5000),
}


def noise(rows, width):
    values = np.random.default_rng(rows).normal(0.5, 0.1, (rows, width))
    return pd.DataFrame(values, columns=[f"c{j}" for j in range(width)])


def beside_half_space_trees(count):
    frame = noise(count, 8)
    rows, values = frame.to_dict("records"), frame.to_numpy().copy(order="C")
    trees = anomaly.HalfSpaceTrees(seed=0)
    named, kliep = settled(OutlierDetector(), frame), settled(OutlierDetector("kliep"), frame)
    numbered = settled(OutlierDetector(), values)
    jobs = {
        "HalfSpaceTrees: score_one, learn_one": feed(rows, trees.score_one, trees.learn_one),
        "OutlierDetector: score_one, learn_one": feed(rows, named.score_one, named.learn_one),
        "the same with KLIEP": feed(rows, kliep.score_one, kliep.learn_one),
        "OutlierDetector.update(dict)": feed(rows, named.update),
        "OutlierDetector.update_many(array)": feed([values], numbered.update_many),
        "OutlierDetector.update_many(DataFrame)": feed([frame], named.update_many),
    }
    compare("Outliers, 8 channels", jobs, [count] * len(jobs))


def beside_densratio(count):
    frame = noise(count, 8)
    rows, values, refits = frame.to_dict("records"), frame.to_numpy().copy(order="C"), count // 50

    def refit(row):
        windows = values[row + 100 : row + 200], values[row : row + 100]
        densratio(*windows, sigma=0.4, lambda_=0.1, kernel_num=32, verbose=False)

    jobs = {"densratio, refitted with fixed settings": feed(range(refits), refit)}
    for kind in (OnlineULSIF, OnlineKLIEP):
        jobs[f"{kind.__name__}.update(dict)"] = feed(rows, kind(100, 100).update)
        jobs[f"{kind.__name__}.update_many(array)"] = feed([values], kind(100, 100).update_many)
    compare("Ratios of 100 + 100 rows, 32 centres, 8 channels", jobs, [refits] + [count] * 4)


def across_widths(widths):
    table = []
    for name, make in MODELS.items():
        for width in widths:
            # Long enough for the basis of the longest windows to be renewed.
            values = noise(SETTLING + (13_000 if "10" in name else 4000), width).to_numpy()
            times = row_times(make, values, SETTLING)
            table.append([name, width, times.mean(), np.quantile(times, 0.999), times.max()])
    header = ["Model", "Channels", "Mean", "99.9th percentile", "Worst"]
    print_table("µs for `update` of one array row", header, table)


def main():
    quick = arguments(__doc__).parse_args().quick
    beside_half_space_trees(10_000 if quick else 30_000)
    beside_densratio(10_000 if quick else 30_000)
    across_widths((8,) if quick else (1, 8, 64, 512))


if __name__ == "__main__":
    main()
