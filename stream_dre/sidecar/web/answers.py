"""JSON answers, and the refusals that become them."""

from collections.abc import Mapping
from typing import Any

import orjson
from aiohttp import HttpVersion11, web

# Reasons for which a row is not watched, though its sender did nothing wrong.
HARMLESS = frozenset({"duplicate", "unmatched_label", "no_reading"})


class Refusal(Exception):
    """A request is turned down. `reason` is the label under which that is counted, if it is."""

    def __init__(
        self,
        status: int,
        reason: str | None,
        message: str,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.reason, self.headers = status, reason, headers


def overloaded(message: str) -> Refusal:
    return Refusal(503, "overloaded", message, {"Retry-After": "1"})


def reply(
    content: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> web.Response:
    body = orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)
    return web.Response(body=body, status=status, content_type="application/json", headers=headers)


class SameReply(web.StreamResponse):
    """A 200 that is encoded once, for any number of requests on lasting HTTP/1.1 connections."""

    keep_alive = True

    def __init__(self, content: Any) -> None:
        super().__init__()
        body = orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE)
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        self._encoded = head % len(body) + body

    @staticmethod
    def suits(request: web.BaseRequest) -> bool:
        return request.keep_alive and request.version == HttpVersion11

    async def prepare(self, request: web.BaseRequest) -> None:
        if (transport := request.transport) and not transport.is_closing():
            transport.write(self._encoded)

    async def write_eof(self, data: bytes = b"") -> None:
        pass


def utf8(text: str) -> bytes:
    """The bytes of a header, as they were sent."""
    return text.encode(errors="surrogateescape")
