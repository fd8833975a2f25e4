"""A situation: incidents that belong together, and the pages that they gave."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from stream_dre._times import iso_utc

_CHANCE_MARGIN = 3  # times the mean


@dataclass(slots=True)
class Member:
    """An incident in a situation. Times are seconds since 1970.

    Attributes
    ----------
    stream, incident
        Its stream, and its number there. 0 stands for a departure from the stream's peers.
    started_time, time
        When it was found, or turned severe, or began to break a rule; and when it joined.
    severity, rarity
        As for `Event`. Its rarity grows while it lasts.
    channels, summary
        The channels and the sentence of its latest page.
    """

    stream: str
    incident: int
    started_time: float
    time: float
    severity: float = 0.0
    rarity: float | None = 0.0
    channels: Sequence[str] = ()
    summary: str = ""
    is_open: bool = True


@dataclass(slots=True)
class Situation:
    """Incidents that belong together.

    Attributes
    ----------
    number
        Counts the fleet's situations from 1, those that never page too.
    circle
        What its streams share: their routing labels, and their part of the graph of calls.
    first_time, last_time
        When the first of its incidents began, and when it last spread.
    spread
        The seconds around those within which a further incident belongs to it.
    pages, paged_time
        How often it has paged, and when it last did. Under the budget, it never has.
    severity
        The root sum of the squares of its incidents' severities.
    members
        Its incidents, by their stream and number.
    """

    number: int
    circle: str
    first_time: float
    last_time: float
    spread: float
    pages: int = 0
    paged_time: float = 0.0
    paged_severity: float = 0.0
    paged_by_rule: bool = False
    # Sums over the members, so that one more costs the same however many there are.
    open_members: int = 0
    rarity: float = 0.0
    severity: float = 0.0
    has_rule: bool = False
    # How many needless incidents would come by chance while it spreads.
    by_chance: float = 0.0
    members: dict[tuple[str, int], Member] = field(default_factory=dict)

    @property
    def crowd(self) -> float:
        """How many times as many incidents it has as chance could well have brought together."""
        return max(len(self.members) / (1 + _CHANCE_MARGIN * self.by_chance), 1.0)

    @property
    def is_alone(self) -> bool:
        """Whether all its incidents are of one stream."""
        first, _ = next(iter(self.members))
        return all(stream == first for stream, _ in self.members)


class SituationEvent(NamedTuple):
    """A situation's page or its end. `streams` has the likeliest origin first.

    `worsened` counts its earlier pages.
    """

    kind: Literal["situation", "situation_ended"]
    situation: int
    time: float
    streams: tuple[str, ...]
    summary: str
    worsened: int = 0

    def to_dict(self, format_time: Callable[[float], Any] = iso_utc) -> dict[str, Any]:
        """The event as the command and the sidecar print it."""
        fields = self._asdict() | {"time": format_time(self.time), "streams": list(self.streams)}
        return {"event": fields.pop("kind"), **fields}
