"""What a monitor finds."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from stream_dre._times import iso_utc, known
from stream_dre.incidents import Band, Incident

TIME_FIELDS = ("time", "started_time", "ended_time")

_OF_A_PAGE = (
    *("incident", "row", "time", "started_row", "started_time"),
    *("severity", "channels", "readings", "why", "rarity"),
)
_FIELDS = {
    "outlier": ("row", "time", "channels", "score"),
    "change": ("row", "time", "started_row", "started_time", "size", "shares", "channels", "score"),
    "incident": _OF_A_PAGE,
    "worsened": _OF_A_PAGE,
    "resolved": ("incident", "row", "time", "how", "severity", "ended_row", "ended_time"),
}


@dataclass(frozen=True, slots=True)
class Event:
    """An incident, its worsening or its end, a change or an outlier.

    Attributes
    ----------
    kind
        "incident", "worsened", "resolved", "change" or "outlier". The first two are pages.
    row, time
        Where it was found. Rows count from 0, dropped ones too. Times are seconds since 1970.
    score
        The detector's score at that row, or an incident's severity.
    channels
        The channels to blame, the likeliest first.
    started_row, started_time
        Where an incident or a change began.
    size, shares
        A change's size, and each listed channel's share in it.
    incident
        The incident's number, which its later events repeat.
    severity, readings
        How far from normal an incident has been at worst, and each listed channel's value and
        usual range.
    summary
        An incident in one sentence. A change in how often something occurs has one too.
    why
        The rule or the features that made it page, in plain words.
    rarity
        The longest `page_interval`, in seconds, that would have paged. None if a rule paged.
    how
        How an incident ended: "recovered", "settled" or "accepted".
    ended_row, ended_time
        The last row of the fault itself. An incident is resolved only after some calm.

    Examples
    --------
    >>> Event("outlier", row=7, time=60.0, score=4.25, channels=("flow",)).to_dict()
    {'event': 'outlier', 'row': 7, 'time': '1970-01-01T00:01:00Z', 'channels': ['flow'], \
'score': 4.25}
    """

    kind: Literal["incident", "worsened", "resolved", "change", "outlier"]
    row: int
    time: float | None
    score: float
    channels: tuple[Hashable, ...]
    started_row: int | None = None
    started_time: float | None = None
    size: float | None = None
    shares: tuple[float, ...] = ()
    incident: int | None = None
    severity: float | None = None
    readings: Mapping[Hashable, Band] | None = field(default=None, hash=False)
    summary: str | None = None
    how: str | None = None
    ended_row: int | None = None
    ended_time: float | None = None
    why: tuple[str, ...] = ()
    rarity: float | None = None

    def to_dict(self, format_time: Callable[[float], Any] = iso_utc) -> dict[str, Any]:
        """The event as the command and the sidecar print it."""
        fields: dict[str, Any] = {"event": self.kind}
        for name in _FIELDS[self.kind]:
            value = getattr(self, name)
            if name in TIME_FIELDS and value is not None:
                value = format_time(value)
            elif name == "readings":
                value = {str(channel): band_fields(band) for channel, band in value.items()}
            fields[name] = list(value) if type(value) is tuple else value
        if self.summary:
            fields["summary"] = self.summary
        return fields


def band_fields(band: Band) -> dict[str, float | None]:
    return {name: known(figure) for name, figure in band._asdict().items()}


def page_event(incident: Incident, kind: Literal["incident", "worsened"] = "incident") -> Event:
    return Event(
        kind,
        incident.row,
        incident.time,
        incident.severity,
        incident.channels,
        incident.started_row,
        incident.started_time,
        incident=incident.number,
        severity=incident.severity,
        readings=incident.readings,
        summary=incident.summary,
        why=incident.why,
        rarity=incident.rarity,
    )


def closing_event(incident: Incident) -> Event:
    assert incident.resolved_row is not None
    return Event(
        "resolved",
        incident.resolved_row,
        incident.resolved_time,
        0.0,
        incident.channels,
        incident=incident.number,
        severity=incident.severity,
        how=incident.how,
        ended_row=incident.ended_row,
        ended_time=incident.ended_time,
    )
