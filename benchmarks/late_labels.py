"""Regression on real streams whose labels come late, against river's forest and the last label."""

import numpy as np
import pandas as pd
from river import forest, preprocessing

from benchmarks.common import arguments, print_table
from stream_dre import AdaptiveRegressor, ForgettingRegressor, ImportanceWeightedRegressor
from stream_dre.regression import predict_with_late_labels

SETTLING = 1000
FOREST, ADAPTIVE = "StandardScaler, ARFRegressor", "AdaptiveRegressor()"
MODELS = {
    FOREST: preprocessing.StandardScaler() | forest.ARFRegressor(seed=0),
    "ForgettingRegressor()": ForgettingRegressor(),
    "ImportanceWeightedRegressor()": ImportanceWeightedRegressor(),
    'ImportanceWeightedRegressor("local")': ImportanceWeightedRegressor("local"),
    ADAPTIVE: AdaptiveRegressor(),
}


def errors_on(frame, delay):
    X, y = frame.drop(columns="target"), frame["target"].to_numpy(float)
    predictions = {"the last label": np.roll(y, delay)} | {
        name: predict_with_late_labels(model.clone(), X, y, delay) for name, model in MODELS.items()
    }
    return {
        name: np.mean((values - y)[SETTLING:] ** 2) / y[SETTLING:].var()
        for name, values in predictions.items()
    }


def main():
    parser = arguments(__doc__)
    options = parser.parse_args()
    paths = sorted(options.data.glob("regression/*.csv*")) if options.data else []
    if not paths:
        parser.error("give a data folder that has regression/*.csv, each with a `target` column")
    frames = {
        path.name.split(".")[0]: pd.read_csv(path, nrows=2000 if options.quick else 8000)
        for path in paths
    }
    for delay in (24, 240):
        table = pd.DataFrame({name: errors_on(frame, delay) for name, frame in frames.items()})
        means = table["geometric mean"] = np.exp(np.log(table).mean(axis=1))
        title = f"Squared error over variance, labels {delay} rows late"
        print_table(title, ["model", *table], table.itertuples())
        print(
            f"\nAdaptiveRegressor has {means[ADAPTIVE] / means[FOREST]:.2f} of the forest's error."
        )


if __name__ == "__main__":
    main()
