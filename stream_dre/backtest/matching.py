"""Which pages belong to which tickets."""

from collections.abc import Iterator, Sequence

import numpy as np

from stream_dre._durations import DAY, HOUR, Duration
from stream_dre.backtest.naming import StreamIndex
from stream_dre.backtest.scorecard import Miss, Score, Scorecard
from stream_dre.backtest.tickets import Ticket, Tickets, tickets_at
from stream_dre.backtest.trial import Pages
from stream_dre.readers import InputError
from stream_dre.report.words import Clock

# People file a ticket late, and write its times roughly. So a page may lie this far outside it,
# or so many rows of a slow stream.
TOLERANCE, TOLERANCE_IN_ROWS = HOUR, 3
# An earlier page counts while its incident is open, as when the night's fault is filed at nine.
# Without a limit, one incident that never ended would hit every later ticket.
LONGEST_LEAD = DAY
# With fewer tickets, a single one can change the recommendation.
_FEW_TICKETS = 10


def judge(
    known: Tickets, streams: Sequence[tuple[str, Pages]], page_interval: Duration, clock: Clock
) -> Scorecard:
    """Score the named streams' pages, which must include those at `page_interval`."""
    streams = [(name, pages) for name, pages in streams if pages.first <= pages.last]
    if not streams:
        raise InputError("known incidents are matched by time, and the rows have no times")
    names, runs = zip(*streams, strict=True)
    first, last, steps = np.array([(run.first, run.last, run.step) for run in runs]).T
    tolerances = np.maximum(TOLERANCE, TOLERANCE_IN_ROWS * steps)

    index, notes = StreamIndex(names), list(known.notes)
    named = {ticket: index.find(ticket.streams) for ticket in known.tickets}
    unknown = [ticket for ticket, found in named.items() if ticket.streams and not found]
    if unknown:
        notes.append(_unknown_note(unknown, names, are_ignored=not any(named.values())))
    left_out = dict.fromkeys(unknown if any(named.values()) else ())
    counted, outside = {}, []
    for ticket, found in named.items():
        if ticket not in left_out:
            own = found or slice(None)
            has_rows = (first <= end_of(ticket)) & (ticket.start <= last + tolerances)
            if has_rows[own].any():
                counted[ticket] = found
            else:
                outside.append(ticket)
    if outside:
        notes.append(
            f"{tickets_at([ticket.line for ticket in outside])} lay outside the data, and did not "
            f"count: one began at {clock.text(outside[0].start)}, and the rows run from "
            f"{clock.text(first.min())} to {clock.text(last.max())}."
        )
    notes += _cautions(known, len(counted), clock)

    scores = {each: _score(each, runs, tolerances, counted) for each in runs[0].at}
    missed = [
        Miss(
            ticket,
            tuple(names[position] for position in found),
            tuple(each for each, score in scores.items() if score.delays[at] is not None),
        )
        for at, (ticket, found) in enumerate(counted.items())
        if scores[page_interval].delays[at] is None
    ]
    rest = sorted([*left_out, *outside], key=lambda ticket: ticket.start)
    return Scorecard(list(counted), rest, scores, page_interval, missed, notes, clock)


def end_of(ticket: Ticket) -> float:
    return ticket.start if ticket.end is None else ticket.end


def _score(
    interval: Duration,
    runs: Sequence[Pages],
    tolerances: np.ndarray,
    tickets: dict[Ticket, list[int]],
) -> Score:
    """`tickets` has the positions of each one's streams, or none if it is for all."""
    pages = [(at, p.time, p.until) for at, run in enumerate(runs) for p in run.at[interval]]
    streams, times, untils = np.array(pages).reshape(-1, 3).T
    tolerance = tolerances[streams.astype(int)]
    reach = np.maximum(times + tolerance, np.minimum(untils, times + LONGEST_LEAD))
    is_needless, delays = np.ones(len(pages), bool), []
    for ticket, own in tickets.items():
        belongs = (ticket.start <= reach) & (times <= end_of(ticket) + tolerance)
        if own:
            belongs &= np.isin(streams, own)
        is_needless &= ~belongs
        delays.append(float(times[belongs].min() - ticket.start) if belongs.any() else None)
    return Score(interval, tuple(delays), len(pages), int(is_needless.sum()))


def _unknown_note(tickets: list[Ticket], streams: Sequence[str], are_ignored: bool) -> str:
    example = f"one names {tickets[0].streams[0]!r:.80}, and a stream is called {streams[0]!r:.200}"
    if are_ignored:
        return f"No ticket names a known stream, so each counts for any stream: {example}."
    lines = [ticket.line for ticket in tickets]
    return f"{tickets_at(lines)} named no known stream, and did not count: {example}."


def _cautions(known: Tickets, count: int, clock: Clock) -> Iterator[str]:
    if clock.timezone is None and known.zoned != clock.zoned:
        whose = "rows" if known.zoned else "tickets"
        yield f"The {whose}' times have no zone, and were read as UTC; --timezone names another."
    if 0 < count < _FEW_TICKETS:
        yield "With so few tickets, one more could change the recommendation."
