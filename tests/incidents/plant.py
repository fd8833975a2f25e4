"""A bearing and a flow behind a `Monitor`, driven by hours and days as an operator sees them."""

import numpy as np

from stream_dre import Monitor
from stream_dre._durations import DAY, WEEK

MONDAY = 1_704_672_000.0
HEALTHY = {"bearing": (60, 0.5), "flow": (30, 1)}


class Plant:
    """Values are given in the first unit, and sent times `scale`."""

    def __init__(self, step, scale, channels=HEALTHY, rules=None, history=4 * WEEK):
        self.step, self.scale, self.channels = step, scale, channels
        self.time, self.rng = MONDAY, np.random.default_rng(0)
        scaled = {
            name: {key: v * scale if key in ("low", "high") else v for key, v in rule.items()}
            for name, rule in (rules or {}).items()
        }
        self.monitor = Monitor(rules=scaled)
        self.events = []
        self.run(history)
        self.events = []

    def run(self, seconds, **faults):
        """Returns the pages. A fault is a level, or a function from times to exact readings."""
        times = self.time + np.arange(max(round(seconds / self.step), 1)) * self.step
        self.time = times[-1] + self.step
        columns = []
        for name, (level, noise) in self.channels.items():
            level = faults.get(name, level)
            if name in faults and callable(level):
                columns.append(level(times) + np.zeros(len(times)))
            else:
                level = level(times) if callable(level) else level
                columns.append(level + self.rng.normal(0, noise, len(times)))
        rows = self.scale * np.column_stack(columns)
        events = self.monitor.update_many(rows, tuple(self.channels), times).events
        self.events += events
        return [event for event in events if event.kind in ("incident", "worsened")]

    def fault(self, seconds, then=DAY, **faults):
        """A fault's pages. Healthy rows follow until `then` after its start, and must not page."""
        start, pages = self.time, self.run(seconds, **faults)
        assert self.run(start + then - self.time) == []
        return pages

    def mark_latest(self, verdict):
        number = self.monitor.incidents[-1].number
        self.monitor.mark(number, verdict)
        return number

    @property
    def endings(self):
        return [event.how for event in self.events if event.kind == "resolved"]


def exactly(value):
    return lambda times: value


def kinds(pages):
    return [page.kind for page in pages]
