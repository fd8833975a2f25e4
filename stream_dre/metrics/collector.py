"""Build the metrics when they are asked for."""

import heapq
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import Metric as Family
from prometheus_client.core import Sample

from stream_dre._stream import check_number
from stream_dre.metrics import detail
from stream_dre.metrics.catalogue import CATALOGUE, PREFIX
from stream_dre.metrics.labels import label_text, labels_of
from stream_dre.metrics.ledger import TOTALS, Entry, Ledger
from stream_dre.metrics.paging import Page, Paging, labels_of_page, note_lag
from stream_dre.monitor import Monitor, Tally

Streams = Mapping[Any, Monitor | Tally]
Monitors = Monitor | Streams | Callable[[], Streams]

_FRESH_SECONDS = 900.0


class Collector:
    """A prometheus_client collector of monitors. It may be scraped from any thread.

    Parameters
    ----------
    monitors
        A monitor, a mapping from stream names to monitors, or a function that returns one.
    process
        A function that returns figures of the whole process by their catalogue names. The value
        of a metric that has a label is a mapping from the label's values.
    max_streams
        With more streams than this, only the worst so many are exported in full. The others count
        in the totals, and export what their alerts need.
    expire_after
        Seconds without input after which a stream is left out, or None to keep it.
    link
        A function of a stream's name and an incident's number that gives the address of a page
        about it, for its alert. One that starts with a slash is at the scraped address.
    catching_up
        A function of a stream's name that is true while its history is being fed. Neither its
        incidents nor its silence alert meanwhile. Without it, history must come with pauses of
        under 20 seconds.
    in_maintenance
        A function of a stream's name that is true during its maintenance, by the wall clock. Its
        silence does not alert meanwhile. A monitor's own clock stops with its rows.
    has_left
        A function of a stream's name that is true of a replica whose group goes on without it. Its
        silence does not alert.
    pages
        A function that returns the pages of a fleet's situations, which then alert in the place of
        each stream's incidents.

    Examples
    --------
    >>> from stream_dre import Monitor
    >>> pump = Monitor()
    >>> collector = Collector({"pump": pump})
    >>> _ = pump.update({"flow": 1.5})
    >>> b'stream_dre_samples_total{stream="pump"} 1.0' in collector.render()
    True
    """

    def __init__(
        self,
        monitors: Monitors,
        process: Callable[[], Mapping[str, Any]] | None = None,
        max_streams: int = 200,
        expire_after: float | None = 86_400,
        link: Callable[[Any, int], str] | None = None,
        catching_up: Callable[[Any], bool] | None = None,
        in_maintenance: Callable[[Any], bool] | None = None,
        has_left: Callable[[Any], bool] | None = None,
        pages: Callable[[], Iterable[Page]] | None = None,
    ) -> None:
        check_number("max_streams", max_streams, 0, whole=True)
        if expire_after is not None:
            check_number("expire_after", expire_after, 0)
        streams = {"default": monitors} if isinstance(monitors, Monitor) else monitors
        if not (isinstance(streams, Mapping) or callable(streams)):
            raise ValueError(
                f"monitors must be a Monitor or a mapping of names to them, "
                f"not a {type(monitors).__name__}"
            )
        for name, stream in streams.items() if isinstance(streams, Mapping) else ():
            _tally(name, stream)
        self._streams = streams
        self._process = process or dict
        self._max_streams = max_streams
        self._expire_after = expire_after
        self._paging = Paging(link, catching_up)
        self._in_maintenance = in_maintenance
        self._excuses = [ask for ask in (in_maintenance, catching_up, has_left) if ask]
        self._pages = pages
        self._ledger = Ledger()
        self._lock = threading.Lock()

    def render(self) -> bytes:
        """One scrape, in Prometheus's text format."""
        return generate_latest(self)

    def describe(self) -> list[Family]:
        return list(_families().values())

    def collect(self) -> list[Family]:
        families = _families()
        with self._lock:
            for shared, samples in self._samples(time.time()):
                for name, value, *own in samples:
                    if value is not None:
                        labels = dict(shared)
                        if own:
                            names = CATALOGUE[name].labels[-len(own) :]
                            labels.update(zip(names, map(label_text, own), strict=True))
                        families[name].samples.append(Sample(PREFIX + name, labels, float(value)))
        return [family for family in families.values() if family.samples]

    def _samples(self, now: float) -> Iterator[tuple[dict[str, str], Iterable[detail.Sample]]]:
        streams = dict(self._streams() if callable(self._streams) else self._streams)
        ledger = self._ledger
        ledger.update({name: _tally(name, stream) for name, stream in streams.items()}, now)
        live = {n: e for n, e in ledger.entries.items() if not self._expired(e.tally, now)}
        detailed: Any = live
        if len(live) > self._max_streams:
            worst = heapq.nlargest(self._max_streams, live, key=lambda n: _trouble(live[n], now))
            detailed = set(worst)

        for name, entry in live.items():
            entry.detailed = name in detailed
            if entry.detailed:
                yield labels_of(name), self._in_full(name, streams[name], entry)
            elif alerts := detail.alerts(entry.tally, now):
                yield labels_of(name), self._excused(name, alerts)
        alerting = {name: entry for name, entry in live.items() if entry.tally.alerts}
        for name, entry in alerting.items():
            if isinstance(stream := streams[name], Monitor):
                note_lag(entry, stream.newest_time)
        for (name, labels), level in self._severities(alerting, now).items():
            yield labels_of(name), [("incident_severity", level, *labels)]
        yield {}, [("streams", len(live)), ("detailed_streams", len(detailed))]
        yield {}, self._totals()

    def _severities(
        self, alerting: Mapping[Hashable, Entry], now: float
    ) -> dict[tuple[Hashable, tuple[str, ...]], float]:
        paging, ledger = self._paging, self._ledger
        withdrawn: list[Page] = []
        if self._pages:
            pages = list(self._pages())
        else:
            pages = [p for n, e in alerting.items() for p in paging.own_pages(n, e.tally.alerts)]
            withdrawn = [p for n, own in ledger.withdrawn.items() for p in paging.own_pages(n, own)]
        levels = [*((page, 0.0) for page in withdrawn), *paging.levels(pages, ledger.entries, now)]
        return {(page.stream, labels_of_page(page)): level for page, level in levels}

    def _in_full(
        self, name: Hashable, stream: Monitor | Tally, entry: Entry
    ) -> list[detail.Sample]:
        samples = self._excused(name, list(detail.counts(entry.tally)))
        if isinstance(stream, Monitor):
            ask = self._in_maintenance
            samples.append(("in_maintenance", ask(name) if ask else stream.in_maintenance))
            samples += detail.scores(stream, entry.peaks)
        return samples

    def _excused(self, name: Hashable, samples: list[detail.Sample]) -> list[detail.Sample]:
        if any(ask(name) for ask in self._excuses):
            return [each for each in samples if each[0] != "silent_after_timestamp_seconds"]
        return samples

    def _totals(self) -> Iterator[detail.Sample]:
        totals = zip(TOTALS, self._ledger.totals, strict=True)
        figures = {
            **{f"fleet_{name}_total": total for name, total in totals},
            "fleet_rejected_total": self._ledger.rejected,
            **self._process(),
        }
        for name, figure in figures.items():
            if isinstance(figure, Mapping):
                yield from ((name, value, label) for label, value in dict(figure).items())
            else:
                yield name, figure

    def _expired(self, tally: Tally, now: float) -> bool:
        heard_at = max(tally.last_sample_at, tally.last_rejection_at)
        if self._expire_after is None or not heard_at or now - heard_at <= self._expire_after:
            return False
        # A slow stream must get as far as its silence alert.
        return not tally.usual_pause or now - heard_at > 2 * tally.silence_limit


def _families() -> dict[str, Family]:
    return {
        name: Family(PREFIX + name.removesuffix("_total"), metric.help, metric.kind)
        for name, metric in CATALOGUE.items()
    }


def _tally(name: Hashable, stream: Monitor | Tally) -> Tally:
    if isinstance(stream, Tally):
        return stream
    try:
        return stream.tally
    except AttributeError:
        raise ValueError(f"{name!r} is a {type(stream).__name__}, not a Monitor") from None


def _trouble(entry: Entry, now: float) -> tuple[bool, bool, bool, float]:
    tally, since = entry.tally, now - _FRESH_SECONDS
    change_peak, _, incident_peak = entry.peaks
    # The head start keeps healthy streams from trading places, which would cut up their graphs.
    return (
        bool(tally.alerts) and any(not 0 < alert.resolved_at < since for alert in tally.alerts),
        tally.last_change_at > since,
        tally.last_burst_at > since or tally.last_degraded_at > since,
        max(change_peak, incident_peak) + 0.25 * entry.detailed,
    )
