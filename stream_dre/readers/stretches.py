"""Runs of cells that could not be read, in which a change could pass unseen."""

from typing import NamedTuple

from stream_dre.readers.batch import Parsed

_SHORTEST = 10
# A run goes on past this many readable rows of each stream, less one.
_LONGEST_STEP = 3


class Stretch(NamedTuple):
    """The column is "" for whole lines."""

    column: str
    cells: int
    first_line: int
    last_line: int
    example: str

    def __str__(self) -> str:
        what = f"cells of {self.column!r}" if self.column else "lines"
        where = f"from line {self.first_line:,} to {self.last_line:,}"
        return f"{self.cells:,} {what} {where} could not be read ({self.example})."


class Stretches:
    def __init__(self) -> None:
        self._latest: dict[str, Stretch] = {}
        self._longest: dict[str, Stretch] = {}

    def add(self, piece: Parsed, streams: int) -> None:
        for column, (lines, example) in piece.unread.items():
            for line in sorted(lines):
                run = self._latest.get(column)
                if run is None or line - run.last_line > _LONGEST_STEP * streams:
                    run = Stretch(column, 0, line, line, example)
                run = Stretch(column, run.cells + 1, run.first_line, line, run.example)
                self._latest[column] = run
                if run.cells > self._longest.setdefault(column, run).cells:
                    self._longest[column] = run

    def longest(self) -> list[Stretch]:
        runs = [run for run in self._longest.values() if run.cells >= _SHORTEST]
        return sorted(runs, key=lambda run: -run.cells)
