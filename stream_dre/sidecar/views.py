"""The HTTP routes that read: metrics, health, streams and events."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson
from aiohttp import web

from stream_dre import metrics
from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.events import KEPT

# Seconds for which a scrape waits for rows that are acknowledged but not yet watched.
_SCRAPE_PATIENCE = 0.2
_ROUTES = {
    "POST /v1/streams/{name}": "send rows as JSON, JSON Lines or CSV",
    "POST /v1/streams": "send rows that name their streams",
    "POST /v1/streams/{name}/accept": "take the present as the new normal",
    "DELETE /v1/streams/{name}": "forget a stream",
    "GET /v1/streams": "list the streams",
    "GET /v1/streams/{name}": "a stream's state",
    "GET /v1/events?stream=&event=&after=&limit=": "recent events",
    "GET /metrics, /healthz, /readyz": "for Prometheus and for probes",
}


def reply(content: Any, status: int = 200, **headers: str) -> web.Response:
    body = orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)
    return web.Response(body=body, status=status, content_type="application/json", headers=headers)


def no_such_stream(name: str) -> web.Response:
    return reply({"error": f"there is no stream {name!r}"}, 404)


class Views:
    def __init__(self, dispatcher: Dispatcher, render_metrics: Callable[[], bytes]) -> None:
        self._dispatcher = dispatcher
        self._render_metrics = render_metrics
        self._renderer = ThreadPoolExecutor(1, "metrics")
        # Half-restored counters would look like a reset, so views of the state wait for this.
        self.restored = asyncio.Event()
        self.is_ready = False

    def add_to(self, router: web.UrlDispatcher) -> None:
        router.add_get("/", self._index)
        router.add_get("/healthz", self._health)
        router.add_get("/readyz", self._readiness)
        router.add_get("/metrics", self._metrics)
        router.add_get("/v1/events", self._events)
        router.add_get("/v1/streams", self._streams)
        router.add_get("/v1/streams/{name:.+}", self._stream)

    def close(self) -> None:
        self._renderer.shutdown()

    async def _up_to_date(self) -> None:
        await self.restored.wait()
        await self._dispatcher.catch_up()

    async def _index(self, request: web.Request) -> web.Response:
        return reply(_ROUTES)

    async def _health(self, request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _readiness(self, request: web.Request) -> web.Response:
        if self.is_ready:
            return web.Response(text="ready\n")
        return web.Response(text="not ready\n", status=503)

    async def _metrics(self, request: web.Request) -> web.Response:
        await self.restored.wait()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._dispatcher.catch_up(), _SCRAPE_PATIENCE)
        loop = asyncio.get_running_loop()
        body = await loop.run_in_executor(self._renderer, self._render_metrics)
        return web.Response(body=body, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def _streams(self, request: web.Request) -> web.Response:
        await self._up_to_date()
        summaries = [
            {
                "stream": name,
                "rows": monitor.rows,
                "changes": monitor.tally.changes,
                "outliers": monitor.tally.outliers,
                "rejected": sum(monitor.tally.rejected.values()),
            }
            for name, monitor in sorted(self._dispatcher.fleet.monitors.items())
        ]
        return reply({"streams": summaries})

    async def _stream(self, request: web.Request) -> web.Response:
        await self._up_to_date()
        name = request.match_info["name"]
        if (monitor := self._dispatcher.fleet.monitors.get(name)) is None:
            return no_such_stream(name)
        return reply({"stream": name, **monitor.status()})

    async def _events(self, request: web.Request) -> web.Response:
        await self._up_to_date()
        query = request.query
        if unknown := set(query) - {"stream", "event", "after", "limit"}:
            return reply({"error": f"{unknown.pop()!r} is not stream, event, after or limit"}, 400)
        try:
            after, limit = int(query.get("after", 0)), int(query.get("limit", KEPT))
        except ValueError:
            return reply({"error": "after and limit must be whole numbers"}, 400)
        stream, kind = query.get("stream"), query.get("event")
        found = [
            orjson.Fragment(each.text)
            for each in self._dispatcher.events.recent
            if each.id > after and stream in (None, each.stream) and kind in (None, each.kind)
        ]
        limit = max(0, min(limit, len(found)))
        return reply({"events": found[:limit] if "after" in query else found[len(found) - limit :]})
