"""Queries, and the streams and channels that their series become."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stream_dre._durations import Duration, duration_seconds
from stream_dre.readers.batch import Batch, Parsed, concatenate
from stream_dre.readers.limits import MAX_NAME_LENGTH, MAX_STREAM_NAME_LENGTH
from stream_dre.readers.prometheus.answers import Series, series_name

MAX_STEPS = 10_000_000
_LONGEST_TITLE = 100


@dataclass(frozen=True)
class Query:
    """A PromQL expression to watch. `step` and `since` are in seconds.

    Each series is a stream, unless `group_by` names labels: then the series that agree in those
    are one stream's channels. `name` stands in for the metric's name, which most functions drop.

    >>> labels = {"__name__": "node_load1", "instance": "a:9100", "job": "node"}
    >>> Query.of("node_load1", "1m", "14d").place(labels)
    ('node_load1{instance="a:9100",job="node"}', 'node_load1')
    >>> Query.of("node_load1", "1m", "14d", group_by=["instance"]).place(labels)
    ('{instance="a:9100"}', 'node_load1{job="node"}')
    """

    query: str
    step: float
    since: float
    group_by: tuple[str, ...] = ()
    name: str | None = None

    @classmethod
    def of(
        cls,
        query: str,
        step: Duration,
        since: Duration,
        group_by: Sequence[str] = (),
        name: str | None = None,
    ) -> "Query":
        """A checked query, from settings as users write them."""
        seconds, history = duration_seconds("step", step), duration_seconds("since", since)
        if seconds < 1 or seconds % 1:
            raise ValueError(f"step must be a whole number of seconds, not {step!r}")
        if history / seconds > MAX_STEPS:
            raise ValueError(f"since may span {MAX_STEPS:,} steps: shorten it, or lengthen step")
        return cls(query.strip(), seconds, history, tuple(sorted(set(group_by))), name)

    def place(self, labels: Mapping[str, str]) -> tuple[str, str]:
        """The stream and the channel of a series."""
        text = _shortened(" ".join(self.query.split()), _LONGEST_TITLE)
        title = self.name or labels.get("__name__") or text
        own = {**labels, "__name__": title}
        shared = {label: own.pop(label) for label in self.group_by if label in labels}
        stream = series_name(shared or own)
        channel = series_name({**own, "__name__": title}) if shared else title
        return _shortened(stream, MAX_STREAM_NAME_LENGTH), _shortened(channel, MAX_NAME_LENGTH)


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()


def _shortened(name: str, most: int) -> str:
    """Cut in the middle to fit, and still unlike any other."""
    if len(name) <= most:
        return name
    mark = f"...{digest(name)}..."
    half = (most - len(mark)) // 2
    return name[:half] + mark + name[-half:]


def to_rows(
    found: Iterable[tuple[Query, Series]], newest: dict[str, float]
) -> tuple[Parsed, list[str]]:
    """The series' rows, and warnings. `newest` has each stream's latest time, and is moved on."""
    streams: dict[str, dict[str, Series]] = defaultdict(dict)
    warnings = []
    for query, series in found:
        stream, channel = query.place(series.labels)
        if streams[stream].setdefault(channel, series).labels != series.labels:
            warnings = [f"several series are all called {channel}, and only one is watched"]
    parsed, alike = Parsed(), defaultdict(list)
    for stream, channels in streams.items():
        times = np.unique(np.concatenate([series.times for series in channels.values()]))
        times = times[times > newest.get(stream, -np.inf)]
        if not len(times):
            continue
        newest[stream] = float(times[-1])
        names = tuple(sorted(channels))
        values = np.full((len(times), len(names)), np.nan)
        for column, name in zip(values.T, names, strict=True):
            _, own_times, own = channels[name]
            is_new = own_times >= times[0]
            readings = is_new & np.isfinite(own)
            column[np.searchsorted(times, own_times[readings])] = own[readings]
            if blanks := int(is_new.sum() - readings.sum()):
                parsed.blanked["not_a_number", name] += blanks
        alike[names].append(Batch(names, values, times, [stream] * len(times)))
    parsed.batches = [concatenate(batches) for batches in alike.values()]
    return parsed, warnings
