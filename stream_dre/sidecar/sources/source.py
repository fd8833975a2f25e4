"""What the sources that run in a thread share."""

import asyncio
import contextlib
import dataclasses
import threading
from concurrent.futures import Future

from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.storage.record import Record
from stream_dre.sidecar.storage.store import StorageError


class Stopped(Exception):
    """The sidecar stopped before a record could be stored."""


class Source:
    """A subclass implements `read`, which returns soon after `stopping` is set."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self.stopping = threading.Event()
        self._loop = asyncio.get_running_loop()

    def read(self) -> None:
        raise NotImplementedError

    def figures(self) -> dict[str, float]:
        """The source's own metrics. Any thread may ask."""
        return {}

    def is_catching_up(self, stream: str) -> bool:
        """Whether the stream's rows are still history, which pages nobody."""
        return False

    def start(self) -> asyncio.Future[None]:
        """The future is done when `read` is."""
        ended: Future[None] = Future()

        def run() -> None:
            try:
                with contextlib.suppress(Stopped):
                    self.read()
                ended.set_result(None)
            except Exception as error:
                ended.set_exception(error)

        # Not an executor's thread: one that hangs on a dead network must not hold up the exit.
        threading.Thread(target=run, name=type(self).__name__, daemon=True).start()
        return asyncio.wrap_future(ended)

    def deliver(self, record: Record) -> None:
        """Return once the record is safe. While the disk is full, the input waits unread."""
        while True:
            # Admission edits what it is given.
            attempt = dataclasses.replace(
                record, rejected=[*record.rejected], opened={}, cramped=[]
            )
            try:
                asyncio.run_coroutine_threadsafe(self._submit(attempt), self._loop).result()
                return
            except StorageError:
                if self.stopping.wait(1):
                    raise Stopped from None

    async def _submit(self, record: Record) -> None:
        await self.dispatcher.submit(record)
