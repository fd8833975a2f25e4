"""A monitor's present state as JSON values."""

from collections.abc import Hashable
from typing import Any

from stream_dre._times import iso_utc, known
from stream_dre.monitor.pipeline import Pipeline
from stream_dre.monitor.soft_sensor import SoftSensor
from stream_dre.report.events import page_event


def describe(pipeline: Pipeline, target: Any, left_out: dict[Hashable, str]) -> dict[str, Any]:
    tally, clock = pipeline.tally, pipeline.timeline.clock
    incidents, changes, outliers = pipeline.incidents, pipeline.changes, pipeline.outliers
    shares = list(changes.shares.values())
    latest, learnt = known(clock["time"]), incidents.learnt
    return {
        "channels": list(pipeline.channels),
        "left_out": {str(name): why for name, why in left_out.items()},
        "rows": pipeline.timeline.rows,
        "samples": tally.samples,
        "incidents": tally.incidents,
        "worsened": tally.worsened,
        "changes": tally.changes,
        "outliers": tally.outliers,
        "rejected": dict(tally.rejected),
        "blanked": dict(tally.blanked),
        "gaps": int(clock["gaps"]),
        "out_of_order": int(clock["out_of_order"]),
        "clock_resets": int(clock["resets"]),
        "last_time": None if latest is None else iso_utc(latest),
        "warming_up": bool(changes.warming_up),
        "history_seconds": known(learnt.seconds),
        "learnt": known(learnt.share),
        "in_maintenance": incidents.in_maintenance,
        "open_incidents": [page_event(each).to_dict() for each in incidents.open_incidents],
        "time_left": {str(name): left._asdict() for name, left in incidents.time_left().items()},
        "incident_score": known(pipeline.incident_score),
        "change_score": known(changes.score),
        "change_threshold": changes.threshold,
        "outlier_score": known(outliers.score),
        "outlier_threshold": outliers.threshold,
        "shares": dict(zip(map(str, pipeline.channels), map(known, shares), strict=False)),
        "model": pipeline.sensor and _describe_model(pipeline.sensor, target, tally.labels),
        "performance": pipeline.model and pipeline.model.describe(),
    }


def _describe_model(sensor: SoftSensor, target: Any, labels: int) -> dict[str, Any]:
    return {"target": target, "labels": labels} | sensor.describe()
