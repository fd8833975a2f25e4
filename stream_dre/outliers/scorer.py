"""The fitted ratio and its calibration, on rows that have been conditioned."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stream_dre._numerics.jit import bind, typed
from stream_dre._numerics.records import Floats, restore
from stream_dre._stream import State
from stream_dre.outliers.kernels import scoring
from stream_dre.outliers.kernels.calibration import DEFAULT_RARITY
from stream_dre.outliers.kernels.deviations import MOST_HABIT_EVIDENCE
from stream_dre.outliers.kernels.state import (
    FIRST_INLIER,
    FIRST_RECENT,
    INLIERS,
    SCRATCH,
    WARM_UP,
    allocate,
)

_NO_BLAME = np.zeros(0, np.int64)
_ADDED_FIELDS = frozenset({"habit_evidence"})  # since format 5, which excused every habit


class Scorer:
    """It works on numbered channels, and takes rows as their conditioned planes and residuals."""

    def __init__(self, method: int) -> None:
        self.model = allocate(0)
        self._run: Any = None  # the kernel's entry point, which takes a while to look up
        self.model.detector["ratio"]["method"] = method

    @property
    def warming_up(self) -> bool:
        samples = self._samples
        return bool(samples["seen"] < WARM_UP or not samples["fitted"])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.model)

    @property
    def _samples(self) -> Any:
        return self.model.detector[0]["samples"]

    def set_threshold(self, threshold: float) -> None:
        calibration = self.model.detector["calibration"]
        if calibration["threshold"][0] != threshold:
            calibration["threshold"], self._samples["due"] = threshold, 0
            calibration["screening_rate"] = 10 ** -max(threshold, DEFAULT_RARITY)
            self._catch_up()

    def widen(self, width: int) -> None:
        """Add channels. Each counts from the first fit after its first residual."""
        old, self.model = self.model, allocate(width)
        for new_array, old_array in zip(self.model, old, strict=True):
            if len(new_array):
                new_array[tuple(map(slice, old_array.shape))] = old_array
        self.model.last_scored[:] = 0

    def clear(self, channel: int) -> None:
        """Forget one channel, and keep all that is known of the others."""
        if len(self.model.values_seen):
            self.model.values_seen[channel] = 0
        self.model.channels[channel] = 0

    def accept(self) -> None:
        self.model.detector["screen"]["is_accepted"] = True
        self._catch_up()

    def score(self, planes: Floats, residuals: Floats) -> Floats:
        """The score that each row would have if it came next."""
        scores = np.empty(len(residuals))
        self.bind(planes, 0, residuals, scores)()
        return scores

    def learn(self, planes: Floats, start: int, residuals: Floats, scores: Floats) -> list[int]:
        """Fill in the scores. Returns each flagged row's channels, with -1 after each row's."""
        blamed = np.empty(residuals.size + len(residuals) + 1, np.int64)
        arguments = *self.model, SCRATCH, planes, start, residuals, scores, blamed
        self._run = self._run or typed(scoring.run, *arguments)
        filled = self._run(*arguments)
        return blamed[:filled].tolist()

    def bind(
        self, planes: Floats, start: int, residuals: Floats, scores: Floats, blamed: Any = _NO_BLAME
    ) -> Callable[[], int]:
        """`score`, or with `blamed` `learn`, on whatever these arrays hold."""
        return bind(scoring.run, *self.model, SCRATCH, planes, start, residuals, scores, blamed)

    def dump(self) -> State:
        model, samples = self.model, self._samples
        return {
            "inliers": model.points[:, FIRST_INLIER:FIRST_RECENT],
            "inlier_count": int(samples["inliers"]),
            "seen": int(samples["seen"]),
            "channels": model.channels,
            "values_seen": model.values_seen,
            "fit": self._fit(),
        }

    def load(self, state: State) -> None:
        """Take up a dump. If the fit's layout has changed, it is made again from the inliers."""
        model = self.model
        threshold = model.detector["calibration"]["threshold"][0]
        model.channels["has_started"] = True  # unless the saved ones can say
        model.channels["habit_evidence"] = MOST_HABIT_EVIDENCE
        for name in ("channels", "values_seen"):
            if state.get(name) is not None:
                restore({name: getattr(model, name)}, {name: state[name]}, _ADDED_FIELDS)
        inliers = state["inliers"][:, :INLIERS]
        model.points[:, FIRST_INLIER : FIRST_INLIER + inliers.shape[1]] = inliers
        if not restore(self._fit(), state.get("fit")):
            samples, count = self._samples, min(state["inlier_count"], INLIERS)
            samples["inliers"], samples["age"], samples["seen"] = count, count, state["seen"]
            self._catch_up()
        self.set_threshold(threshold)

    def _fit(self) -> dict[str, Any]:
        model = self.model
        return {
            "detector": model.detector,
            "metric": model.metric,
            "centres": model.points[:, :FIRST_INLIER],
            "recent": model.points[:, FIRST_RECENT:],
        }

    def _catch_up(self) -> None:
        """Make any fit that is due."""
        if self._samples["inliers"]:
            no_rows = np.empty((0, len(self.model.channels)))
            self.learn(no_rows[None], 0, no_rows, np.empty(0))
