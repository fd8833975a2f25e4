"""The Numenta Anomaly Benchmark's standard profile, with one best threshold for all files."""

import numpy as np
from river import anomaly, preprocessing

from benchmarks.common import arguments, print_table
from benchmarks.outlier_variants import VARIANTS

FALSE_FLAG = 0.11


def sigmoid(position):
    return 2 / (1 + np.exp(5 * np.minimum(position, 4))) - 1


def worth(windows):
    """What a flag earns at each row, if it is the first in its window."""
    values = np.full(len(windows), -FALSE_FLAG)
    for window in np.unique(windows[windows > 0]):
        rows = np.flatnonzero(windows == window)
        past = np.arange(1, len(windows) - rows[-1]) / max(len(rows) - 1, 1)
        values[rows] = sigmoid((rows - rows[-1] - 1) / len(rows)) / sigmoid(-1)
        values[rows[-1] + 1 :] = FALSE_FLAG * np.where(past > 3, -1, sigmoid(past))
    return values


def gains(scores, windows):
    """What each row adds to the total as the threshold falls past its score."""
    values = worth(windows)
    for window in np.unique(windows[windows > 0]):
        rows = np.flatnonzero(windows == window)
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        values[rows] = np.diff(np.maximum.accumulate(values[rows]), prepend=-1)
    return values


def nab_score(files):
    """The best score from 0 to 100 and its threshold, for a list of (scores, windows)."""
    scores, added, count = [], [], 0
    for file_scores, windows in files:
        probation = min(750, int(0.15 * len(windows)))
        scores.append(file_scores[probation:])
        added.append(gains(file_scores[probation:], windows[probation:]))
        count += len(set(windows[probation:]) - {0})
    scores, added = np.concatenate(scores), np.concatenate(added)
    order = np.argsort(-scores)
    is_cut = np.diff(scores[order], append=-np.inf) < 0
    totals = np.cumsum(added[order])[is_cut]
    return max(50 * totals.max() / count, 0.0), float(scores[order][is_cut][totals.argmax()])


def half_space_trees(values):
    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    for value in values.tolist():
        scores.append(model.score_one({"value": value}))
        model.learn_one({"value": value})
    return np.array(scores)


def ours(make):
    return lambda values: make().update_many(values).scores


MODELS = {
    **{name: ours(make) for name, make in VARIANTS.items()},
    "HalfSpaceTrees": half_space_trees,
    "random scores": lambda values: np.random.default_rng(len(values)).random(len(values)),
}


def main():
    options = arguments(__doc__).parse_args()
    paths = sorted((options.data / "nab").glob("*.csv*"))[:: 4 if options.quick else 1]
    files = [np.loadtxt(path, delimiter=",", skiprows=1, usecols=(1, 2)).T for path in paths]
    rows = [
        [name, *nab_score([(score(values), windows) for values, windows in files])]
        for name, score in MODELS.items()
    ]
    print_table(f"NAB, {len(files)} files", ["Detector", "Score", "Best threshold"], rows)


if __name__ == "__main__":
    main()
