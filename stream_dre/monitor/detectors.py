"""One stream's detectors in their order: long memory and incidents, changes, outliers."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from stream_dre._cells import Extras, as_key
from stream_dre._numerics.records import Floats, Integers
from stream_dre._stream import State
from stream_dre.change import Change, ChangeDetector
from stream_dre.conditioning.kernels.planes import PLANES, VALUE
from stream_dre.incidents import IncidentDetector, Notice
from stream_dre.monitor.report import CHANGE, OUTLIER
from stream_dre.monitor.timeline import Passed, Timeline
from stream_dre.outliers import Outlier, OutlierDetector

# Measured by benchmarks/speed_monitor.py.
OBJECT_BYTES = 10_000
STREAM_BYTES = 20_000
CHANNEL_BYTES = 28_000
PAIR_BYTES = 14
TARGET_BYTES = 1_000_000


def nbytes_for(width: int, target: bool) -> int:
    return STREAM_BYTES + CHANNEL_BYTES * width + PAIR_BYTES * width**2 + TARGET_BYTES * target


class Detectors:
    period_seconds = 0.0
    left_out: dict[Hashable, str] = {}

    def __init__(
        self, incidents: IncidentDetector, changes: ChangeDetector, outliers: OutlierDetector
    ) -> None:
        self.incidents, self.changes, self.outliers = incidents, changes, outliers
        self.names: Sequence[Hashable] = ()

    @property
    def nbytes(self) -> int:
        return nbytes_for(len(self.names), False)

    def arrange(self, names: Sequence[Hashable], latest: Passed) -> None:
        """Name all channels, and take the buffers of one row."""
        for estimator in (self.changes, self.outliers):
            estimator._numbered = True
            estimator._add_channels(range(len(self.names), len(names)))
        self.names, self._latest = names, latest
        self.incidents.name_channels(names)
        self.conditioned = np.empty((PLANES, 1, len(names)))
        self._score = np.empty(1)
        self.bind()

    def bind(self) -> None:
        if self.names:
            self._condition = self.incidents.bind(*self._latest[:3], self.conditioned, self._score)

    def clear(self, place: int) -> None:
        """Forget a channel."""

    def follow_pace(self, timeline: Timeline) -> None:
        """Tell the change detector the period in rows."""

    def condition_one(self) -> Sequence[Notice]:
        return self.incidents.notices() if self._condition() else ()

    def detect_one(
        self, extras: Extras, flipped: bool
    ) -> tuple[Outlier | None, Change | None, tuple[float, float, float]]:
        changes, values = self.changes, self.conditioned[VALUE, 0]
        if missed := self._latest.missed.item():
            changes.skip(missed)
        changes.update(values)
        outlier = self.outliers.update(values)
        change = changes.last_change if changes.drift_detected else None
        return outlier, change, (changes.score, self.outliers.score, self._score.item())

    def detect_many(
        self,
        conditioned: Floats,
        missed: Integers,
        extras: Sequence[Extras] | None,
        flipped: bool,
        scores: Floats,
    ) -> tuple[list[Outlier], list[Change]]:
        values, changes = conditioned[VALUE], []
        cuts = sorted({0, *np.flatnonzero(missed).tolist(), len(values)})
        for start, stop in zip(cuts, cuts[1:], strict=False):
            self.changes.skip(missed.item(start))
            changed = self.changes.update_many(values[start:stop])
            scores[CHANGE, start:stop] = changed.scores
            changes += changed.changes
        flagged = self.outliers.update_many(values)
        scores[OUTLIER] = flagged.scores
        return flagged.outliers, changes

    def dump(self) -> State:
        return {
            "incidents": self.incidents.dump(),
            "units": list(self.incidents.units.items()),
            "changes": self.changes._dump(),
            "outliers": self.outliers._dump(),
        }

    def load(self, state: Any, timeline: Timeline) -> None:
        self.incidents.units = {as_key(name): unit for name, unit in state["units"]}
        if state["incidents"]:
            self.incidents.load(state["incidents"])
        for estimator, name in ((self.changes, "changes"), (self.outliers, "outliers")):
            estimator._load(state[name])
        self.bind()
