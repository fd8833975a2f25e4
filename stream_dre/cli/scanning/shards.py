"""The streams of one input, watched in this process or shared out among several."""

import functools
import signal
from collections import defaultdict
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any

import numpy as np

from stream_dre.cli.scanning.job import Job, Record
from stream_dre.cli.scanning.replicas import Replicas
from stream_dre.cli.scanning.watch import Outcome, Watch
from stream_dre.fleet import Peers
from stream_dre.readers import Batch, InputError
from stream_dre.sidecar.streams.regroup import runs


def start_workers(count: int, job: Job, on_interrupt: signal.Handlers) -> ProcessPoolExecutor:
    """Worker processes that find the kernels compiled, and print nothing on Ctrl-C."""
    names = ("a", job.options.target or "b")
    job.new_monitor().update_many(np.arange(32.0).reshape(16, 2), names)
    return ProcessPoolExecutor(
        count, initializer=signal.signal, initargs=(signal.SIGINT, on_interrupt)
    )


class Shard:
    """Some of the streams."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._watches: dict[str | None, Watch] = {}
        self._peers = Peers(job.settings.peers)
        self._groups: dict[str, Replicas] = defaultdict(functools.partial(Replicas, job))

    def feed(self, batches: list[Batch]) -> list[Record]:
        records, of_groups = [], defaultdict(list)
        for stream, rows in runs([(None, batch) for batch in batches]):
            if stream not in self._watches:
                if group := stream and self._peers.group_of(stream):
                    of_groups[group].append((stream, rows))
                    continue
                self._watches[stream] = Watch(stream, self._job, self._job.new_monitor(stream))
            records += self._watches[stream].feed(rows)
        for group, own_runs in of_groups.items():
            records += self._groups[group].feed(own_runs)
        return records

    def finish(self) -> tuple[list[Record], list[Outcome]]:
        records, outcomes, watches = [], [], list(self._watches.values())
        for group in self._groups.values():
            records += group.retire(set(group.watches))
            outcomes += group.retired
            watches += group.watches.values()
        for last_records, outcome in map(Watch.finish, watches):
            records += last_records
            outcomes.append(outcome)
        return records, outcomes


_worker_shard: list[Shard] = []


def _in_worker(job: Job, method: str, *arguments: Any) -> Any:
    if not _worker_shard:
        _worker_shard.append(Shard(job))
    return getattr(_worker_shard[0], method)(*arguments)


class Shards:
    """Deals streams to `processes` shards. One is kept here, and peers share theirs."""

    def __init__(self, job: Job, processes: int) -> None:
        self._job = job
        self._processes = processes
        self._own = Shard(job)
        self._workers: list[ProcessPoolExecutor] = []
        self._shard_of: dict[str, int] = {}
        self._peers = Peers(job.settings.peers)
        self._shard_of_group: dict[str, int] = {}
        self._pending: list[Future[list[Record]]] = []
        self._ready: list[Record] = []

    def feed(self, batches: list[Batch], share_out: bool) -> list[Record]:
        """Watch the batches. With `share_out`, their events come with the next call's."""
        earlier = self._collect()
        dealt: dict[int, list[Batch]] = {}
        for batch in batches:
            for shard, part in self._deal(batch, share_out):
                dealt.setdefault(shard, []).append(part)
        for shard in sorted(dealt.keys() - {0}):
            work = self._worker(shard).submit(_in_worker, self._job, "feed", dealt[shard])
            self._pending.append(work)
        self._ready = self._own.feed(dealt.get(0, []))
        return earlier if share_out else earlier + self._collect()

    def finish(self) -> tuple[list[Record], list[Outcome]]:
        earlier = self._collect()
        pending = [worker.submit(_in_worker, self._job, "finish") for worker in self._workers]
        endings = [self._own.finish(), *(work.result() for work in pending)]
        records = _by_stream([record for records, _ in endings for record in records])
        outcomes = [outcome for _, outcomes in endings for outcome in outcomes]
        return earlier + records, sorted(outcomes, key=lambda outcome: outcome.stream or "")

    def close(self) -> None:
        for worker in self._workers:
            worker.shutdown(cancel_futures=True)

    def _collect(self) -> list[Record]:
        records = self._ready + [record for work in self._pending for record in work.result()]
        self._ready, self._pending = [], []
        return _by_stream(records)

    def _deal(self, batch: Batch, share_out: bool) -> list[tuple[int, Batch]]:
        if batch.streams is None:
            return [(0, batch)]
        for stream in dict.fromkeys(batch.streams):
            if stream not in self._shard_of:
                shard = self._next_shard() if share_out else 0
                if group := self._peers.group_of(stream):
                    shard = self._shard_of_group.setdefault(group, shard)
                self._shard_of[stream] = shard
        if len(self._shard_of) > self._job.max_streams:
            raise InputError(
                f"there are more than {self._job.max_streams:,} streams; "
                "check the column that names them, or raise --max-streams"
            )
        shards = np.fromiter(map(self._shard_of.__getitem__, batch.streams), int, len(batch))
        used = np.flatnonzero(np.bincount(shards)).tolist()
        if len(used) == 1:
            return [(used[0], batch)]
        return [(shard, batch.take(np.flatnonzero(shards == shard))) for shard in used]

    def _next_shard(self) -> int:
        # Reading keeps this process half busy, so it takes half a worker's share of streams.
        turn = len(self._shard_of) % (2 * self._processes - 1)
        return (
            (turn + 1) % self._processes if turn < self._processes else turn - self._processes + 1
        )

    def _worker(self, shard: int) -> ProcessPoolExecutor:
        while len(self._workers) < shard:
            self._workers.append(start_workers(1, self._job, signal.SIG_IGN))
        return self._workers[shard - 1]


def _by_stream(records: list[Record]) -> list[Record]:
    """An order that does not depend on which process watched which stream."""
    return sorted(records, key=lambda record: record.get("stream", ""))
