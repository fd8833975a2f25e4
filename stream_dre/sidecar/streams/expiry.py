"""Finds the streams that have been silent for too long, a few at a time."""

import itertools
import time

from stream_dre.sidecar.settings import Settings
from stream_dre.sidecar.streams.backlog import Backlog
from stream_dre.sidecar.streams.capacity import Capacity, share_of
from stream_dre.sidecar.streams.fleet import Fleet

# A replica that has left must be excused before its silence alerts, which takes a minute.
_LONGEST_PAUSE = 20.0
# One step looks at this many streams, or ends once it has found this much to save.
_STEP_STREAMS, _STEP_BYTES = 200, 1 << 21


class Expiry:
    """On its way through the streams it also corrects their shares of the memory budget."""

    def __init__(
        self, settings: Settings, fleet: Fleet, backlog: Backlog, capacity: Capacity
    ) -> None:
        self._settings, self._fleet = settings, fleet
        self._backlog, self._capacity = backlog, capacity
        self._shortest = settings.shortest_lifetime
        self._started = time.time()
        self._next_round = 0.0
        self._round: list[str] = []

    @property
    def seconds_to_next_step(self) -> float:
        return 0.0 if self._round else max(self._next_round - time.monotonic(), 0.0)

    def step(self) -> tuple[dict[str, float], list[str]]:
        """The streams to take out of memory, with when each fell silent; and those to delete."""
        fleet, settings, now = self._fleet, self._settings, time.time()
        expired, forgotten, retired, size = {}, [], set(), 0
        if not self._round:
            self._next_round = time.monotonic() + min(self._shortest / 4, _LONGEST_PAUSE)
            self._round = [*fleet.monitors, *fleet.silent]
            leavers = itertools.filterfalse(fleet.in_maintenance, fleet.replicas.leavers())
            retired = {name for name in leavers if not self._backlog.holds(name)}
        for _ in range(_STEP_STREAMS):
            if not self._round or size > _STEP_BYTES:
                break
            name = self._round.pop()
            if self._backlog.holds(name) or name in retired:
                continue
            if name in fleet.silent:
                if now - max(fleet.silent[name], self._started) > settings.retention(name):
                    forgotten.append(name)
            elif monitor := fleet.monitors.get(name):
                self._capacity.assign(name, share := share_of(monitor))
                # Time for which the sidecar itself was down is not the stream's silence.
                tally = monitor.tally
                since = max(tally.last_sample_at, tally.last_rejection_at, self._started)
                # With an open incident it stays, and so does its alert, until someone ends that.
                is_silent = now - since > self._shortest and now - since > settings.lifetime(name)
                if is_silent and (tally.is_history or not monitor.open_incidents):
                    expired[name] = since
                    size += share.nbytes
        return expired, [*sorted(retired), *forgotten]
