"""The situations among a scan's streams."""

import statistics
from collections.abc import Iterable
from typing import NamedTuple

from stream_dre.cli.scanning.job import Job, Record
from stream_dre.monitor import Event
from stream_dre.sidecar.calls import new_situations


class News(NamedTuple):
    """What a stream's rows mean for the fleet. It travels in a record, and is not printed."""

    events: list[Event]
    step: float = 0.0
    has_left: bool = False

    def of(self, stream: str | None) -> Record:
        return {"event": "news", "news": self} | ({} if stream is None else {"stream": stream})


class Grouper:
    """Streams are watched one after another, so their events wait here to be put in time order."""

    def __init__(self, job: Job) -> None:
        self.waiting: list[tuple[str, Event]] = []
        self.steps: dict[str, float] = {}  # of the streams that have not left
        self._own_stream = job.stream or ""
        self._situations = new_situations(job.settings, job.calls)
        self._paged: dict[int, Record] = {}
        self._pages = 0
        self._is_fleet = False

    def take(self, records: Iterable[Record]) -> list[Record]:
        """Keep the news, and return the other records."""
        others = []
        for record in records:
            if record["event"] != "news":
                others.append(record)
                continue
            stream, news = record.get("stream", self._own_stream), record["news"]
            self.waiting += ((stream, event) for event in news.events)
            self.steps[stream] = news.step or self.steps.get(stream, 0.0)
            self._is_fleet |= len(self.steps) > 1
            if news.has_left:
                del self.steps[stream]
        return others

    def join(self, other: "Grouper") -> None:
        """Take in a file that was one stream."""
        self.waiting += other.waiting
        self.steps |= other.steps
        self._is_fleet |= len(self.steps) > 1

    def group(self) -> list[Record]:
        """The pages and the ends so far. One stream has only its incidents."""
        if not (self._is_fleet and self.waiting):
            return []
        self._situations.budget.streams = len(self.steps)
        events = self._situations.replay(self.waiting, statistics.median(self.steps.values()))
        self.waiting = []
        for event in events:
            self._pages += event.kind == "situation"
            self._note(event.to_dict(float))
        return [event.to_dict(float) | {"stream": None} for event in events]

    def group_live(self) -> list[Record]:
        """The same for a pipe, which has no end, so that nothing may pile up."""
        records, self.waiting = self.group(), []
        return records

    def summary(self) -> Record:
        """Each situation that paged, with the time when it first did and its final streams."""
        for situation in self._situations.open.values():
            if situation.pages:
                self._note(self._situations.describe(situation).to_dict(float))
        paged = {"situations": list(self._paged.values()), "situation_pages": self._pages}
        return paged if self._is_fleet else {}

    def _note(self, event: Record) -> None:
        first = {name: event[name] for name in ("situation", "time")}
        latest = {name: event[name] for name in ("streams", "summary")}
        self._paged.setdefault(event["situation"], first).update(latest)
