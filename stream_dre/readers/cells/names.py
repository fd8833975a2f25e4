"""What a column's name says about it."""

import difflib
import fnmatch
import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress

from stream_dre.readers.batch import InputError
from stream_dre.readers.limits import MAX_NAME_LENGTH


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TIME_WORDS = word_set(
    "time date datetime timestamp ts epoch unixtime datum zeit uhrzeit zeitstempel fecha heure"
)
_TIME_QUALIFIERS = word_set(
    "stamp unix utc gmt local iso s sec secs seconds ms millis us ns event sample log record "
    "reading measurement observation created recorded received device server of and day string"
)
_KIND_OF_NAME = {
    name: kind
    for kind, names in {
        "time": "createdat recordedat measuredat xvalue tstamp",
        "clock": "elapsed elapsedtime timeelapsed millis weekday dayofweek",
        "counter": "# index idx row rowid rowno rownum rownumber record recordno recordnumber "
        "recno recnum seq seqno sequence sequencenumber unnamed0 indexlevel0",
        "identifier": "id uuid tagid sensorid deviceid serial serialno serialnumber",
        "label": "label labels class anomaly isanomaly anomalous outlier isoutlier changepoint "
        "ischangepoint groundtruth anomalylabel attack isattack",
        "mark": "validity valid isvalid quality dataquality qualitycode opcquality",
        "year": "year yyyy yr",
        "doy": "doy jday dayofyear",
        "month": "month",
        "day": "day",
        "hour": "hour",
        "minute": "minute min",
        "second": "second sec",
    }.items()
    for name in names.split()
}
_FLAG_WORDS = word_set("flag flags qc")
# These are matched against a name's words, joined by spaces.
_UPTIME = re.compile(r"(?:^| )uptime(?: (?:s|sec|seconds|ms|ns|format))?$")
_STAMP = re.compile(
    r" (?:ts|timestamp|time stamp|unixtime|epoch|started)$|ed at$"
    r"|\b(?:boot|start|end|update|report) time$|\blast (?:seen|updated?|changed?|reset|reported)$"
)
_LINK = re.compile(
    r"\b(?:link ?quality|lqi|rssi|signal strength|b?ssid|ss id|mac|cfg rev)\b"
    r"|\b(?:cloud|mqtt|wi ?fi) connected$"
)
# Yesterday's total steps at midnight, and says nothing that today's has not said already.
_VERSION_OR_YESTERDAY = re.compile(r"\b(?:firmware|version|yesterday)\b")
# Readings on a server, but on a plug or a radio sensor only its own upkeep.
_DEVICE_INTERNALS = re.compile(
    r"\b(?:wi ?fi|heap|berry|sleep|load avg|ram|fs|mqtt|cloud|rev|updates?|reset|restart|utc)\b"
)
_UNIT = re.compile(r"[(\[,].*")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|#|[^\W\d_]+")


def _words_in(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(_UNIT.sub("", name))]


@functools.lru_cache(maxsize=8192)
def bare_name(name: str) -> str:
    """A name's letters and digits in lower case, with no unit.

    >>> bare_name("Tag_Name"), bare_name("_value (kPa)")
    ('tagname', 'value')
    """
    return "".join(_words_in(name))


@functools.lru_cache(maxsize=8192)
def kind_of_name(name: str) -> str | None:
    """Why a column of this name would not be a sensor, or None.

    >>> [kind_of_name(name) for name in ("Time, GMT+01:00", "response_time", "RECORD", "pumpId")]
    ['time', None, 'counter', 'identifier']
    """
    words = _words_in(name)
    if _TIME_WORDS.intersection(words) and _TIME_QUALIFIERS.issuperset(set(words) - _TIME_WORDS):
        return "time"
    if words[-1:] == ["id"] and words != ["row", "id"]:
        return "identifier"
    if _FLAG_WORDS.intersection(words[-1:]):
        return "mark"
    if _UPTIME.search(" ".join(words)):
        return "clock"
    return _KIND_OF_NAME.get("".join(words)) or (
        "stamp" if _STAMP.search(" ".join(words)) else None
    )


@functools.lru_cache(maxsize=256)
def housekeeping(names: tuple[str, ...]) -> frozenset[str]:
    """The keys in which a device speaks of its link and firmware, and not of what it measures.

    >>> sorted(housekeeping(("POWER", "Heap", "Wifi.RSSI"))), housekeeping(("heap", "load_avg"))
    (['Heap', 'Wifi.RSSI'], frozenset())
    """
    texts = [" ".join(_words_in(name)) for name in names]
    patterns = [_VERSION_OR_YESTERDAY]
    if any(map(_LINK.search, texts)):
        patterns += [_LINK, _DEVICE_INTERNALS]
    return frozenset().union(*(compress(names, map(each.search, texts)) for each in patterns))


def tidy_name(name: str) -> str:
    """One line of valid text, however the name's accents and spaces were typed."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", name.encode(errors="replace").decode())
    return " ".join(name.replace("\0", " ").split())


def column_names(header: Iterable[str]) -> tuple[str, ...]:
    """Distinct, tidy names for a table's columns."""
    names: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for number, cell in enumerate(header, start=1):
        name = stem = tidy_name(cell) or f"column {number}"
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(f"the name of column {number} has over {MAX_NAME_LENGTH} characters")
        while name in names:
            uses[stem] += 1
            name = f"{stem} ({uses[stem] + 1})"
        names[name] = None
    return tuple(names)


def find(pattern: str, names: Sequence[str]) -> list[int]:
    """The positions of the columns that a user means by this name or pattern."""
    if pattern in names:
        return [names.index(pattern)]
    pattern = tidy_name(pattern).casefold().replace("[", "[[]")
    return [i for i, name in enumerate(names) if fnmatch.fnmatchcase(name.casefold(), pattern)]


def is_chosen(name: str, columns: Sequence[str], exclude: Sequence[str] = ()) -> bool:
    """Whether a user who lists these columns, or none, and excludes those, wants this one."""
    listed = not columns or any(find(pattern, [name]) for pattern in columns)
    return listed and not any(find(pattern, [name]) for pattern in exclude)


def require(patterns: Iterable[str | None], names: Sequence[str]) -> None:
    """Refuse a name that matches no column."""
    for pattern in patterns:
        if pattern is not None and not find(pattern, names):
            close = difflib.get_close_matches(pattern, names, n=1)
            listed = ", ".join(map(repr, names[:20])) + ", ..." * (len(names) > 20)
            hint = f"did you mean {close[0]!r}?" if close else f"the columns are {listed}"
            raise InputError(f"there is no column {pattern!r}; {hint}")
