"""One stream's detectors in their order: long memory and incidents, changes, outliers."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from stream_dre._cells import Extras, as_key
from stream_dre._numerics.records import Floats, Integers
from stream_dre._stream import State
from stream_dre.change import Change, ChangeDetector
from stream_dre.conditioning.kernels.planes import FLIPPED, PLANES, VALUE
from stream_dre.incidents import IncidentDetector
from stream_dre.monitor.report import CHANGE, OUTLIER
from stream_dre.monitor.timeline import Passed
from stream_dre.outliers import Outlier, OutlierDetector


class Detectors:
    """Each takes what the one before has worked out, and none does that work again."""

    def __init__(
        self, incidents: IncidentDetector, changes: ChangeDetector, outliers: OutlierDetector
    ) -> None:
        self.incidents, self.changes, self.outliers = incidents, changes, outliers
        changes._finds_rates = False

    @property
    def nbytes(self) -> int:
        return self.incidents.nbytes + self.changes.nbytes + self.outliers.nbytes

    @property
    def takes_batches(self) -> bool:
        """False while it is learning how many rows a period in time has."""
        grid = self.changes._grid
        return not grid or grid.period_rows > 0

    def arrange(self, names: Sequence[Hashable], latest: Passed) -> None:
        """Name all channels, and take the buffers of one row."""
        for estimator in (self.changes, self.outliers):
            pairs = zip(estimator.channels, names, strict=False)
            if renamed := {old: new for old, new in pairs if old != new}:
                estimator._rename(renamed)
            estimator._add_channels(names[estimator._width :])
        self.incidents.name_channels(names)
        self._latest = latest
        self.conditioned = np.empty((PLANES, 1, len(names)))
        self._score = np.empty(1)
        given = latest.readings, latest.stamps, latest.numbers
        self.incidents.bind(*given, self.conditioned, self._score)
        self.bind()

    def bind(self) -> None:
        if not self.changes._width:
            return
        self._values = self.conditioned[VALUE]
        self._outlier_step = self.outliers.bind_conditioned(
            self.conditioned, self.changes._residuals
        )

    def clear(self, place: int) -> None:
        """Forget a channel. The incident detector does so when it is renamed."""
        self.changes._clear(place)
        self.outliers._clear(place)

    def detect_one(
        self, extras: Extras, flipped: bool
    ) -> tuple[Outlier | None, Change | None, tuple[float, float, float]]:
        """After `incidents.run_one`: what the row raises, and its three scores."""
        changes = self.changes
        if flipped:
            self._clear_flipped(self.conditioned, 0)
        changes._row[...] = self._values
        if self._latest.missed.item() or changes._grid:
            changes._watch(changes._row, changes._residuals, self._ticks(self._latest), [extras])
        else:
            changes._watch_one(extras)
        outlier = self._outlier_step()
        change = changes.last_change if changes._drift_detected else None
        return outlier, change, (changes.score, self.outliers.score, self._score.item())

    def detect_many(
        self,
        conditioned: Floats,
        passed: Passed,
        extras: Sequence[Extras] | None,
        flipped: bool,
        scores: Floats,
    ) -> tuple[list[Outlier], list[Change]]:
        """After `incidents.run`: what the rows raise. Writes the change and outlier `scores`."""
        values, missed = conditioned[VALUE], self._ticks(passed)
        flips = np.flatnonzero(conditioned[FLIPPED].any(axis=1)).tolist() if flipped else []
        outliers, changes, start = [], [], 0
        for stop in [*flips, len(values)]:
            part, residuals = slice(start, stop), np.empty((stop - start, values.shape[1]))
            changed = self.changes._watch(
                values[part], residuals, missed[part], extras and extras[part]
            )
            flagged = self.outliers.update_conditioned(conditioned, residuals, start)
            scores[CHANGE, part], scores[OUTLIER, part] = changed.scores, flagged.scores
            outliers += flagged.outliers
            changes += changed.changes
            if (start := stop) < len(values):
                self._clear_flipped(conditioned, start)
        return outliers, changes

    def dump(self) -> State:
        return {
            "units": list(self.incidents.units.items()),
            "incidents": self.incidents.dump(),
            "changes": self.changes._dump(),
            "outliers": self.outliers._dump(),
        }

    def load(self, state: State) -> None:
        """Call `arrange` afterwards."""
        self.changes._load(state["changes"])
        self.outliers._load(state["outliers"])
        self.incidents.units = {as_key(name): unit for name, unit in state["units"]}
        if "incidents" in state:
            self.incidents.load(state["incidents"])
        elif len(state["history"]["times"]):
            self._learn(state["history"]["readings"], state["history"]["times"])

    def _learn(self, readings: Floats, times: Floats) -> None:
        """Build the long memory from stored readings, for state that had none."""
        self.incidents.name_channels(self.changes.channels)
        self.incidents.learn(readings, times)
        # The other detectors have learnt a counter's totals, and will now be given its rate.
        for place, band in enumerate(self.incidents.bands().values()):
            totals = readings[:, place][np.isfinite(readings[:, place])]
            if len(totals) and not math.isclose(band.value, totals[-1], rel_tol=1e-6):
                self.clear(place)

    def _ticks(self, passed: Passed) -> Integers:
        """The rows that were missed before each, on the period's own grid if it has one."""
        if self.changes._grid:
            try:
                return self.changes._place(passed.clocks, len(passed.clocks))
            except ValueError:
                # At this pace the period is under two rows, or is left to the long memory.
                self.changes._grid = None
        return passed.missed

    def _clear_flipped(self, conditioned: Floats, row: int) -> None:
        for place in np.flatnonzero(conditioned[FLIPPED, row]).tolist():
            self.clear(place)
