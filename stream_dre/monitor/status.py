"""A monitor's present state as JSON values."""

from typing import Any

from stream_dre._times import iso_utc, known
from stream_dre.monitor.soft_sensor import SoftSensor
from stream_dre.monitor.watcher import Watcher


def describe(watcher: Watcher, target: Any) -> dict[str, Any]:
    tally, timeline = watcher.tally, watcher.timeline
    changes, outliers = watcher.changes, watcher.outliers
    shares: dict[Any, float] = changes.shares
    newest = known(timeline["newest"])
    return {
        "channels": list(watcher.channels),
        "rows": timeline["rows"],
        "samples": tally.samples,
        "changes": tally.changes,
        "outliers": tally.outliers,
        "rejected": dict(tally.rejected),
        "blanked": dict(tally.blanked),
        "gaps": timeline["gaps"],
        "clock_resets": timeline["resets"],
        "last_time": None if newest is None else iso_utc(newest),
        "warming_up": bool(changes.warming_up),
        "change_score": known(changes.score),
        "change_threshold": changes.threshold,
        "outlier_score": known(outliers.score),
        "outlier_threshold": outliers.threshold,
        "shares": {
            str(name): known(shares.get(position, 0.0))
            for position, name in enumerate(watcher.channels)
        },
        "model": watcher.sensor and _describe_model(watcher.sensor, target, tally.labels),
    }


def _describe_model(sensor: SoftSensor, target: Any, labels: int) -> dict[str, Any]:
    status = sensor.regressor.status
    recent, usual = sensor.errors
    return {
        "target": target,
        "labels": labels,
        "prediction": known(sensor.prediction),
        "recent_error": known(recent),
        "usual_error": known(usual),
        "degraded": sensor.degraded,
        "forgetting_error": known(status.forgetting_error**0.5),
        "weighting_error": known(status.weighting_error**0.5),
        "estimated_error": known(status.estimated_error**0.5),
        "forgetting_weight": known(status.forgetting_weight),
        "weighting_weight": known(status.weighting_weight),
        "effective_sample_size": known(status.effective_sample_size),
        "diagnosis": status.diagnosis,
    }
