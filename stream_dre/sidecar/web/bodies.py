"""Reads request bodies within limits of size, time and memory."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Iterator

from aiohttp import web

from stream_dre.sidecar.settings.groups import DEFAULT_MAX_BODY
from stream_dre.sidecar.web.answers import Refusal, overloaded

BODY_SECONDS = 60.0
STALL_SECONDS = 20.0
# The bodies in hand may add up to this many of the largest, or of this size if that is more.
MOST_BODIES, _LEAST_BODY = 4, 1 << 20
# Bodies up to this size have a reserve of their own, so that large ones cannot shut them out.
MODEST_BODY, _RESERVE = 1 << 18, 1 << 23

# Until it is watched, a body of the shortest rows takes up to this many times its size.
_MEMORY_PER_BODY_BYTE = 48
_INFLATE_BYTES = 1 << 18


class Bodies:
    def __init__(self, max_body: int, memory: int) -> None:
        """`memory` is what the input in hand may take. A default `max_body` gives way to it."""
        room = memory // _MEMORY_PER_BODY_BYTE
        self._max_body = min(max_body, room) if max_body == DEFAULT_MAX_BODY else max_body
        self._free = max(min(MOST_BODIES * max(max_body, _LEAST_BODY), room), self._max_body)
        self._reserve = min(_RESERVE, room // MOST_BODIES)

    async def read(self, request: web.Request) -> bytes:
        """The whole body, decompressed. It counts as in hand until it is given to `release`."""
        encoding = request.headers.get("Content-Encoding", "identity").lower()
        if encoding not in _DECODERS and encoding != "identity":
            raise Refusal(415, "malformed", f"Content-Encoding is gzip or none, not {encoding!r}")
        self._check_size(request.content_length or 0)
        body = bytearray()
        try:
            await self._receive(request, body)
            if encoding in _DECODERS:
                chunks = _DECODERS[encoding](bytes(body))
                self.release(body)
                body = bytearray()
                await self._inflate(chunks, body)
        except BaseException:
            self.release(body)
            raise
        return bytes(body)

    def release(self, body: bytes | bytearray) -> None:
        self._free += len(body)

    async def _receive(self, request: web.Request, body: bytearray) -> None:
        now = asyncio.get_running_loop().time
        end = now() + BODY_SECONDS
        try:
            while not request.content.at_eof():
                async with asyncio.timeout_at(min(now() + STALL_SECONDS, end)):
                    self._grow(body, await request.content.readany())
        except TimeoutError:
            message = f"the body took over {BODY_SECONDS:g} s, or stood for {STALL_SECONDS:g} s"
            raise Refusal(408, "malformed", message) from None
        except (ConnectionError, web.RequestPayloadError) as error:
            raise Refusal(400, "malformed", f"the body cannot be read: {error}") from None

    async def _inflate(self, chunks: Iterator[bytes], body: bytearray) -> None:
        try:
            for chunk in chunks:
                self._grow(body, chunk)
                await asyncio.sleep(0)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            message = f"the compressed body is cut short or damaged: {error}"
            raise Refusal(400, "malformed", message) from None

    def _grow(self, body: bytearray, chunk: bytes) -> None:
        body += chunk
        self._free -= len(chunk)
        self._check_size(len(body))
        if self._free + self._reserve * (len(body) <= MODEST_BODY) < 0:
            raise overloaded("too many bodies are waiting; send it again")

    def _check_size(self, size: int) -> None:
        if size > self._max_body:
            message = f"a body has at most {self._max_body:,} bytes (max_body); send it in parts"
            raise Refusal(413, "too_large", message)


def _gunzipped(data: bytes) -> Iterator[bytes]:
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        while chunk := file.read(_INFLATE_BYTES):
            yield chunk


def _inflated(data: bytes) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    while chunk := inflater.decompress(data, _INFLATE_BYTES):
        data = inflater.unconsumed_tail
        yield chunk
    if not inflater.eof:
        raise EOFError("its end is missing")


_DECODERS = {"gzip": _gunzipped, "deflate": _inflated}
