"""Keeps clients that are slow, or many, from using up the process's sockets."""

import asyncio
import contextlib
import socket
import sys
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

from aiohttp import web

HEADER_SECONDS = 10.0
ANSWER_SECONDS = 60.0
MOST_CONNECTIONS = 10_000

# asyncio accepts this many at once, before any of them can push an older one out.
_BURST = 32
# Descriptors left for files, the broker, and bursts.
_SPARE_FILES = 64 + 4 * _BURST
_LISTEN_QUEUE = 1024


class Connection(asyncio.Protocol):
    """Stands between a socket and aiohttp, and notes when a request is due."""

    def __init__(self, pool: "Connections", http: asyncio.Protocol) -> None:
        self.request: web.BaseRequest | None = None
        self.transport: Any = None
        self._pool = pool
        self._http = http

    @property
    def awaits_answer(self) -> bool:
        return self.request is not None and self.request.content.is_eof()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport
        self._http.connection_made(transport)
        self._pool.add(self)

    def data_received(self, data: bytes) -> None:
        if self.request is None and self not in self._pool.due:
            self._pool.due[self] = time.monotonic() + HEADER_SECONDS
        self._http.data_received(data)

    def begin(self, request: web.BaseRequest) -> None:
        self.request = request
        self._pool.due.pop(self, None)
        self._pool.last_used[self] = self._pool.last_used.pop(self, None)

    def pause_writing(self) -> None:
        self._pool.due[self] = time.monotonic() + ANSWER_SECONDS
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._pool.due.pop(self, None)
        self._http.resume_writing()

    def connection_lost(self, error: Exception | None) -> None:
        self._pool.discard(self)
        self._http.connection_lost(error)


class Connections:
    def __init__(self) -> None:
        # The one that was used longest ago comes first.
        self.last_used: dict[Connection, None] = {}
        # When the rest of a request's headers must have come, or an answer must have been read.
        self.due: dict[Connection, float] = {}
        self._most = max(min(MOST_CONNECTIONS, _most_files() - _SPARE_FILES), _BURST)

    @contextlib.asynccontextmanager
    async def accepting(
        self, listener: socket.socket, http: Callable[[], asyncio.Protocol]
    ) -> AsyncIterator[asyncio.Server]:
        loop = asyncio.get_running_loop()
        server = await loop.create_server(
            lambda: Connection(self, http()), sock=listener, backlog=_BURST
        )
        listener.listen(_LISTEN_QUEUE)
        timing = asyncio.create_task(self._close_the_late())
        try:
            yield server
        finally:
            timing.cancel()
            server.close()

    def add(self, connection: Connection) -> None:
        """At the limit, a newcomer takes the place of one that is not waiting for an answer."""
        self.last_used[connection] = None
        self.due[connection] = time.monotonic() + HEADER_SECONDS
        if len(self.last_used) > self._most:
            self._close(next(each for each in self.last_used if not each.awaits_answer))

    def discard(self, connection: Connection) -> None:
        self.last_used.pop(connection, None)
        self.due.pop(connection, None)

    def _close(self, connection: Connection) -> None:
        self.discard(connection)
        connection.transport.abort()

    async def _close_the_late(self) -> None:
        while True:
            await asyncio.sleep(HEADER_SECONDS / 10)
            now = time.monotonic()
            for connection in [each for each, due in self.due.items() if due < now]:
                self._close(connection)


def allow_many_files() -> None:
    """Raise the process's own limit on open files, which is often as low as 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(soft, min(MOST_CONNECTIONS + _SPARE_FILES, hard))
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _most_files() -> int:
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
