"""Take a stream's rows and labels to its soft sensor, and count them."""

import math
from collections.abc import Sequence
from typing import Any

from stream_dre._cells import Extras
from stream_dre._numerics.jit import is_reading
from stream_dre._numerics.records import Floats
from stream_dre.incidents import Notice
from stream_dre.monitor.bias import BiasIncidents
from stream_dre.monitor.kernels import timeline as core
from stream_dre.monitor.soft_sensor import SoftSensor
from stream_dre.monitor.tally import Tally
from stream_dre.report.batch import Report

REASON_OF_VERDICT = {
    core.EMPTY: "no_reading",
    core.BEFORE_FIRST: "no_reading",
    core.DUPLICATE: "duplicate",
    core.LABEL_ONLY: "unmatched_label",
}


class Labels:
    def __init__(self, sensor: SoftSensor, bias: BiasIncidents, tally: Tally) -> None:
        self.sensor, self.bias, self._tally = sensor, bias, tally

    def take(
        self,
        first_row: int,
        verdicts: Sequence[int],
        labels: Sequence[float],
        times: Sequence[float],
        readings: Floats,
        extras: Sequence[Extras] | None,
        now: float,
        report: Report | None,
    ) -> list[Notice]:
        """Predict for the watched rows. Each other row is an earlier one's label, or is rejected.

        `readings` has only the rows that passed the timeline. Returns the news of a bias.
        """
        sensor, passed, notices = self.sensor, 0, []
        for i, (verdict, label, time) in enumerate(zip(verdicts, labels, times, strict=False)):
            if verdict == core.FRESH:
                row = first_row + i
                prediction = sensor.update(
                    readings[passed], label, row, time, extras[i] if extras else None
                )
                if label == label:
                    self._tally.count_label(sensor.degraded, now)
                if report:
                    report._predicted[row] = prediction, *sensor.interval, label
                if notice := self.bias.review(row, time):
                    notices.append(notice)
            elif not self.join(label, time, verdict != core.LABEL_ONLY, now):
                self._tally.count_rejected(REASON_OF_VERDICT[verdict], 1, now)
            passed += verdict <= core.EMPTY
        return notices

    def join(self, label: float, time: float, exactly: bool, now: float) -> bool:
        """Give the label to the row of that time, if one waits."""
        joined = label == label and self.sensor.join_time(label, time, exactly)
        if joined:
            self._tally.count_label(self.sensor.degraded, now)
        return joined


def labels_in(rows: Floats, roles: Any) -> list[float]:
    """Each row's value of the target, or NaN."""
    if core.TARGET not in (listed := roles.tolist()):
        return [math.nan] * len(rows)
    cells = rows[:, listed.index(core.TARGET)].tolist()
    return [cell if is_reading(cell) else math.nan for cell in cells]
