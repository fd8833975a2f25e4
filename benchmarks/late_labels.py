"""Regression on real streams whose labels come late, against river's forest and the last label."""

import numpy as np
import pandas as pd
from river import evaluate, forest, metrics, preprocessing

from benchmarks.common import arguments, print_table
from stream_dre import AdaptiveRegressor, ForgettingRegressor, ImportanceWeightedRegressor
from stream_dre.regression import predict_with_late_labels

SETTLING, DELAYS = 1000, (24, 240)
FOREST, ADAPTIVE = "StandardScaler, ARFRegressor", "AdaptiveRegressor()"
MODELS = {
    FOREST: preprocessing.StandardScaler() | forest.ARFRegressor(seed=0),
    "ForgettingRegressor()": ForgettingRegressor(),
    "ImportanceWeightedRegressor()": ImportanceWeightedRegressor(),
    'ImportanceWeightedRegressor("local")': ImportanceWeightedRegressor("local"),
    ADAPTIVE: AdaptiveRegressor(),
}


def read_files(parser, rows=8000):
    """Each file's inputs and labels. Settings were chosen on the first 8,000 rows."""
    parser.add_argument("--skip", type=int, default=0, help="rows to leave out at the start")
    options = parser.parse_args()
    paths = sorted(options.data.glob("regression/*.csv*")) if options.data else []
    if not paths:
        parser.error("give a data folder that has regression/*.csv, each with a `target` column")
    files = {}
    for path in paths:
        frame = pd.read_csv(path)[options.skip :][: 2 * SETTLING + 400 if options.quick else rows]
        if len(frame) > 2 * SETTLING:
            y = frame.pop("target").to_numpy(float)
            files[path.name.split(".")[0]] = frame.to_numpy(float), y
    return files


def as_dicts(X):
    return [dict(enumerate(row)) for row in X.tolist()]


def relative_error(predictions, y):
    return float(np.mean((predictions - y)[SETTLING:] ** 2) / y[SETTLING:].var())


def by_river(model, X, y, delay):
    """The predictions of river's own delayed validation, which never calls `observe_one`."""
    steps = evaluate.iter_progressive_val_score(
        zip(as_dicts(X), y.tolist(), strict=True),
        model,
        metrics.MSE(),
        delay=delay,
        yield_predictions=True,
    )
    return np.array([step["Prediction"] for step in steps])


def errors_on(X, y, delay):
    predictions = {"the last label": np.roll(y, delay)} | {
        name: predict_with_late_labels(model.clone(), X, y, delay) for name, model in MODELS.items()
    }
    predictions["the same by progressive_val_score"] = by_river(AdaptiveRegressor(), X, y, delay)
    return {name: relative_error(values, y) for name, values in predictions.items()}


def main():
    files = read_files(arguments(__doc__))
    for delay in DELAYS:
        table = pd.DataFrame({name: errors_on(X, y, delay) for name, (X, y) in files.items()})
        means = table["geometric mean"] = np.exp(np.log(table).mean(axis=1))
        title = f"Squared error over variance, labels {delay} rows late"
        print_table(title, ["model", *table], table.itertuples())
        print(
            f"\nAdaptiveRegressor has {means[ADAPTIVE] / means[FOREST]:.2f} of the forest's error."
        )


if __name__ == "__main__":
    main()
