"""A line of delimited text as cells, and what kind of value each holds."""

import csv
import functools
import re
from collections.abc import Sequence
from enum import StrEnum, auto

import numpy as np

from stream_dre.readers.cells.dates import is_clock, is_date
from stream_dre.readers.cells.numbers import is_blank, is_number, plain_numbers, spelled_number
from stream_dre.readers.cells.units import is_known_unit

SPACES = " "
ONE_COLUMN = "\n"
LINES_IN_A_CELL = 50
LONGEST_CELL_JUDGED = 80

_COMMENT = re.compile(r"\s*(?:#(?![,;\t|\d]|[A-Z/0]+[!?]|N/A)|```|//)")
_QUOTED_OR_WORD = re.compile(r'"([^"]*)"|(\S+)')
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t|] *)"(?:[^"]|"")*+$')
_CLOSING_QUOTE = re.compile(r'(?:[^"]|"")*+" *(?:[,;\t|]|$)')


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


def with_quotes_closed(lines: list[str]) -> list[str]:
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


class Kind(StrEnum):
    BLANK = auto()
    TIME = auto()  # a date or a time of day
    NUMBER = auto()
    NUMBER_WITH_WORDS = auto()  # that are no known unit
    TEXT = auto()


VALUES = frozenset([Kind.TIME, Kind.NUMBER, Kind.NUMBER_WITH_WORDS])


def kinds_of_cells(cells: Sequence[str]) -> list[Kind]:
    are_plain = np.isfinite(plain_numbers(cells)).tolist()
    return [
        Kind.NUMBER if is_plain else _kind_of_cell(cell[:LONGEST_CELL_JUDGED])
        for cell, is_plain in zip(cells, are_plain, strict=True)
    ]


@functools.lru_cache(maxsize=4096)
def _kind_of_cell(cell: str) -> Kind:
    if is_blank(cell):
        return Kind.BLANK
    quantity = spelled_number(cell, ".")
    if is_number(cell) and not (quantity and quantity[1] and not is_known_unit(quantity[1])):
        return Kind.NUMBER
    if is_clock(cell) or is_date(cell):
        return Kind.TIME
    return Kind.NUMBER_WITH_WORDS if quantity else Kind.TEXT


def columns_in_use(kinds: list[Kind]) -> int:
    """How many are left without the blank ones with which spreadsheets pad a row."""
    return max((n + 1 for n, kind in enumerate(kinds) if kind != Kind.BLANK), default=0)


def trimmed(cells: list[str]) -> list[str]:
    return cells[: max((n + 1 for n, cell in enumerate(cells) if cell.strip()), default=0)]
