"""Units that differ only in scale, such as ms and s, or KiB and MiB."""

import functools
import re
from collections.abc import Mapping, MutableMapping, Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

_POWERS_OF_TEN = {
    "p": -12, "n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3, "c": -2, "": 0,
    "h": 2, "k": 3, "K": 3, "M": 6, "G": 9, "T": 12, "P": 15,
}  # fmt: skip
# A count has no unit to carry a prefix, so dashboards write 950 and then 1.2 K or 3.4 Mil.
_MULTIPLES = {"k": 3, "K": 3, "M": 6, "Mil": 6, "Bil": 9, "Tri": 12}
_SECONDS = {"sec": 1, "min": 60, "h": 3600, "hr": 3600, "hour": 3600, "day": 86_400}
_SECONDS |= {"week": 7 * 86_400}
# Only these take a prefix, so that mph is no thousandth of a ph.
_BASES = "s|Wh|W|VAh|VAr|VA|varh|var|V|Ah|A|Hz|Bps|B|bps|bit|b|Pa|bar|m|g|l|L|J|Nm|N|Ω|lx|Sv|S"
_PREFIXED = re.compile(rf"([KMGTP]i|[{''.join(_POWERS_OF_TEN)}]??)((?:{_BASES})(?:/.+)?)")


@functools.lru_cache(maxsize=1024)
def split_unit(unit: str) -> tuple[Fraction, str]:
    """A unit's size, and the unit that it is a multiple of.

    >>> split_unit("MiB/s"), split_unit("cu ft/min")
    ((Fraction(1048576, 1), 'B/s'), (Fraction(1, 1), 'cu ft/min'))
    """
    if seconds := _SECONDS.get(unit) or _SECONDS.get(unit.removesuffix("s")):
        return Fraction(seconds), "s"
    multiple, _, base = unit.partition(" ")
    if multiple in _MULTIPLES:
        return Fraction(10 ** _MULTIPLES[multiple]), base
    if match := _PREFIXED.fullmatch(unit):
        prefix, base = match.groups()
        if prefix.endswith("i"):
            return Fraction(1024 ** (1 + "KMGTP".index(prefix[0]))), base
        return Fraction(10) ** _POWERS_OF_TEN[prefix], base
    return Fraction(1), unit


def is_known_unit(text: str) -> bool:
    """Whether the text is surely a unit, and not some words that follow a number."""
    is_scaled = _PREFIXED.fullmatch(text) is not None or split_unit(text)[1] != text
    return is_scaled or text.startswith(("%", "°", "$", "€", "£"))


@functools.lru_cache(maxsize=1024)
def conversion(unit: str, into: str) -> tuple[int, int] | None:
    """What to multiply and then divide by, or None if the units measure different things."""
    (size, base), (other_size, other_base) = split_unit(unit), split_unit(into)
    return (size / other_size).as_integer_ratio() if base == other_base else None


def in_units(
    values: NDArray[np.float64],
    names: Sequence[str],
    units: Mapping[str, str],
    known: MutableMapping[str, str],
) -> NDArray[np.float64]:
    """The values in the units that their channels already have. Other units are added to `known`.

    Examples
    --------
    >>> known = {"wait": "ms"}
    >>> in_units(np.array([[2.5, 7.0]]), ["wait", "load"], {"wait": "s", "load": "%"}, known), known
    (array([[2500.,    7.]]), {'wait': 'ms', 'load': '%'})
    """
    given = values
    for name, unit in units.items():
        if known.setdefault(name, unit) == unit:
            continue
        if ratio := conversion(unit, known[name]):
            values = values.copy() if values is given else values
            column = names.index(name)
            with np.errstate(over="ignore"):
                values[:, column] = values[:, column] * float(ratio[0]) / float(ratio[1])
        else:
            known[name] = unit
    return values
