"""CSV and its relatives: from lines to tables, once the layout is known."""

import csv
from itertools import chain, repeat

from stream_dre.readers.batch import BadRow, Parsed
from stream_dre.readers.cells.interpreter import Interpreter
from stream_dre.readers.cells.names import kind_of_name
from stream_dre.readers.cells.numbers import is_number
from stream_dre.readers.cells.table import Table
from stream_dre.readers.formats.layout import Layout
from stream_dre.readers.formats.splitting import (
    LINES_IN_A_CELL,
    ONE_COLUMN,
    SPACES,
    is_comment,
    split_line,
)


class DelimitedReader:
    def __init__(self, layout: Layout, interpreter: Interpreter) -> None:
        interpreter.expect_columns(layout.names, layout.separator)
        self._interpreter = interpreter
        self._unclosed: list[str] = []
        self._use(layout)
        # Any later header must have this name: the time's, or else the longest.
        timed = (name for name in layout.header or () if kind_of_name(name) == "time")
        self._header_key = next(timed, max(layout.header or [""], key=len))

    def _use(self, layout: Layout) -> None:
        self._layout, self._width = layout, layout.width

    def read(self, lines: list[str], first_line: int, out: Parsed, final: bool) -> None:
        layout = self._layout
        if (above := layout.first_row + 1 - first_line) > 0:
            lines, first_line = lines[above:], first_line + above
        cells = None if self._unclosed else self._split_all(lines)
        if cells is None:
            self._read_each(lines, first_line, out, final)
        else:
            self._interpret(
                Table(layout.names, cells, range(first_line, first_line + len(lines))), out
            )

    def _interpret(self, table: Table, out: Parsed) -> None:
        table.has_header = self._layout.header is not None
        self._interpreter.read(table, out)

    def _split_all(self, lines: list[str]) -> list[str] | None:
        """All the cells at once, or None if any line is other than a full row of data."""
        separator, width = self._layout.separator, self._width
        text = separator.join(lines)
        may_have_comments = any(mark in text for mark in ("#", "`", "//"))
        if not lines or (may_have_comments and any(map(is_comment, lines))):
            return None
        if '"' in text and separator in (SPACES, ONE_COLUMN):
            return None
        if '"' in text or separator == SPACES:
            try:
                rows = list(map(str.split, lines) if separator == SPACES else self._csv(lines))
            except csv.Error:
                return None
            if len(rows) != len(lines) or set(map(len, rows)) != {width}:
                return None
            cells = list(chain.from_iterable(rows))
        elif set(map(str.count, lines, repeat(separator))) == {width - 1}:
            cells = text.split(separator)
        else:
            return None
        # An empty row or a repeated header has the right width too.
        starts = cells[::width]
        if not all(map(str.strip, starts)) and not all(line.strip(' \t,;|"') for line in lines):
            return None
        if self._header_key and self._header_key in text and any(map(self._header_in, lines)):
            return None
        return cells

    def _header_in(self, line: str) -> list[str] | None:
        """The names in a line that starts another table, as when files are joined end to end."""
        if not self._header_key or self._header_key not in line:
            return None
        header = self._layout.header or ()
        cells = [cell.strip("\ufeff \t") for cell in split_line(line, self._layout.separator)]
        shared = len(set(cells).intersection(header) - {""})
        is_new = 2 * shared >= len(set(header) - {""}) and not any(map(is_number, cells))
        return cells if tuple(cells) == header or (self._header_key in cells and is_new) else None

    def _csv(self, lines: list[str]) -> list[list[str]]:
        separator = self._layout.separator
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))

    def _read_each(self, lines: list[str], first_line: int, out: Parsed, final: bool) -> None:
        lines, first_line = self._unclosed + lines, first_line - len(self._unclosed)
        self._unclosed = []
        table = Table(self._layout.names, [], numbers := list[int]())
        at = 0
        while at < len(lines):
            span = self._span(lines, at) if '"' in lines[at] else 1
            if span is None and not final:
                self._unclosed = lines[at:]
                break
            line = " ".join(lines[at : at + (span or 1)])
            header = None if is_comment(line) else self._header_in(line)
            if header and tuple(header) != self._layout.header:
                self._interpret(table, out)
                self._use(self._layout.with_header(header))
                table = Table(self._layout.names, [], numbers := [])
            try:
                if not header and (row := self._row(line)):
                    table.cells += row
                    numbers.append(first_line + at)
            except BadRow as fault:
                out.reject(first_line + at, *fault.args)
            at += span or 1
        self._interpret(table, out)

    def _span(self, lines: list[str], at: int) -> int | None:
        """How many lines the row at this line takes up, or None if its quotes have yet to close."""
        separator = self._layout.separator
        if lines[at].count('"') % 2 == 0 or separator in (SPACES, ONE_COLUMN):
            return 1
        if not split_line(lines[at] + separator, separator)[-1].endswith(separator):
            return 1
        for end in range(at + 1, min(len(lines), at + LINES_IN_A_CELL)):
            if lines[end].count('"') % 2:
                joined = split_line(" ".join(lines[at : end + 1]), separator)
                return end + 1 - at if len(joined) == self._width else 1
            if lines[end].count(separator) >= max(1, self._width - 1):
                return 1  # A stray quote must not swallow the good rows after it.
        return None if len(lines) - at < LINES_IN_A_CELL else 1

    def _row(self, line: str) -> list[str] | None:
        """A line's cells, or None if it is not meant as data."""
        separator, width = self._layout.separator, self._width
        # A pair of quotes is how a table of one column writes a missing value.
        if not line.strip(' \t,;|"\x1a' if width > 1 else " \t\x1a") or is_comment(line):
            return None
        cells = split_line(line, separator)
        if len(cells) != width:
            # Spreadsheets drop empty cells at the end of a row, and add some.
            short = width <= 2 * len(cells) < 2 * width and len(cells) > 1 and separator != SPACES
            if not (short or (len(cells) > width and not "".join(cells[width:]).strip())):
                raise BadRow("malformed", f"expected {width} cells but found {len(cells)}")
            cells = (cells + [""] * width)[:width]
        return cells
