"""The HTTP routes that write, with their guards and limits."""

import asyncio
import contextlib
import dataclasses
import hashlib
import hmac
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from stream_dre.readers import InputError, Parsed, ReadOptions, parse
from stream_dre.sidecar.admission import BAD_NAME, is_stream_name
from stream_dre.sidecar.dispatcher import Dispatcher, Outcome
from stream_dre.sidecar.record import Record
from stream_dre.sidecar.store import StorageError
from stream_dre.sidecar.views import no_such_stream, reply

Handler = Callable[[web.Request], Awaitable[web.Response]]

_MOST_REQUESTS = 1024
# The bodies in hand may add up to this many of the largest, or of this size if that is more.
_MOST_BODIES, _LEAST_BODY = 4, 1 << 20
_BODY_SECONDS = 60
# Smaller bodies are parsed in less time than it takes to hand them to a thread.
_SMALL_BODY = 1 << 18
_FORMATS = {
    "application/json": "json",
    "application/jsonl": "jsonl",
    "application/x-ndjson": "jsonl",
    "text/csv": "csv",
}
_HARMLESS = {"duplicate", "late", "unmatched_label", "no_reading"}


class _Refusal(Exception):
    def __init__(self, status: int, reason: str, message: str, **headers: str) -> None:
        self.reason = reason
        self.response = reply({"error": message}, status, **headers)


def _overloaded(message: str) -> _Refusal:
    return _Refusal(503, "overloaded", message, **{"Retry-After": "1"})


class Intake:
    def __init__(self, dispatcher: Dispatcher, restored: asyncio.Event) -> None:
        self._dispatcher = dispatcher
        self._restored = restored
        self._max_body = dispatcher.settings.max_body
        self._token = _utf8(dispatcher.settings.token or "")
        self._parser = ThreadPoolExecutor(1, "parser")
        self._requests = 0
        self._free_bytes = _MOST_BODIES * max(self._max_body, _LEAST_BODY)
        self._keys_in_hand: set[str] = set()

    def add_to(self, router: web.UrlDispatcher) -> None:
        router.add_post("/v1/streams", self._guarded(self._post))
        router.add_post("/v1/streams/{name:.+}/accept", self._guarded(self._accept))
        router.add_post("/v1/streams/{name:.+}", self._guarded(self._post))
        router.add_delete("/v1/streams/{name:.+}", self._guarded(self._delete))

    def close(self) -> None:
        self._parser.shutdown()

    def _guarded(self, handler: Handler) -> Handler:
        async def guarded(request: web.Request) -> web.Response:
            self._requests += 1
            try:
                self._authorize(request)
                if self._requests > _MOST_REQUESTS:
                    raise _overloaded(f"{_MOST_REQUESTS} requests are waiting; send it again")
                await self._restored.wait()
                return await handler(request)
            except StorageError as error:
                self._dispatcher.fleet.refused["storage"] += 1
                return reply({"error": f"not stored: {error}"}, 507, **{"Retry-After": "5"})
            except _Refusal as refusal:
                self._dispatcher.fleet.refused[refusal.reason] += 1
                return refusal.response
            finally:
                self._requests -= 1

        return guarded

    def _authorize(self, request: web.Request) -> None:
        if self._token:
            scheme, _, token = request.headers.get("Authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(_utf8(token), self._token):
                message = "writing needs the header 'Authorization: Bearer TOKEN'"
                raise _Refusal(401, "unauthorized", message, **{"WWW-Authenticate": "Bearer"})
        elif "Origin" in request.headers:
            # Any web page that is open on this machine can reach its loopback address.
            raise _Refusal(403, "unauthorized", "web pages may write only if a token is set")

    async def _accept(self, request: web.Request) -> web.Response:
        if request.body_exists and request.content_length != 0:
            message = "accept takes no body; for a stream whose name ends so, write %2Faccept"
            raise _Refusal(400, "malformed", message)
        return await self._command(request.match_info["name"], "accept")

    async def _delete(self, request: web.Request) -> web.Response:
        return await self._command(request.match_info["name"], "delete")

    async def _command(self, name: str, command: str) -> web.Response:
        if name not in self._dispatcher.fleet.monitors:
            return no_such_stream(name)
        await self._dispatcher.submit(Record(commands=[(name, command)]))
        return reply({"stream": name, "done": command})

    async def _post(self, request: web.Request) -> web.Response:
        name = request.match_info.get("name")
        if name is not None and not is_stream_name(name):
            raise _Refusal(400, "bad_name", BAD_NAME)
        if request.content_type.startswith("multipart/"):
            raise _Refusal(415, "malformed", "send the file as the body: curl --data-binary @FILE")
        if not (given := request.headers.get("Idempotency-Key")):
            return await self._take_rows(request, name, None)
        key = hashlib.blake2b(_utf8(f"{name}\n{given}"), digest_size=12).hexdigest()
        if self._dispatcher.receipts.get("http", key):
            return reply({"accepted": 0, "rejected": 0, "repeated": True})
        if key in self._keys_in_hand:
            raise _overloaded("a request with this Idempotency-Key is still in hand")
        self._keys_in_hand.add(key)
        try:
            return await self._take_rows(request, name, key)
        finally:
            self._keys_in_hand.remove(key)

    async def _take_rows(
        self, request: web.Request, name: str | None, key: str | None
    ) -> web.Response:
        body = bytearray()
        try:
            await self._read(request, body)
            parsed = await self._parse(bytes(body), _FORMATS.get(request.content_type), name)
            record = self._dispatcher.admission.record(parsed, name)
            if key and record.batches:
                record.receipts = {"http": {key: 1}}
            return _answer(await self._dispatcher.submit(record), parsed)
        except _Refusal as refusal:
            if name is None or refusal.reason == "overloaded":
                raise
            await self._dispatcher.submit(Record(rejected=[(name, refusal.reason, 1)]))
            return refusal.response
        finally:
            self._free_bytes += len(body)

    async def _read(self, request: web.Request, body: bytearray) -> None:
        size = request.content_length or 0
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                while size <= self._max_body and (chunk := await request.content.readany()):
                    body += chunk
                    size = max(size, len(body))
                    self._free_bytes -= len(chunk)
                    if self._free_bytes < 0 and size <= self._max_body:
                        raise _overloaded("too many bodies are waiting; send it again")
        except TimeoutError:
            raise _Refusal(408, "malformed", f"the body took over {_BODY_SECONDS} s") from None
        except (ConnectionError, web.RequestPayloadError) as error:
            raise _Refusal(400, "malformed", f"the body cannot be read: {error}") from None
        if size > self._max_body:
            message = f"a body has at most {self._max_body:,} bytes (max_body); send it in parts"
            raise _Refusal(413, "too_large", message)

    async def _parse(self, body: bytes, format: str | None, name: str | None) -> Parsed:
        options = self._dispatcher.admission.read_options(name)
        try:
            if len(body) <= _SMALL_BODY:
                return _parse_body(body, format, options, name)
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(
                self._parser, _parse_body, body, format, options, name
            )
        except InputError as error:
            raise _Refusal(400, "malformed", str(error)) from None


def _parse_body(body: bytes, format: str | None, options: ReadOptions, name: str | None) -> Parsed:
    if name is not None and options.stream_column:
        # The address names the stream of a body that lacks the column.
        with contextlib.suppress(InputError):
            if (parsed := parse(body, format, options)).rows:
                return parsed
        options = dataclasses.replace(options, stream_column=None)
    return parse(body, format, options)


def _answer(outcome: Outcome, parsed: Parsed) -> web.Response:
    accepted, rejected = outcome
    answer: dict[str, object] = {"accepted": accepted, "rejected": rejected.total()}
    if rejected:
        answer["reasons"] = dict(rejected)
    if parsed.problems:
        answer["problems"] = parsed.problems
    if parsed.blanked:
        answer["blanked"] = [
            {"column": column, "reason": reason, "cells": cells}
            for (reason, column), cells in parsed.blanked.most_common(10)
        ]
    # A row that was sent twice is no reason to send it a third time.
    if accepted or not rejected or (parsed.rows and rejected.keys() & _HARMLESS):
        return reply(answer)
    if "too_many_streams" in rejected:
        return reply({"error": "the sidecar holds max_streams streams already", **answer}, 429)
    if "no_stream" in rejected:
        error = "the rows name no stream: post to /v1/streams/NAME, or set stream_column"
    elif parsed.rows and "too_large" in rejected:
        error = "the rows would give the stream more channels than max_channels"
    else:
        error = parsed.problems[0] if parsed.problems else "no row could be used"
    return reply({"error": error, **answer}, 400)


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
