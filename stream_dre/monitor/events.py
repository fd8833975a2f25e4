"""What a monitor reports."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from stream_dre._stream import Floats
from stream_dre._times import iso_utc


@dataclass(frozen=True, slots=True)
class Event:
    """A change or an outlier. Rows count from 0, and times are seconds since 1970.

    >>> Event("outlier", row=7, time=60.0, score=4.25, channels=("flow",)).to_dict()
    {'event': 'outlier', 'row': 7, 'time': '1970-01-01T00:01:00Z', 'channels': ['flow'], \
'score': 4.25}
    """

    kind: Literal["change", "outlier"]
    row: int
    time: float | None
    score: float
    channels: tuple[Hashable, ...]
    started_row: int | None = None
    started_time: float | None = None
    size: float | None = None
    shares: tuple[float, ...] = ()

    def to_dict(self, format_time: Callable[[float], Any] = iso_utc) -> dict[str, Any]:
        """The event as the command and the sidecar print it."""
        fields: dict[str, Any] = {
            "event": self.kind,
            "row": self.row,
            "time": None if self.time is None else format_time(self.time),
        }
        if self.kind == "change":
            started = self.started_time
            fields["started_row"] = self.started_row
            fields["started_time"] = None if started is None else format_time(started)
            fields["size"] = self.size
            fields["shares"] = list(self.shares)
        fields["channels"] = list(self.channels)
        fields["score"] = self.score
        return fields


class Report:
    """A batch's events in row order, and its scores: one for each row, NaN if it was skipped."""

    # A fleet makes a report for every row and reads only the events, so arrays are made late.
    __slots__ = ("_has_target", "_pieces", "events")

    def __init__(self, events: list[Event], pieces: list[Any], has_target: bool) -> None:
        self.events = events
        self._pieces = pieces
        self._has_target = has_target

    @property
    def change_scores(self) -> Floats:
        return self._column(0)

    @property
    def outlier_scores(self) -> Floats:
        return self._column(1)

    @property
    def predictions(self) -> Floats | None:
        """Each row's prediction, made before its label was seen. None without a target."""
        return self._column(2) if self._has_target else None

    def _column(self, index: int) -> Floats:
        return np.hstack([np.empty(0), *(piece[index] for piece in self._pieces)])
