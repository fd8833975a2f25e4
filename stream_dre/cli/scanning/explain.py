"""Keeping the rows around each change until there are enough to explain it."""

from collections.abc import Hashable

import numpy as np

from stream_dre.cli.scanning.job import Record
from stream_dre.readers import Batch
from stream_dre.readers.batch import concatenate

ROWS_A_SIDE = 200

_ROWS_KEPT = 2000


class Explainer:
    """Compares the rows before a change began with those after, up to the next change."""

    def __init__(self, target: Hashable | None) -> None:
        self._target = target
        self._recent = Batch((), np.empty((0, 0)))
        self._first_row = 0
        self._change: Record | None = None
        self._old_state_began = 0

    @property
    def _rows(self) -> int:
        return self._first_row + len(self._recent)

    def feed(self, batch: Batch, records: list[Record]) -> list[Record]:
        """The batch's records, with each explanation placed where its rows are complete."""
        self._recent = concatenate([self._recent, batch])
        merged = []
        for record in records:
            merged += self._explain_if_due(record["row"])
            if record["event"] == "change":
                merged += self._explain(record["started_row"])
                self._change = record
            merged.append(record)
        merged += self._explain_if_due(self._rows)
        dropped = max(0, len(self._recent) - _ROWS_KEPT)
        self._recent = self._recent.take(np.arange(dropped, len(self._recent)))
        self._first_row += dropped
        return merged

    def finish(self) -> list[Record]:
        return self._explain(self._rows)

    def _explain_if_due(self, row: int) -> list[Record]:
        if self._change is None:
            return []
        due = max(self._change["started_row"] + ROWS_A_SIDE, self._change["row"] + 1)
        return self._explain(due) if row >= due else []

    def _explain(self, end: int) -> list[Record]:
        from stream_dre.ratio import explain_change

        change, self._change = self._change, None
        if change is None:
            return []
        # However slowly a change came on, use no more rows than are always kept.
        split = max(change["started_row"], change["row"] - _ROWS_KEPT + 2 * ROWS_A_SIDE)
        first = max(split - ROWS_A_SIDE, self._old_state_began, self._first_row)
        after = max(split, end - ROWS_A_SIDE)
        self._old_state_began = split
        columns = [i for i, name in enumerate(self._recent.names) if name != self._target]
        sides = [(first, max(first, split)), (after, max(after, end))]
        old, new = (
            self._recent.values[start - self._first_row : stop - self._first_row, columns]
            for start, stop in sides
        )
        record = {"event": "explanation", "row": change["row"], "time": change["time"]}
        names = [self._recent.names[index] for index in columns]
        try:
            explanation = explain_change(old, new, names)
        except ValueError as error:
            return [record | {"error": str(error), "text": f"It cannot be explained: {error}."}]
        return [record | explanation.to_dict(after) | {"text": explanation.describe(after)}]
