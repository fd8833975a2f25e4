"""ROC AUC on tables with labelled outliers, fed as streams."""

import numpy as np
from river import anomaly, preprocessing
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.common import arguments, print_table
from benchmarks.outlier_variants import VARIANTS


def split(table, seed):
    """Half of the inliers, 1,000 at most; then up to 5,000 of the other rows, and their labels."""
    rng = np.random.default_rng(seed)
    inliers = rng.permutation(np.flatnonzero(table[:, -1] == 0))
    known = inliers[: min(len(inliers) // 2, 1000)]
    others = rng.permutation(np.setdiff1d(np.arange(len(table)), known))[:5000]
    return table[known, :-1], table[others, :-1], table[others, -1]


def dirty_split(table, seed):
    """4,000 rows in any order, so that outliers come from the first row on. 300 are not scored."""
    table = np.random.default_rng(seed).permutation(table)[:4000]
    return table[:300, :-1], table[300:, :-1], table[300:, -1]


def other_tables():
    """scikit-learn's tables, with a few rows of one class as outliers."""
    digits, cancer = load_digits(), load_breast_cancer()
    kinds = {f"digits, {d}": (digits.data, digits.target == d) for d in (0, 3, 8)}
    for name, (rows, is_odd) in (kinds | {"cancer": (cancer.data, cancer.target == 0)}).items():
        keep = ~is_odd | (np.cumsum(is_odd) <= (~is_odd).sum() // 18)
        yield name, np.c_[rows, is_odd][keep]


def ours(make):
    def score(known, others):
        detector = make()
        detector.learn_many(known)
        return detector.update_many(others).scores

    return score


def half_space_trees(known, others):
    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    for row in np.vstack([known, others]).tolist():
        x = dict(enumerate(row))
        scores.append(model.score_one(x))
        model.learn_one(x)
    return scores[len(known) :]


def isolation_forest(known, others):
    return -IsolationForest(random_state=0).fit(known).score_samples(others)


def fifth_neighbour(known, others):
    scale = StandardScaler().fit(known).transform
    return NearestNeighbors(n_neighbors=5).fit(scale(known)).kneighbors(scale(others))[0][:, -1]


MODELS = {
    **{name: ours(make) for name, make in VARIANTS.items() if name != "no novelty rule"},
    "HalfSpaceTrees": half_space_trees,
    "isolation forest (batch)": isolation_forest,
    "fifth neighbour (batch)": fifth_neighbour,
}


def compare(title, tables, split, seeds):
    results = {}
    for name, table in tables.items():
        splits = [split(table, seed) for seed in range(seeds)]
        results[name] = [
            np.mean([roc_auc_score(labels, score(*rows)) for *rows, labels in splits])
            for score in MODELS.values()
        ]
    results["**mean**"] = np.mean(list(results.values()), axis=0)
    rows = [[name, *(f"{auc:.3f}" for auc in aucs)] for name, aucs in results.items()]
    print_table(title, ["Table", *MODELS], rows)


def main():
    options = arguments(__doc__).parse_args()
    seeds = 1 if options.quick else 5
    tables = {
        path.name.split(".")[0]: np.loadtxt(path, delimiter=",", skiprows=1)
        for path in sorted((options.data / "outlier").glob("*.csv*"))
    }
    compare("ROC AUC, after a clean start", tables, split, seeds)
    compare("ROC AUC, with outliers from the first row", tables, dirty_split, seeds)
    compare("ROC AUC on scikit-learn's tables", dict(other_tables()), split, seeds)


if __name__ == "__main__":
    main()
