import numpy as np

from stream_dre import AdaptiveRegressor, ForgettingRegressor, ImportanceWeightedRegressor

BASES = ("linear", "kernel", "local")
MODELS = [
    *(ForgettingRegressor(basis=basis) for basis in BASES),
    *(ImportanceWeightedRegressor(basis) for basis in BASES),
    ImportanceWeightedRegressor(method="kliep"),
    AdaptiveRegressor(),
]


def name(model):
    settings = (getattr(model, setting, "") for setting in ("basis", "method"))
    return "-".join([type(model).__name__, *filter(None, settings)])


def line(rows, channels=3, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, channels))
    return X, X @ np.linspace(2, -1, channels) + rng.normal(0, noise, rows)


def curve(rows, channels=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, channels))
    return X, np.sin(2 * X[:, 0]) + rng.normal(0, 0.1, rows)


def mse(predictions, y):
    return float(np.mean((np.asarray(predictions) - y) ** 2))
