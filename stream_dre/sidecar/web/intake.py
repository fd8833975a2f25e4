"""The HTTP routes that take rows."""

import asyncio
import contextlib
import dataclasses
import functools
import hashlib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aiohttp import web

from stream_dre.readers import InputError, Parsed, ReadOptions
from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.storage.record import Record
from stream_dre.sidecar.streams.admission import BAD_NAME, NO_PLACE, is_stream_name
from stream_dre.sidecar.streams.job import Job
from stream_dre.sidecar.streams.regroup import in_time_order
from stream_dre.sidecar.web import influx
from stream_dre.sidecar.web.answers import HARMLESS, Refusal, overloaded, reply, utf8
from stream_dre.sidecar.web.bodies import MOST_BODIES, Bodies

# With this many requests waiting, only a stream that has none may add one.
_MOST_REQUESTS = 1024
# Smaller bodies are parsed in less time than the event loop may be kept from answering.
_SMALL_BODY = 1 << 16
# The answer to a request for more streams than this does not wait until its rows are watched.
_FEW_STREAMS = 16
_FORMATS = {
    "application/json": "json",
    "application/jsonl": "jsonl",
    "application/x-ndjson": "jsonl",
    "text/csv": "csv",
}
_SENDERS_FAULTS = ("malformed", "too_large")
_REPEATED = {"accepted": 0, "rejected": 0, "repeated": True}

Answer = tuple[dict[str, Any], int]


class Intake:
    def __init__(self, dispatcher: Dispatcher, bodies: Bodies) -> None:
        self._dispatcher = dispatcher
        self._admission = dispatcher.admission
        self._bodies = bodies
        self._parsers = ThreadPoolExecutor(MOST_BODIES + 1, "parser")
        self._requests = 0
        self._requests_of: Counter[str | None] = Counter()
        self._keys_in_hand: set[str | None] = set()

    def add_to(self, router: web.UrlDispatcher) -> None:
        router.add_post("/v1/streams", self._post)
        router.add_post("/v1/streams/{name:.+}", self._post)
        for path in influx.WRITE_ROUTES:
            router.add_post(path, self._post_points)

    def close(self) -> None:
        self._parsers.shutdown()

    async def _post(self, request: web.Request) -> web.Response:
        name = request.match_info.get("name")
        if name is not None and not is_stream_name(name):
            raise Refusal(400, "bad_name", BAD_NAME)
        format = _format_of(request.headers.get("Content-Type", ""))
        options = self._admission.read_options(name)
        return reply(*await self._take(request, name, format, options))

    async def _post_points(self, request: web.Request) -> web.Response:
        options = self._admission.read_options(None)
        options = dataclasses.replace(options, time_unit=influx.time_unit(request))
        return influx.answer(*await self._take(request, None, "influx", options))

    async def _take(
        self, request: web.Request, name: str | None, format: str | None, options: ReadOptions
    ) -> Answer:
        key = None
        if given := request.headers.get("Idempotency-Key"):
            key = hashlib.blake2b(utf8(f"{name}\n{given}"), digest_size=12).hexdigest()
            if self._dispatcher.receipts.get("http", key):
                return _REPEATED, 200
            if key in self._keys_in_hand:
                raise overloaded("a request with this Idempotency-Key is still in hand")
            self._keys_in_hand.add(key)
        body = b""
        try:
            body = await self._bodies.read(request)
            with self._in_hand(name):
                return await self._take_body(body, name, format, options, key)
        except Refusal as refusal:
            if name in self._dispatcher.capacity.shares and refusal.reason in _SENDERS_FAULTS:
                await self._dispatcher.submit(Record(rejected=[(name, refusal.reason, 1)]))
                refusal.reason = None
            raise
        finally:
            self._bodies.release(body)
            self._keys_in_hand.discard(key)

    @contextlib.contextmanager
    def _in_hand(self, name: str | None) -> Iterator[None]:
        if self._requests >= _MOST_REQUESTS and name in self._requests_of:
            raise overloaded(f"{_MOST_REQUESTS} requests are waiting; send it again")
        self._requests += 1
        self._requests_of[name] += 1
        try:
            yield
        finally:
            self._requests -= 1
            self._requests_of[name] -= 1
            if not self._requests_of[name]:
                del self._requests_of[name]

    async def _take_body(
        self,
        body: bytes,
        name: str | None,
        format: str | None,
        options: ReadOptions,
        key: str | None,
    ) -> Answer:
        def read() -> tuple[Parsed, Record]:
            try:
                parsed = self._admission.reader.read(body, format, options, name)
            except InputError as error:
                raise Refusal(400, "malformed", str(error)) from None
            parsed.batches = in_time_order(parsed.batches)
            return parsed, self._admission.record(parsed, name)

        if len(body) <= _SMALL_BODY:
            parsed, record = read()
        else:
            parsed, record = await asyncio.get_running_loop().run_in_executor(self._parsers, read)
        if key and record.batches:
            record.receipts = {"http": {key: True}}
        wants_outcome = len(record.streams()) <= _FEW_STREAMS
        job = await self._dispatcher.submit(record, wants_outcome)
        return _answer(parsed, record, job if wants_outcome and job else Job())


@functools.lru_cache(maxsize=16)
def _format_of(content_type: str) -> str | None:
    kind = content_type.partition(";")[0].strip().lower()
    if kind.startswith("multipart/"):
        raise Refusal(415, "malformed", "send the file as the body: curl --data-binary @FILE")
    return _FORMATS.get(kind)


def _answer(parsed: Parsed, record: Record, job: Job) -> Answer:
    accepted = record.rows - job.unwatched.total()
    rejected = Counter(job.unwatched)
    for _, reason, count in record.rejected:
        rejected[reason] += count
    answer: dict[str, Any] = {"accepted": accepted, "rejected": rejected.total()}
    if rejected:
        answer["reasons"] = dict(rejected)
    problems = parsed.problems + [NO_PLACE[reason] for reason in rejected if reason in NO_PLACE]
    if job.left_out:
        problems.append(
            f"{job.left_out:,} cells were left out: max_channels or max_memory is reached"
        )
    if problems:
        answer["problems"] = problems
    if parsed.blanked:
        answer["blanked"] = [
            {"column": column, "reason": reason, "cells": cells}
            for (reason, column), cells in parsed.blanked.most_common(10)
        ]
    # A row that was sent twice is no reason to send it a third time.
    if accepted or not rejected or (record.rows and rejected.keys() & HARMLESS):
        return answer, 200
    for reason in rejected.keys() & {"too_many_streams", "no_memory"}:
        return {"error": NO_PLACE[reason], **answer}, 429
    if "no_stream" in rejected:
        error = "the rows name no stream: post to /v1/streams/NAME, or set stream_column"
    else:
        error = problems[0] if problems else "no row could be used"
    return {"error": error, **answer}, 400
