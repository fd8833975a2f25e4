"""Finding a delimited file's separator, header and first row of data."""

import csv
import functools
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from stream_dre.readers.batch import InputError
from stream_dre.readers.limits import MAX_CHANNELS, MAX_COLUMNS
from stream_dre.readers.names import column_names, kind_of_name
from stream_dre.readers.numbers import is_blank, is_number, plain_numbers
from stream_dre.readers.times import is_clock, is_date

SPACES = " "
ONE_COLUMN = "\n"
_SEPARATORS = (",", ";", "\t", "|", SPACES, ONE_COLUMN)

_ROWS_SEEN = 30
_ROWS_WITHOUT_HEADER = 4
_CELLS_SEEN = 5000
_COMMENT = re.compile(r"\s*(?:#(?![,;\t|\d]|[A-Z/0]+[!?]|N/A)|```|//)")
_QUOTED_OR_WORD = re.compile(r'"([^"]*)"|(\S+)')
_UNIT = re.compile(r".{0,4}|[(\[].*[)\]]|.*[/°%].{0,6}")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: tuple[str, ...]
    header: tuple[str, ...] | None
    first_row: int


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
    """One letter: b for blank, d for a date or time of day, n for a number, t for other text."""
    if is_blank(cell):
        return "b"
    if is_number(cell):
        return "n"
    return "d" if is_clock(cell) or is_date(cell) else "t"


def _kinds(cells: list[str]) -> str:
    plain = np.isfinite(plain_numbers(cells)).tolist()
    return "".join(
        ["n" if yes else _kind(cell[:80]) for cell, yes in zip(cells, plain, strict=True)]
    )


def find_layout(lines: list[str], final: bool) -> Layout | None:
    """The layout of a file that starts with these lines, or None while they show no table."""
    filled = [line for line in lines if line.strip(' \t,;|"') and not is_comment(line)]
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
    return best


def _readable_share(lines: list[str], separator: str) -> float:
    """How much of the text falls into cells that are values, when it is cut at this separator."""
    readable = total = 0
    for line in lines:
        cells = split_line(line, separator)[:MAX_COLUMNS]
        sizes = [len("".join(cell.split())) + 1 for cell in cells]
        readable += sum(n for n, kind in zip(sizes, _kinds(cells), strict=True) if kind in "nd")
        total += sum(sizes)
    # Spaces and the whole line are last resorts: words in a text cell can look like values.
    return readable / max(total, 1) * {SPACES: 0.8, ONE_COLUMN: 0.95}.get(separator, 1)


def _layout(
    lines: list[str], last: list[str], separator: str, final: bool
) -> tuple[Layout, float] | None:
    """The layout under this separator, and from 0 to 1 how well the header and rows agree."""
    shapes = [_kinds(split_line(line, separator)[: MAX_COLUMNS + 1]) for line in last]
    valued = [shape for shape in shapes if "n" in shape or "d" in shape]
    widths = Counter(map(len, valued))
    worded = {len(shape) for shape in shapes if "n" not in shape}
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
    rows: list[list[str]] = []
    for line in lines:
        cells = split_line(line, separator)
        if not is_comment(line) and _is_data(cells, columns) and not _numbers_columns(cells, rows):
            break
        rows.append(split_line(line.lstrip("# "), separator) if is_comment(line) else cells)
    else:
        return None
    at = _header_row(rows, lines, width, separator)
    agreement = widths[width] / len(valued)
    # Under no header, or one that may be a title, a line or two may yet be part of the title.
    is_sure = at is not None and 2 * sum(map(bool, rows[at])) >= width
    if not (is_sure or final or widths[width] >= _ROWS_WITHOUT_HEADER):
        return None
    if at is None:
        names = column_names([""] * width if width > 1 else ["value"])
        return Layout(separator, names, None, len(rows)), 0.7 * agreement
    header = rows[at]
    fit = 1.0 if len(header) == width else 0.9
    if len(header) < width:
        # Either the rows end in a separator, or they start with a row name, as R writes them.
        header = [*header, ""] if columns[-1] == "b" else ["", *header]
    if width > 1 and not header[0].strip():
        header = ["index", *header[1:]]
    if len(header) > MAX_COLUMNS:
        raise InputError(f"the header has more than {MAX_CHANNELS} columns")
    below = range(at + 1, len(rows))
    first_row = next((row for row in below if _is_faulty_data(rows[row])), len(rows))
    layout = Layout(separator, column_names(header), tuple(map(str.strip, rows[at])), first_row)
    return layout, fit * (0.5 + 0.5 * agreement)


def _is_data(cells: list[str], columns: str) -> bool:
    """Whether the cells hold values where the table's rows do."""
    if len(cells) < len(columns.rstrip("b")) or len(cells) > MAX_COLUMNS:
        return False
    kinds = _kinds(cells)
    pairs = [pair for pair in zip(columns, kinds, strict=False) if pair[0] in "nd"]
    values = sum(kind in "nd" for _, kind in pairs)
    words = sum(kind == "t" for _, kind in pairs)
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


def _header_row(rows: list[list[str]], lines: list[str], width: int, separator: str) -> int | None:
    """Which of the rows above the data names the columns, as titles and units do not."""
    ranks = {}
    for at, cells in enumerate(rows):
        names = {cell.strip() for cell in cells[:MAX_COLUMNS] if not is_blank(cell)}
        exact = len(cells) == width
        if is_comment(lines[at]):
            fits = exact and width > 1
        else:
            wider = len(cells) > width and separator != SPACES and len(rows) - at <= 2
            fits = exact or wider or len(cells) == width - 1
        if fits and names and (2 * len(names) >= width or at == len(rows) - 1):
            words = sum(_kind(name[:80]) == "t" for name in names)
            timed = any(kind_of_name(name[:80]) == "time" for name in names)
            units = width > 1 and all(_UNIT.fullmatch(name) for name in names)
            rank = timed, min(words, width), exact, not units, -at if units else at
            ranks[at] = not is_comment(lines[at]), *rank
    return max(ranks, key=ranks.__getitem__, default=None)
