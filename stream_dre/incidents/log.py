"""A stream's recent incidents, and all that have a verdict."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from stream_dre._cells import as_key
from stream_dre._stream import State
from stream_dre.incidents.events import Band, Incident
from stream_dre.incidents.kernels.state import ACCEPTED, NORMAL, REAL
from stream_dre.incidents.verdicts import Conduct, Verdict

KEPT = 32  # incidents that have ended
KEPT_WITH_VERDICTS = 256  # besides those

_KINDS = {"normal": NORMAL, "real": REAL}


@dataclass
class Entry:
    incident: Incident
    ages: list[float]  # of the stream, at the start and the end
    slots: list[int]  # of the calendar, likewise
    conduct: list[Conduct] = field(default_factory=list)  # of the channels that have left it

    def amend(self, **changes: Any) -> Incident:
        self.incident = replace(self.incident, **changes)
        return self.incident

    @property
    def verdict(self) -> Verdict | None:
        if self.incident.verdict:
            return Verdict(_KINDS[self.incident.verdict], self.ages[1], self.conduct)
        if self.incident.how in ("accepted", "settled"):
            return Verdict(ACCEPTED, self.ages[1], self.conduct)
        return None


class Log(dict[int, Entry]):
    """By number, the oldest first."""

    def __init__(self) -> None:
        # Format 2 kept the values that were called normal for longer than their incidents.
        self.inherited: list[Verdict] = []

    def verdicts(self, age: float) -> Iterator[Verdict]:
        """Those that still hold."""
        given = [*self.inherited, *(entry.verdict for entry in self.values())]
        return (verdict for verdict in given if verdict and verdict.until > age)

    def trim(self, age: float) -> None:
        ended = [entry for entry in self.values() if entry.incident.how][:-KEPT]
        holding = [e.incident.number for e in ended if e.verdict and e.verdict.until > age]
        for number in {entry.incident.number for entry in ended} - {*holding[-KEPT_WITH_VERDICTS:]}:
            del self[number]

    def like(self, conduct: Conduct, number: int) -> Incident | None:
        """The latest earlier incident in which the channel did the same; a real one if any."""
        found = None
        for entry in reversed(list(self.values())):
            incident = entry.incident
            is_wanted = incident.number < number and (not found or incident.verdict == "real")
            if is_wanted and any(map(conduct.is_like, entry.conduct)):
                if incident.verdict == "real":
                    return incident
                found = incident
        return found

    def drop_channel(self, position: int) -> None:
        owners: list[Entry | Verdict] = [*self.values(), *self.inherited]
        for owner in owners:
            owner.conduct = [each for each in owner.conduct if each.channel != position]

    def dump(self) -> State:
        entries = [
            vars(entry)
            | {"incident": _fields(entry.incident), "conduct": list(map(vars, entry.conduct))}
            for entry in self.values()
        ]
        return {"entries": entries, "inherited": [asdict(each) for each in self.inherited]}

    def load(self, state: State) -> None:
        for saved in state["entries"]:
            fields = saved["incident"]
            channels = tuple(map(as_key, fields["channels"]))
            bands = dict(zip(channels, (Band(*band) for band in fields["readings"]), strict=True))
            limits = {as_key(name): limit for name, limit in fields["limits"]}
            rebuilt = {"channels": channels, "readings": bands, "limits": limits}
            incident = Incident(**fields | rebuilt | {"why": tuple(fields["why"])})
            spans = [*saved["ages"]], [*saved["slots"]]
            self[incident.number] = Entry(incident, *spans, _conduct(saved))
        self.inherited = [Verdict(v["kind"], v["age"], _conduct(v)) for v in state["inherited"]]


def _fields(incident: Incident) -> State:
    bands = [list(band) for band in incident.readings.values()]
    return vars(incident) | {"readings": bands, "limits": list(incident.limits.items())}


def _conduct(saved: State) -> list[Conduct]:
    return [Conduct.load(each) for each in saved["conduct"]]
