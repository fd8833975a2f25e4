"""What a monitor found in a batch."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stream_dre._numerics.records import Floats, Integers
from stream_dre.conditioning.kernels.planes import EXPECTED, HIGH, LOW, VALUE
from stream_dre.incidents import Incident
from stream_dre.report.events import Event
from stream_dre.report.picture import Shapes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CHANGE, OUTLIER, INCIDENT = range(3)
_PREDICTION, _PREDICTION_LOW, _PREDICTION_HIGH, _LABEL = range(4)


class Piece(NamedTuple):
    """Some watched rows: their numbers, their three kinds of score, and their conditioning."""

    numbers: Integers | list[int]
    scores: Floats | list[list[float]]
    conditioned: Floats

    def places_in(self, report: "Report") -> slice | Integers:
        """Where its rows are in the report's arrays."""
        first = self.numbers[0] - report.first_row
        if self.numbers[-1] - self.numbers[0] == len(self.numbers) - 1:
            return slice(first, first + len(self.numbers))
        return np.subtract(self.numbers, report.first_row)


class Report:
    """A batch's events in row order, and its figures: one for each row, NaN if it was not watched.

    Attributes
    ----------
    events
        The incidents, their ends, the changes and the outliers.
    first_row, times
        The number of the batch's first row, and each row's time in seconds since 1970.
    channels
        The columns of `values`, `expected`, `low` and `high`.
    """

    channels: tuple[Hashable, ...]
    units: Mapping[Any, str]
    timezone: str | None
    target: Hashable | None

    # A fleet makes a report for every few rows and reads only the events, so arrays are made late.
    def __init__(self, first_row: int, times: Floats) -> None:
        self.first_row, self.times = first_row, times
        self.events: list[Event] = []
        self._pieces: list[Piece] = []
        self._predicted: dict[int, tuple[float, ...]] = {}
        self._incidents: dict[int, Incident] = {}
        self._shapes: dict[int, Shapes] = {}  # of the waveforms' incidents that paged

    @property
    def incidents(self) -> list[Incident]:
        """The latest state of each incident that the batch opened, resolved or left open."""
        return [self._incidents[number] for number in sorted(self._incidents)]

    @property
    def incident_scores(self) -> Floats:
        """A score of 1 pages."""
        return self._scores[INCIDENT]

    @property
    def change_scores(self) -> Floats:
        """A score of 1 is a change."""
        return self._scores[CHANGE]

    @property
    def outlier_scores(self) -> Floats:
        """One clean row in 10**score is as strange."""
        return self._scores[OUTLIER]

    @cached_property
    def values(self) -> Floats:
        """The readings as they were judged, rows by channels: a counter's is its rate."""
        return self._plane(VALUE)

    @cached_property
    def expected(self) -> Floats:
        """What was expected of each reading at its time."""
        return self._plane(EXPECTED)

    @cached_property
    def low(self) -> Floats:
        """The lower end of each reading's usual range; NaN until that is learnt."""
        return self._plane(LOW)

    @cached_property
    def high(self) -> Floats:
        """The upper end of each reading's usual range; NaN until that is learnt."""
        return self._plane(HIGH)

    @property
    def predictions(self) -> Floats | None:
        """Each row's prediction, made before its label was seen. None without a target."""
        return self._of_target(_PREDICTION)

    @property
    def prediction_low(self) -> Floats | None:
        """The lower end of each prediction's 90% interval."""
        return self._of_target(_PREDICTION_LOW)

    @property
    def prediction_high(self) -> Floats | None:
        """The upper end of each prediction's 90% interval."""
        return self._of_target(_PREDICTION_HIGH)

    @property
    def labels(self) -> Floats | None:
        """The target's value in each watched row."""
        return self._of_target(_LABEL)

    def plot(self, path: str | PathLike[str] | None = None, title: str = "") -> "Figure":
        """Draw the leading channels over their usual ranges, with incidents shaded.

        With a `path`, also write the figure there: as .png, .svg, .pdf or .jpg.
        """
        from stream_dre.report import plot

        return plot(self, path, title)

    def _repr_html_(self) -> str:
        from stream_dre.report import notebook_html

        return notebook_html(self)

    @cached_property
    def _scores(self) -> Floats:
        scores = np.full((3, len(self.times)), np.nan)
        for piece in self._pieces:
            scores[:, piece.places_in(self)] = piece.scores
        return scores

    def _plane(self, plane: int) -> Floats:
        table = np.full((len(self.times), len(self.channels)), np.nan)
        for piece in self._pieces:
            part = piece.conditioned[plane, :, : len(self.channels)]
            table[piece.places_in(self), : part.shape[1]] = part
        return table

    def _of_target(self, figure: int) -> Floats | None:
        if self.target is None:
            return None
        column = np.full(len(self.times), np.nan)
        rows = np.fromiter(self._predicted, int) - self.first_row
        column[rows] = [figures[figure] for figures in self._predicted.values()]
        return column
