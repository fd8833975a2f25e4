"""Decides when the logged records are applied. Only each stream's own order is kept.

Jobs take turns, so a large one delays only those who share a stream with it. Records with few
rows for each stream are gathered into one job, which watches each stream's rows in one call.
"""

import math
import time
from collections import deque
from collections.abc import Iterable

from stream_dre.sidecar.storage.record import Record
from stream_dre.sidecar.streams.fleet import Fleet
from stream_dre.sidecar.streams.job import Job
from stream_dre.sidecar.streams.maintenance import TICK
from stream_dre.sidecar.streams.regroup import RUN_ROWS

# Seconds for which rows are gathered: so long for each stream, within these bounds.
_WAIT_PER_STREAM, _SHORTEST_WAIT, _LONGEST_WAIT = 0.005, 0.1, TICK


class Backlog:
    def __init__(self, fleet: Fleet) -> None:
        # The number of the last record that was added.
        self.last = 0
        self.rows = 0
        self._fleet = fleet
        self._gathering = Job()
        self._gathering_since = 0.0
        self._jobs: dict[Job, None] = {}
        self._gathered: set[Job] = set()
        self._runnable: deque[Job] = deque()
        self._last_job_of: dict[str, Job] = {}

    def add(self, record: Record, wants_outcome: bool = False) -> Job | None:
        """The job to wait for, or None if the record may be acknowledged at once.

        With `wants_outcome` the record gets a job of its own, which tells what came of its rows.
        """
        self.last = record.number
        streams, rows = record.streams(), record.rows
        self.rows += rows
        if self._gathering.records and not self._can_gather(record):
            self.release()
        job = self._gathering
        is_overdue = len(self._gathered) + bool(job.records and self._is_due()) > 1
        is_shared = not job.streams.isdisjoint(streams)
        if (
            wants_outcome
            or record.opened
            or record.commands
            or record.cramped
            or rows >= RUN_ROWS * len(streams) > 0
            or (is_overdue and not is_shared)
            or self._waits_for_another(streams)
        ):
            if is_shared:
                self.release()
            return self._enqueue(Job([record], set(streams), rows))
        if not job.records:
            self._gathering_since = time.monotonic()
        job.records.append(record)
        job.streams.update(streams)
        job.rows += rows
        # Input that comes faster than it is watched has to wait.
        return job if is_overdue else None

    def release(self) -> None:
        """Let the rows that were gathered be watched."""
        if self._gathering.records:
            self._gathered.add(self._enqueue(self._gathering))
            self._gathering = Job()

    def acknowledged_jobs(self, stream: str | None) -> list[Job]:
        """The jobs with rows that were acknowledged and do not show yet. They are let go."""
        if stream is None or stream in self._gathering.streams:
            self.release()
        return [job for job in self._gathered if stream is None or stream in job.streams]

    def work(self, seconds: float) -> list[Job]:
        """Apply records for about this long, and return the jobs that ended."""
        if not self._gathered and self._is_due():
            self.release()
        deadline = time.perf_counter() + seconds
        ended = []
        while self._runnable and time.perf_counter() < deadline:
            job = self._runnable.popleft()
            was_begun = job.steps is not None
            job.steps = job.steps or self._fleet.apply(job)
            if any(time.perf_counter() > deadline for _ in job.steps):
                self._runnable.append(job)
                break
            self._end(job)
            ended.append(job)
            if was_begun:
                # Checkpoints may have been waiting for it: they go before its followers.
                break
        return ended

    def drain(self, gathered_too: bool = True) -> None:
        if gathered_too or self._is_due():
            self.release()
        while self._runnable:
            self.work(math.inf)

    @property
    def is_empty(self) -> bool:
        return not self._jobs and not self._gathering.records

    @property
    def seconds_to_work(self) -> float:
        if self._runnable:
            return 0.0
        return self._seconds_to_gather() if self._gathering.records else math.inf

    def unfinished(self) -> list[int]:
        """The numbers of the records that are not wholly applied."""
        return [record.number for job in [*self._jobs, self._gathering] for record in job.records]

    def holds(self, stream: str) -> bool:
        return stream in self._last_job_of or stream in self._gathering.streams

    def is_partly_applied(self, stream: str) -> bool:
        return any(stream in job.partly_applied for job in self._runnable)

    def _waits_for_another(self, streams: Iterable[str]) -> bool:
        """Whether rows for these streams would wait for more than gathered rows."""
        if len(self._jobs) == len(self._gathered):
            return False
        jobs = filter(None, map(self._last_job_of.get, streams))
        return not self._gathered.issuperset(jobs)

    def _can_gather(self, record: Record) -> bool:
        first = self._gathering.records[0]
        is_same_tick = record.arrived // TICK == first.arrived // TICK
        return is_same_tick and record.max_channels == first.max_channels

    def _is_due(self) -> bool:
        job = self._gathering
        return job.rows >= RUN_ROWS * len(job.streams) > 0 or not self._seconds_to_gather()

    def _seconds_to_gather(self) -> float:
        wait = _WAIT_PER_STREAM * len(self._gathering.streams)
        end = self._gathering_since + min(max(wait, _SHORTEST_WAIT), _LONGEST_WAIT)
        return max(end - time.monotonic(), 0.0)

    def _enqueue(self, job: Job) -> Job:
        for earlier in set(map(self._last_job_of.get, job.streams)):
            if earlier is not None:
                earlier.followers.append(job)
                job.blockers += 1
        self._last_job_of.update(dict.fromkeys(job.streams, job))
        self._jobs[job] = None
        if not job.blockers:
            self._runnable.append(job)
        return job

    def _end(self, job: Job) -> None:
        del self._jobs[job]
        self._fleet.events += job.events
        self._fleet.news += job.news
        for record in job.records:
            self._fleet.count_unassigned(record)
        self._gathered.discard(job)
        self.rows -= job.rows
        for stream in job.streams:
            if self._last_job_of[stream] is job:
                del self._last_job_of[stream]
        for follower in job.followers:
            follower.blockers -= 1
            if not follower.blockers:
                self._runnable.append(follower)
