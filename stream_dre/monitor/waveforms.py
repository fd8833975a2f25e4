"""A stream's channels of the kind "waveform", and the pictures of their incidents."""

import math
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from stream_dre._cells import as_key
from stream_dre._numerics.jit import typed
from stream_dre._numerics.records import Floats
from stream_dre._stream import State
from stream_dre.incidents import IncidentDetector, Notice
from stream_dre.monitor.kernels.waveforms import keep
from stream_dre.monitor.new_shapes import REVIEW_ROWS, ShapeIncidents
from stream_dre.monitor.pictures import FINISHED_PICTURES
from stream_dre.monitor.timeline import Passed
from stream_dre.report.picture import Picture, Shapes


class Waveforms:
    """All are reviewed at the same rows, at which a batch stops.

    A channel whose rule is withdrawn keeps its shapes, for when the rule comes back.
    """

    def __init__(self, incidents: IncidentDetector) -> None:
        self._incidents = incidents
        self._channels: dict[Hashable, ShapeIncidents] = {}
        self._columns: dict[Hashable, int] = {}  # of those that are watched
        self._retiring: list[Hashable] = []
        self._keep: Callable[..., None] | None = None
        self.pictures: dict[int, Picture] = {}

    @property
    def nbytes(self) -> int:
        drawn = sum(5 * picture.values.nbytes for picture in list(self.pictures.values()))
        channels = list(self._channels.values())
        return drawn + sum(each.recent.nbytes + each.repertoire.nbytes for each in channels)

    @property
    def score(self) -> float:
        """1 while one has an open incident, as for any rule."""
        return float(any(channel.is_open for channel in list(self._channels.values())))

    def arrange(self, names: Sequence[Hashable]) -> None:
        """Call this when the stream's channels or rules have changed."""
        self._columns = {names[column]: column for column in self._incidents.waveforms}
        for name in self._columns:
            if name not in self._channels:
                self._channels[name] = ShapeIncidents(name, self._incidents)
        self._retiring = []
        for name, channel in list(self._channels.items()):
            if name not in self._columns:
                channel.interrupt()
                if channel.number:
                    self._retiring.append(name)
                elif name not in names:
                    del self._channels[name]

    def include(self, names: Sequence[Hashable]) -> bool:
        """Whether all of these channels are watched as waveforms."""
        return bool(names) and all(name in self._columns for name in names)

    def rows_to_news(self, passed: int) -> float:
        """After so many watched rows, no row before the last of this many can open or end one."""
        if self._retiring:
            return 1
        return REVIEW_ROWS - passed % REVIEW_ROWS if self._columns else math.inf

    def take(self, conditioned: Floats, rows: Passed, passed: int) -> list[Notice]:
        """Take the latest rows, with which `passed` have been watched."""
        for name, column in self._columns.items():
            given = self._channels[name].recent, conditioned, column, rows.numbers, rows.clocks
            self._keep = self._keep or typed(keep, *given)
            self._keep(*given)
        if passed % REVIEW_ROWS and not self._retiring:
            return []
        place = rows.numbers.item(-1), rows.clocks.item(-1)
        notices = [self._channels[name].retire(*place) for name in self._retiring]
        self._retiring = []
        for name, column in () if passed % REVIEW_ROWS else self._columns.items():
            notice = self._channels[name].review(self._incidents.standing(column), *place)
            if notice and notice.kind != "resolved":
                self._draw(notice.incident.number, self._channels[name])
            notices.append(notice)
        return [notice for notice in notices if notice]

    def accept(self) -> None:
        for channel in self._channels.values():
            channel.accept()

    def dump(self) -> State:
        return {
            "channels": [(name, channel.dump()) for name, channel in self._channels.items()],
            "pictures": list(self.pictures.items()),
        }

    def load(self, state: State) -> None:
        """Call `arrange` afterwards."""
        for saved_name, saved in state["channels"]:
            name = as_key(saved_name)
            self._channels[name] = ShapeIncidents(name, self._incidents)
            self._channels[name].load(saved)
        for number, ([name], *arrays, shapes) in state["pictures"]:
            rows, times, values, low, high = map(np.array, arrays)
            pair = Shapes(*map(np.array, shapes))
            self.pictures[number] = Picture((as_key(name),), rows, times, values, low, high, pair)

    def _draw(self, number: int, channel: ShapeIncidents) -> None:
        self.pictures[number] = channel.picture()
        ended = sorted(self.pictures.keys() - {each.number for each in self._channels.values()})
        for old in ended[:-FINISHED_PICTURES]:
            del self.pictures[old]
