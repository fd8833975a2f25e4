"""Text categories and sparse keys as a regressor's inputs, in bounded memory."""

import zlib
from collections import Counter
from collections.abc import Callable, Hashable

import numpy as np

from stream_dre._cells import Extras, as_key, indicators
from stream_dre._stream import State

COLUMNS = 64
COLUMNS_FOR_A_KEY = 24  # so that identifiers do not take them all
CODES = 1 << 18
LARGEST_VALUE = 1e6
LEAST_VARIANCE = 0.01  # of a weight, over the noise's; it keeps the weight moving

Hashed = list[tuple[int, float]]


class Indicators:
    """The first keys and categories get a column each. The rest are hashed, and share one.

    That column holds a sparse line's prediction of what the other columns leave unexplained. The
    line learns by a Kalman filter with a diagonal covariance.
    """

    def __init__(self) -> None:
        self.columns: dict[Hashable, int] = {}
        self.shared_column: int | None = None
        self._taken: Counter[Hashable] = Counter()
        self._line: dict[int, tuple[float, float]] = {}  # a code's weight, and its variance

    def admit(self, extras: Extras, new_column: Callable[[], int]) -> None:
        for key in sorted(extras, key=str):
            (name,) = indicators({key: extras[key]})
            if name in self.columns:
                continue
            if len(self.columns) < COLUMNS and self._taken[key] < COLUMNS_FOR_A_KEY:
                self._taken[key] += 1
                self.columns[name] = new_column()
            elif self.shared_column is None:
                self.shared_column = new_column()

    def write(self, extras: Extras, row: memoryview) -> Hashed:
        """Fill the columns of a row that has NaN in them, and return what was hashed."""
        hashed = []
        for name, value in indicators(extras).items():
            if name in self.columns:
                row[self.columns[name]] = value  # type: ignore[call-overload]
            elif abs(value) <= LARGEST_VALUE:
                hashed.append((zlib.crc32(str(name).encode(errors="replace")) % CODES, value))
        if self.shared_column is None:
            return []
        hashed.sort()
        row[self.shared_column] = self.predict(hashed)  # type: ignore[call-overload]
        return hashed

    def predict(self, hashed: Hashed) -> float:
        line = self._line
        return sum((line[code][0] * value for code, value in hashed if code in line), 0.0)

    def learn(self, hashed: Hashed, unexplained: float) -> None:
        known = [(code, value, *self._line.get(code, (0.0, 1.0))) for code, value in hashed]
        miss = unexplained - self.predict(hashed)
        total = 1 + sum(variance * value * value for _, value, _, variance in known)
        for code, value, weight, variance in known:
            gain = variance * value / total
            self._line[code] = (
                weight + gain * miss,
                max(variance * (1 - gain * value), LEAST_VARIANCE),
            )

    def dump(self) -> State:
        line = np.array(list(self._line.values())).reshape(-1, 2)
        return {
            "columns": [[name, column] for name, column in self.columns.items()],
            "shared_column": self.shared_column,
            "taken": [[key, count] for key, count in self._taken.items()],
            "codes": np.array(list(self._line), np.int64),
            "weights": line[:, 0],
            "variances": line[:, 1],
        }

    def load(self, state: State) -> None:
        self.columns = {as_key(name): column for name, column in state["columns"]}
        self.shared_column = state["shared_column"]
        self._taken = Counter({as_key(key): count for key, count in state["taken"]})
        pairs = zip(state["weights"].tolist(), state["variances"].tolist(), strict=True)
        self._line = dict(zip(state["codes"].tolist(), pairs, strict=True))
