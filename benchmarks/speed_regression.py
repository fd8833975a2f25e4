"""The streaming regressors' time a row, to predict and then learn, beside river's."""

import itertools
import time

import numpy as np
from river import forest, linear_model

from benchmarks.common import arguments, fastest, print_table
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


def stepper(model, pairs, count):
    """A job that takes the model through the next `count` rows."""
    remaining = iter(pairs)

    def job():
        for x, y in itertools.islice(remaining, count):
            model.predict_one(x)
            model.learn_one(x, y)

    for x, y in itertools.islice(remaining, WARM_UP):
        model.learn_one(x, y)
    return job


def against_peers(repeats):
    count = 1024  # one of AdaptiveRegressor's longest cycles
    pairs = as_pairs(*stream(WARM_UP + repeats * count, 8))
    rivals = [
        (ForgettingRegressor(), linear_model.BayesianLinearRegression()),
        (AdaptiveRegressor(), forest.ARFRegressor(seed=0)),
    ]
    rows = []
    for models in rivals:
        jobs = {type(model).__name__: stepper(model, pairs, count) for model in models}
        (name, own), (peer, other) = fastest(jobs, repeats).items()
        rows.append([name, own / count * 1e6, peer, other / count * 1e6, other / own])
    header = ["model", "µs a row", "peer", "µs a row", "times as fast"]
    print_table("Regressors: predict and learn, dicts of 8 channels", header, rows)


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
    quick = arguments(__doc__).parse_args().quick
    against_peers(3 if quick else 7)
    by_width(2048 if quick else 10_240)


if __name__ == "__main__":
    main()
