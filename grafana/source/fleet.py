"""The overview of all streams."""

from grafana.source.alerts import CHANGED, OPEN, SILENT, newly_seen
from grafana.source.panels import board, finish, graph, number, stream_list


def _streams_where(condition):
    return f"count({condition}) or vector(0)"


def _rate(counter, by=""):
    return f"sum{by} (rate(stream_dre_{counter}_total[$__rate_interval]))"


PANELS = (
    stream_list(
        "Open situations",
        "One row for each page, under the stream where it most likely began. "
        "Severity is that stream's, in widths of its usual range, when it paged.",
        OPEN,
        "Severity",
        by="stream, incident, summary",
        span=24,
    ),
    number(
        "In an incident",
        "Streams with an open incident, paged or under the fleet's budget.",
        _streams_where("stream_dre_incident_open == 1"),
        alarming=True,
    ),
    number("Silent", "Streams that stopped sending.", _streams_where(SILENT), alarming=True),
    number(
        "Degraded models",
        "Streams whose model has twice its usual error.",
        _streams_where(newly_seen("degraded")),
        alarming=True,
    ),
    number("Changed", "Streams with a change in the last five minutes.", _streams_where(CHANGED)),
    number("Streams", "Streams that are being watched.", "sum(stream_dre_streams)"),
    number(
        "In full detail",
        "In a large fleet only the worst streams have graphs of their own. All raise alerts.",
        "sum(stream_dre_detailed_streams)",
    ),
    stream_list(
        "Latest changes",
        "Each stream's last change.",
        "(time() - (max_over_time(stream_dre_last_change_timestamp_seconds[$__range]) > 0)) / 60",
        "Minutes ago",
        highest_first=False,
    ),
    stream_list(
        "Closest to an incident",
        "The highest incident score of the last minutes. A score of 1 pages.",
        "stream_dre_incident_score_peak",
        "Score",
    ),
    stream_list(
        "Overdue",
        "Silent streams, and by how long they passed their limit.",
        f"({SILENT}) / 60",
        "Minutes",
    ),
    graph(
        "Highest incident scores",
        "The five highest at each moment, with peaks between scrapes held.",
        {"{{stream}}": "topk(5, max_over_time(stream_dre_incident_score_peak[$__rate_interval]))"},
    ),
    graph(
        "Events a minute",
        "Over all streams.",
        {
            "incidents": f"60 * {_rate('fleet_incidents')}",
            "changes": f"60 * {_rate('fleet_changes')}",
            "outliers": f"60 * {_rate('fleet_outliers')}",
        },
    ),
    graph("Rows a second", "Rows watched.", {"rows": _rate("fleet_samples")}, span=8),
    graph(
        "Lost input a second",
        "Rejected by a stream, or refused before it reached one.",
        {
            "rejected: {{reason}}": _rate("fleet_rejected", " by (reason)"),
            "refused: {{reason}}": _rate("refused", " by (reason)"),
        },
        span=8,
    ),
    graph(
        "Backlog",
        "Rows that wait in each sidecar.",
        {"{{instance}}": "max_over_time(stream_dre_backlog_rows[$__rate_interval])"},
        span=8,
    ),
)


def build():
    fleet = board("stream-dre: fleet", "stream-dre-fleet")
    for identifier, panel in enumerate(PANELS, start=1):
        fleet.with_panel(panel.id(identifier))
    return finish(fleet)
