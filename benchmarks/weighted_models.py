"""`ImportanceWeighted(model)` against the bare model, on real streams."""

import numpy as np
from river import linear_model, preprocessing, tree

from benchmarks.common import arguments, print_table
from benchmarks.late_labels import DELAYS, read_files, relative_error
from stream_dre import ImportanceWeighted
from stream_dre.regression import predict_with_late_labels

MODELS = {
    "scaled LinearRegression": preprocessing.StandardScaler() | linear_model.LinearRegression(),
    "BayesianLinearRegression": linear_model.BayesianLinearRegression(),
    "scaled HoeffdingTreeRegressor": preprocessing.StandardScaler() | tree.HoeffdingTreeRegressor(),
}


def ratio(model, X, y, delay):
    wrapped, bare = (
        relative_error(predict_with_late_labels(each, X, y, delay), y)
        for each in (ImportanceWeighted(model.clone()), model.clone())
    )
    return wrapped / bare


def main():
    files, table = read_files(arguments(__doc__), rows=4000), []
    for name, model in MODELS.items():
        for delay in (1, *DELAYS):
            ratios = [ratio(model, X, y, delay) for X, y in files.values()]
            table.append([name, delay, *ratios, float(np.exp(np.log(ratios).mean()))])
    header = ["model", "delay", *files, "geometric mean"]
    print_table("Squared error, wrapped over bare", header, table)
    print(f"\nIn all: {np.exp(np.log([row[-1] for row in table]).mean()):.3f}")


if __name__ == "__main__":
    main()
