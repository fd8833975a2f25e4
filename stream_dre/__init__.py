"""Watch live data streams by estimating density ratios."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from stream_dre import (
        backtest,
        checkpoint,
        conditional,
        fleet,
        information,
        metrics,
        ratio,
        shift,
    )
    from stream_dre.change import Change, ChangeDetector
    from stream_dre.monitor import Monitor
    from stream_dre.monitor.wrapper import Monitored
    from stream_dre.online import OnlineKLIEP, OnlineULSIF
    from stream_dre.outliers import Outlier, OutlierDetector
    from stream_dre.regression import (
        AdaptiveRegressor,
        ForgettingRegressor,
        ImportanceWeighted,
        ImportanceWeightedRegressor,
    )
    from stream_dre.shapes import ShapeDetector

__all__ = [
    "AdaptiveRegressor",
    "Change",
    "ChangeDetector",
    "ForgettingRegressor",
    "ImportanceWeighted",
    "ImportanceWeightedRegressor",
    "Monitor",
    "Monitored",
    "OnlineKLIEP",
    "OnlineULSIF",
    "Outlier",
    "OutlierDetector",
    "ShapeDetector",
    "backtest",
    "checkpoint",
    "conditional",
    "fleet",
    "information",
    "metrics",
    "ratio",
    "shift",
]

# Loaded on first use, so that `stream-dre --help` does not wait for numba.
_MODULE_OF_CLASS = {
    "AdaptiveRegressor": "regression",
    "Change": "change",
    "ChangeDetector": "change",
    "ForgettingRegressor": "regression",
    "ImportanceWeighted": "regression",
    "ImportanceWeightedRegressor": "regression",
    "Monitor": "monitor",
    "Monitored": "monitor.wrapper",
    "OnlineKLIEP": "online",
    "OnlineULSIF": "online",
    "Outlier": "outliers",
    "OutlierDetector": "outliers",
    "ShapeDetector": "shapes",
}


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF_CLASS:
        return getattr(import_module(f"{__name__}.{_MODULE_OF_CLASS[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
