"""A monitor's present state as JSON values."""

from typing import TYPE_CHECKING, Any

from stream_dre.monitor.soft_sensor import SoftSensor
from stream_dre.monitor.times import iso_utc, known

if TYPE_CHECKING:
    from stream_dre.monitor.monitor import Monitor


def describe(monitor: "Monitor") -> dict[str, Any]:
    tally, timeline = monitor.tally, monitor.timeline
    changes, outliers = monitor.change_detector, monitor.outlier_detector
    shares: dict[Any, float] = changes.shares
    newest = known(timeline["newest"])
    return {
        "channels": list(monitor.channels),
        "rows": monitor.rows,
        "samples": tally.samples,
        "changes": tally.changes,
        "outliers": tally.outliers,
        "rejected": dict(tally.rejected),
        "blanked": dict(tally.blanked),
        "gaps": timeline["gaps"],
        "clock_resets": timeline["resets"],
        "last_time": None if newest is None else iso_utc(newest),
        "warming_up": bool(monitor.warming_up),
        "change_score": known(changes.score),
        "change_threshold": changes.threshold,
        "outlier_score": known(outliers.score),
        "outlier_threshold": outliers.threshold,
        "shares": {
            str(name): known(shares.get(position, 0.0))
            for position, name in enumerate(monitor.channels)
        },
        "model": monitor.sensor and _describe_model(monitor, monitor.sensor),
    }


def _describe_model(monitor: "Monitor", sensor: SoftSensor) -> dict[str, Any]:
    status = sensor.regressor.status
    recent, usual = sensor.errors
    return {
        "target": monitor.target,
        "labels": monitor.tally.labels,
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
