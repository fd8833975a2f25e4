"""The sidecar's situations: what pages, what is shown, and what is stored of them."""

import dataclasses
import statistics
from collections.abc import Iterable, Iterator

from stream_dre.fleet import Member, Situation, SituationEvent
from stream_dre.fleet.departures import DEPARTURE
from stream_dre.fleet.grouping import in_turns
from stream_dre.metrics.detail import ALERT_SECONDS
from stream_dre.metrics.paging import Page, was_history
from stream_dre.monitor import Alert, Event
from stream_dre.report import html
from stream_dre.sidecar.calls import new_situations, read_calls
from stream_dre.sidecar.notify.outbox import Outbox
from stream_dre.sidecar.settings import Settings
from stream_dre.sidecar.storage.items import Changes, Items
from stream_dre.sidecar.streams.fleet import Fleet
from stream_dre.sidecar.streams.job import News

RECENT = 20  # ended situations that are kept
_SUMS = [field.name for field in dataclasses.fields(Situation) if field.name != "members"]


class Pager:
    """Only the dispatcher's task changes it."""

    def __init__(self, settings: Settings, fleet: Fleet) -> None:
        self.situations = new_situations(settings, read_calls(settings))
        self.situations.on_change = self._note_change
        self.ended: dict[int, Situation] = {}
        self.changes = Changes()
        self.outbox = Outbox(self.changes, is_used=bool(settings.notify))
        self._pages: dict[int, list[Page]] = {}
        self._changed: dict[int, Situation] = {}
        self._announced: set[int] = set()
        self._public_url = settings.public_url or ""
        self._fleet = fleet

    def find(self, number: int) -> Situation | None:
        return self.situations.open.get(number) or self.ended.get(number)

    def pages(self) -> list[Page]:
        """The pages that may alert, each with its streams that are still out. For any thread."""
        found = []
        for number, pages in list(self._pages.items()):
            situation = self.situations.open.get(number)
            members = list(situation.members.values()) if situation else []
            streams = [member.stream for member in members if member.is_open]
            found += [page._replace(streams=streams) for page in pages]
        return found

    def take(self, news: list[News]) -> Iterator[None]:
        """Group what the streams have found. It yields wherever the situations may be read."""
        situations, now = self.situations, max(each.arrived for each in news)
        situations.budget.streams = len(self._fleet.monitors)
        step = statistics.median(each.step for each in news)
        untimed = {each.stream for each in news if each.event.time is None}
        for turn in in_turns((each.stream, _timed(each)) for each in news):
            for stream, event in turn:
                situations.add(stream, event, step)
                yield
            for outcome in situations.review():
                situation = self._changed[outcome.situation]
                if outcome.kind == "situation":
                    self._page(situation, outcome, now, outcome.streams[0] not in untimed)
                else:
                    self._end(situation, outcome, now)
        if self._changed:
            self._store_changes(now)

    def restore(self, items: Items) -> None:
        """Call it before the log is replayed, and `reconcile` afterwards."""
        counts = items.get("fleet", {})
        self.situations.last_number = counts.get("last_number", 0)
        self.situations.budget.times.extend(counts.get("times", ()))
        self._announced.update(counts.get("announced", ()))
        self.outbox.restore(items)
        stored = [each for owner, each in items.items() if owner.startswith("situation ")]
        for own in sorted(stored, key=lambda each: each["sums"]["number"]):
            situation = Situation(**own.pop("sums"))
            if pages := list(map(Page.from_json, own.pop("pages"))):
                self._pages[situation.number] = pages
            members = (Member(**fields) for fields in own.values())
            situation.members = {(member.stream, member.incident): member for member in members}
            if situation.open_members:
                self.situations.resume(situation)
            else:
                self.ended[situation.number] = situation
        for member in self._open_members():
            if member.incident == DEPARTURE:
                self._fleet.replicas.resume_departure(member.stream)

    def reconcile(self, now: float) -> list[News]:
        """What the situations lack of the streams, as after a scan or an older release."""
        monitors = self._fleet.monitors
        news = [
            each
            for name, monitor in monitors.items()
            for each in News.of_open_incidents(name, monitor)
            if not self.situations.of_incident(name, each.event.incident or 0)
        ]
        for member in self._open_members():
            if member.incident == DEPARTURE:
                is_over = not self._fleet.replicas.has_departed(member.stream)
            else:
                incidents = (
                    monitors[member.stream].open_incidents if member.stream in monitors else ()
                )
                is_over = all(each.number != member.incident for each in incidents)
            if is_over:
                news.append(News.of_end(member.stream, member.incident, now))
        return news

    def _open_members(self) -> Iterable[Member]:
        situations = self.situations.open.values()
        return (member for each in situations for member in each.members.values() if member.is_open)

    def _note_change(self, situation: Situation, member: Member) -> None:
        self._changed[situation.number] = situation
        self.changes.put(_owner(situation.number), f"{member.incident} {member.stream}", member)

    def _page(self, situation: Situation, event: SituationEvent, now: float, timed: bool) -> None:
        origin, is_shared = self.situations.ranked(situation)[0], len(event.streams) > 1
        sentence = event.summary.removeprefix(f"{origin.stream} ")
        time = event.time if timed else None
        told = origin.incident, origin.channels[0], sentence, origin.severity, time, now
        path = html.incident_path(origin.stream, origin.incident)
        if is_shared or origin.incident == DEPARTURE:
            path = html.situation_path(situation.number)
        alert = Alert(*told, worsened=event.worsened)
        page = Page(origin.stream, alert, f"{self._public_url}/{path}")
        self._pages[situation.number] = [*self._pages.get(situation.number, ()), page]
        self.outbox.add_page(event, page)
        self._publish(event)

    def _end(self, situation: Situation, event: SituationEvent, now: float) -> None:
        pages = self._pages[situation.number]
        pages = [page._replace(alert=page.alert._replace(resolved_at=now)) for page in pages]
        self._pages[situation.number], self.ended[situation.number] = pages, situation
        self.outbox.add_end(event, pages)
        self._publish(event)

    def _publish(self, event: SituationEvent) -> None:
        """A stream that is alone has only its incidents' events."""
        if event.kind == "situation" and len(self._fleet.monitors) > 1:
            self._announced.add(event.situation)
        if event.situation in self._announced:
            self._fleet.events.append({"stream": None, **event.to_dict()})
        if event.kind == "situation_ended":
            self._announced.discard(event.situation)

    def _store_changes(self, now: float) -> None:
        for number in list(self.ended)[:-RECENT]:
            # An alert is ended by a sample of 0, which is exported for an hour.
            alerts = [page.alert for page in self._pages[number]]
            if now - alerts[0].resolved_at > ALERT_SECONDS or all(map(was_history, alerts)):
                self._changed[number] = self.ended.pop(number)
                del self._pages[number]
        for number, situation in self._changed.items():
            if self.find(number):
                sums = {name: getattr(situation, name) for name in _SUMS}
                self.changes.put(_owner(number), "sums", sums)
                self.changes.put(_owner(number), "pages", self._pages.get(number, []))
            else:
                self.changes.drop(_owner(number))
        self._changed.clear()
        self.changes.put("fleet", "last_number", self.situations.last_number)
        self.changes.put("fleet", "times", self.situations.budget.times)
        self.changes.put("fleet", "announced", self._announced)


def _owner(number: int) -> str:
    return f"situation {number}"


def _timed(news: News) -> Event:
    """Rows without times are compared by when they came."""
    if news.event.time is not None:
        return news.event
    return dataclasses.replace(news.event, time=news.arrived, started_time=news.arrived)
