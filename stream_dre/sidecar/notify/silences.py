"""Messages about streams that have stopped sending, and about their return."""

import time
from collections.abc import Callable

from stream_dre._durations import MINUTE
from stream_dre.fleet.names import in_short
from stream_dre.monitor.tally import LEAST_SILENCE
from stream_dre.sidecar.notify.outbox import Message, Outbox
from stream_dre.sidecar.streams.fleet import Fleet

# Streams that stop together are missed within a minute of each other, and share one message.
_GATHER_SECONDS = MINUTE
_SECONDS_BETWEEN_REVIEWS = 10.0


class Silences:
    def __init__(
        self,
        fleet: Fleet,
        outbox: Outbox,
        is_catching_up: Callable[[str], bool],
        url: str,
    ) -> None:
        self._fleet, self._outbox = fleet, outbox
        self._excuses = is_catching_up, fleet.in_maintenance
        self._link = f"{url}/streams"
        self._noticed_at: dict[str, float] = {}
        # Time for which the sidecar itself was down is not the streams' silence.
        self._next_review = time.time() + LEAST_SILENCE

    def review(self, now: float) -> None:
        if now < self._next_review:
            return
        self._next_review = now + _SECONDS_BETWEEN_REVIEWS
        silent = {name for name, monitor in self._fleet.monitors.items() if monitor.tally.is_silent}
        told = self._outbox.silences
        for title, streams in list(told.items()):
            # One that has returned is told anew if it stops again.
            told[title] = [name for name in streams if name in silent]
            if not told[title]:
                del told[title]
                self._outbox.add(Message(title, f"Ended: {title}\n{self._link}", is_end=True))
        untold = silent.difference(self._fleet.replicas.absent, *told.values())
        new = sorted(name for name in untold if not any(ask(name) for ask in self._excuses))
        self._noticed_at = {name: self._noticed_at.get(name, now) for name in new}
        if new and now - min(self._noticed_at.values()) >= _GATHER_SECONDS:
            title = f"{in_short(new)} stopped sending"
            told.setdefault(title, []).extend(new)
            self._outbox.add(Message(title, f"{title}\n{self._link}"))
