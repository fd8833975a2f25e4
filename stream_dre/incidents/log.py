"""A stream's recent incidents, with what is needed to learn or unlearn each one later."""

from dataclasses import dataclass, field, replace
from typing import Any

from stream_dre._cells import as_key
from stream_dre._stream import State
from stream_dre.incidents.events import Band, Incident

KEPT = 32  # incidents that have ended


@dataclass
class Entry:
    incident: Incident
    ages: list[float]  # of the stream, at the start and the end
    slots: list[int]  # of the calendar, likewise
    # For each channel that was in it: its position, and its extremes on the sides that it left.
    members: list[tuple[int, list[float]]] = field(default_factory=list)
    blip: float = 0.0  # its size, if one opened the incident

    def amend(self, **changes: Any) -> Incident:
        self.incident = replace(self.incident, **changes)
        return self.incident


class Log(dict[int, Entry]):
    """By number, the oldest first."""

    def trim(self) -> None:
        ended = [number for number, entry in self.items() if entry.incident.how]
        for number in ended[:-KEPT]:
            del self[number]

    def drop_channel(self, position: int) -> None:
        for entry in self.values():
            entry.members = [member for member in entry.members if member[0] != position]

    def dump(self) -> list[State]:
        return [
            vars(entry) | {"incident": vars(entry.incident) | {"readings": _bands(entry.incident)}}
            for entry in self.values()
        ]

    def load(self, entries: list[State]) -> None:
        for saved in entries:
            fields = saved["incident"]
            channels = tuple(map(as_key, fields["channels"]))
            bands = dict(zip(channels, (Band(*band) for band in fields["readings"]), strict=True))
            incident = Incident(**fields | {"channels": channels, "readings": bands})
            members = [(position, list(reached)) for position, reached in saved["members"]]
            spans = [*saved["ages"]], [*saved["slots"]]
            self[incident.number] = Entry(incident, *spans, members, saved["blip"])


def _bands(incident: Incident) -> list[list[float]]:
    return [list(band) for band in incident.readings.values()]
