"""The labels beside what their inputs imply, block by block, for the picture of a bias."""

import numpy as np

from stream_dre._stream import State
from stream_dre.incidents import Incident
from stream_dre.report.picture import Picture

POINTS = 128
POINTS_BEFORE = 32  # a bias is established
POINTS_DURING = 64  # with those; when they are full, every other one goes


class BiasTrace:
    """Each point is a block's last row and time, its median label, and the range allowed for."""

    def __init__(self) -> None:
        self.points = np.empty((0, 5))
        self._blocks = 0  # of the present bias
        self._stride = 1

    def add(self, point: tuple[float, ...], is_biased: bool) -> None:
        if not is_biased:
            self._blocks, self._stride = 0, 1
        elif not self._blocks:
            self.points = self.points[-POINTS_BEFORE:]
        elif len(self.points) >= POINTS_DURING:
            self.points, self._stride = self.points[::2], 2 * self._stride
        if not self._blocks % self._stride:
            self.points = np.vstack([self.points[1 - POINTS :], point])
        self._blocks += is_biased

    @property
    def is_never_negative(self) -> bool:
        return bool((self.points[:, 2] >= 0).all())

    def picture(self, incident: Incident) -> Picture | None:
        """None once the incident's start has made room for newer points."""
        points = self.points[np.argsort(self.points[:, 0])]
        if not len(points) or points[0, 0] > incident.row:
            return None
        rows, times, values = points[:, 0].astype(np.int64), points[:, 1], points[:, 2:]
        labels, low, high = np.hsplit(values, 3)
        return Picture(incident.channels, rows, times, labels, low, high)

    def dump(self) -> State:
        return {"points": self.points, "blocks": self._blocks, "stride": self._stride}

    def load(self, state: State) -> None:
        self.points = np.array(state["points"])
        self._blocks, self._stride = state["blocks"], state["stride"]
