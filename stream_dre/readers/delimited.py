"""CSV and its relatives: from lines to tables, once the layout is known."""

import csv
from itertools import chain, repeat

from stream_dre.readers.batch import BadRow, Parsed
from stream_dre.readers.interpreter import Interpreter
from stream_dre.readers.layout import ONE_COLUMN, SPACES, Layout, is_comment, split_line
from stream_dre.readers.table import Table

_LINES_IN_A_CELL = 50


def encoding_of(sample: bytes) -> str:
    """UTF-8, or the Latin-1 of Windows."""
    from charset_normalizer import from_bytes

    guess = from_bytes(sample, cp_isolation=["utf_8", "cp1252"], threshold=10).best()
    return guess.encoding if guess else "utf_8"


class DelimitedReader:
    def __init__(self, layout: Layout, interpreter: Interpreter, encoding: str | None) -> None:
        interpreter.expect_columns(layout.names, layout.separator)
        self._layout = layout
        self._interpreter = interpreter
        self._encoding = encoding
        self._width = len(layout.names)
        self._header_names = sorted(layout.header or ())
        self._longest_name = max(layout.header or [""], key=len)
        self._order: list[int] | None = None
        self._open: list[str] = []

    def read(self, block: bytes, first_line: int, out: Parsed, final: bool) -> None:
        if self._encoding is None and not block.isascii():
            self._encoding = encoding_of(block)
        text = block.decode(self._encoding or "ascii", "replace")
        lines = text.split("\n")[:-1]
        if (above := self._layout.first_row + 1 - first_line) > 0:
            lines, first_line = lines[above:], first_line + above
            text = "\n".join(lines)
        cells = None if self._open or self._order else self._split_all(text, lines)
        if cells is None:
            table = self._split_each(lines, first_line, out, final)
        else:
            table = self._table(cells, range(first_line, first_line + len(lines)))
        self._interpreter.read(table, out)

    def _table(self, cells: list[str], lines: range | list[int]) -> Table:
        return Table(self._layout.names, cells, lines, has_header=self._layout.header is not None)

    def _split_all(self, text: str, lines: list[str]) -> list[str] | None:
        """All the cells at once, or None if any line is other than a full row of data."""
        separator, width = self._layout.separator, self._width
        if not lines or any(map(is_comment, lines if "#" in text or "`" in text else ())):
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
            cells = separator.join(lines).split(separator)
        else:
            return None
        # An empty row or a repeated header has the right width too.
        starts = cells[::width]
        if not all(map(str.strip, starts)) and not all(line.strip(' \t,;|"') for line in lines):
            return None
        if self._longest_name and self._longest_name in text and self._has_header(lines):
            return None
        return cells

    def _has_header(self, lines: list[str]) -> bool:
        separator = self._layout.separator
        return any(
            self._is_header(split_line(line, separator))
            for line in lines
            if self._longest_name in line
        )

    def _is_header(self, cells: list[str]) -> bool:
        return sorted(cell.strip("\ufeff \t") for cell in cells) == self._header_names

    def _csv(self, lines: list[str]) -> list[list[str]]:
        separator = self._layout.separator
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))

    def _split_each(self, lines: list[str], first_line: int, out: Parsed, final: bool) -> Table:
        lines, first_line = self._open + lines, first_line - len(self._open)
        self._open = []
        cells: list[str] = []
        numbers = []
        at = 0
        while at < len(lines):
            span = self._span(lines, at) if '"' in lines[at] else 1
            if span is None and not final:
                self._open = lines[at:]
                break
            try:
                if row := self._row(" ".join(lines[at : at + (span or 1)])):
                    cells += row
                    numbers.append(first_line + at)
            except BadRow as fault:
                out.reject(fault.args[0], first_line + at, fault.args[1])
            at += span or 1
        return self._table(cells, numbers)

    def _span(self, lines: list[str], at: int) -> int | None:
        """How many lines the row at this line takes up, or None if its quotes have yet to close."""
        separator = self._layout.separator
        if lines[at].count('"') % 2 == 0 or separator in (SPACES, ONE_COLUMN):
            return 1
        if not split_line(lines[at] + separator, separator)[-1].endswith(separator):
            return 1
        for end in range(at + 1, min(len(lines), at + _LINES_IN_A_CELL)):
            if lines[end].count('"') % 2:
                joined = split_line(" ".join(lines[at : end + 1]), separator)
                return end + 1 - at if len(joined) == self._width else 1
            if lines[end].count(separator) >= max(1, self._width - 1):
                return 1  # A stray quote must not swallow the good rows after it.
        return None if len(lines) - at < _LINES_IN_A_CELL else 1

    def _row(self, line: str) -> list[str] | None:
        """A line's cells, or None if it is not meant as data."""
        separator, width = self._layout.separator, self._width
        # A pair of quotes is how a table of one column writes a missing value.
        if not line.strip(' \t,;|"\x1a' if width > 1 else " \t\x1a") or is_comment(line):
            return None
        cells = split_line(line, separator)
        if self._longest_name in line and self._is_header(cells):
            self._follow_header([cell.strip("\ufeff \t") for cell in cells])
            return None
        if len(cells) != width:
            # Spreadsheets drop empty cells at the end of a row, and add some.
            short = width <= 2 * len(cells) < 2 * width and len(cells) > 1 and separator != SPACES
            if not (short or (len(cells) > width and not "".join(cells[width:]).strip())):
                raise BadRow("malformed", f"expected {width} cells but found {len(cells)}")
            cells = (cells + [""] * width)[:width]
        return [cells[index] for index in self._order] if self._order else cells

    def _follow_header(self, names: list[str]) -> None:
        """Files joined end to end need not have their columns in the same order."""
        header = list(self._layout.header or ())
        moved = names != header and len(set(names)) == self._width
        self._order = [names.index(name) for name in header] if moved else None
