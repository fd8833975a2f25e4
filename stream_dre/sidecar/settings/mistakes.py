"""A mistake in the settings as one line, which names the setting and where it came from."""

import difflib
from collections.abc import Collection

from pydantic import ValidationError

# For these types of error, pydantic's own words would mean little to someone who wrote a flag.
_WANTED = {
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "string_type": "text",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "dict_type": "a table",
    "model_type": "a table of settings",
    "sequence_str": "a list",
    "is_instance_of": "a list",
    "byte_size": "a size such as 512MB or 4GiB",
    "byte_size_unit": "a size such as 512MB or 4GiB",
}


def mistake(place: str, error: ValueError, is_secret: bool = False) -> ValueError:
    """The error to raise for the setting or table at `place`."""
    problem = _problem(error, is_secret).strip()
    separator = " " if problem.startswith("must") else ": "
    return ValueError(f"{place}{separator}{problem}" if place else problem)


def place_of(error: ValidationError, *within: str) -> str:
    """The key at fault, as it is written in a file."""
    match (*within, *error.errors()[-1]["loc"]):
        case "streams", pattern, *keys:
            return ".".join([f'streams."{pattern}"', *map(str, keys[:1])])
        case "queries", int(index), *keys:
            return ": ".join([f"query {index + 1}", *map(str, keys[:1])])
        case key, *_:
            return str(key)
    return ""


def no_such_setting(name: str, known: Collection[str]) -> str:
    guesses = difflib.get_close_matches(name, known, n=1)
    return f"there is no setting {name!r}" + (f"; did you mean {guesses[0]!r}?" if guesses else "")


def _problem(error: ValueError, is_secret: bool) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    # Where a value may be of two kinds, the last is the more general.
    details = error.errors()[-1]
    if details["type"] == "value_error":
        return str(details["ctx"]["error"])
    wanted = _WANTED.get(details["type"]) or details["msg"].removeprefix("Input should be ")
    return f"must be {wanted}" + ("" if is_secret else f", not {details['input']!r}")
