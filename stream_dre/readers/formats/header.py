"""Telling a table's header from the titles, settings and units around it."""

import re
from collections import Counter
from typing import NamedTuple

from stream_dre.readers.cells.names import kind_of_name
from stream_dre.readers.cells.numbers import is_blank
from stream_dre.readers.formats.splitting import (
    LONGEST_CELL_JUDGED,
    SPACES,
    VALUES,
    Kind,
    columns_in_use,
    is_comment,
    kinds_of_cells,
    split_line,
    trimmed,
)
from stream_dre.readers.limits import MAX_COLUMNS

_MOST_SETTINGS_LIKE_ROWS = 30
_UNIT = re.compile(r".{0,4}|[(\[].*[)\]]|.*[/°%].{0,6}")


class _Rank(NamedTuple):
    """How much a row looks like the header, with the weightiest sign first."""

    is_no_comment: bool
    names_the_time: bool
    comes_once: bool
    words: int
    has_every_column: bool
    is_no_row_of_units: bool
    # The last of several rows of names is the header, but the first of several of short words.
    place: int


def rows_above_data(
    lines: list[str], separator: str, columns: list[Kind], start: int = 0
) -> list[list[str]] | None:
    """The cells of each line before the first, from `start` on, that is a row of the table."""
    rows: list[list[str]] = []
    for line in lines:
        cells = split_line(line.lstrip("# ") if is_comment(line) else line, separator)
        may_be_data = len(rows) >= start and not is_comment(line)
        if may_be_data and _is_data(cells, columns) and not _is_header_of_numbers(cells, rows):
            return rows
        rows.append(cells)
    return None


def _is_data(cells: list[str], columns: list[Kind]) -> bool:
    """Whether the cells hold values where the table's rows do."""
    if not columns_in_use(columns) <= len(cells) <= MAX_COLUMNS:
        return False
    kinds = kinds_of_cells(cells)
    if kinds[:1] == [Kind.TEXT] and columns[0] != Kind.TEXT:
        return False  # A setting's name, and its value for each column.
    pairs = [pair for pair in zip(columns, kinds, strict=False) if pair[0] in VALUES]
    values = sum(kind in (Kind.NUMBER, Kind.TIME, column) for column, kind in pairs)
    words = sum(kind != Kind.BLANK for _, kind in pairs) - values
    if (Kind.TIME, Kind.TEXT) in pairs or values <= words or any(map(_names_time, cells[:1])):
        return False
    return 2 * values >= len(pairs) or Kind.TEXT not in kinds or (Kind.TIME, Kind.TIME) in pairs


def _names_time(cell: str) -> bool:
    return kind_of_name(cell[:LONGEST_CELL_JUDGED]) == "time"


def _is_header_of_numbers(cells: list[str], above: list[list[str]]) -> bool:
    """True for a first line like `,0,1,2`, which pandas writes for columns that have no names."""
    numbers = cells[1:] if cells[:1] == [""] else cells
    return not above and len(cells) > 1 and numbers == list(map(str, range(len(numbers))))


def header_row(
    rows: list[list[str]], lines: list[str], used: int, width: int, separator: str
) -> int | None:
    """Which of the rows above the data names the columns, as titles, settings and units do not."""
    ranks = {}
    filled = [at for at, cells in enumerate(rows) if trimmed(cells)]
    counts = Counter(lines[: len(rows)])
    for at in filled:
        cells = rows[at]
        names = {cell.strip() for cell in cells[:MAX_COLUMNS] if not is_blank(cell)}
        exact = len(cells) == width
        if is_comment(lines[at]):
            fits = exact and width > 1
        else:
            too_wide = len(trimmed(cells)) > width and (separator == SPACES or at < filled[-2:][0])
            fits = len(cells) >= used - 1 and not too_wide
        if fits and names and (2 * len(names) >= used or at == filled[-1]):
            kinds = kinds_of_cells(list(names))
            are_units = used > 1 and all(map(_UNIT.fullmatch, names))
            ranks[at] = _Rank(
                is_no_comment=not is_comment(lines[at]),
                names_the_time=Kind.TIME not in kinds and any(map(_names_time, names)),
                comes_once=counts[lines[at]] == 1,
                words=min(used, kinds.count(Kind.TEXT) + kinds.count(Kind.NUMBER_WITH_WORDS)),
                has_every_column=exact,
                is_no_row_of_units=not are_units,
                place=-at if are_units else at,
            )
    return max(ranks, key=ranks.__getitem__, default=None)


def late_header(lines: list[str], start: int, separator: str, columns: list[Kind]) -> int | None:
    """A row of names under a few settings that look like rows, and over many more true rows."""
    for at in range(start + 1, min(start + _MOST_SETTINGS_LIKE_ROWS, len(lines) // 4)):
        cells = trimmed(split_line(lines[at], separator))
        has_every_column = len(set(cells)) == columns_in_use(columns) > 1
        is_text = set(kinds_of_cells(cells)) == {Kind.TEXT}
        if has_every_column and is_text and not is_comment(lines[at]):
            return at if rows_above_data(lines, separator, columns, at) else None
    return None


def first_row_under(header: int, rows: list[list[str]], lines: list[str]) -> int:
    """The data starts early if rows above the first good one are only bad ones."""
    counts = Counter(lines[header + 1 : len(rows)])
    for at in range(header + 1, len(rows)):
        comes_again = counts[lines[at]] > 1 and any(map(str.isalpha, lines[at]))
        if comes_again or _is_faulty_data(rows[at]):
            return at
    return len(rows)


def _is_faulty_data(cells: list[str]) -> bool:
    """Tells a row with cells missing or wrong from a row of units."""
    kinds = kinds_of_cells(cells)
    says_missing = set(kinds) == {Kind.BLANK} and any(map(str.isalpha, cells))
    return says_missing or Kind.TIME in kinds or 3 * kinds.count(Kind.NUMBER) >= len(kinds) > 0
