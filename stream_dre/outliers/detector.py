"""Flags single rows that do not belong with the rest of the stream."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from river import base

from stream_dre._numerics.jit import bind
from stream_dre._stream import Floats, Row, State, StreamEstimator, check_choice, check_number
from stream_dre.outliers.kernels import engine
from stream_dre.outliers.kernels.state import BLAMED, LEARNT, allocate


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

    A channel whose past predicts its present is judged by the error of that prediction. Up to
    `threshold`, a score of s means that one clean row in 10**s is as strange. A row that scores
    more is flagged, and scores the higher the further it lies from all values seen before.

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
        check_choice("method", method, ("ulsif", "kliep"))
        check_number("false_flag_rate", false_flag_rate, 1e-6, 0.1)
        self.method = method
        self.false_flag_rate = false_flag_rate
        self.threshold = -math.log10(false_flag_rate)
        self.score = 0.0
        self.rows = 0

    @property
    def warming_up(self) -> bool:
        """True for the first 100 rows, and again after a new channel or a total change."""
        return not self._width or bool(self._model.core["age"][0] < engine.WARM_UP)

    def score_one(self, x: Row) -> float:
        """A row's score, were it to come next. Nothing is learnt."""
        if not self._read_row(x, grow=False):
            return 0.0
        self._score_row()
        return self._row_score[0]

    def is_outlier(self, x: Row) -> bool:
        """Whether the row would be flagged, were it to come next. Nothing is learnt."""
        return self.score_one(x) > self.threshold

    def learn_one(self, x: Row) -> None:
        """Take in the stream's next row. Pass outliers too: they are kept out of the inliers."""
        self.update(x)

    def update(self, x: Row) -> Outlier | None:
        """Score the stream's next row and learn it. Returns an `Outlier` if it is flagged."""
        if not self._read_row(x):
            self.score, self.rows = 0.0, self.rows + 1
            return None
        flagged = self._learn_row()
        self.score = self._row_score[0]
        self.rows += 1
        return None if flagged < 0 else self._outlier(self.rows - 1, self.score)

    def score_many(self, X: Any) -> Floats:
        """`score_one` of each row. For rows that follow one another, use `update_many`."""
        rows = self._read_rows(X, grow=False)
        scores = np.zeros(len(rows))
        if self._width:
            engine.run(*self._model, rows, scores, engine.SCORE)
        return scores

    def learn_many(self, X: Any) -> None:
        """`learn_one` of each row in turn."""
        self.update_many(X)

    def update_many(self, X: Any) -> OutlierBatch:
        """`update` of each row in turn."""
        rows = self._read_rows(X)
        scores, outliers, done = np.zeros(len(rows)), [], 0
        while self._width and done < len(rows):
            flagged = engine.run(*self._model, rows[done:], scores[done:], engine.LEARN)
            if flagged < 0:
                break
            done += flagged + 1
            outliers.append(self._outlier(self.rows + done - 1, float(scores[done - 1])))
        if len(rows):
            self.score = float(scores[-1])
            self.rows += len(rows)
        return OutlierBatch(scores, outliers)

    def skip(self, rows: int) -> None:
        """Note that so many rows were lost, so that the next one is allowed to have moved on."""
        check_number("rows", rows, 0, whole=True)
        if self._width:
            self._model.channels["missed"] += rows

    def accept(self) -> None:
        """Take the present for the new normal: the coming rows soon outweigh the past ones."""
        if self._width:
            self._act(engine.ACCEPT)

    def _outlier(self, row: int, score: float) -> Outlier:
        places = self._model.vectors[BLAMED].tolist()
        blamed = dict.fromkeys(places[: places.index(-1)])
        return Outlier(row, score, tuple(self._names[int(place)] for place in blamed))

    def _act(self, action: int) -> None:
        engine.run(*self._model, self._row[:0], np.zeros(0), action)

    def _resize(self, width: int) -> None:
        model = allocate(width, self.threshold, self.method == "kliep")
        if old := getattr(self, "_model", None):
            model.core[:] = old.core
            model.channels[: len(old.channels)] = old.channels
            model.tracks[: len(old.tracks)] = old.tracks[:, : model.tracks.shape[1]]
        self._model, self._names = model, self.channels
        score = np.zeros(1)
        self._row_score: Any = score.data
        self._score_row = bind(engine.run, *model, self._row, score, engine.SCORE)
        self._learn_row = bind(engine.run, *model, self._row, score, engine.LEARN)
        self._act(engine.RESTART)

    def _dump(self) -> State:
        arrays = {name: getattr(self._model, name) for name in LEARNT if self._width}
        return super()._dump() | {"model": arrays, "rows": self.rows, "score": self.score}

    def _load(self, state: State) -> None:
        super()._load(state)
        self.rows, self.score = state["rows"], state["score"]
        for name in LEARNT if self._width else ():
            getattr(self._model, name)[...] = state["model"][name]
