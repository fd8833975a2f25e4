"""ROC AUC on tables with labelled outliers, fed as streams."""

import numpy as np
from river import anomaly, preprocessing
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.common import arguments, print_table
from stream_dre import OutlierDetector


def split(table, seed):
    """Half of the inliers, 1,000 at most; then up to 5,000 of the other rows, and their labels."""
    rng = np.random.default_rng(seed)
    inliers = rng.permutation(np.flatnonzero(table[:, -1] == 0))
    known = inliers[: min(len(inliers) // 2, 1000)]
    others = rng.permutation(np.setdiff1d(np.arange(len(table)), known))[:5000]
    return table[known, :-1], table[others, :-1], table[others, -1]


def ours(method):
    def score(known, others):
        detector = OutlierDetector(method)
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
    "uLSIF": ours("ulsif"),
    "KLIEP": ours("kliep"),
    "HalfSpaceTrees": half_space_trees,
    "isolation forest (batch)": isolation_forest,
    "fifth neighbour (batch)": fifth_neighbour,
}


def main():
    options = arguments(__doc__).parse_args()
    results = {}
    for path in sorted((options.data / "outlier").glob("*.csv*")):
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        splits = [split(table, seed) for seed in range(1 if options.quick else 5)]
        results[path.name.split(".")[0]] = [
            np.mean([roc_auc_score(labels, score(*rows)) for *rows, labels in splits])
            for score in MODELS.values()
        ]
    results["**mean**"] = np.mean(list(results.values()), axis=0)
    rows = [[name, *(f"{auc:.3f}" for auc in aucs)] for name, aucs in results.items()]
    print_table("ROC AUC", ["Table", *MODELS], rows)


if __name__ == "__main__":
    main()
