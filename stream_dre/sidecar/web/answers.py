"""JSON answers, and the refusals that become them."""

from collections.abc import Mapping
from typing import Any

import orjson
from aiohttp import web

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


def utf8(text: str) -> bytes:
    """The bytes of a header, as they were sent."""
    return text.encode(errors="surrogateescape")
