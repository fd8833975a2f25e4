"""Telling a table's header from the titles, settings and units around it."""

import re
from collections import Counter

from stream_dre.readers.cells.names import kind_of_name
from stream_dre.readers.cells.numbers import is_blank
from stream_dre.readers.formats.splitting import (
    SPACES,
    is_comment,
    kind_of_cell,
    kinds_of_cells,
    split_line,
    trimmed,
)
from stream_dre.readers.limits import MAX_COLUMNS

_MOST_SETTINGS_LIKE_ROWS = 30
_UNIT = re.compile(r".{0,4}|[(\[].*[)\]]|.*[/°%].{0,6}")


def rows_above_data(
    lines: list[str], separator: str, columns: str, start: int = 0
) -> list[list[str]] | None:
    """The cells of each line before the first, from `start` on, that is a row of the table."""
    rows: list[list[str]] = []
    for line in lines:
        cells = split_line(line.lstrip("# ") if is_comment(line) else line, separator)
        may_be_data = len(rows) >= start and not is_comment(line)
        if may_be_data and _is_data(cells, columns) and not _numbers_columns(cells, rows):
            return rows
        rows.append(cells)
    return None


def _is_data(cells: list[str], columns: str) -> bool:
    """Whether the cells hold values where the table's rows do."""
    if len(cells) < len(columns.rstrip("b")) or len(cells) > MAX_COLUMNS:
        return False
    kinds = kinds_of_cells(cells)
    if kinds[:1] == "t" and columns[0] != "t":
        return False  # A setting's name, and its value for each column.
    pairs = [pair for pair in zip(columns, kinds, strict=False) if pair[0] in "ndu"]
    values = sum(kind in "nd" or kind == column for column, kind in pairs)
    words = sum(kind != "b" for _, kind in pairs) - values
    if ("d", "t") in pairs or values <= words or (cells and kind_of_name(cells[0][:80]) == "time"):
        return False
    return 2 * values >= len(pairs) or "t" not in kinds or ("d", "d") in pairs


def _numbers_columns(cells: list[str], above: list[list[str]]) -> bool:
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
            kinds = [kind_of_cell(name[:80]) for name in names]
            words = kinds.count("t") + kinds.count("u")
            timed = "d" not in kinds and any(kind_of_name(name[:80]) == "time" for name in names)
            units = used > 1 and all(_UNIT.fullmatch(name) for name in names)
            rank = (
                timed,
                counts[lines[at]] == 1,
                min(words, used),
                exact,
                not units,
                -at if units else at,
            )
            ranks[at] = not is_comment(lines[at]), *rank
    return max(ranks, key=ranks.__getitem__, default=None)


def late_header(lines: list[str], start: int, separator: str, columns: str) -> int | None:
    """A row of names under a few settings that look like rows, and over many more true rows."""
    for at in range(start + 1, min(start + _MOST_SETTINGS_LIKE_ROWS, len(lines) // 4)):
        cells = trimmed(split_line(lines[at], separator))
        is_names = len(set(cells)) == len(columns.rstrip("b")) > 1 and set(
            kinds_of_cells(cells)
        ) == {"t"}
        if is_names and not is_comment(lines[at]):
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
    says_missing = set(kinds) == {"b"} and any(map(str.isalpha, cells))
    return says_missing or "d" in kinds or 3 * kinds.count("n") >= len(kinds) > 0
