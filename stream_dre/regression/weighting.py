"""What a regressor can tell from the importances of its history."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from river.conf import Interval

from stream_dre._numerics.records import Floats
from stream_dre._stream import Row, check_choice, check_number
from stream_dre.regression.base import StreamRegressor
from stream_dre.regression.error_estimate import estimate_error
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.kernels.run import PREDICT
from stream_dre.regression.learner import Design
from stream_dre.regression.scaling import fit_scales, unseen_channels

METHODS = ("ulsif", "kliep")
DESIGN_RIDGE = 0.1  # rows' worth, in choosing what to label


@dataclass(frozen=True)
class LabelRequest:
    """A recent input that is worth a label."""

    row: int  # counts the inputs seen, from 0
    x: dict[Hashable, float]
    gain: float  # the share of the variance of predictions that its label would remove


class WeightingRegressor(StreamRegressor):
    def __init__(
        self, method: str, history: int, window: int, confidence_level: float, **models: Any
    ) -> None:
        check_choice("method", method, METHODS)
        check_number("history", history, 32, 1_000_000, whole=True)
        check_number("window", window, 8, 100_000, whole=True)
        check_number("confidence_level", confidence_level, 0.5, 0.999)
        settings: Any = {"history": history, "window": window, "confidence_level": confidence_level}
        super().__init__(Design(method=method, **settings, **models))
        self.method = method
        self.history = history
        self.window = window
        self.confidence_level = confidence_level

    def predict_one(self, x: Row, with_interval: bool = False) -> Any:
        """Predict the label, or 0.0 before any was learnt.

        `with_interval` gives a `river.conf.Interval` instead, which is infinite until some
        predictions have been judged.
        """
        if not self._place(x, False):
            return Interval(-math.inf, math.inf) if with_interval else 0.0
        self._learner.step(PREDICT)
        if not with_interval:
            return self._learner.answer[0]
        prediction, radius = self._learner.answer
        return Interval(prediction - radius, prediction + radius)

    def predict_intervals(self, X: Any) -> tuple[Floats, Floats]:
        """The lower and the upper end of each row's prediction interval."""
        predictions, radii = self._run_many(X, None, PREDICT).T
        return predictions - radii, predictions + radii

    @property
    def coverage(self) -> float:
        """The share of about the last thousand labels that fell in their intervals, or NaN."""
        calibration = self._learner.model["calibration"]
        return float(calibration["coverage"]) if calibration["intervals"] else math.nan

    @property
    def effective_sample_size(self) -> float:
        """How many equally weighted rows the history is worth for the recent inputs."""
        return float(self._learner.model["weighting"]["effective_size"])

    @property
    def estimated_error(self) -> float:
        """The mean squared error to expect on the recent inputs, before their labels come.

        It draws on past errors weighted by importance, so it assumes that the relation holds and
        that the history has rows like the recent ones. It is NaN at first.
        """
        return estimate_error(self._learner)[0]

    @property
    def estimated_error_range(self) -> tuple[float, float]:
        """Where that mean squared error lies, at `confidence_level`."""
        return estimate_error(self._learner)[1:]

    def worth_labelling(self, count: int = 5) -> list[LabelRequest]:
        """Of the last `window` inputs that have no label, those whose labels would teach most.

        Each is chosen, after those before it, to cut the variance of the predictions at the
        recent inputs most.
        """
        from stream_dre.shift.pool import reduce_variance

        check_number("count", count, 0, whole=True)
        learner = self._learner
        recent, rows = learner.entries[learner.recent], learner.rows[learner.recent]
        if not len(recent):
            return []
        unlabelled = np.flatnonzero(np.isnan(recent["label"]))
        features = learner.table[layout.ONE :].T.astype(np.float64)
        present, known = features[learner.recent], features[learner.labelled]
        if not learner.plan["coordinates"]:  # the labelled rows give no scale yet
            with np.errstate(all="ignore"):
                scores, _ = fit_scales(unseen_channels(rows.shape[1]), rows.T)
            present = np.column_stack([np.ones(len(rows)), scores[: layout.MAX_COORDINATES].T])
            known = present[:0]
        chosen, gains = reduce_variance(present[unlabelled], present, known, count, DESIGN_RIDGE)
        return [
            LabelRequest(int(recent["stamp"][i]), self._named(rows[i]), float(gain))
            for i, gain in zip(unlabelled[chosen], gains, strict=True)
        ]

    def _named(self, row: Floats) -> dict[Hashable, float]:
        cells = dict(zip(self.channels, row[self._learner.column_of].tolist(), strict=True))
        columns = self._learner.indicators.columns.items()
        return cells | {name: row.item(at) for name, at in columns if not math.isnan(row[at])}
