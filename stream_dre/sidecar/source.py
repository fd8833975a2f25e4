"""What the sources that run in a thread share."""

import asyncio
import dataclasses
import threading
from collections.abc import Callable

from stream_dre.sidecar.engine import Engine
from stream_dre.sidecar.record import Record
from stream_dre.sidecar.store import StorageError


class Stopped(Exception):
    """The sidecar stopped before a record could be stored."""


class Source:
    """A subclass implements `read`, which returns soon after `stopping` is set."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.stopping = threading.Event()
        self._loop = asyncio.get_running_loop()

    def read(self) -> None:
        raise NotImplementedError

    def start(self) -> asyncio.Future[None]:
        """The future is done when `read` is."""
        ended = self._loop.create_future()

        def report(outcome: Callable[..., None], value: object) -> None:
            if not self._loop.is_closed():
                self._loop.call_soon_threadsafe(lambda: ended.done() or outcome(value))

        def run() -> None:
            try:
                self.read()
            except Stopped:
                pass
            except Exception as error:
                report(ended.set_exception, error)
            report(ended.set_result, None)

        threading.Thread(target=run, name=type(self).__name__, daemon=True).start()
        return ended

    def deliver(self, record: Record) -> None:
        """Return once the record is safe. While the disk is full, the input waits unread."""
        while True:
            # Admission edits what it is given.
            attempt = dataclasses.replace(record, rejected=[*record.rejected], opened={})
            try:
                asyncio.run_coroutine_threadsafe(self._submit(attempt), self._loop).result()
                return
            except StorageError:
                if self.stopping.wait(1):
                    raise Stopped from None

    async def _submit(self, record: Record) -> None:
        await self.engine.submit(record)
