"""How each `page_interval` did against the known incidents, as figures, JSON and text."""

import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from stream_dre._durations import Duration, duration_seconds, duration_text
from stream_dre._times import iso_utc
from stream_dre.backtest.tickets import Ticket
from stream_dre.report.words import Clock, counted

_HEADINGS = "page_interval", "hits", "misses", "needless pages", "median delay", "F1"
_MISSES_LISTED = 10


@dataclass(frozen=True)
class Score:
    """What a run at one `page_interval` gave.

    Attributes
    ----------
    delays
        For each ticket, the seconds from its start to its first page, or None if it was missed.
        A page that came before the ticket has a negative one.
    pages, needless
        All pages, and those that belong to no ticket.
    """

    page_interval: Duration
    delays: tuple[float | None, ...]
    pages: int
    needless: int

    @property
    def hits(self) -> int:
        return len(self.delays) - self.misses

    @property
    def misses(self) -> int:
        return self.delays.count(None)

    @property
    def median_delay(self) -> float | None:
        return statistics.median(d for d in self.delays if d is not None) if self.hits else None

    @property
    def f1(self) -> float:
        """1 with no miss and no needless page, and 0 with no hit."""
        return 2 * self.hits / max(2 * self.hits + self.misses + self.needless, 1)


class Miss(NamedTuple):
    """A ticket that did not page, the streams that it names, and the intervals that would have."""

    ticket: Ticket
    streams: tuple[str, ...]
    paged_at: tuple[Duration, ...]


@dataclass(frozen=True)
class Scorecard:
    """The result of a backtest. Print it for a table.

    Attributes
    ----------
    tickets, left_out
        The tickets that count, and those that name no known stream or lie outside the data.
    scores
        A `Score` for each interval, the shortest first.
    page_interval, missed
        The interval that was set, and each `Miss` at it.
    notes
        How the tickets were read, and why any were left out.
    """

    tickets: list[Ticket]
    left_out: list[Ticket]
    scores: dict[Duration, Score]
    page_interval: Duration
    missed: list[Miss]
    notes: list[str]
    clock: Clock

    @property
    def recommended(self) -> Duration | None:
        """The interval of the highest F1, and of equals the nearest to the one that was set.

        It is None if no interval hit anything.
        """
        own = duration_seconds("", self.page_interval)

        def merit(score: Score) -> tuple[float, float]:
            return score.f1, -abs(math.log(duration_seconds("", score.page_interval) / own))

        best = max(self.scores.values(), key=merit)
        return best.page_interval if best.hits else None

    @property
    def advice(self) -> str:
        """The recommendation in a sentence."""
        if not self.tickets:
            return "No ticket could be scored."
        basis = f"Against {counted(len(self.tickets), 'known incident')}"
        if self.recommended is None:
            return f"{basis}, no interval paged for any. Check the tickets' time zone and streams."
        action = "keep" if self.recommended == self.page_interval else "use"
        return f"{basis}, {action} --page-interval {self.recommended}."

    def table(self) -> list[tuple[str, ...]]:
        """The headings, and a row of text for each interval."""
        rows: list[tuple[str, ...]] = [_HEADINGS]
        for interval, score in self.scores.items():
            counts = (f"{count:,}" for count in (score.hits, score.misses, score.needless))
            rows.append(
                (str(interval), *counts, _delay_text(score.median_delay), f"{score.f1:.2f}")
            )
        return rows if self.tickets else []

    def lines(self) -> Iterator[str]:
        yield self.advice
        table = self.table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        yield from ("  " + "  ".join(map(str.rjust, row, widths)) for row in table)
        for ticket, _, paged_at in self.missed[:_MISSES_LISTED]:
            what = ", ".join(filter(None, [self.clock.text(ticket.start), *ticket.streams]))
            others = f" (hit at {', '.join(map(str, paged_at))})" * bool(paged_at)
            title = f": {ticket.title}" * bool(ticket.title)
            yield f"Missed at {self.page_interval}{others}: {what}{title}"
        if (rest := len(self.missed) - _MISSES_LISTED) > 0:
            yield f"And {rest:,} more were missed."
        yield from self.notes

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def to_dict(self, time: Callable[[float], Any] = iso_utc) -> dict[str, Any]:
        """As JSON values, with times written by `time`."""

        def fields(ticket: Ticket) -> dict[str, Any]:
            end = None if ticket.end is None else time(ticket.end)
            return ticket._asdict() | {"start": time(ticket.start), "end": end}

        figures = "page_interval hits misses needless pages f1 median_delay delays"
        return {
            "page_interval": self.page_interval,
            "recommended": self.recommended,
            "scores": [{k: getattr(s, k) for k in figures.split()} for s in self.scores.values()],
            "tickets": list(map(fields, self.tickets)),
            "missed": [fields(miss.ticket) | {"paged_at": miss.paged_at} for miss in self.missed],
            "left_out": list(map(fields, self.left_out)),
            "notes": self.notes,
        }


def _delay_text(seconds: float | None) -> str:
    if seconds is None:
        return "none"
    return duration_text(abs(seconds)) + " early" * (seconds < 0)
