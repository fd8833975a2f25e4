"""Forgetting against weighting, on seeded streams whose inputs or whose relation change."""

import numpy as np

from benchmarks.common import arguments, print_table
from stream_dre import AdaptiveRegressor, ForgettingRegressor, ImportanceWeightedRegressor
from stream_dre.regression import predict_with_late_labels

ROWS, SETTLING = 6000, 1600
FORGETTINGS = (0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1.0)


def returning_inputs(seed, channels=3, rows=ROWS):
    """The inputs move among three regimes, every 400 rows. The relation is curved and stays."""
    rng = np.random.default_rng(seed)
    X = rng.normal(0, 0.3, (rows, channels))
    X[:, 0] += np.array([-1.5, 0.0, 1.5])[np.arange(rows) // 400 % 3]
    return X, X[:, 0] ** 2 + X[:, 0] * X[:, -1] + rng.normal(0, 0.2, rows)


def changing_relation(seed, channels=3, rows=ROWS):
    """The inputs stay. The relation is a line that is drawn anew every 1,000 rows."""
    rng = np.random.default_rng(seed)
    X = rng.normal(0, 1, (rows, channels))
    slopes = rng.normal(0, channels**-0.5, (rows // 1000 + 1, channels))[np.arange(rows) // 1000]
    return X, (X * slopes).sum(axis=1) + rng.normal(0, 0.2, rows)


def drifting_relation(seed, channels=3, rows=ROWS):
    """The inputs stay. The relation is a line whose slopes wander."""
    rng = np.random.default_rng(seed)
    X = rng.normal(0, 1, (rows, channels))
    slopes = rng.normal(0, 0.02 * channels**-0.5, (rows, channels)).cumsum(axis=0)
    return X, (X * slopes).sum(axis=1) + rng.normal(0, 0.2, rows)


def error(model, X, y, delay):
    predictions = predict_with_late_labels(model, X, y, delay)
    return float(np.mean((predictions - y)[SETTLING:] ** 2))


def compare(stream, delay, seeds):
    """Mean errors of the best forgetting factor in hindsight, of weighting and of the mixture."""
    streams = [stream(seed) for seed in seeds]

    def mean_error(model):
        return float(np.mean([error(model.clone(), X, y, delay) for X, y in streams]))

    forgetting = min(mean_error(ForgettingRegressor(factor)) for factor in FORGETTINGS)
    return forgetting, mean_error(ImportanceWeightedRegressor()), mean_error(AdaptiveRegressor())


def main():
    seeds = range(1 if arguments(__doc__).parse_args().quick else 5)
    rows = []
    for stream in (returning_inputs, changing_relation, drifting_relation):
        for delay in (1, 24, 240):
            *sides, adaptive = compare(stream, delay, seeds)
            name = stream.__name__.replace("_", " ")
            rows.append([name, delay, *sides, adaptive, adaptive / min(sides)])
    header = ["stream", "delay", "best forgetting", "weighting", "adaptive", "adaptive / winner"]
    print_table("Mean squared error (the noise alone is 0.04)", header, rows)


if __name__ == "__main__":
    main()
