"""A plant with a bearing, a flow and a spare channel, and a detector that keeps its notices."""

import numpy as np

from stream_dre.incidents import IncidentDetector

MONDAY = 1_704_672_000.0
NAMES = ("bearing", "flow", "spare")


def plant(length, seed=0):
    return np.random.default_rng(seed).normal([60, 40, 0], [0.5, 1, 1], (length, 3))


class Watched(IncidentDetector):
    def __init__(self, step=1.0, names=NAMES, **settings):
        super().__init__(**settings)
        self.name_channels(names)
        self.step, self.taken, self.seen, self.scores = step, 0, [], []

    def feed(self, rows, times=None):
        numbers = self.taken + np.arange(len(rows))
        times = MONDAY + self.step * numbers if times is None else times
        self.planes, scores, notices = self.run(np.ascontiguousarray(rows), times, numbers)
        self.taken += len(rows)
        self.seen += notices
        self.scores += scores.tolist()
        return self

    @property
    def pages(self):
        return [incident for kind, incident in self.seen if kind == "incident"]

    @property
    def ends(self):
        return [incident for kind, incident in self.seen if kind == "resolved"]
