"""What the online estimators share: two windows, a basis that follows them, and the ratio."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from river import base

from stream_dre._numerics.jit import bind, is_reading
from stream_dre._numerics.records import Floats, restore
from stream_dre._stream import Row, State, StreamEstimator, check_choice, check_number
from stream_dre.online.kernels import sliding
from stream_dre.online.kernels.state import COEFFICIENTS, EXTRA, allocate

LEAST_WINDOW, LARGEST_WINDOW = 10, 1_000_000
ROWS_AT_A_TIME = 4096  # bounds the memory of `ratio`


@dataclass(frozen=True)
class Solution:
    """A copy of an online estimator's windows and settings, with a column for each channel.

    `kernel_width` is in units of `scales`. A channel that is not in use has an infinite scale.
    """

    reference_rows: Floats
    test_rows: Floats
    centres: Floats
    scales: Floats
    kernel_width: float
    ridge: float
    coefficients: Floats


class WindowedRatio(StreamEstimator, base.Estimator):
    """The ratio of the test window's density over the reference window's."""

    def __init__(
        self,
        test_window: int = 100,
        reference_window: int = 500,
        reference: str = "sliding",
        centres: int = 32,
        kernel_width: float | None = None,
    ) -> None:
        super().__init__()
        check_number("test_window", test_window, LEAST_WINDOW, LARGEST_WINDOW, whole=True)
        check_number("reference_window", reference_window, LEAST_WINDOW, LARGEST_WINDOW, whole=True)
        check_choice("reference", reference, ("sliding", "fixed"))
        check_number("centres", centres, 2, 512, whole=True)
        if kernel_width is not None:
            check_number("kernel_width", kernel_width, 1e-6, 1e6)
        self.test_window = test_window
        self.reference_window = reference_window
        self.reference = reference
        self.centres = centres
        self.kernel_width = kernel_width
        self._reference_rows = reference_window
        self._model: Any = None

    @property
    def warming_up(self) -> bool:
        """True until both windows are full. Till then the ratio is 1 and the divergence 0."""
        return not self._width or self._count < len(self._model.rows)

    @property
    def divergence(self) -> float:
        """How far the test window is from the reference: near 0 when they are alike."""
        return self._divergence[0] if self._width else 0.0

    @property
    def solution(self) -> Solution | None:
        """The present windows, settings and coefficients, or None while warming up."""
        if self.warming_up:
            return None
        model = self._model
        fit, rows = model.estimate[0]["fit"], self._in_order(model.rows, self._count)
        basis = model.bases[fit["live"]]
        with np.errstate(divide="ignore", over="ignore"):
            scales = 1 / basis[:, -1]
        return Solution(
            reference_rows=rows[: self._reference_rows],
            test_rows=rows[self._reference_rows :],
            centres=basis[:, :-1].T.copy(),
            scales=scales,
            kernel_width=float(fit["width"][fit["live"]]),
            ridge=float(fit["ridge"][fit["live"]]),
            coefficients=model.vectors[COEFFICIENTS, : self.centres + EXTRA].copy(),
        )

    def update(self, x: Row) -> None:
        """Take in the stream's next row. One with no reading at all is passed over."""
        if self._read_row(x):
            self._update_row()

    def update_many(self, X: Any) -> Floats:
        """`update` with each row in turn. Returns the divergence after each."""
        rows = self._read_rows(X)
        divergences = np.zeros(len(rows))
        if self._width and len(rows):
            sliding.run(*self._model, rows, divergences)
            self._divergence[0] = divergences[-1]
        return divergences

    def set_reference(self, X: Any) -> None:
        """Make these rows, however many, the fixed reference, and empty the test window."""
        if self.reference != "fixed":
            raise ValueError('set_reference needs reference="fixed"')
        reader: Any = self.clone()
        reader._add_channels(self.channels)
        reader._numbered = self._numbered
        rows = reader._read_rows(X)
        rows = rows[is_reading(rows).any(axis=1)]
        check_number("the reference's number of rows", len(rows), LEAST_WINDOW, LARGEST_WINDOW)
        self._read_rows(X)
        self._reference_rows, self._model = len(rows), None
        self._resize(self._width)
        sliding.run(*self._model, rows, np.zeros(len(rows)))

    def ratio(self, x: Any) -> Any:
        """The ratio at one row, as a float, or at each row of a batch, as an array."""
        dimensions = 0 if isinstance(x, dict) else np.ndim(x)
        if dimensions == 0 or (dimensions == 1 and self._width != 1):
            return float(self._ratios(self._row)[0]) if self._read_row(x, grow=False) else 1.0
        return self._ratios(self._read_rows(x, grow=False))

    def _ratios(self, rows: Floats) -> Floats:
        ratios = np.ones(len(rows))
        if self.warming_up:
            return ratios
        fit, vectors = self._model.estimate[0]["fit"], self._model.vectors
        basis, width = self._model.bases[fit["live"]], fit["width"][fit["live"]]
        for start in range(0, len(rows), ROWS_AT_A_TIME):
            part = rows[start : start + ROWS_AT_A_TIME]
            features = np.zeros((len(part), vectors.shape[1]))
            sliding.tabulate(basis, width, part, features)
            ratios[start : start + len(part)] = (features * vectors[COEFFICIENTS]).sum(axis=1)
        return np.maximum(ratios, 0)

    @property
    def _count(self) -> int:
        return int(self._model.estimate["windows"]["count"][0])

    def _in_order(self, ring: Floats, count: int) -> Floats:
        """The rows that a ring holds after `count` rows, oldest first."""
        if count <= len(ring):
            return ring[:count].copy()
        fixed = self._reference_rows * (self.reference == "fixed")
        return np.vstack([ring[:fixed], np.roll(ring[fixed:], fixed - count, axis=0)])

    def _method(self) -> tuple[bool, float, float]:
        """Whether it is KLIEP, the test window's share in the denominator, and a ridge or 0."""
        raise NotImplementedError

    def _resize(self, width: int) -> None:
        old, reference, test = self._model, self._reference_rows, self.test_window
        model = self._model = allocate(reference + test, width, self.centres)
        is_kliep, relative, ridge = self._method()
        weights = relative / test, (1 - relative) / reference
        model.estimate["windows"] = reference, test, self.reference == "fixed", 0
        model.estimate["settings"] = is_kliep, *weights, self.kernel_width or 0, ridge
        if old is not None:
            for new_array, old_array in zip(model, old, strict=True):
                new_array[tuple(map(slice, old_array.shape))] = old_array
        latest = model.estimate["fit"]["divergence"].copy()
        self._divergence: Any = latest.data
        self._update_row = bind(sliding.run, *model, self._row, latest)

    def _dump(self) -> State:
        state = super()._dump() | {"reference_rows": self._reference_rows}
        if self._width:
            model = self._model._asdict()
            state |= {"ring": model.pop("rows"), "count": self._count, "model": model}
        return state

    def _load(self, state: State) -> None:
        self._reference_rows = state["reference_rows"]
        super()._load(state)
        if not self._width:
            return
        model = self._model._asdict()
        ring = model.pop("rows")
        if restore(model, state.get("model")):
            ring[...] = state["ring"]
        else:
            rows = self._in_order(state["ring"], state["count"])
            sliding.run(*self._model, rows, np.zeros(len(rows)))
        self._divergence[0] = self._model.estimate["fit"]["divergence"][0]
