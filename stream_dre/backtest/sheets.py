"""A table of text, such as a list of tickets, as rows of tidy cells under a header."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from stream_dre.readers import InputError
from stream_dre.readers.cells.dates import is_date
from stream_dre.readers.cells.names import bare_name, tidy_name

_MOST_ROWS_ABOVE_HEADER = 30


class Sheet(NamedTuple):
    names: list[str]
    rows: list[list[str]]
    lines: list[int]

    def columns(self, wanted: Sequence[str]) -> list[int]:
        """The columns of these bare names, in the names' order."""
        bare = list(map(bare_name, self.names))
        return [bare.index(name) for name in wanted if name in bare]


def find_sheet(text: str, wanted: Sequence[str]) -> Sheet | None:
    """The header is the widest of the first rows that have one of these bare names, and no date."""
    headers = [
        (sum(map(bool, row)), -line, separator, row)
        for separator in ",;\t|"
        for line, row in islice(_rows(text, separator, strict=False), _MOST_ROWS_ABOVE_HEADER)
        if any(_is_named(cell, wanted) for cell in row) and not any(map(is_date, row))
    ]
    if not headers:
        return None
    _, place, separator, names = max(headers, key=lambda header: header[:2])
    sheet = Sheet(names, [], [])
    for line, row in _rows(text, separator, strict=True):
        if line > -place and any(row) and row != names:
            if any(row[len(names) :]):
                raise InputError(f"line {line} has more cells than the header: quote its text")
            sheet.rows.append(row + [""] * (len(names) - len(row)))
            sheet.lines.append(line)
    return sheet


def _is_named(cell: str, wanted: Sequence[str]) -> bool:
    # Cut at the wrong separator, a whole line would pass for a name and its unit.
    return bare_name(cell[:80]) in wanted and not re.search("[,;|]", cell)


def _rows(text: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row and its first line. Unlike a cell of readings, a description may run for pages."""
    lines = io.StringIO(text, newline="")
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 1
    try:
        for row in reader:
            yield line, list(map(tidy_name, row))
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"the row at line {line} is not valid CSV: {error}") from None
