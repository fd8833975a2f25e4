"""Finding a delimited file's separator, header and first row of data."""

import operator
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice

from stream_dre.readers.batch import InputError
from stream_dre.readers.cells.names import column_names
from stream_dre.readers.cells.times import in_format
from stream_dre.readers.formats.header import (
    first_row_under,
    header_row,
    late_header,
    rows_above_data,
)
from stream_dre.readers.formats.splitting import (
    ONE_COLUMN,
    SPACES,
    VALUES,
    Kind,
    columns_in_use,
    is_comment,
    kinds_of_cells,
    split_line,
    trimmed,
    with_quotes_closed,
)
from stream_dre.readers.limits import MAX_CHANNELS, MAX_COLUMNS

_SEPARATORS = (",", ";", "\t", "|", SPACES, ONE_COLUMN)
# These must do better than the others by so much, since words in a text cell can look like values.
_LAST_RESORTS = {SPACES: 0.8, ONE_COLUMN: 0.95}
_ROWS_SEEN = 30
_ROWS_WITHOUT_HEADER = 4
_CELLS_SEEN = 5000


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


def find_layout(lines: list[str], final: bool, time_format: str | None) -> Layout | None:
    """The layout of a file that starts with these lines, or None while they show no table."""
    lines = with_quotes_closed(lines) if '"' in "".join(lines) else lines
    latest = (line for line in reversed(lines) if line.strip(' \t,;|"') and not is_comment(line))
    filled = list(islice(latest, _ROWS_SEEN))[::-1]
    if not filled:
        return None
    last = filled[-max(3, min(_ROWS_SEEN, 8 * _CELLS_SEEN // max(map(len, filled)))) :]
    shares = {}
    for separator in _SEPARATORS:
        if separator == ONE_COLUMN or any(separator in line for line in last):
            shares[separator] = _readable_share(
                last[:: 1 + len(last) // 12], separator, time_format
            )
    best, best_score = None, 0.0
    for separator in sorted(shares, key=shares.__getitem__, reverse=True):
        if shares[separator] <= best_score:
            break
        if found := _layout_under(lines, last, separator, final):
            layout, fit = found
            if shares[separator] * fit > best_score:
                best, best_score = layout, shares[separator] * fit
        elif not final and len(filled) < _ROWS_SEEN:
            break  # The likeliest separator needs more lines, which is no reason to take another.
    return best or (_layout_of_words(lines) if final else None)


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


def _readable_share(lines: list[str], separator: str, time_format: str | None) -> float:
    """How much of the text falls into cells that are values, when it is cut at this separator."""
    readable = total = 0
    # A whole line like "2024-01-31 15" is a date and a reading, and not a date with its hour.
    values = VALUES - {Kind.TIME} if separator == ONE_COLUMN else VALUES
    for line in lines:
        cells = split_line(line, separator)[:MAX_COLUMNS]
        for cell, kind in zip(cells, kinds_of_cells(cells), strict=True):
            size = len("".join(cell.split())) + 1
            total += size
            if kind in values or (time_format and in_format(cell, time_format)):
                readable += size
    return readable / max(total, 1) * _LAST_RESORTS.get(separator, 1)


def _layout_under(
    lines: list[str], last: list[str], separator: str, final: bool
) -> tuple[Layout, float] | None:
    """The layout under this separator, and from 0 to 1 how well the header and rows agree."""
    shapes = [kinds_of_cells(split_line(line, separator)[: MAX_COLUMNS + 1]) for line in last]
    valued = [shape for shape in shapes if VALUES.intersection(shape)]
    widths = Counter(map(len, valued))
    worded = {len(shape) for shape in shapes if VALUES.intersection(shape) <= {Kind.TIME}}
    width = max(widths, key=lambda width: widths[width] + 0.5 * (width in worded))
    if width > MAX_COLUMNS:
        raise InputError(f"a row has more than {MAX_CHANNELS} columns")
    body = [shape for shape in valued if len(shape) == width]
    columns = [_usual_kind(kinds) for kinds in zip(*body[len(body) // 2 :], strict=True)]
    if (rows := rows_above_data(lines, separator, columns)) is None:
        return None
    # Spreadsheets pad rows with separators, so the header is matched to the columns in use.
    used = columns_in_use(columns)
    at = header_row(rows, lines, used, width, separator)
    agreement = widths[width] / len(valued)
    # Under no header, or one that may be a title, a line or two may yet be part of the title.
    is_sure = at is not None and sum(map(bool, rows[at])) >= min(used, width / 2)
    if not is_sure and (late := late_header(lines, len(rows), separator, columns)):
        at, rows = late, rows_above_data(lines, separator, columns, late) or rows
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
    header = (header + [""] * width)[: max(width, len(trimmed(header)))]
    first_row, cells = first_row_under(at, rows, lines), tuple(map(str.strip, rows[at]))
    layout = Layout(separator, _names_in(header), cells, first_row, lines[at])
    return layout, fit * (0.5 + 0.5 * agreement)


def _usual_kind(kinds: tuple[Kind, ...]) -> Kind:
    counts = Counter(kind for kind in kinds if kind != Kind.BLANK)
    return max(counts, key=counts.__getitem__, default=Kind.BLANK)
