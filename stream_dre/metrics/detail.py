"""The samples that describe one stream."""

import heapq
from collections.abc import Iterator
from typing import Any

from stream_dre.monitor import BLANK_REASONS, REASONS, Monitor, Tally

# The name, the value, and the values of the labels that follow `stream`.
Sample = tuple[str, float | None, *tuple[str, ...]]

MAX_SHARES = 16
ALERT_SECONDS = 3600.0


def counts(tally: Tally) -> Iterator[Sample]:
    yield "samples_total", tally.samples
    yield "changes_total", tally.changes
    yield "outliers_total", tally.outliers
    for reason, count in (dict.fromkeys(REASONS, 0) | tally.rejected).items():
        yield "rejected_total", count, reason
    if tally.samples:
        yield "last_sample_timestamp_seconds", tally.last_sample_at
        yield "silent_after_timestamp_seconds", tally.last_sample_at + tally.silence_limit
    yield from _incidents(tally)


def alerts(tally: Tally, now: float) -> list[Sample]:
    """The few samples from which the alert rules fire; none for a stream with no trouble."""
    found: list[Sample] = [entry for entry in _incidents(tally) if entry[1] > now - ALERT_SECONDS]
    silent_after = tally.last_sample_at + tally.silence_limit
    if tally.samples and now > silent_after:
        found.append(("silent_after_timestamp_seconds", silent_after))
    return found


def scores(monitor: Monitor, change_peak: float, outlier_peak: float) -> Iterator[Sample]:
    status = monitor.status()
    for reason, count in (dict.fromkeys(BLANK_REASONS, 0) | status["blanked"]).items():
        yield "blanked_cells_total", count, reason
    yield "gaps_total", status["gaps"]
    yield "clock_resets_total", status["clock_resets"]
    yield "warming_up", status["warming_up"]
    for name in ("change_score", "change_threshold", "outlier_score", "outlier_threshold"):
        yield name, status[name]
    yield "change_score_peak", max(change_peak, status["change_score"] or 0.0)
    yield "outlier_score_peak", max(outlier_peak, status["outlier_score"] or 0.0)
    shares = status["shares"]
    for channel in heapq.nlargest(MAX_SHARES, shares, key=lambda name: shares[name] or 0.0):
        yield "channel_share", shares[channel], channel
    if status["model"]:
        yield from _model(status["model"])


def _incidents(tally: Tally) -> tuple[tuple[str, float], ...]:
    return (
        ("last_change_timestamp_seconds", tally.last_change_at),
        ("last_burst_timestamp_seconds", tally.last_burst_at),
        ("last_rejection_timestamp_seconds", tally.last_rejection_at),
        ("last_degraded_timestamp_seconds", tally.last_degraded_at),
    )


def _model(model: dict[str, Any]) -> Iterator[Sample]:
    from stream_dre.regression import DIAGNOSES

    yield "labels_total", model["labels"]
    yield "prediction", model["prediction"]
    yield "effective_sample_size", model["effective_sample_size"]
    for kind in ("recent", "usual", "estimated"):
        yield "model_error", model[f"{kind}_error"], kind
    for side in ("forgetting", "weighting"):
        yield "regressor_error", model[f"{side}_error"], side
        yield "regressor_weight", model[f"{side}_weight"], side
    for diagnosis in DIAGNOSES:
        yield "shift", model["diagnosis"] == diagnosis, diagnosis
