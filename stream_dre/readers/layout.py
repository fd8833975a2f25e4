"""Finding a delimited file's separator, header and first row of data."""

import csv
import functools
import operator
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from stream_dre.readers.batch import InputError
from stream_dre.readers.limits import MAX_CHANNELS, MAX_COLUMNS
from stream_dre.readers.names import column_names, kind_of_name
from stream_dre.readers.numbers import is_blank, is_number, plain_numbers, spelled_number
from stream_dre.readers.times import is_clock, is_date
from stream_dre.readers.units import is_known_unit

SPACES = " "
ONE_COLUMN = "\n"
_SEPARATORS = (",", ";", "\t", "|", SPACES, ONE_COLUMN)

LINES_IN_A_CELL = 50

_ROWS_SEEN = 30
_ROWS_WITHOUT_HEADER = 4
_CELLS_SEEN = 5000
_COMMENT = re.compile(r"\s*(?:#(?![,;\t|\d]|[A-Z/0]+[!?]|N/A)|```|//)")
_QUOTED_OR_WORD = re.compile(r'"([^"]*)"|(\S+)')
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t|] *)"(?:[^"]|"")*+$')
_CLOSING_QUOTE = re.compile(r'(?:[^"]|"")*+" *(?:[,;\t|]|$)')
_UNIT = re.compile(r".{0,4}|[(\[].*[)\]]|.*[/°%].{0,6}")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: tuple[str, ...]
    header: tuple[str, ...] | None
    first_row: int
    header_line: str | None = None

    @property
    def width(self) -> int:
        return len(self.names)

    def with_header(self, cells: list[str]) -> "Layout":
        """The layout of a later table in the same input."""
        return replace(self, names=_names_in(cells), header=tuple(cells))


def _names_in(header: list[str]) -> tuple[str, ...]:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"the header has more than {MAX_CHANNELS} columns")
    is_indexed = len(header) > 1 and not header[0].strip()
    return column_names(["index", *header[1:]] if is_indexed else header)


def split_line(line: str, separator: str) -> list[str]:
    """A line's cells, forgiving stray quotes."""
    if separator == SPACES:
        return [quoted or word for quoted, word in _QUOTED_OR_WORD.findall(line)]
    if separator == ONE_COLUMN:
        return [line.strip().strip('"')]
    if '"' in line:
        try:
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            pass
    return line.split(separator)


def is_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None


@functools.lru_cache(maxsize=4096)
def _kind(cell: str) -> str:
    """b for blank, d for a date or clock, n for a number, u for one with words, t for text."""
    if is_blank(cell):
        return "b"
    quantity = spelled_number(cell, ".")
    if is_number(cell) and not (quantity and quantity[1] and not is_known_unit(quantity[1])):
        return "n"
    return "d" if is_clock(cell) or is_date(cell) else "u" if quantity else "t"


def _kinds(cells: list[str]) -> str:
    plain = np.isfinite(plain_numbers(cells)).tolist()
    return "".join(
        ["n" if yes else _kind(cell[:80]) for cell, yes in zip(cells, plain, strict=True)]
    )


def find_layout(lines: list[str], final: bool) -> Layout | None:
    """The layout of a file that starts with these lines, or None while they show no table."""
    lines = _with_quotes_closed(lines) if '"' in "".join(lines) else lines
    latest = (line for line in reversed(lines) if line.strip(' \t,;|"') and not is_comment(line))
    filled = list(islice(latest, _ROWS_SEEN))[::-1]
    if not filled:
        return None
    last = filled[-max(3, min(_ROWS_SEEN, 8 * _CELLS_SEEN // max(map(len, filled)))) :]
    shares = {}
    for separator in _SEPARATORS:
        if separator == ONE_COLUMN or any(separator in line for line in last):
            shares[separator] = _readable_share(last[:: 1 + len(last) // 12], separator)
    best, best_score = None, 0.0
    for separator in sorted(shares, key=shares.__getitem__, reverse=True):
        if shares[separator] <= best_score:
            break
        if found := _layout(lines, last, separator, final):
            layout, fit = found
            if shares[separator] * fit > best_score:
                best, best_score = layout, shares[separator] * fit
        elif not final and len(filled) < _ROWS_SEEN:
            break  # The likeliest separator needs more lines, which is no reason to take another.
    return best or (_layout_of_words(lines) if final else None)


def _with_quotes_closed(lines: list[str]) -> list[str]:
    """Each row whose quoted cells hold line breaks, on its first line. The others go blank."""
    lines = list(lines)
    for at in range(len(lines)):
        end = at
        while lines[at].count('"') % 2 and _OPEN_QUOTE.search(lines[at]):
            later = range(end + 1, min(len(lines), at + LINES_IN_A_CELL))
            start, end = end + 1, next((n for n in later if '"' in lines[n].replace('""', "")), 0)
            if not (end and _CLOSING_QUOTE.match(lines[end])):
                break
            lines[at] = " ".join([lines[at], *lines[start : end + 1]])
            lines[start : end + 1] = [""] * (end + 1 - start)
    return lines


def _layout_of_words(lines: list[str]) -> Layout | None:
    """A table with no number: a header, and under it some column whose words come again."""
    at = next(at for at, line in enumerate(lines) if line.strip() and not is_comment(line))
    separator = max((ONE_COLUMN, *_SEPARATORS[:4]), key=lines[at].count)
    header, *rows = (split_line(line, separator) for line in lines[at:] if line.strip())
    columns = list(zip(*(row for row in rows if len(row) == len(header)), strict=True))
    if not columns or len(columns[0]) < max(_ROWS_SEEN, 0.9 * len(rows)):
        return None
    if any(map(operator.contains, columns, header)):
        return None
    if all(2 * len(set(column)) > len(column) for column in columns):
        return None
    return Layout(separator, _names_in(header), tuple(map(str.strip, header)), at + 1, lines[at])


def _readable_share(lines: list[str], separator: str) -> float:
    """How much of the text falls into cells that are values, when it is cut at this separator."""
    readable = total = 0
    for line in lines:
        cells = split_line(line, separator)[:MAX_COLUMNS]
        sizes = [len("".join(cell.split())) + 1 for cell in cells]
        readable += sum(n for n, kind in zip(sizes, _kinds(cells), strict=True) if kind in "ndu")
        total += sum(sizes)
    # Spaces and the whole line are last resorts: words in a text cell can look like values.
    return readable / max(total, 1) * {SPACES: 0.8, ONE_COLUMN: 0.95}.get(separator, 1)


def _layout(
    lines: list[str], last: list[str], separator: str, final: bool
) -> tuple[Layout, float] | None:
    """The layout under this separator, and from 0 to 1 how well the header and rows agree."""
    shapes = [_kinds(split_line(line, separator)[: MAX_COLUMNS + 1]) for line in last]
    valued = [shape for shape in shapes if shape.strip("bt")]
    widths = Counter(map(len, valued))
    worded = {len(shape) for shape in shapes if "n" not in shape and "u" not in shape}
    width = max(widths, key=lambda width: widths[width] + 0.5 * (width in worded))
    if width > MAX_COLUMNS:
        raise InputError(f"a row has more than {MAX_CHANNELS} columns")
    body = [shape for shape in valued if len(shape) == width]
    body = body[len(body) // 2 :]
    columns = "".join(
        Counter(kind for kind in kinds if kind != "b").most_common(1)[0][0]
        if set(kinds) != {"b"}
        else "b"
        for kinds in zip(*body, strict=True)
    )
    if (rows := _rows_above_data(lines, separator, columns)) is None:
        return None
    # Spreadsheets pad rows with separators, so the header is matched to the columns in use.
    used = len(columns.rstrip("b"))
    at = _header_row(rows, lines, used, width, separator)
    agreement = widths[width] / len(valued)
    # Under no header, or one that may be a title, a line or two may yet be part of the title.
    is_sure = at is not None and sum(map(bool, rows[at])) >= min(used, width / 2)
    if not is_sure and (late := _late_header(lines, len(rows), separator, columns)):
        at, rows = late, _rows_above_data(lines, separator, columns, late) or rows
        is_sure = True
    if not (is_sure or final or widths[width] >= _ROWS_WITHOUT_HEADER):
        return None
    if at is None:
        names = column_names([""] * width if width > 1 else ["value"])
        return Layout(separator, names, None, len(rows)), 0.7 * agreement
    header = rows[at]
    fit = 1.0 if len(header) == width else 0.9
    if len(header) < used:
        header = ["", *header]  # The rows start with a row name, as R writes them.
    header = (header + [""] * width)[: max(width, len(_trimmed(header)))]
    below = range(at + 1, len(rows))
    first_row = next((row for row in below if _is_faulty_data(rows[row])), len(rows))
    names, cells = _names_in(header), [cell.strip() for cell in rows[at]]
    return Layout(separator, names, tuple(cells), first_row, lines[at]), fit * (
        0.5 + 0.5 * agreement
    )


def _rows_above_data(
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


def _late_header(lines: list[str], start: int, separator: str, columns: str) -> int | None:
    """A row of names under a few settings that look like rows, and over many more true rows."""
    for at in range(start + 1, min(start + _ROWS_SEEN, len(lines) // 4)):
        cells = _trimmed(split_line(lines[at], separator))
        is_names = len(set(cells)) == len(columns.rstrip("b")) > 1 and set(_kinds(cells)) == {"t"}
        if (
            is_names
            and not is_comment(lines[at])
            and _rows_above_data(lines, separator, columns, at)
        ):
            return at
    return None


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((n + 1 for n, cell in enumerate(cells) if cell.strip()), default=0)]


def _is_data(cells: list[str], columns: str) -> bool:
    """Whether the cells hold values where the table's rows do."""
    if len(cells) < len(columns.rstrip("b")) or len(cells) > MAX_COLUMNS:
        return False
    kinds = _kinds(cells)
    if kinds[:1] == "t" and columns[0] != "t":
        return False  # A setting's name, and its value for each column.
    pairs = [pair for pair in zip(columns, kinds, strict=False) if pair[0] in "ndu"]
    values = sum(kind in "nd" or kind == column for column, kind in pairs)
    words = sum(kind != "b" for _, kind in pairs) - values
    if ("d", "t") in pairs or values <= words or (cells and kind_of_name(cells[0][:80]) == "time"):
        return False
    return 2 * values >= len(pairs) or "t" not in kinds or ("d", "d") in pairs


def _is_faulty_data(cells: list[str]) -> bool:
    """Tells a row with cells missing or wrong from a row of units."""
    kinds = _kinds(cells)
    says_missing = set(kinds) == {"b"} and any(map(str.isalpha, cells))
    return says_missing or "d" in kinds or 3 * kinds.count("n") >= len(kinds) > 0


def _numbers_columns(cells: list[str], above: list[list[str]]) -> bool:
    """True for a first line like `,0,1,2`, which pandas writes for columns that have no names."""
    numbers = cells[1:] if cells[:1] == [""] else cells
    return not above and len(cells) > 1 and numbers == list(map(str, range(len(numbers))))


def _header_row(
    rows: list[list[str]], lines: list[str], used: int, width: int, separator: str
) -> int | None:
    """Which of the rows above the data names the columns, as titles, settings and units do not."""
    ranks = {}
    filled = [at for at, cells in enumerate(rows) if _trimmed(cells)]
    for at in filled:
        cells = rows[at]
        names = {cell.strip() for cell in cells[:MAX_COLUMNS] if not is_blank(cell)}
        exact = len(cells) == width
        if is_comment(lines[at]):
            fits = exact and width > 1
        else:
            too_wide = len(_trimmed(cells)) > width and (separator == SPACES or at < filled[-2:][0])
            fits = len(cells) >= used - 1 and not too_wide
        if fits and names and (2 * len(names) >= used or at == filled[-1]):
            kinds = [_kind(name[:80]) for name in names]
            words = kinds.count("t") + kinds.count("u")
            timed = "d" not in kinds and any(kind_of_name(name[:80]) == "time" for name in names)
            units = used > 1 and all(_UNIT.fullmatch(name) for name in names)
            rank = timed, min(words, used), exact, not units, -at if units else at
            ranks[at] = not is_comment(lines[at]), *rank
    return max(ranks, key=ranks.__getitem__, default=None)
