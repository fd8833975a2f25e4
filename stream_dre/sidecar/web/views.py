"""The HTTP routes that read: metrics, health, streams, incidents and events."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson
from aiohttp import web

from stream_dre import metrics
from stream_dre._times import iso_utc
from stream_dre.fleet import Situation
from stream_dre.incidents import Incident
from stream_dre.monitor import Monitor
from stream_dre.report.events import closing_event, page_event
from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.notify.events import EVENTS_KEPT
from stream_dre.sidecar.web.answers import Refusal, reply
from stream_dre.sidecar.web.control import Control, NotFound

_ROUTES = {
    "POST /v1/streams/{name}": "send rows as JSON, JSON Lines or CSV",
    "POST /v1/streams": "send rows that name their streams",
    "POST /write, /api/v2/write": "send line protocol, as to InfluxDB",
    "GET /v1/streams": "list the streams",
    "GET /v1/streams/{name}": "a stream's state",
    "GET /v1/settings/{name}": "a stream's settings",
    "PATCH /v1/streams/{name}": "change page_interval, rules, maintenance and the like",
    "DELETE /v1/streams/{name}": "forget a stream",
    "POST /v1/streams/{name}/accept": "take the present as the new normal",
    "GET /v1/incidents?stream=": "open and recent incidents",
    "POST /v1/incidents/{name}/{number}": 'give a {"verdict": "normal"} or "real"',
    "GET /v1/situations": "open and recent situations, with their incidents",
    "POST /v1/situations/{number}": "give a verdict for all its incidents",
    "POST, DELETE /v1/situations/{number}/maintenance": "maintenance for all its streams",
    "POST, DELETE /v1/maintenance/{name}": 'declare maintenance {"for": "2h"}, or end it',
    "GET /v1/events?stream=&event=&after=&limit=": "recent events",
    "GET /metrics, /healthz, /readyz": "for Prometheus and for probes",
}


class Views:
    def __init__(
        self, dispatcher: Dispatcher, control: Control, render_metrics: Callable[[], bytes]
    ) -> None:
        self._dispatcher = dispatcher
        self._control = control
        self._render_metrics = render_metrics
        self._renderer = ThreadPoolExecutor(1, "metrics")
        self.is_ready = False

    def add_to(self, router: web.UrlDispatcher) -> None:
        router.add_get("/v1", self._index)
        router.add_get("/healthz", self._health)
        router.add_get("/readyz", self._readiness)
        router.add_get("/metrics", self._metrics)
        router.add_get("/v1/events", self._events)
        router.add_get("/v1/incidents", self._incidents)
        router.add_get("/v1/situations", self._situations)
        router.add_get("/v1/streams", self._streams)
        router.add_get("/v1/streams/{name:.+}", self._stream)
        router.add_get("/v1/settings/{name:.+}", self._settings)

    def close(self) -> None:
        self._renderer.shutdown()

    async def _index(self, request: web.Request) -> web.Response:
        return reply(_ROUTES)

    async def _health(self, request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _readiness(self, request: web.Request) -> web.Response:
        if self.is_ready:
            return web.Response(text="ready\n")
        return web.Response(text="not ready\n", status=503)

    async def _metrics(self, request: web.Request) -> web.Response:
        await self._control.streams()
        loop = asyncio.get_running_loop()
        body = await loop.run_in_executor(self._renderer, self._render_metrics)
        return web.Response(body=body, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def _streams(self, request: web.Request) -> web.Response:
        await self._dispatcher.catch_up()
        summaries = [
            {
                "stream": name,
                "rows": monitor.rows,
                "incidents": monitor.tally.incidents,
                "changes": monitor.tally.changes,
                "outliers": monitor.tally.outliers,
                "rejected": sum(monitor.tally.rejected.values()),
            }
            for name, monitor in sorted(self._dispatcher.fleet.monitors.items())
        ]
        return reply({"streams": summaries, "silent": sorted(self._control.silent)})

    async def _stream(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        state = {"stream": name, **(await self._monitor(name)).status()}
        if since := self._control.silent.get(name):
            state["silent_since"] = iso_utc(since)
        return reply(state)

    async def _settings(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        settings = (await self._monitor(name))._parameters()
        overrides = self._dispatcher.fleet.overrides.get(name, {})
        return reply({"stream": name, "settings": settings, "set_over_http": overrides})

    async def _incidents(self, request: web.Request) -> web.Response:
        _check_filters(request, "stream")
        if (name := request.query.get("stream")) is None:
            await self._dispatcher.catch_up()
            still_open, resolved, _ = await self._control.incidents()
        else:
            incidents = (await self._monitor(name)).incidents[::-1]
            still_open = [(name, each) for each in incidents if each.how is None]
            resolved = [(name, each) for each in incidents if each.how is not None]
        groups = {"open": still_open, "resolved": resolved}
        return reply({key: [_described(*each) for each in group] for key, group in groups.items()})

    async def _situations(self, request: web.Request) -> web.Response:
        await self._control.streams()
        pager = self._control.pager
        groups = {"open": pager.situations.open.values(), "ended": pager.ended.values()}
        return reply(
            {key: list(map(self._situation, reversed(own))) for key, own in groups.items()}
        )

    def _situation(self, situation: Situation) -> dict[str, Any]:
        told = self._control.pager.situations.describe(situation)
        return {
            "situation": situation.number,
            "pages": situation.pages,
            "time": iso_utc(told.time) if situation.pages else None,
            "streams": told.streams,
            "summary": told.summary,
            "incidents": [
                {"stream": each.stream, "incident": each.incident or None, "open": each.is_open}
                for each in situation.members.values()
            ],
        }

    async def _events(self, request: web.Request) -> web.Response:
        _check_filters(request, "stream", "event", "after", "limit")
        query = request.query
        try:
            after, limit = int(query.get("after", 0)), int(query.get("limit", EVENTS_KEPT))
        except ValueError:
            raise Refusal(400, None, "after and limit must be whole numbers") from None
        stream, kind = query.get("stream"), query.get("event")
        await self._dispatcher.catch_up(stream)
        found = [
            orjson.Fragment(each.text)
            for each in self._dispatcher.events.recent
            if each.id > after and stream in (None, each.stream) and kind in (None, each.kind)
        ]
        limit = max(0, min(limit, len(found)))
        return reply({"events": found[:limit] if "after" in query else found[len(found) - limit :]})

    async def _monitor(self, name: str) -> Monitor:
        if (monitor := await self._control.stream(name)) is None:
            raise NotFound.stream(name)
        return monitor


def _check_filters(request: web.Request, *known: str) -> None:
    for unknown in request.query.keys() - known:
        raise Refusal(400, None, f"{unknown!r} is not one of the filters: {', '.join(known)}")


def _described(stream: str, incident: Incident) -> dict[str, Any]:
    fields = {"stream": stream, **page_event(incident).to_dict(), "verdict": incident.verdict}
    del fields["event"]
    if incident.how:
        end = closing_event(incident).to_dict()
        fields |= {"resolved_row": end["row"], "resolved_time": end["time"], "how": incident.how}
        fields |= {name: end[name] for name in ("ended_row", "ended_time")}
    return fields
