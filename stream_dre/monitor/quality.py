"""Makes an incident of a fall in the quality of a user's model."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._stream import State
from stream_dre._times import known
from stream_dre.incidents import Band, Incident, IncidentDetector, Notice
from stream_dre.incidents.kernels.state import SEVERITY_LIMIT
from stream_dre.monitor.bias import is_silenced
from stream_dre.performance.assessment import Assessment, Fall
from stream_dre.performance.causes import Causes, explain
from stream_dre.performance.rows import NUMBER, TIME, is_code
from stream_dre.performance.tracker import Tracker
from stream_dre.report.words import number_text

RECOVERED = 0.5  # of the least fall that matters
USUAL_RANGE = (0.05, 0.95)  # quantiles of a feature in the reference


class QualityIncidents:
    """The falls are the tracker's; the incident detector numbers and keeps the incidents.

    Attributes
    ----------
    fall
        The open incident's latest figures as JSON values, or None.
    """

    def __init__(self, tracker: Tracker, incidents: IncidentDetector, target: Hashable) -> None:
        self._tracker, self._incidents, self._target = tracker, incidents, target
        self.fall: dict[str, Any] | None = None

    def accept(self) -> None:
        self._tracker.accept()
        self.fall = None

    def review(self, row: int, time: float) -> list[Notice]:
        incident = self.fall and self._incidents.find(self.fall["incident"])
        if self.fall and (not incident or incident.how):  # a person has called it normal
            self.accept()
        if not (reviewed := self._tracker.review(row, time)):
            return []
        assessment, falls = reviewed
        if self.fall and incident:
            return self._follow(incident, assessment, falls, row, time)
        fall = next((fall for fall in falls if fall.size > fall.bar), None)
        if fall is None or is_silenced(self._incidents, self._target):
            return []
        self._tracker.hold(True)
        causes = explain(assessment, fall)
        notice = self._incidents.declare(self._describe(assessment, fall, causes, row, time))
        self._note(notice.incident.number, fall, causes)
        return [notice]

    def dump(self) -> State:
        return {"fall": self.fall}

    def load(self, state: State) -> None:
        self.fall = state["fall"]

    def _follow(
        self, incident: Incident, assessment: Assessment, falls: list[Fall], row: int, time: float
    ) -> list[Notice]:
        """End it, or bring it up to date and page again when it first becomes severe."""
        assert self.fall
        lasting = [fall for fall in falls if fall.size > RECOVERED * fall.tolerance]
        # Only labels can show that a changed relation has mended.
        if self.fall["needs_labels"] and not any(fall.is_measured for fall in falls):
            return []
        if not lasting:
            if not (falls and (assessment.measured or assessment.estimated)):
                return []
            self._tracker.hold(False)
            self.fall = None
            return [self._incidents.conclude(incident.number, "recovered", row, known(time))]
        fall = next((fall for fall in lasting if fall.size > fall.bar), lasting[0])
        causes = explain(assessment, fall)
        self._note(incident.number, fall, causes)
        if fall.size <= fall.bar:
            return []
        latest = self._describe(assessment, fall, causes, row, time)
        changes = {
            name: getattr(latest, name) for name in ("channels", "readings", "summary", "why")
        }
        page = self._incidents.revise(incident.number, row, known(time), latest.severity, **changes)
        return [page] if page else []

    def _note(self, number: int, fall: Fall, causes: Causes) -> None:
        self.fall = {
            "incident": number,
            "metric": fall.metric,
            "size": fall.size,
            "inputs": causes.inputs,
            "relation": causes.relation,
            "features": list(map(str, causes.features)),
            "needs_labels": (causes.relation or 0.0) > fall.tolerance,
        }

    def _describe(
        self, assessment: Assessment, fall: Fall, causes: Causes, row: int, time: float
    ) -> Incident:
        reference, present = assessment.reference, assessment.present_table
        readings = {
            name: _band(present[:, at], reference.table[:, at])
            for name, at in ((name, reference.places[name]) for name in causes.features)
        }
        usual = fall.normal - fall.tolerance, fall.normal + fall.tolerance
        readings = readings or {self._target: Band(fall.value, fall.normal, *usual)}
        severity = (fall.size / fall.tolerance - 1) / 2 if fall.tolerance else SEVERITY_LIMIT
        started = int(present[0, NUMBER]), known(present[0, TIME])
        summary = _summarise(assessment, fall, causes)
        incident = Incident(
            0, row, known(time), *started, severity, (*readings,), readings, summary
        )
        return replace(incident, why=_why(causes))


def _band(present: Floats, reference: Floats) -> Band:
    """A feature's median, now and in the reference, and its usual range. Text has none."""
    present, reference = (
        cells[~(np.isnan(cells) | is_code(cells))] for cells in (present, reference)
    )
    if not (len(present) and len(reference)):
        return Band(*[math.nan] * 4)
    return Band(float(np.median(present)), *np.quantile(reference, (0.5, *USUAL_RANGE)).tolist())


def _summarise(assessment: Assessment, fall: Fall, causes: Causes) -> str:
    name = fall.metric if fall.metric == "accuracy" else fall.metric.upper()
    verb = "rose" if fall.metric == "mae" else "fell"
    change = f"{verb} from {number_text(fall.normal)} to {number_text(fall.value)}"
    moved, changed = (", ".join(map(str, names)) for names in (causes.moved, causes.changed))
    if causes.relation is None:
        sentence = f"estimated {name} {change}, as {moved or 'the inputs'} moved"
        return sentence if assessment.estimated else f"{sentence}; rough, as the inputs are new"
    share = causes.inputs / fall.size
    inputs, relation = (f" ({names})" if names else "" for names in (moved, changed))
    return (
        f"measured {name} {change}: the inputs{inputs} explain {share:.0%} of that, "
        f"and a changed relation{relation} {1 - share:.0%}"
    )


def _why(causes: Causes) -> tuple[str, ...]:
    return (
        *(f"{name} has moved to where the model is weak" for name in causes.moved),
        *(f"the labels depend on {name} in a new way" for name in causes.changed),
    ) or ("the model's quality has fallen by an amount that matters (a rule)",)
