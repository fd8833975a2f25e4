"""The one task that changes the streams: it logs what sources deliver, applies it, and answers."""

import asyncio
import contextlib
import functools
import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from stream_dre._durations import duration_seconds
from stream_dre.sidecar.history.keeper import History
from stream_dre.sidecar.notify.events import EventLog
from stream_dre.sidecar.pager import Pager
from stream_dre.sidecar.settings import Settings
from stream_dre.sidecar.storage.journal import Journal, load
from stream_dre.sidecar.storage.receipts import Receipts
from stream_dre.sidecar.storage.record import Record
from stream_dre.sidecar.storage.recovery import Recovery
from stream_dre.sidecar.storage.store import StorageError, Store
from stream_dre.sidecar.streams.admission import Admission
from stream_dre.sidecar.streams.backlog import Backlog
from stream_dre.sidecar.streams.capacity import Capacity, default_max_memory, share_of
from stream_dre.sidecar.streams.expiry import Expiry
from stream_dre.sidecar.streams.fleet import Fleet
from stream_dre.sidecar.streams.job import Job

log = logging.getLogger(__name__)

# The longest that the event loop is kept from answering, in seconds.
_TURN_SECONDS = 0.01
# With nothing to do, it still looks this often at what failed to be stored.
_LONGEST_SLEEP = 0.5


class Dispatcher:
    """Sources wait for the answer to one record before they read on, which bounds the queue."""

    def __init__(self, settings: Settings, store: Store | None) -> None:
        self.settings = settings
        keep = settings.keep_history and duration_seconds("keep_history", settings.keep_history)
        self.fleet = fleet = Fleet(
            functools.partial(load, store) if store else None,
            settings.peers,
            History(store, float(keep)),
        )
        self.pager = Pager(settings, fleet)
        self.backlog = Backlog(fleet)
        max_memory = int(settings.max_memory or default_max_memory())
        self.capacity = Capacity(max_memory, settings.max_streams)
        self.admission = Admission(settings, self.capacity, fleet)
        self.receipts = Receipts()
        self.events = EventLog(settings.events)
        self.journal: Journal | None = None
        if store:
            parts = fleet, self.backlog, self.events, self.receipts
            self.journal = Journal(store, *parts, settings.save_after)
        self._expiry = Expiry(settings, fleet, self.backlog, self.capacity)
        self._waiting: list[tuple[Record, bool, asyncio.Future[Any]]] = []
        self._ended: list[Job] = []  # whose events are still being stored
        self._wake = asyncio.Event()
        self._stopping = False
        self._relearning: list[str] = []

    @property
    def keeps_state(self) -> bool:
        return self.journal is not None

    @property
    def backlog_rows(self) -> int:
        return self.backlog.rows + sum(record.rows for record, _, _ in list(self._waiting))

    def restore(self) -> None:
        """Read the stored state. Call it before `run`, from any thread."""
        if self.journal:
            recovery = Recovery(self.journal, self.fleet, self.capacity)
            recovery.survey(self.events, self.receipts)
            self._relearning = recovery.streams_to_relearn(self.settings)
            try:
                self.pager.restore(self.journal.store.items())
            except (ValueError, TypeError, LookupError):
                raise self.journal.store.damaged("a situation cannot be read") from None
            recovery.rebuild(self.events)
            self.backlog.last = recovery.last
            self.admission.read_options.cache_clear()
        self.events.start()

    async def apply_settings(self) -> None:
        """Bring the restored streams into line with the settings. Call it before `run`."""
        commands: list[Any] = [(name, "delete") for name in self._relearning]
        changed = defaultdict(list)
        for name in sorted(self.fleet.monitors.keys() - self._relearning):
            if wanted := self.fleet.adjustments(name, self.settings.of_stream(name, "detection")):
                commands.append((name, "configure", {}))
            for key, value in wanted.items():
                changed[key].append((name, getattr(self.fleet.monitors[name], key), value))
        for key, (first, *others) in changed.items():
            more = f"; it also changes in {len(others)} more" if others else ""
            log.warning("%s of stream %r was %r and is now %r%s", key, *first, more)
        if commands:
            await self._log([Record(commands=commands)], [True])
            self.backlog.drain()
        await self._publish()
        self.fleet.news += self.pager.reconcile(time.time())
        await self._publish()

    def submit(self, record: Record, wants_outcome: bool = False) -> asyncio.Future[Job | None]:
        """The future is done once the record is safe, or fails with StorageError if it is not.

        A record that `wants_outcome`, or has commands, is applied first: the result is its job.
        """
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((record, wants_outcome, future))
        self._wake.set()
        return future

    async def catch_up(self, stream: str | None = None) -> None:
        """Return when the rows that were acknowledged so far show in the state and the events."""
        futures = []
        ended = [job for job in self._ended if stream is None or stream in job.streams]
        for job in ended + self.backlog.acknowledged_jobs(stream):
            futures.append(asyncio.get_running_loop().create_future())
            job.waiters.append(futures[-1])
            self._wake.set()
        for future in futures:
            await future

    def stop(self) -> None:
        """Let `run` finish what was submitted, save every stream, and return."""
        self._stopping = True
        self._wake.set()

    async def run(self) -> None:
        while self._waiting or not self.backlog.is_empty or not self._stopping:
            if self._waiting:
                await self._take_waiting()
            if self._stopping:
                self.backlog.release()
            await self._work()
            if not self.fleet.events:
                with contextlib.suppress(StorageError):
                    await self._expire()
            if self.journal and not self.fleet.events:
                await self.journal.keep_up()
            await self._wait_for_work()
        await self._publish()
        await asyncio.to_thread(self.events.close)
        if self.journal:
            await self.journal.save_everything()

    async def _wait_for_work(self) -> None:
        seconds = _LONGEST_SLEEP
        if not self.fleet.events:
            saving = self.journal.seconds_to_next_step if self.journal else math.inf
            seconds = min(seconds, saving, self._expiry.seconds_to_next_step)
        seconds = min(seconds, self.backlog.seconds_to_work)
        if self._waiting or self._stopping or not seconds:
            await asyncio.sleep(0)
            return
        self._wake.clear()
        timer = asyncio.get_running_loop().call_later(seconds, self._wake.set)
        await self._wake.wait()
        timer.cancel()

    async def _take_waiting(self) -> None:
        records, wants_outcome, futures = zip(*self._waiting, strict=True)
        self._waiting = []
        try:
            jobs = await self._log(records, wants_outcome)
        except StorageError as error:
            for future in futures:
                if not future.done():
                    future.set_exception(StorageError(*error.args))
            return
        for job, future in zip(jobs, futures, strict=True):
            if job:
                job.waiters.append(future)
            elif not future.done():
                future.set_result(None)

    async def _log(
        self, records: Sequence[Record], wants_outcome: Sequence[bool]
    ) -> list[Job | None]:
        now = time.time()
        with self.capacity.transaction():
            for number, record in enumerate(records, self.backlog.last + 1):
                record.number, record.arrived = number, now
                self.admission.admit(record)
            if self.journal:
                await self.journal.append(records)
        for record in records:
            self.receipts.update(record.receipts)
        return list(map(self.backlog.add, records, wants_outcome))

    async def _work(self) -> None:
        started = time.perf_counter()
        self._ended = self.backlog.work(_TURN_SECONDS)
        if self.journal:
            self.journal.add_replay_time(time.perf_counter() - started)
        await self._group(takes_input=True)
        with contextlib.suppress(StorageError):
            await self._publish()
        ended, self._ended = self._ended, []
        for job in ended:
            if job.records[0].commands:
                # The time zone in which a stream's stamps are read may have changed.
                self.admission.read_options.cache_clear()
            # A stream that came back from disk may be wider than its first rows.
            for name in job.records[0].opened:
                if name in self.fleet.monitors and not self.backlog.holds(name):
                    self.capacity.assign(name, share_of(self.fleet.monitors[name]))
            # A job that kept its futures would keep its rows until the next garbage collection.
            waiters, job.waiters = job.waiters, []
            for future in waiters:
                if not future.done():
                    future.set_result(job)

    async def _publish(self) -> None:
        await self._group()
        if self.fleet.events or self.pager.changes:
            entries = self.events.numbered(self.fleet.events)
            if self.journal:
                await self.journal.save_events(entries, self.pager.changes)
            else:
                self.pager.changes.take()
            self.fleet.events.clear()
            self.events.publish(entries)

    async def _group(self, takes_input: bool = False) -> None:
        """Thousands of streams may fail at once, and senders should not wait for all of those."""
        news, self.fleet.news = self.fleet.news, []
        turn_ends = time.perf_counter() + _TURN_SECONDS
        for _ in self.pager.take(news) if news else ():
            if time.perf_counter() > turn_ends:
                await asyncio.sleep(0)
                if takes_input and self._waiting:
                    await self._take_waiting()
                turn_ends = time.perf_counter() + _TURN_SECONDS

    async def _expire(self) -> None:
        if self._expiry.seconds_to_next_step:
            return
        expired, forgotten = self._expiry.step()
        if expired and self.journal:
            await self.journal.save_expired(expired)
        for name, since in expired.items():
            if self.journal:
                self.capacity.stored[name] = self.capacity.shares[name].nbytes
            self.capacity.assign(name, None)
            self.fleet.expire(name, since)
        await self._publish()
        if forgotten:
            await self._log([Record(commands=[(name, "delete") for name in forgotten])], [True])
