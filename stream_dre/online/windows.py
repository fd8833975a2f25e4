"""What the online estimators share: two windows, a basis that follows them, and the ratio."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from river import base

from stream_dre._numerics.jit import bind
from stream_dre._stream import Floats, Row, State, StreamEstimator, check_choice, check_number
from stream_dre.online.kernels import engine
from stream_dre.online.kernels.state import COEFFICIENTS, CORE, EXTRA, Model, allocate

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
        return not self._width or bool(self._model.core["count"][0] < len(self._model.rows))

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
        core, fixed = model.core[0], self._reference_rows * (self.reference == "fixed")
        rows, basis = model.rows.copy(), model.bases[core["live"]]
        rows[fixed:] = np.roll(rows[fixed:], fixed - core["count"], axis=0)
        with np.errstate(divide="ignore"):
            scales = 1 / basis[:, -1]
        return Solution(
            reference_rows=rows[: self._reference_rows],
            test_rows=rows[self._reference_rows :],
            centres=basis[:, :-1].T.copy(),
            scales=scales,
            kernel_width=float(core["width"][core["live"]]),
            ridge=float(core["ridge"][core["live"]]),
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
            engine.run(*self._model, rows, divergences)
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
        rows = rows[(np.abs(rows) < 1e100).any(axis=1)]
        check_number("the reference's number of rows", len(rows), LEAST_WINDOW, LARGEST_WINDOW)
        self._read_rows(X)
        self._reference_rows, self._model = len(rows), None
        self._resize(self._width)
        engine.run(*self._model, rows, np.zeros(len(rows)))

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
        core, vectors = self._model.core[0], self._model.vectors
        basis, width = self._model.bases[core["live"]], core["width"][core["live"]]
        for start in range(0, len(rows), ROWS_AT_A_TIME):
            part = rows[start : start + ROWS_AT_A_TIME]
            features = np.zeros((len(part), vectors.shape[1]))
            engine.tabulate(basis, width, part, features)
            ratios[start : start + len(part)] = (features * vectors[COEFFICIENTS]).sum(axis=1)
        return np.maximum(ratios, 0)

    def _settings(self) -> dict[str, float]:
        """The fields of the kernels' core that the parameters decide."""
        return {
            "fixed": self.reference == "fixed",
            "reference": self._reference_rows,
            "test": self.test_window,
            "given_width": self.kernel_width or 0,
        }

    def _resize(self, width: int) -> None:
        old, core = self._model, np.zeros(1, CORE)
        for name, value in self._settings().items():
            core[name] = value
        model = self._model = allocate(core, width, self.centres)
        if old is not None:
            for new_array, old_array in zip(model, old, strict=True):
                new_array[tuple(map(slice, old_array.shape))] = old_array
        latest = core["divergence"].copy()
        self._divergence: Any = latest.data
        self._update_row = bind(engine.run, *model, self._row, latest)

    def _dump(self) -> State:
        arrays = self._model._asdict() if self._width else {}
        return super()._dump() | {"model": arrays, "reference_rows": self._reference_rows}

    def _load(self, state: State) -> None:
        self._reference_rows = state["reference_rows"]
        super()._load(state)
        if self._width:
            for name in Model._fields:
                getattr(self._model, name)[...] = state["model"][name]
            self._divergence[0] = self._model.core["divergence"][0]
