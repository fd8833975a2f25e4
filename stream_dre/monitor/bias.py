"""Makes an incident of a lasting bias in the soft sensor's labels."""

import math
from collections.abc import Hashable
from dataclasses import replace

from stream_dre._durations import DAY
from stream_dre._times import known
from stream_dre.incidents import Band, Incident, IncidentDetector, Notice, sentences, settings
from stream_dre.incidents.kernels.state import SEVERITY_LIMIT
from stream_dre.incidents.model import DEFAULT_INTERVAL
from stream_dre.monitor.soft_sensor import SoftSensor

SETTLES_AFTER = 2048  # labels, and at least a day
CAUTION_POWER = 0.75  # of the page interval in months, by which the test's threshold is scaled
WHY = ("its labels keep to one side of what their inputs imply (a rule)",)


def is_silenced(incidents: IncidentDetector, target: Hashable) -> bool:
    """Whether maintenance or a rule forbids a page about the target."""
    rules = {str(name): rule for name, rule in (incidents.rules or {}).items()}
    return incidents.in_maintenance or bool(rules.get(str(target), {}).get("ignore"))


class BiasIncidents:
    """The verdicts are the sensor's; the incident detector numbers and keeps the incidents."""

    def __init__(self, sensor: SoftSensor, incidents: IncidentDetector, target: Hashable) -> None:
        self._sensor, self._incidents, self._target = sensor, incidents, target
        self._page_interval: object = None

    @property
    def rows_to_news(self) -> int:
        """No row before the last of this many can open or end the incident."""
        test = self._sensor.bias_test
        self._follow_settings()
        has_news = test.is_biased and (not test.incident or test.has_recovered or self._is_old())
        return 1 if has_news else test.labels_to_news

    def review(self, row: int, time: float) -> Notice | None:
        """Call this after each watched row."""
        test = self._sensor.bias_test
        self._follow_settings()
        if not test.is_biased:
            return None
        return self._end(row, time) if test.incident else self._open(row, time)

    def _open(self, row: int, time: float) -> Notice | None:
        test, incidents = self._sensor.bias_test, self._incidents
        if is_silenced(incidents, self._target):
            test.doubt()
            return None
        notice = incidents.declare(self._describe(test.size, row, time))
        test.incident = notice.incident.number
        return notice

    def _end(self, row: int, time: float) -> Notice | None:
        test, notice = self._sensor.bias_test, None
        incident = self._incidents.find(test.incident)
        if incident and not incident.how:
            settles = self._is_old() and not time - test.started_time < DAY
            if not (test.has_recovered or settles):
                return None if test.block else self._follow(incident, row, time)
            how = "recovered" if test.has_recovered else "settled"
            notice = self._incidents.conclude(incident.number, how, row, known(time))
        elif incident and incident.verdict == "normal":
            test.tolerated = abs(test.size)
        test.restart(self._sensor.labels)
        return notice

    def _follow(self, incident: Incident, row: int, time: float) -> Notice | None:
        """Tell of the latest block of labels, and page again when the bias first becomes severe."""
        test = self._sensor.bias_test
        if not abs(test.bias) > test.reach:
            return None
        latest = self._describe(test.bias, row, time)
        changes = {"readings": latest.readings, "summary": latest.summary}
        return self._incidents.revise(incident.number, row, known(time), latest.severity, **changes)

    def _is_old(self) -> bool:
        """Whether it has lasted enough labels to settle, and is of a kind that may."""
        test = self._sensor.bias_test
        incident = self._incidents.find(test.incident)
        may_settle = incident and incident.severity < SEVERITY_LIMIT and incident.verdict != "real"
        return bool(may_settle) and self._sensor.labels - test.held >= SETTLES_AFTER

    def _follow_settings(self) -> None:
        if self._incidents.page_interval is not self._page_interval:
            self._page_interval = interval = self._incidents.page_interval
            months = settings.interval_seconds(interval) / DEFAULT_INTERVAL
            self._sensor.bias_test.set_caution(months**CAUTION_POWER)

    def _describe(self, bias: float, row: int, time: float) -> Incident:
        test, name = self._sensor.bias_test, self._target
        expected = test.level - test.size
        implied = expected, expected - test.reach, expected + test.reach
        # A fitted line goes on below zero, where a power or a flow does not.
        floor = 0.0 if self._sensor.bias_trace.is_never_negative else -math.inf
        band = Band(*(max(value, floor) for value in (expected + bias, *implied)))
        severity = max(abs(bias) / test.reach - 1, 0.0) / 2
        summary = sentences.describe_bias(name, band, self._incidents.units.get(name, ""))
        started = test.started_row, known(test.started_time)
        incident = Incident(0, row, known(time), *started, severity, (name,), {name: band}, summary)
        return replace(incident, why=WHY)
