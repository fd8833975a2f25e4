"""What a column's name says about it."""

import difflib
import fnmatch
import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from stream_dre.readers.batch import InputError
from stream_dre.readers.limits import MAX_NAME_LENGTH


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TIME_WORDS = _words(
    "time date datetime timestamp ts epoch unixtime datum zeit uhrzeit zeitstempel fecha heure"
)
_TIME_QUALIFIERS = _words(
    "stamp unix utc gmt local iso s sec secs seconds ms millis us ns event sample log record "
    "reading measurement observation created recorded received device server of and day"
)
_KIND_OF_NAME = {
    name: kind
    for kind, names in {
        "time": "createdat recordedat measuredat",
        "clock": "elapsed elapsedtime timeelapsed uptime millis weekday dayofweek",
        "counter": "# index idx row rowid rowno rownum rownumber record recordno recordnumber "
        "recno recnum seq seqno sequence sequencenumber unnamed0 indexlevel0",
        "identifier": "id uuid serial serialno serialnumber",
        "label": "label labels class anomaly isanomaly anomalous outlier isoutlier changepoint "
        "ischangepoint groundtruth anomalylabel",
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
_UNIT = re.compile(r"[(\[,].*")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|#|[^\W\d_]+")


@functools.lru_cache(maxsize=8192)
def kind_of_name(name: str) -> str | None:
    """Why a column of this name would not be a sensor, or None.

    >>> [kind_of_name(name) for name in ("Time, GMT+01:00", "response_time", "RECORD", "pumpId")]
    ['time', None, 'counter', 'identifier']
    """
    words = [word.lower() for word in _WORD.findall(_UNIT.sub("", name))]
    if _TIME_WORDS.intersection(words) and _TIME_QUALIFIERS.issuperset(set(words) - _TIME_WORDS):
        return "time"
    if words[-1:] == ["id"] and words != ["row", "id"]:
        return "identifier"
    return _KIND_OF_NAME.get("".join(words))


def tidy_name(name: str) -> str:
    """One line of valid text, however the name's accents and spaces were typed."""
    name = unicodedata.normalize("NFC", name.encode(errors="replace").decode())
    return " ".join(name.split())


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


def require(patterns: Iterable[str | None], names: Sequence[str]) -> None:
    """Refuse a name that matches no column."""
    for pattern in patterns:
        if pattern is not None and not find(pattern, names):
            close = difflib.get_close_matches(pattern, names, n=1)
            listed = ", ".join(map(repr, names[:20])) + ", ..." * (len(names) > 20)
            hint = f"did you mean {close[0]!r}?" if close else f"the columns are {listed}"
            raise InputError(f"there is no column {pattern!r}; {hint}")
