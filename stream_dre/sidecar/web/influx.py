"""What a client of InfluxDB 1 or 2 expects of the server that it writes to."""

from typing import Any

from aiohttp import web

from stream_dre import __version__
from stream_dre.sidecar.web.answers import HARMLESS, Refusal, reply

WRITE_ROUTES = ("/write", "/api/v2/write")

_TIME_UNITS = {"n": "ns", "u": "us", "µ": "us"} | {u: u for u in ("ns", "us", "ms", "s", "m", "h")}
_CODES = {401: "unauthorized", 403: "forbidden", 413: "request too large", 503: "unavailable"}
_VERSION = {"X-Influxdb-Version": f"stream-dre {__version__}"}
# Telegraf's v1 output drops a batch at any 4xx, and both its outputs send it again at a 503. One
# that is refused for lack of room must not come again: it would hold up every batch behind it.
_STATUSES = {408: 503, 507: 503, 429: 422}


def add_greetings(router: web.UrlDispatcher) -> None:
    """The routes that clients call before they write."""
    router.add_get("/ping", _ping)
    router.add_get("/health", _health)
    router.add_get("/query", _query)
    router.add_post("/query", _query)


def time_unit(request: web.Request) -> str | None:
    """With no precision the unit is told from the size, which gives nanoseconds for nanoseconds."""
    if not (precision := request.query.get("precision")):
        return None
    if precision not in _TIME_UNITS:
        message = f"precision is one of {', '.join(_TIME_UNITS)}, not {precision!r}"
        raise Refusal(400, "malformed", message)
    return _TIME_UNITS[precision]


def answer(ours: dict[str, Any], status: int) -> web.Response:
    """Success is 204 and nothing else: Telegraf's v1 output sends a batch again after a 200."""
    lost = sum(n for reason, n in ours.get("reasons", {}).items() if reason not in HARMLESS)
    if not lost:
        return web.Response(status=204, headers=_VERSION)
    if status != 200:
        return failure(Refusal(status, None, ours["error"]))
    cause = ours.get("problems", list(ours["reasons"]))[0]
    return failure(Refusal(400, None, f"partial write: {cause}; dropped={lost}"))


def failure(refusal: Refusal) -> web.Response:
    """Version 1 reads `error`, and version 2 `code` and `message`."""
    status = _STATUSES.get(refusal.status, refusal.status)
    content = {
        "error": str(refusal),
        "code": _CODES.get(status, "invalid"),
        "message": str(refusal),
    }
    return reply(content, status, refusal.headers)


async def _ping(request: web.Request) -> web.Response:
    return web.Response(status=204, headers=_VERSION)


async def _health(request: web.Request) -> web.Response:
    return reply({"name": "stream-dre", "status": "pass", "version": __version__})


async def _query(request: web.Request) -> web.Response:
    """There are no databases, so creating one succeeds at once."""
    query = str(request.query.get("q") or (await request.post()).get("q"))
    if query.upper().split()[:2] != ["CREATE", "DATABASE"]:
        raise Refusal(400, None, "the sidecar takes InfluxDB's writes, but answers no queries")
    return reply({"results": [{"statement_id": 0}]})
