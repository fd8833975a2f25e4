"""The kinds of value that a setting can have, and how each is written in a flag or a variable."""

import csv
import functools
import math
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, PlainValidator
from pydantic.fields import FieldInfo

from stream_dre._durations import duration_seconds


@dataclass(frozen=True)
class Spelling:
    """What `--help` calls a value. With `parse`, all the texts of a repeated flag count."""

    metavar: str
    parse: Callable[[Sequence[str]], Any] | None = None


# Text in quotes, which stays as it is, or a value that is a word and means nothing in TOML.
_BARE_WORD = re.compile(
    r"""("(?:\\.|[^"\\])*"|'[^']*')|= *(?!(?:true|false|inf|nan)\b)([a-z]\w*)"""
)


def spelling_of(name: str, field: FieldInfo) -> Spelling:
    parts = [*field.metadata, *_parts(field.annotation)]
    if choices := [part for part in parts if isinstance(part, str)]:
        return Spelling(f"[{'|'.join(choices)}]")
    declared = (part for part in parts if isinstance(part, Spelling))
    return next(declared, Spelling(name.rpartition("_")[2].upper()))


def _parts(annotation: Any) -> Iterator[Any]:
    """All that is nested in a type, such as the values of a Literal. The outer parts come first."""
    yield from get_args(annotation)
    for part in get_args(annotation):
        yield from _parts(part)


def _split(texts: Sequence[str], separator: str = ",") -> list[str]:
    rows = csv.reader([separator.join(texts)], delimiter=separator, skipinitialspace=True)
    try:
        return [item.strip() for item in next(rows) if item.strip()]
    except csv.Error:
        raise ValueError(f"must be one line, with {separator} between its items") from None


def _split_codes(texts: Sequence[str]) -> list[str]:
    return [] if list(texts) == ["none"] else _split(texts)


def _lines(texts: Sequence[str]) -> list[str]:
    return [line for text in texts for line in text.splitlines() if line.strip()]


def _inline_table(texts: Sequence[str]) -> dict[str, Any]:
    """A word needs no quotes, since a shell would take them away."""
    text = ",".join(texts)
    try:
        quoted = _BARE_WORD.sub(lambda found: found[1] or f'="{found[2]}"', text)
        return tomllib.loads(f"table = {{{quoted}}}")["table"]
    except ValueError:
        example = 'bearing.high=80, flow.direction="down"'
        raise ValueError(
            f"must be keys and values as in TOML, such as {example}, not {text!r}"
        ) from None


def _seconds(value: Any) -> float:
    # The setting's name is added by whoever knows where the value came from.
    return duration_seconds("", value)


def _duration(value: Any) -> Any:
    """It stays as it was written, since the sidecar shows it again."""
    seconds = _seconds(value)
    return value if isinstance(value, str | int) else seconds


def _seconds_or_never(value: Any) -> float:
    return math.inf if value in (0, "0", math.inf, "inf") else _seconds(value)


def _duration_or_zero(value: Any) -> Any:
    return 0 if value in (0, "0") else _duration(value)


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _web_address(text: str) -> str:
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError("must look like https://HOST or http://HOST:PORT")
    return text.rstrip("/")


class _Bytes(ByteSize):
    """It also takes Ki, Mi, Gi and Ti, as Kubernetes writes them."""

    byte_sizes = ByteSize.byte_sizes | {f"{k}i": ByteSize.byte_sizes[f"{k}ib"] for k in "kmgt"}


Count = Annotated[int, Field(ge=1), Spelling("N")]
Seconds = Annotated[float, Field(ge=0), Spelling("SECONDS")]
Size = Annotated[_Bytes, Field(ge=1), Spelling("SIZE")]
Duration = Annotated[float | str, PlainValidator(_duration), Spelling("DURATION")]
DurationOrZero = Annotated[float | str, PlainValidator(_duration_or_zero), Spelling("DURATION")]
Period = Annotated[int | Duration, Field(union_mode="left_to_right"), Spelling("ROWS|DURATION")]
Baseline = Annotated[int | str, Spelling("ROWS|DURATION|FROM/TO")]
SecondsOrNever = Annotated[float, PlainValidator(_seconds_or_never), Spelling("DURATION")]
PathText = Annotated[str, BeforeValidator(_path_as_text), Spelling("PATH")]
Url = Annotated[str, Spelling("URL")]
WebAddress = Annotated[Url, AfterValidator(_web_address)]

Names = Annotated[Sequence[str], Spelling("A,B", _split)]
Paths = Annotated[Sequence[PathText], Spelling("PATH", _split)]
Codes = Annotated[Sequence[float], Spelling("CODES", _split_codes)]
Windows = Annotated[Sequence[str], Spelling("WINDOW", functools.partial(_split, separator=";"))]
Headers = Annotated[Sequence[str], Spelling("'NAME: VALUE'", _lines)]
Urls = Annotated[Sequence[str], Spelling("URL", _lines)]
Patterns = Annotated[Sequence[str], Spelling("PATTERN", _lines)]
Expressions = Annotated[Sequence[str], Spelling("PROMQL", list)]
# What may stand in a rule is for the incident detector to say.
Rules = Annotated[
    Mapping[str, Mapping[str, Any] | None], Spelling("CHANNEL.KEY=VALUE", _inline_table)
]
