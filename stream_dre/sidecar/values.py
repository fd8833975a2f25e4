"""The kinds of value that a setting can have: how each is declared, checked and read from text."""

import csv
import difflib
import math
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import Field, field
from os import PathLike
from typing import Any

from stream_dre._durations import duration_seconds

_KINDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: 'keys and values as in TOML, such as bearing.high=80, flow.direction="down"',
}
_ACCEPTED: dict[type, Any] = {str: (str, PathLike), float: (int, float), dict: Mapping}
_SWITCHES = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([kmgt])(i?)b?", re.IGNORECASE)


def setting(
    group: str, kind: type, help: str, default: Any = None, *, secret: bool = False, **rules: Any
) -> Any:
    """Rules: `choices`, `least` and `most` bound it. `many` makes it a list, which in text is cut
    at commas, or at `separator` unless that is None.
    `spelt` checks a number that may also be text, such as 7d.
    """
    metadata = {"group": group, "kind": kind, "help": help, **rules}
    return field(default=default, repr=not secret, metadata=metadata)


def byte_count(name: str, value: int | str) -> int:
    """
    >>> byte_count("max_memory", "1.5 GB"), byte_count("max_memory", "512Mi")
    (1500000000, 536870912)
    """
    if isinstance(value, int):
        return value
    if not (size := _SIZE.fullmatch(value)) or not float(size[1]):
        raise ValueError(f"{name} must be a size such as 512MB or 4GiB, not {value!r}")
    return int(float(size[1]) * (1024 if size[3] else 1000) ** " kmgt".index(size[2].lower()))


def seconds_or_never(name: str, value: float | str) -> float:
    """Zero means never."""
    return duration_seconds(name, value) if 0 != value != math.inf else math.inf


def check(declared: Field[Any], value: Any, place: str) -> None:
    rules = declared.metadata
    if rules.get("many") and not isinstance(value, list | tuple):
        raise ValueError(f"{place} must be a list, such as [{value!r}]")
    if "spelt" in rules and isinstance(value, str):
        rules["spelt"](place, value)
        return
    kind = rules["kind"]
    for item in value if rules.get("many") else [value]:
        if not isinstance(item, _ACCEPTED.get(kind, kind)) or isinstance(item, bool) != (
            kind is bool
        ):
            raise _wrong_kind(declared, item if declared.repr else "...", place)
        if item not in rules.get("choices", [item]):
            raise ValueError(f"{place} must be one of {', '.join(rules['choices'])}, not {item!r}")
        if "least" in rules and not rules["least"] <= item <= rules.get("most", math.inf):
            upper = f" and at most {rules['most']}" if "most" in rules else ""
            raise ValueError(f"{place} must be at least {rules['least']}{upper}, not {item!r}")


def from_text(declared: Field[Any], given: str | list[str], place: str) -> Any:
    """The value of a variable or a flag. A repeated flag gives a list."""
    rules = declared.metadata
    kind, separator = rules["kind"], rules.get("separator", ",")
    if separator is None:
        return given if isinstance(given, list) else [given]
    text = separator.join(given) if isinstance(given, list) else given
    try:
        if kind is dict:
            return tomllib.loads(f"table = {{{text}}}")["table"]
        if not rules.get("many"):
            return _SWITCHES[text.lower()] if kind is bool else kind(text)
        if kind is float and text == "none":
            return []
        items = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        return [kind(item.strip()) for item in items if item.strip()]
    except (KeyError, ValueError):
        if "spelt" in rules:
            rules["spelt"](place, text)
            return text
        raise _wrong_kind(declared, text, place) from None


def unknown_setting(place: str, name: str, known: Collection[str]) -> ValueError:
    guesses = difflib.get_close_matches(name, known, n=1)
    hint = f"; did you mean {guesses[0]!r}?" if guesses else ""
    return ValueError(f"{place}: there is no setting {name!r}{hint}")


def _wrong_kind(declared: Field[Any], value: Any, place: str) -> ValueError:
    return ValueError(f"{place} must be {_KINDS[declared.metadata['kind']]}, not {value!r}")
