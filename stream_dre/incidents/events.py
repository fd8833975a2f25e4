"""What the incident detector reports."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Band(NamedTuple):
    """A reading, what was expected of it, and its usual range. NaN where that is not known."""

    value: float
    expected: float
    low: float
    high: float


@dataclass(frozen=True)
class Incident:
    """A time during which a stream was outside all that is normal for it.

    Attributes
    ----------
    number
        Counts the stream's incidents from 1.
    row, time
        Where it first paged. Times are seconds since 1970, or None.
    started_row, started_time
        Where its leading channel began to stand out.
    severity
        How far the channels have been outside their usual ranges at worst, in widths of those
        ranges, combined as a root sum of squares. A broken rule counts 1.5. From 3 it is severe.
    channels, readings
        The channels that stand out, the most telling first, and each one's `Band`.
    summary
        One plain sentence. Like the channels and readings, it follows an open incident, and
        tells of the worst once the readings are back.
    why
        What makes the leading channel stand out, in plain words: a rule, or the features that give
        most of its ratio.
    rarity
        The longest `page_interval`, in seconds, at which its evidence would have paged. None if a
        rule paged, as those do at any.
    limits
        For each channel whose reading breaks a limit, which one: "low" or "high".
    ended_row, ended_time
        The last row that stood out. None while it is open.
    resolved_row, resolved_time, how
        Where it was closed, after some calm. `how` is "recovered", "settled" or "accepted".
    verdict
        "normal" or "real", once a person has said so.
    """

    number: int
    row: int
    time: float | None
    started_row: int
    started_time: float | None
    severity: float
    channels: tuple[Hashable, ...]
    readings: dict[Hashable, Band]
    summary: str
    resolved_row: int | None = None
    resolved_time: float | None = None
    how: str | None = None
    verdict: str | None = None
    ended_row: int | None = None
    ended_time: float | None = None
    limits: dict[Hashable, str] = field(default_factory=dict)
    why: tuple[str, ...] = ()
    rarity: float | None = None


class Notice(NamedTuple):
    """An incident, as it was when it paged or ended."""

    kind: Literal["incident", "worsened", "resolved"]
    incident: Incident

    @property
    def row(self) -> int:
        """The row that caused it."""
        resolved = self.incident.resolved_row
        return self.incident.row if resolved is None else resolved


class TimeLeft(NamedTuple):
    """When a climbing channel will reach a limit, in seconds from its latest reading.

    `level` is where the line through its peaks stands now. A row with no time counts for a minute.
    """

    limit: float
    level: float
    seconds: float
    earliest: float
    latest: float


class Latest(NamedTuple):
    """What a `Band` leaves unsaid of a channel's latest reading."""

    total: float | None  # of a counter, whose band is that of its rate
    rows_ago: int
    seconds_ago: float


class Standing(NamedTuple):
    """What another judge of a channel needs to know of it, at the latest row."""

    age: float  # of the stream, in seconds
    least_seconds: float  # for which a fault must last
    is_in_baseline: bool
    is_dead: bool  # it is frozen or absent


class Acceptance(NamedTuple):
    """What a verdict of "normal" lets one channel do."""

    channel: Hashable
    ranges: list[tuple[float, float]]  # of its values
    jump: float
    seconds: float  # for which it may be absent, stuck or late
    misfit: float  # from what the other channels imply, with its sign
    may_climb: bool  # up to its limit


class Learnt(NamedTuple):
    """The history in the long memory, and its share of the two weeks that show all habits."""

    seconds: float
    share: float
