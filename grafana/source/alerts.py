"""The alert rules, in Prometheus's form and in Grafana's."""

from dataclasses import dataclass

from stream_dre.metrics.detail import ALERT_SECONDS

DATASOURCE_UID = "stream-dre-prometheus"


@dataclass(frozen=True)
class Alert:
    name: str
    severity: str
    expr: str
    summary: str
    action: str
    wait: str = "0s"


def newly_seen(incident):
    """True for five minutes from the scrape that first shows a new time of the incident.

    Unlike a counter's increase, this needs no earlier sample. So it also holds for a stream that
    is new, that is exported only because of the incident, or that could not be scraped for a while.
    """
    metric = f"stream_dre_last_{incident}_timestamp_seconds"
    latest = f"max_over_time({metric}[5m])"
    known = f"max_over_time({metric}[{ALERT_SECONDS:.0f}s] offset 5m)"
    return f"({latest} > 0 > time() - {ALERT_SECONDS:.0f} unless {latest} <= {known})"


CHANGED = f"{newly_seen('change')} or increase(stream_dre_changes_total[5m]) > 0"
SILENT = "time() - stream_dre_silent_after_timestamp_seconds > 0"

ALERTS = (
    Alert(
        "StreamDreChange",
        "critical",
        CHANGED,
        "{{ $labels.stream }} has changed",
        "See on the stream's dashboard which channels moved, and inspect that equipment. "
        "If the change was planned and the reference is fixed, accept it as the new normal.",
    ),
    Alert(
        "StreamDreOutlierBurst",
        "warning",
        newly_seen("burst"),
        "{{ $labels.stream }} has a burst of outliers",
        "Read the stream's outlier events for the channels to blame, and check those sensors "
        "and their wiring.",
    ),
    Alert(
        "StreamDreSilent",
        "critical",
        SILENT,
        "{{ $labels.stream }} has stopped sending",
        "Check the sensor, its gateway and the broker. If the stream is retired, delete it.",
        wait="1m",
    ),
    Alert(
        "StreamDreRejectedInput",
        "warning",
        f"{newly_seen('rejection')} "
        "or sum without (reason) (increase(stream_dre_rejected_total[5m])) > 0",
        "Input for {{ $labels.stream }} is being rejected",
        "Find the reason in stream_dre_rejected_total, then correct the sender's format or clock.",
    ),
    Alert(
        "StreamDreRefusedInput",
        "warning",
        "increase(stream_dre_refused_total[5m]) > 0",
        "{{ $labels.instance }} refuses input: {{ $labels.reason }}",
        "Read the sidecar's log for the cause, then correct the sender or raise the limit.",
    ),
    Alert(
        "StreamDreModelDegrading",
        "warning",
        newly_seen("degraded"),
        "The model of {{ $labels.stream }} has twice its usual error",
        "Do not rely on its predictions for now. Check the labels, and see on the stream's "
        "dashboard whether the inputs or the relation moved.",
    ),
    Alert(
        "StreamDreDown",
        "critical",
        'up{job=~"stream.dre.*"} == 0 '
        "or (up == 0 and on (job, instance) max_over_time(stream_dre_streams[1d])) "
        "or on () absent(stream_dre_streams)",
        "The sidecar cannot be scraped, so nothing is being watched",
        "Read its log for why it stopped, and start it again on the same state folder.",
        wait="1m",
    ),
    Alert(
        "StreamDreStorageFailing",
        "critical",
        "stream_dre_storage_failing == 1",
        "{{ $labels.instance }} cannot write its state",
        "Free space on the state folder's disk, or make it writable again.",
    ),
    Alert(
        "StreamDreBrokerLost",
        "critical",
        "stream_dre_mqtt_connected == 0",
        "{{ $labels.instance }} has lost its MQTT broker",
        "Check the broker, and read the sidecar's log for refused credentials or certificates.",
        wait="1m",
    ),
)


def _notice(alert):
    return {
        "for": alert.wait,
        "labels": {"severity": alert.severity},
        "annotations": {"summary": alert.summary, "description": alert.action},
    }


def for_prometheus():
    rules = [{"alert": alert.name, "expr": alert.expr, **_notice(alert)} for alert in ALERTS]
    return {"groups": [{"name": "stream-dre", "rules": rules}]}


def for_grafana():
    group = {"orgId": 1, "name": "stream-dre", "folder": "stream-dre", "interval": "30s"}
    return {"apiVersion": 1, "groups": [group | {"rules": list(map(_grafana_rule, ALERTS))}]}


def _grafana_rule(alert):
    query = {"refId": "A", "expr": alert.expr, "instant": True, "range": False}
    # The query returns only the series that fire, and none of their values is negative.
    any_series = {
        "refId": "B",
        "type": "threshold",
        "expression": "A",
        "conditions": [{"evaluator": {"type": "gt", "params": [-1]}}],
    }
    return {
        "uid": alert.name,
        "title": alert.name,
        "condition": "B",
        "data": [
            {
                "refId": model["refId"],
                "datasourceUid": source,
                "relativeTimeRange": {"from": 600, "to": 0},
                "model": model,
            }
            for source, model in ((DATASOURCE_UID, query), ("__expr__", any_series))
        ],
        "noDataState": "OK",
        "execErrState": "Error",
        **_notice(alert),
    }
