"""The one task that changes the streams: it logs what sources deliver, applies it, and answers."""

import asyncio
import contextlib
import time
from collections import Counter
from typing import NamedTuple

from stream_dre.sidecar.admission import Admission
from stream_dre.sidecar.events import EventLog
from stream_dre.sidecar.fleet import Fleet
from stream_dre.sidecar.journal import Journal
from stream_dre.sidecar.receipts import Receipts
from stream_dre.sidecar.record import Record
from stream_dre.sidecar.recovery import changed_streams, recover
from stream_dre.sidecar.settings import Settings
from stream_dre.sidecar.store import StorageError, Store

# The longest that the event loop is kept from answering, in seconds.
_TURN = 0.01
# A pause in input this long means that there is time to spare, so the backlog is settled.
_LULL = 0.1
# So few streams stay in the processor's cache, and their rows gain nothing by waiting.
_FEW_STREAMS = 16


class Outcome(NamedTuple):
    accepted: int
    rejected: Counter[str]


class Dispatcher:
    """Sources wait for the answer to one record before they read on, which bounds the queue."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.admission = Admission(settings)
        self.fleet = Fleet()
        self.receipts = Receipts()
        self.events = EventLog(settings.events)
        self.journal = None
        if settings.state_dir is not None:
            store = Store(settings.state_dir)
            self.journal = Journal(
                store, self.fleet, self.events, self.receipts, settings.save_after
            )
        self._waiting: list[tuple[Record, asyncio.Future[Outcome]]] = []
        self._wake = asyncio.Event()
        self._caught_up: asyncio.Event | None = None
        self._stopping = False
        self._relearning: list[str] = []
        self._logged = 0
        self._started = time.time()
        self._next_expiry = 0.0

    @property
    def keeps_state(self) -> bool:
        return self.journal is not None

    @property
    def backlog_rows(self) -> int:
        return self.fleet.backlog_rows + sum(record.rows for record, _ in list(self._waiting))

    def restore(self) -> None:
        """Read the stored state. Call it before `run`, from any thread."""
        if self.journal:
            recover(self.journal, self.fleet, self.events, self.receipts)
            self._logged = self.fleet.applied
            self._relearning = changed_streams(self.fleet, self.settings)
        self.events.start()

    def submit(self, record: Record) -> asyncio.Future[Outcome]:
        """The future is done once the record is safe, or fails with StorageError if it is not."""
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((record, future))
        self._wake.set()
        return future

    async def catch_up(self) -> None:
        """Return when every row that was acknowledged so far shows in the state and the events."""
        if self.fleet.backlog or self.fleet.events:
            self._caught_up = self._caught_up or asyncio.Event()
            self._wake.set()
            await self._caught_up.wait()

    def stop(self) -> None:
        """Let `run` finish what was submitted, save every stream, and return."""
        self._stopping = True
        self._wake.set()

    async def run(self) -> None:
        await self._command(self._relearning, "delete")
        last_input = time.monotonic()
        while self._waiting or not self._stopping:
            if self._waiting:
                await self._take_waiting()
                last_input = time.monotonic()
            asked, self._caught_up = self._caught_up, None
            if asked or time.monotonic() - last_input >= _LULL:
                await self._settle()
            with contextlib.suppress(StorageError):
                await self._expire()
                await self._publish()
            if asked:
                asked.set()
            if self.journal and not self.fleet.events:
                await self.journal.keep_up()
            await self._wait_for_work()
        await self._settle()
        await self._publish()
        await asyncio.to_thread(self.events.close)
        if self.journal:
            await self.journal.save_everything()

    async def _wait_for_work(self) -> None:
        if self._waiting or self._stopping or self._caught_up:
            return
        seconds = min(_LULL, self.journal.seconds_to_next_step) if self.journal else _LULL
        self._wake.clear()
        timer = asyncio.get_running_loop().call_later(seconds, self._wake.set)
        await self._wake.wait()
        timer.cancel()

    async def _take_waiting(self) -> None:
        # A command is logged on its own, since the rows after it may reopen its stream.
        commands = (i for i, (record, _) in enumerate(self._waiting) if record.commands)
        count = max(next(commands, len(self._waiting)), 1)
        group, self._waiting = self._waiting[:count], self._waiting[count:]
        try:
            await self._log([record for record, _ in group])
        except StorageError as error:
            for _, future in group:
                if not future.done():
                    future.set_exception(StorageError(*error.args))
            return
        outcomes = [await self._apply(record) for record, _ in group]
        with contextlib.suppress(StorageError):
            await self._publish()
        for (_, future), outcome in zip(group, outcomes, strict=True):
            if not future.done():
                future.set_result(outcome)

    async def _log(self, records: list[Record]) -> None:
        now = time.time()
        opening: set[str] = set()
        for number, record in enumerate(records, self._logged + 1):
            record.number, record.arrived = number, now
            self.admission.admit(record, self.fleet.monitors, opening)
        if self.journal:
            await self.journal.append(records)
        self._logged += len(records)

    async def _apply(self, record: Record) -> Outcome:
        fleet = self.fleet
        self.receipts.update(record.receipts)
        if not fleet.can_join(record):
            await self._settle()
        fleet.take(record)
        rejected: Counter[str] = Counter()
        for _, reason, count in record.rejected:
            rejected[reason] += count
        if record.is_interleaved and len(fleet.monitors) > _FEW_STREAMS:
            return Outcome(record.rows, rejected)
        tallies = [fleet.monitors[name].tally for name in record.streams()]
        before = [dict(tally.rejected) for tally in tallies]
        await self._settle()
        unwatched: Counter[str] = Counter()
        for tally, counts in zip(tallies, before, strict=True):
            if tally.rejected != counts:
                unwatched += Counter(tally.rejected) - Counter(counts)
        for stream, reason, count in record.rejected:
            unwatched[reason] -= count * (stream is not None)
        return Outcome(record.rows - unwatched.total(), rejected + unwatched)

    async def _settle(self) -> None:
        if not self.fleet.backlog:
            return
        started = turn_started = time.perf_counter()
        for _ in self.fleet.settle():
            if time.perf_counter() - turn_started > _TURN:
                await asyncio.sleep(0)
                turn_started = time.perf_counter()
        if self.journal:
            self.journal.note_settled(time.perf_counter() - started)

    async def _publish(self) -> None:
        if self.fleet.events:
            entries = self.events.numbered(self.fleet.events)
            if self.journal:
                await self.journal.save_events(entries)
            self.fleet.events.clear()
            self.events.publish(entries)

    async def _expire(self) -> None:
        now = time.time()
        if now < self._next_expiry:
            return
        shortest = self.settings.shortest_lifetime
        self._next_expiry = now + min(shortest / 4, 60)
        await self._settle()
        dead = []
        for name, monitor in self.fleet.monitors.items():
            # Time for which the sidecar itself was down is not the stream's silence.
            tally = monitor.tally
            silence = now - max(tally.last_sample_at, tally.last_rejection_at, self._started)
            if silence > shortest and silence > self.settings.lifetime(name):
                dead.append(name)
        await self._command(dead, "expire")

    async def _command(self, streams: list[str], command: str) -> None:
        if streams:
            record = Record(commands=[(name, command) for name in streams])
            await self._log([record])
            await self._apply(record)
