"""Numbers, as programs and people write them."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from fastnumbers import try_array

from stream_dre._numerics.records import Floats
from stream_dre.readers.cells.units import is_known_unit

BLANKS = frozenset([
    "", "-", "--", "---", "?", ".", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "\\n",
    "unavailable", "unknown",
])  # fmt: skip
SWITCHES = {
    "true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0, "open": 1.0, "closed": 0.0, "close": 0.0
}  # fmt: skip

_NUMBER = re.compile(
    r"""(?P<before>[-+\u2212\u2013(]?)[$€£]?
    (?P<digits>\d{1,3}(?:[ '’\u00a0\u202f]\d{3})+(?:[.,]\d+)?|\d+(?:[.,]\d+)*|[.,]\d+)
    (?P<exponent>[eE][-+]?\d+)?(?P<after>[-)]?)
    (?P<unit>\s*(?:[^\W\d_]|[%‰°℃℉$€£]|(?<=\s)1?/)(?:[^\s,;|:="]|\ (?![-+.\d])){0,31})?""",
    re.VERBOSE,
)
_GROUPED = {
    ",": re.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?"),
    ".": re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?"),
}
_SPACING = re.compile(r"[ '’\u00a0\u202f]")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~"))}
_LONGEST_NUMBER = 64


def plain_numbers(cells: Sequence[Any], decimal_comma: bool = False) -> Floats:
    """The cells' values in one fast pass, with NaN for those that need a closer look."""
    if decimal_comma and cells:
        text = "\n".join(cells)
        # A point may group thousands here, so it must not pass as a decimal mark.
        swapped = text.replace(".", "_").replace(",", ".").split("\n")
        if len(swapped) != len(cells):
            return np.full(len(cells), np.nan)
        cells = swapped
    values: Floats = try_array(cells, on_fail=math.nan, on_type_error=math.nan)
    return values


def is_blank(cell: Any) -> bool:
    """Whether a cell says, in one of the usual ways, that it has no value."""
    if isinstance(cell, str):
        return cell.strip().lower() in BLANKS
    return cell is None or cell != cell


def spelled_number(text: str, decimal: str | None) -> tuple[float, str] | None:
    """The value and unit of a number in any usual spelling, or None if the text is not one.

    `decimal` holds the decimal marks in use. It only decides cases like 1,234.

    >>> spelled_number("(1.234,5) kW", None), spelled_number("1,234", ".")
    ((-1234.5, 'kW'), (1234.0, ''))
    """
    text = text.strip().translate(_FULL_WIDTH)
    if text.lower() in SWITCHES:
        return SWITCHES[text.lower()], ""
    if (match := _match(text)) is None:
        return None
    signs = match["before"] + match["after"]
    if signs not in ("", "+", "-", "\u2212", "\u2013", "()"):
        return None
    readings = _interpretations(match["digits"])
    if len(readings) == 2:
        if decimal is None and "," in match["digits"]:
            return None
        readings = {m: digits for m, digits in readings.items() if m in (decimal or ".")}
        if len(readings) == 2:
            readings.pop("," if "." in match["digits"] else ".")
    if not readings:
        return None
    value = float(readings.popitem()[1] + (match["exponent"] or ""))
    return value if signs in ("", "+") else -value, (match["unit"] or "").strip()


def _match(text: str) -> re.Match[str] | None:
    match = _NUMBER.fullmatch(text) if len(text) <= _LONGEST_NUMBER else None
    # 12ab is a code, but 12ms, 12.5ab and 12 ab are quantities.
    if match and (unit := match["unit"]) and match["digits"].isdigit() and not unit[0].isspace():
        return match if is_known_unit(unit) else None
    return match


def _interpretations(digits: str) -> dict[str, str]:
    """The digits as Python would write them, under each decimal mark that they allow."""
    digits = _SPACING.sub("", digits)
    if "." not in digits and "," not in digits:
        return {"": digits}
    readings = {}
    for mark, other in (".,", ",."):
        if other not in digits:
            if digits.count(mark) == 1:
                readings[mark] = digits.replace(mark, ".")
        elif _GROUPED[other].fullmatch(digits):
            readings[mark] = digits.replace(other, "").replace(mark, ".")
    return readings


class Marks(NamedTuple):
    """What some cells show of their decimal mark."""

    proved: str
    # Cells like 1,234 and 1.234, which can be read two ways.
    doubtful: list[str]
    # The sizes of the numbers that have no mark.
    whole: list[float]


def marks_in(cells: Iterable[Any]) -> Marks:
    """Sort the cells that are numbers by what they show.

    >>> marks_in(["1,234 kW", "7,5", "-900", "ERR"])
    Marks(proved=',', doubtful=['1,234'], whole=[900.0])
    """
    proofs = {".": 0, ",": 0}
    doubtful, whole = [], []
    for cell in cells:
        if match := _match(str(cell).strip()):
            readings = _interpretations(match["digits"])
            if len(readings) == 2:
                doubtful.append(match["digits"])
            elif "" in readings:
                whole.append(float(readings[""]))
            elif readings:
                proofs[next(iter(readings))] += 1
    # One slip of the finger does not make a second convention.
    least = max(proofs.values()) / 100
    return Marks("".join(mark for mark in ".," if proofs[mark] > least), doubtful, whole)


def is_number(cell: str) -> bool:
    """Whether some convention reads the text as a number."""
    try:
        float(cell)
    except ValueError:
        return spelled_number(cell, ".") is not None
    return True
