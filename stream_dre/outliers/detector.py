"""Flags single rows that do not belong with the rest of the stream."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from river import base

from stream_dre._numerics.records import Floats
from stream_dre._stream import Row, State, StreamEstimator, check_choice, check_number
from stream_dre._times import all_to_seconds, is_plain, to_seconds
from stream_dre.conditioning.kernels.planes import PLANES
from stream_dre.outliers.context import Conditioned, Context
from stream_dre.outliers.kernels.state import KLIEP, ULSIF
from stream_dre.outliers.scorer import Scorer

METHODS = {"ulsif": ULSIF, "kliep": KLIEP}
CELLS_AT_A_TIME = 1 << 15  # keeps a long batch's conditioned rows in the processor's cache
_FED = (
    "this detector judges the forecast errors that its Monitor gives it, and cannot take raw rows: "
    "read `outlier_scores` in the monitor's report, or use an OutlierDetector of your own"
)


@dataclass(frozen=True)
class Outlier:
    """A flagged row: its 0-based place in the stream, its score, and the channels to blame."""

    row: int
    score: float
    channels: tuple[Hashable, ...]


@dataclass(frozen=True)
class OutlierBatch:
    """What `OutlierDetector.update_many` found: a score for each row, and the flagged rows."""

    scores: Floats
    outliers: list[Outlier]


class OutlierDetector(StreamEstimator, base.AnomalyDetector):
    """Flags rows at which the density ratio of inliers over all recent rows is unusually low.

    Each reading is judged by the error of its forecast, and by what is usual at its time of day.
    Up to `threshold`, a score of s means that one clean row in 10**s is as strange. A row that
    scores more is flagged, and each further point is ten times as far out. On a stream of one or
    two channels a novelty rule adds points to a value unlike any before.

    Parameters
    ----------
    method
        How the ratio's coefficients are fitted: "ulsif" or "kliep".
    false_flag_rate
        The share of clean rows to flag, from 0.000001 to 0.1.

    Attributes
    ----------
    score
        The score of the latest row that was learnt.
    rows
        How many rows have been learnt.
    threshold
        The score above which a row is flagged: -log10(false_flag_rate).

    Examples
    --------
    >>> import numpy as np
    >>> from stream_dre import OutlierDetector
    >>> detector = OutlierDetector()
    >>> for flow, heat in np.random.default_rng(0).normal([30, 70], [1, 2], size=(1000, 2)):
    ...     detector.learn_one({"flow": flow, "heat": heat})
    >>> detector.is_outlier({"flow": 30.5, "heat": 69.0})
    False
    >>> outlier = detector.update({"flow": 30.5, "heat": 95.0})
    >>> outlier.row, outlier.channels
    (1000, ('heat',))
    """

    def __init__(self, method: str = "ulsif", false_flag_rate: float = 0.001) -> None:
        super().__init__()
        check_choice("method", method, METHODS)
        self.method = method
        self.score = 0.0
        self.rows = 0
        self._scorer = Scorer(METHODS[method])
        self._context: Any = None  # made at the first row that is not conditioned already
        self._is_fed = False  # by a caller that conditions its rows
        self.configure(false_flag_rate)

    @property
    def warming_up(self) -> bool:
        """True for the first 100 rows, in which nothing is flagged."""
        return self._scorer.warming_up

    @property
    def nbytes(self) -> int:
        """The memory that its arrays take."""
        return self._scorer.nbytes + (self._context.nbytes if self._context else 0)

    def configure(self, false_flag_rate: float) -> None:
        """Change the rate, and keep all that has been learnt."""
        check_number("false_flag_rate", false_flag_rate, 1e-6, 0.1)
        self.false_flag_rate = false_flag_rate
        self.threshold = -math.log10(false_flag_rate)
        self._scorer.set_threshold(self.threshold)

    def score_one(self, x: Row) -> float:
        """A row's score, were it to come next. Nothing is learnt."""
        if self._is_fed:
            raise ValueError(_FED)
        if not self._read_row(x, False):
            return 0.0
        (self._context or self._own_context()).peek_row()
        self._score_row()
        return self._row_score[0]

    def is_outlier(self, x: Row) -> bool:
        """Whether the row would be flagged, were it to come next. Nothing is learnt."""
        return self.score_one(x) > self.threshold

    def learn_one(self, x: Row) -> None:
        """Take in the stream's next row. Pass outliers too: they are kept out of the inliers."""
        self.update(x)

    def update(self, x: Row, time: Any = None) -> Outlier | None:
        """Score the stream's next row and learn it. Returns an `Outlier` if it is flagged.

        `time` is a datetime, or seconds since 1970.
        """
        if self._is_fed:
            raise ValueError(_FED)
        seconds = math.nan if time is None else to_seconds(time)
        if not self._read_row(x):
            self.score, self.rows = 0.0, self.rows + 1
            return None
        (self._context or self._own_context()).learn_row(seconds)
        return self._learn_row()

    def score_many(self, X: Any) -> Floats:
        """`score_one` of each row. For rows that follow one another, use `update_many`."""
        if self._is_fed:
            raise ValueError(_FED)
        rows = self._read_rows(X, grow=False)
        scores = np.zeros(len(rows))
        for part in self._parts(len(rows)):
            scores[part] = self._scorer.score(*self._own_context().peek(rows[part]))
        return scores

    def learn_many(self, X: Any) -> None:
        """`learn_one` of each row in turn."""
        self.update_many(X)

    def update_many(self, X: Any, times: Any = None) -> OutlierBatch:
        """`update` of each row in turn. `times` has a time for each."""
        if self._is_fed:
            raise ValueError(_FED)
        rows = self._read_rows(X)
        seconds = all_to_seconds(times, len(rows))
        parts = self._parts(len(rows))
        pieces = (p for part in parts for p in self._own_context().learn(rows[part], seconds[part]))
        return self._learn(pieces, len(rows))

    def update_conditioned(self, planes: Floats, residuals: Floats, start: int = 0) -> OutlierBatch:
        """`update_many` for a caller that runs a `Conditioner` and a `Forecaster` of its own.

        The residuals belong to the planes' rows from `start` on. Both have all of `channels`.
        """
        self._check_shapes(planes, start, residuals)
        self._is_fed = self._context is None
        return self._learn([(planes, start, residuals)] if self._width else [], len(residuals))

    def bind_conditioned(self, planes: Floats, residuals: Floats) -> Callable[[], Outlier | None]:
        """An `update` with whatever one row these arrays hold. It lasts until a channel joins."""
        self._check_shapes(planes, 0, residuals)
        if len(residuals) != 1:
            raise ValueError(f"there must be one row, not {len(residuals)}")
        self._is_fed = self._context is None
        scores, blamed = np.zeros(1), np.zeros(self._width + 1, np.int64)
        learn = self._scorer.bind(planes, 0, residuals, scores, blamed)
        score: Any = scores.data

        def step() -> Outlier | None:
            filled = learn()
            self.score = score[0]
            self.rows += 1
            if not filled:
                return None
            names = self.channels
            channels = tuple([names[place] for place in blamed[: filled - 1].tolist()])
            return Outlier(self.rows - 1, self.score, channels)

        return step

    def skip(self, rows: int) -> None:
        """Note that so many rows were lost, so that the next one is allowed to have moved on."""
        check_number("rows", rows, 0, whole=True)
        if self._context:
            self._context.forecaster.skip(rows)

    def accept(self) -> None:
        """Take the present for the new normal: the coming rows soon outweigh the past ones."""
        self._scorer.accept()
        if self._context:
            self._context.accept()

    def _parts(self, rows: int) -> Iterator[slice]:
        step = max(CELLS_AT_A_TIME // (self._width or 1), 1)
        return (slice(start, start + step) for start in range(0, rows if self._width else 0, step))

    def _check_shapes(self, planes: Floats, start: int, residuals: Floats) -> None:
        """The kernel trusts its arrays."""
        are_plain = is_plain(planes, 3, self._width) and is_plain(residuals, 2, self._width)
        if not (
            are_plain and len(planes) == PLANES and 0 <= start <= len(planes[0]) - len(residuals)
        ):
            raise ValueError(
                f"planes of shape {planes.shape} and residuals of shape {residuals.shape} are not "
                f"C-ordered float64 rows of {self._width} channels"
            )

    def _learn(self, pieces: Iterable[Conditioned], count: int) -> OutlierBatch:
        scores, blamed, done = np.zeros(count), [], 0
        for planes, start, residuals in pieces:
            part = scores[done : done + len(residuals)]
            blamed += self._scorer.learn(planes, start, residuals, part)
            done += len(residuals)
        outliers, start = [], 0
        if blamed:
            names, flagged = self.channels, np.flatnonzero(scores > self.threshold)
            for row, score in zip(flagged.tolist(), scores[flagged].tolist(), strict=True):
                stop = blamed.index(-1, start)
                channels = tuple([names[place] for place in blamed[start:stop]])
                outliers.append(Outlier(self.rows + row, score, channels))
                start = stop + 1
        if count:
            self.score = float(scores[-1])
            self.rows += count
        return OutlierBatch(scores, outliers)

    def _own_context(self) -> Context:
        if self._context is None:
            self._context = Context(self._scorer.clear)
            self._bind_row()
        return self._context

    def _bind_row(self) -> None:
        self._context.attach(self._row)
        planes, residual, score = self._context.planes, self._context.residual, np.zeros(1)
        self._row_score: Any = score.data
        self._score_row = self._scorer.bind(planes, 0, residual, score)
        self._learn_row = self.bind_conditioned(planes, residual)

    def _resize(self, width: int) -> None:
        self._scorer.widen(width)
        if self._context:
            self._bind_row()

    def _clear(self, position: int) -> None:
        """Free a channel's slot for another."""
        self._scorer.clear(position)
        if self._context:
            self._context.clear(position)

    def _dump(self) -> State:
        state = super()._dump() | {"rows": self.rows, "score": self.score}
        if self._width:
            state["scorer"] = self._scorer.dump()
        if self._context:
            state["context"] = self._context.dump()
        return state

    def _load(self, state: State) -> None:
        super()._load(state)
        self.rows, self.score = state["rows"], state["score"]
        if "scorer" in state:
            self._scorer.load(state["scorer"])
        if "context" in state:
            self._own_context().load(state["context"])
            self._bind_row()
