"""What streams' names tell: their labels, and what several have in common."""

import re
from collections import defaultdict
from collections.abc import Iterable

_PAIR = r'([^{},="]++)="((?:[^"\\]|\\.)*+)"'
# The labels are in the last braces, since a query's text may stand before them.
_SERIES = re.compile(rf"\{{((?:{_PAIR},?)*+)\}}\Z")
_FROM_THE_FIRST_DIGIT = re.compile(r"\d.*", re.DOTALL)
_NAMED_KINDS = 3


def split_labels(stream: str) -> tuple[str, dict[str, str]]:
    """A name in Prometheus's notation as its title and its labels. Other names have none.

    >>> split_labels('load{team="data"}'), split_labels("pump")
    (('load', {'team': 'data'}), ('pump', {}))
    """
    if not (series := _SERIES.search(stream)):
        return stream, {}
    pairs = re.findall(_PAIR, series[1])
    return stream[: series.start()], {name.strip(): _unescaped(value) for name, value in pairs}


def _unescaped(value: str) -> str:
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], value)


def in_short(streams: Iterable[str]) -> str:
    """Streams in a few words. Names that agree up to their first digit are counted together.

    >>> in_short(["web-1", "web-2", "queue", "db-1"])
    '2 of web-*, queue and db-1'
    """
    kinds = defaultdict(list)
    for stream in streams:
        kinds[_FROM_THE_FIRST_DIGIT.sub("*", stream)].append(stream)
    parts = [
        f"{len(alike):,} of {pattern}" if len(alike) > 1 else alike[0]
        for pattern, alike in list(kinds.items())[:_NAMED_KINDS]
    ]
    if rest := sum(map(len, list(kinds.values())[_NAMED_KINDS:])):
        parts.append(f"{rest:,} more")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
