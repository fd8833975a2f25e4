"""Gather the workers' counts on the driver."""

import json
import time
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql.streaming import StreamingQueryListener

from stream_dre.monitor import REASONS, Alert, Tally

OBSERVATION = "stream_dre:"


def totals(session: SparkSession) -> dict[str, Tally]:
    """The counts of the session's streaming `watch` calls by name, kept up to date.

    Call it before the queries start, and hand it to `stream_dre.metrics.serve`.
    """
    listener = _Listener()
    session.streams.addListener(listener)
    return listener.tallies


class _Listener(StreamingQueryListener):
    def __init__(self) -> None:
        self.tallies: dict[str, Tally] = {}

    def onQueryProgress(self, event: Any) -> None:
        for name, sums in event.progress.observedMetrics.items():
            if name.startswith(OBSERVATION):
                tally = self.tallies.setdefault(name.removeprefix(OBSERVATION), Tally())
                counts = {count: value for count, value in sums.asDict().items() if value}
                for alerts in counts.pop("alerts", ()):
                    _follow(tally, [Alert(**fields) for fields in json.loads(alerts)])
                _add(tally, counts)

    def onQueryStarted(self, event: Any) -> None:
        """A query's counts appear with its first micro-batch."""

    def onQueryTerminated(self, event: Any) -> None:
        """A query's counts stay, so that its silence raises an alert."""


def _follow(tally: Tally, alerts: list[Alert]) -> None:
    """A key repeats its open alerts in each micro-batch, so a new driver learns of them too."""
    for alert in alerts:
        if all((alert.number, alert.worsened) != (a.number, a.worsened) for a in tally.alerts):
            tally.alerts += (alert,)
        if alert.resolved_at:
            tally.resolve(alert.number, alert.resolved_at)


def _add(tally: Tally, counts: dict[str, int]) -> None:
    now = time.time()
    if "samples" in counts:
        tally.count_samples(counts["samples"], now)
    if "changes" in counts:
        tally.changes += counts["changes"]
        tally.last_change_at = now
    tally.incidents += counts.get("incidents", 0)
    tally.outliers += counts.get("outliers", 0)
    if "burst" in counts:
        tally.last_burst_at = now
    if "degraded" in counts:
        tally.last_degraded_at = now
    for reason in counts.keys() & REASONS:
        tally.count_rejected(reason, counts[reason], now)
