"""The sidecar's groups of peers: who joins, who departs from the others, and who has left."""

import base64
import time
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from stream_dre import checkpoint
from stream_dre.fleet import peers
from stream_dre.fleet.departures import FEWEST_PEERS, Departures
from stream_dre.monitor import Event, Monitor, Report
from stream_dre.monitor.tally import LEAST_SILENCE
from stream_dre.sidecar.storage.record import Record

# After an outage members return one by one, and the last must not be taken for gone.
GRACE_SECONDS = LEAST_SILENCE


class Replicas:
    def __init__(self, named: peers.Peers, monitors: Mapping[str, Monitor]) -> None:
        # The silent members whose groups go on, and since when. It is replaced whole.
        self.absent: dict[str, float] = {}
        self._monitors = monitors
        self._named = named
        self._group_of: dict[str, str] = {}
        self._members: dict[str, dict[str, None]] = {}
        self._departures: dict[str, Departures] = defaultdict(Departures)
        self._fed: set[str] = set()

    def enrol(self, name: str) -> None:
        if group := self._named.group_of(name):
            self._group_of[name] = group
            self._members.setdefault(group, {})[name] = None

    def remove(self, name: str) -> bool:
        """Forget a stream, and return whether that ends a departure."""
        if (group := self._group_of.pop(name, None)) is None:
            return False
        had_departed = bool(self._departures[group].remove(name, time.time()))
        del self._members[group][name]
        if not self._members[group]:
            del self._members[group], self._departures[group]
        return had_departed

    def choose_models(self, record: Record, newcomers: Mapping[str, frozenset[str]]) -> None:
        """Put in the record the checkpoints that new members start from, as a replay needs them."""
        heirs, record.heirs = defaultdict(list), []
        for name, columns in newcomers.items():
            if (group := self._named.group_of(name)) in self._members:
                heirs[group, columns].append(name)
        if not heirs:
            return
        times = [batch.times for batch in record.batches if batch.times is not None]
        first = np.fmin.reduce(np.concatenate([[np.nan], *times]))
        for (group, columns), names in heirs.items():
            if model := peers.model_among(self._present(group).values(), first, columns):
                record.heirs.append((names, base64.b64encode(checkpoint.dumps(model)).decode()))

    def compare(self, name: str, report: Report, now: float) -> None:
        if (group := self._group_of.get(name)) and len(self._members[group]) >= FEWEST_PEERS:
            self._departures[group].add(name, self._monitors[name], report, now)
            self._fed.add(group)

    def review(self) -> list[tuple[str, Event]]:
        """The departures and the returns in the rows that were compared."""
        groups, self._fed = self._fed & self._members.keys(), set()
        return [each for group in sorted(groups) for each in self._departures[group].review()]

    def resume_departure(self, name: str) -> None:
        if group := self._named.group_of(name):
            self._departures[group].departed.add(name)

    def has_departed(self, name: str) -> bool:
        return name in self._group_of and name in self._departures[self._group_of[name]].departed

    def leavers(self) -> list[str]:
        """Bring `absent` up to date, and return the members to retire."""
        now = time.time()
        absent: dict[str, float] = {}
        found: list[str] = []
        for group in self._members:
            members = self._present(group)
            silent = {name for name, each in members.items() if each.tally.is_silent}
            if 0 < len(silent) < len(members):
                absent |= {name: self.absent.get(name, now) for name in silent}
                gone = peers.left_behind(members).intersection(peers.leavers(members, silent))
                found += (name for name in gone if now - absent[name] >= GRACE_SECONDS)
        self.absent = absent
        return found

    def _present(self, group: str) -> dict[str, Monitor]:
        return {
            name: self._monitors[name] for name in self._members[group] if name in self._monitors
        }


def inherited(record: Record) -> dict[str, bytes]:
    """The checkpoint that each new member in the record starts from."""
    models: dict[str, bytes] = {}
    for names, text in record.heirs:
        models |= dict.fromkeys(names, base64.b64decode(text))
    return models
