"""Time a row of OutlierDetector and the online ratio estimators, beside their peers."""

import numpy as np
import pandas as pd
from densratio import densratio
from river import anomaly, preprocessing

from benchmarks.common import arguments, compare, feed, print_table, row_times
from benchmarks.labelled import field, read, routine
from stream_dre import OnlineKLIEP, OnlineULSIF, OutlierDetector

SETTLING = 6000
RIVER_CALLS = "score_one", "learn_one"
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


def real_frames(data):
    streams = [next(field(data, "smd")), next(field(data, "asd")), routine(data, "office")]
    frames = {stream.name: pd.DataFrame(stream.rows).add_prefix("c") for stream in streams}
    return frames | {"SKAB's healthy run": read(data / "skab-anomaly-free.csv", ";")[0]}


def beside_half_space_trees(name, frame):
    """Each job starts a new model, so that the cost of its youth is counted."""
    rows, values = frame.to_dict("records"), np.array(frame, float, order="C")
    few = rows[: len(rows) // 4]

    def by_dict(make, rows, *calls):
        def job():
            model = make()
            feed(rows, *(getattr(model, call) for call in calls))()

        return job

    def trees():
        return preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)

    jobs = {
        "scaled HalfSpaceTrees: score_one, learn_one": by_dict(trees, few, *RIVER_CALLS),
        "OutlierDetector: score_one, learn_one": by_dict(OutlierDetector, rows, *RIVER_CALLS),
        "OutlierDetector.update(dict)": by_dict(OutlierDetector, rows, "update"),
        "OutlierDetector.update_many(array)": lambda: OutlierDetector().update_many(values),
    }
    compare(f"Outliers: {name}, {frame.shape[1]} channels", jobs, [len(few)] + [len(rows)] * 3)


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
    options = arguments(__doc__).parse_args()
    quick = options.quick
    frames = real_frames(options.data) if options.data else {}
    for name, frame in ({"noise": noise(10_000, 8)} | frames).items():
        beside_half_space_trees(name, frame[: 8000 if quick else 30_000])
    beside_densratio(10_000 if quick else 30_000)
    across_widths((8,) if quick else (1, 8, 64, 512))


if __name__ == "__main__":
    main()
