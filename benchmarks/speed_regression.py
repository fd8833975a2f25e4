"""The streaming regressors' time a row, to predict and then learn, beside river's."""

import itertools
import time

import numpy as np
from river import forest, linear_model

from benchmarks.common import arguments, fastest, print_table
from benchmarks.late_labels import read_files
from stream_dre import (
    AdaptiveRegressor,
    ForgettingRegressor,
    ImportanceWeighted,
    ImportanceWeightedRegressor,
)

WARM_UP = 2500  # fills the history


def stream(count, channels):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(count, channels))
    y = X @ rng.normal(size=channels) / np.sqrt(channels) + np.sin(2 * X[:, 0])
    return X, y + rng.normal(0, 0.1, count)


def as_pairs(X, y):
    names = [f"sensor{j}" for j in range(X.shape[1])]
    rows = (dict(zip(names, row, strict=True)) for row in X.tolist())
    return list(zip(rows, y.tolist(), strict=True))


def predict_and_learn(model, pairs):
    def job():
        fresh = model.clone()
        for x, y in pairs:
            fresh.predict_one(x)
            fresh.learn_one(x, y)

    return job


def against_peers(files):
    rivals = [
        (ForgettingRegressor(), linear_model.BayesianLinearRegression()),
        (AdaptiveRegressor(), forest.ARFRegressor(seed=0)),
    ]
    rows = []
    for (model, peer), (name, (X, y)) in itertools.product(rivals, files.items()):
        pairs = as_pairs(X, y)
        (own,) = fastest({name: predict_and_learn(model, pairs)}).values()
        (other,) = fastest({name: predict_and_learn(peer, pairs)}, repeats=1).values()
        times = [own / len(y) * 1e6, type(peer).__name__, other / len(y) * 1e6, other / own]
        rows.append([type(model).__name__, name, *times])
    header = ["model", "file", "µs a row", "peer", "µs a row", "times as fast"]
    print_table("Regressors: predict and learn, by dict, from the first row", header, rows)


def row_times(model, pairs):
    times = []
    for x, y in pairs:
        start = time.thread_time()
        model.predict_one(x)
        model.learn_one(x, y)
        times.append(time.thread_time() - start)
    return np.array(times) * 1e6


def by_width(count):
    models = {
        "ForgettingRegressor": ForgettingRegressor(),
        "ImportanceWeightedRegressor": ImportanceWeightedRegressor(),
        "AdaptiveRegressor": AdaptiveRegressor(),
        "ImportanceWeighted": ImportanceWeighted(),
    }
    cases = [(name, model, width) for name, model in models.items() for width in (1, 8, 64, 512)]
    cases.append(("AdaptiveRegressor, history × 10", AdaptiveRegressor(history=20_480), 8))
    cases.append(("AdaptiveRegressor, window × 10", AdaptiveRegressor(window=640), 8))
    rows = []
    for name, model, width in cases:
        warm_up = max(WARM_UP, getattr(model, "history", 0))
        X, y = stream(warm_up + count, width)
        times = row_times(model.clone(), as_pairs(X, y))[warm_up:]
        batch = "-"
        if hasattr(model, "update_many"):
            model = model.clone()
            model.update_many(X[:warm_up], y[:warm_up])
            start = time.process_time()
            model.update_many(X[warm_up:], y[warm_up:])
            batch = (time.process_time() - start) / count * 1e6
        rows.append([name, width, batch, times.mean(), np.percentile(times, 99.9), times.max()])
    header = ["model", "channels", "update_many", "dict rows", "99.9th percentile", "worst"]
    print_table("Regressors: µs a row", header, rows)


def main():
    parser = arguments(__doc__)
    against_peers(read_files(parser))
    by_width(2048 if parser.parse_args().quick else 10_240)


if __name__ == "__main__":
    main()
