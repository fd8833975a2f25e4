"""Who calls whom, from a table or from Prometheus."""

import contextlib
from pathlib import Path

from stream_dre._durations import HOUR, MINUTE
from stream_dre.backtest.sheets import find_sheet
from stream_dre.fleet import Situations
from stream_dre.readers import InputError
from stream_dre.readers.formats.decoding import Decoder
from stream_dre.readers.prometheus.client import Refused, Server, Unavailable
from stream_dre.sidecar.settings import Settings

# Ours, those of OpenTelemetry's service graph, and Istio's.
_CALLERS = "caller", "client", "source_workload"
_CALLEES = "callee", "server", "destination_workload"

Pairs = list[tuple[str, str]]


def is_query(settings: Settings) -> bool:
    return bool(settings.prometheus) and not (settings.calls or ".csv").endswith((".csv", ".tsv"))


def new_situations(settings: Settings, calls: Pairs) -> Situations:
    return Situations(settings.fleet_page_interval, calls, settings.route_by or ("team",))


def read_calls(settings: Settings) -> Pairs:
    """The pairs in the table, if the settings name one."""
    if not settings.calls or is_query(settings):
        return []
    try:
        text = Decoder(None).decode(Path(settings.calls).read_bytes(), final=True)
        sheet = find_sheet(text, _CALLERS)
        if not sheet or not (callees := sheet.columns(_CALLEES)):
            raise InputError("a table of calls needs the columns caller and callee")
        callers = sheet.columns(_CALLERS)
        pairs = [(row[callers[0]], row[callees[0]]) for row in sheet.rows]
        for line, pair in zip(sheet.lines, pairs, strict=True):
            if not all(pair):
                raise InputError(f"line {line} lacks its caller or its callee")
    except InputError as error:
        raise InputError(f"{settings.calls}: {error}") from None
    return pairs


def ask_for_calls(server: Server, query: str) -> Pairs:
    """The pairs in the labels of the series that the query gave in the last hour."""
    with contextlib.closing(server):
        now = server.now()
        found, _, is_partial = server.query_range(query, now - HOUR, now, 5 * MINUTE)
    if is_partial:
        raise Unavailable(f"{server.name} gave only a part of the calls")
    pairs = [
        (series.labels[caller], series.labels[callee])
        for series in found
        for caller, callee in zip(_CALLERS, _CALLEES, strict=True)
        if {caller, callee} <= series.labels.keys()
    ]
    if found and not pairs:
        raise Refused("the series of --calls need the labels caller and callee")
    return pairs
