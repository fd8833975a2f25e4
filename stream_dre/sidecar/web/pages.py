"""The pages for people: incidents, streams, one stream and one incident."""

import heapq
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from aiohttp import web

from stream_dre.incidents import Incident
from stream_dre.metrics.detail import has_open_incident
from stream_dre.monitor import Monitor
from stream_dre.report import html
from stream_dre.report.chart import MAX_PANELS, chart_of
from stream_dre.report.words import Clock
from stream_dre.sidecar.pictures import close_up
from stream_dre.sidecar.storage.store import StorageError
from stream_dre.sidecar.web.control import BadCommand, Control, NotFound

Handler = Callable[[web.Request], Awaitable[web.Response]]

# The longest that a list on a page gets.
_LISTED = 100
_RECENT = 20
_HEADERS = {
    "Content-Security-Policy": html.CONTENT_SECURITY_POLICY,
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Pages:
    def __init__(self, control: Control) -> None:
        self._control = control

    def add_to(self, router: web.UrlDispatcher) -> None:
        router.add_get("/", self._home)
        router.add_get("/streams", _explained(self._streams))
        router.add_get("/stream", _explained(self._stream))
        router.add_get("/incident", _explained(self._incident))
        router.add_get("/situation", _explained(self._situation))
        router.add_post("/act-on-situation", _explained(self._act_on_situation))
        router.add_post("/act", _explained(self._act))

    async def _home(self, request: web.Request) -> web.Response:
        control = self._control
        still_open, recent, open_count = await control.incidents(_RECENT, worst=_LISTED)
        streams = await control.streams()
        quiet = [name for name, monitor in streams.items() if monitor.tally.is_silent]
        worst = sorted(still_open, key=lambda entry: -entry[1].severity)
        situations = control.pager.situations
        shown = heapq.nlargest(
            _RECENT, situations.open.values(), key=lambda s: (s.pages > 0, s.number)
        )
        return self._page(
            "home.html",
            situations=[(each, situations.describe(each)) for each in shown if len(streams) > 1],
            paged_count=sum(each.pages > 0 for each in situations.open.values()),
            streams=len(streams) + len(control.silent),
            silent=len(control.silent) + sum(not control.in_maintenance(name) for name in quiet),
            open=_entries(worst, streams),
            open_count=open_count,
            recent=_entries(recent, streams),
            origin=control.settings.public_url or f"{request.scheme}://{request.host}",
            has_token=bool(control.settings.token),
        )

    async def _streams(self, request: web.Request) -> web.Response:
        search, start = request.query.get("q", ""), _whole(request.query, "start", "0")
        streams = await self._control.streams()
        names = [*streams, *self._control.silent]
        for word in set(search.casefold().split()):
            names = [name for name in names if word in name.casefold()]

        def rank(name: str) -> tuple[bool, bool, str]:
            tally = streams[name].tally if name in streams else None
            is_fine = tally is None or not has_open_incident(tally)
            return is_fine, tally is None or not tally.is_silent, name

        shown = [(name, streams.get(name)) for name in sorted(names, key=rank)[start:][:_LISTED]]
        return self._page("streams.html", search=search, start=start, count=len(names), shown=shown)

    async def _stream(self, request: web.Request) -> web.Response:
        name = request.query.get("name", "")
        monitor = await self._monitor(name)
        bands, chosen = monitor.bands(), request.query.get("channel")
        blamed = {channel for each in monitor.open_incidents for channel in each.channels}
        ranked = sorted(bands, key=lambda each: (each not in blamed, -html.distance(bands[each])))
        drawn = [each for each in bands if str(each) == chosen] or _among(
            bands, ranked[:MAX_PANELS]
        )
        incidents = _newest_first(name, monitor)
        return self._page(
            "stream.html",
            name=name,
            monitor=monitor,
            status=monitor.status(),
            chart=chart_of(
                monitor.trace(), monitor.incidents, monitor.units, _clock(monitor), drawn
            ),
            bands=[(each, bands[each]) for each in _among(bands, ranked[:_LISTED])],
            open=[entry for entry in incidents if entry[1].how is None],
            recent=[entry for entry in incidents if entry[1].how],
        )

    async def _incident(self, request: web.Request) -> web.Response:
        name, number = request.query.get("stream", ""), _whole(request.query, "number")
        monitor = await self._monitor(name)
        incident = next((each for each in monitor.incidents if each.number == number), None)
        if incident is None:
            raise NotFound(f"{name} has no incident {number} among those that it keeps")
        return self._page(
            "incident.html",
            name=name,
            monitor=monitor,
            incident=incident,
            situations=self._control.pager.situations.of_incident(name, number),
            clock=_clock(monitor),
            bands=monitor.bands(),
            limits=_broken_limits(monitor, incident),
            chart=close_up(monitor, number),
            others=[entry for entry in _newest_first(name, monitor) if entry[1] != incident][:5],
        )

    async def _situation(self, request: web.Request) -> web.Response:
        streams, situations = await self._control.streams(), self._control.pager.situations
        situation = self._control.situation(_whole(request.query, "number"))
        members = situations.ranked(situation)
        origin, monitor = members[0], streams.get(members[0].stream)
        return self._page(
            "situation.html",
            situation=situation,
            told=situations.describe(situation),
            members=members[:_LISTED],
            clock=_clock(monitor),
            chart=monitor and close_up(monitor, origin.incident),
            is_maintained=self._control.in_maintenance(origin.stream),
        )

    async def _act_on_situation(self, request: web.Request) -> web.Response:
        form, control = await _form(request), self._control
        number, action = _whole(form, "number"), form.get("action", "")
        if action == "maintain":
            await control.command_all(control.streams_of(number), action, form.get("for"))
        elif action == "end_maintenance":
            await control.command_all(control.streams_of(number), action)
        else:
            await control.mark_situation(number, action)
        back = html.situation_path(number) if control.pager.find(number) else "./"
        return web.Response(status=303, headers={"Location": back})

    async def _act(self, request: web.Request) -> web.Response:
        form = await _form(request)
        # The name is escaped once more, since a browser would change its line breaks.
        name, action = unquote(form.get("stream", "")), form.get("action")
        if action in ("normal", "real"):
            await self._control.command(name, "mark", _whole(form, "number"), action)
        elif action in ("low", "high"):
            rules = {unquote(form.get("channel", "")): {action: _number(form, "limit")}}
            await self._control.command(name, "configure", {"rules": rules})
        elif action == "maintain":
            await self._control.command(name, action, form.get("for"))
        elif action == "end_maintenance":
            await self._control.command(name, action)
        else:
            raise BadCommand(f"there is no action {action!r}")
        back = html.stream_path(name)
        if "number" in form:
            back = html.incident_path(name, _whole(form, "number"))
        return web.Response(status=303, headers={"Location": back})

    def _page(self, template: str, **context: Any) -> web.Response:
        return _answer(template, in_maintenance=self._control.in_maintenance, **context)

    async def _monitor(self, name: str) -> Monitor:
        if (monitor := await self._control.stream(name)) is None:
            raise NotFound.stream(name)
        return monitor


async def _form(request: web.Request) -> dict[str, str]:
    return {key: str(value) for key, value in (await request.post()).items()}


def _answer(template: str, code: int = 200, **context: Any) -> web.Response:
    text = html.render(template, **context)
    return web.Response(text=text, status=code, content_type="text/html", headers=_HEADERS)


def _explained(handler: Handler) -> Handler:
    async def explained(request: web.Request) -> web.Response:
        try:
            return await handler(request)
        except NotFound as error:
            return _answer("problem.html", 404, heading="Not found", detail=error)
        except BadCommand as error:
            return _answer("problem.html", 400, heading="Not understood", detail=error)
        except StorageError as error:
            return _answer("problem.html", 507, heading="Not stored, and not done", detail=error)

    return explained


def _whole(fields: Mapping[str, str], name: str, default: str = "") -> int:
    if not (text := fields.get(name, default)).isdecimal() or len(text) > 18:
        raise BadCommand(f"{name} must be a whole number, not {text!r}")
    return int(text)


def _number(fields: Mapping[str, str], name: str) -> float:
    try:
        return float(fields.get(name, ""))
    except ValueError:
        raise BadCommand(f"{name} must be a number, not {fields.get(name, '')!r}") from None


def _among(ordered: Iterable[Hashable], chosen: Iterable[Hashable]) -> list[Hashable]:
    """The chosen channels in the stream's own order, so that they stay put as a page refreshes."""
    return list(filter(set(chosen).__contains__, ordered))


def _broken_limits(monitor: Monitor, incident: Incident) -> list[tuple[str, str, float]]:
    """The channel, the side and the present value of each that is still set."""
    rules = monitor.rules or {}
    broken = [(str(channel), side) for channel, side in incident.limits.items()]
    return [(name, side, rules[name][side]) for name, side in broken if side in rules.get(name, ())]


def _clock(monitor: Monitor | None) -> Clock:
    return Clock(monitor.timezone if monitor else None)


def _entries(
    incidents: Iterable[tuple[str, Incident]], streams: Mapping[str, Monitor]
) -> list[tuple[str, Incident, Clock]]:
    return [(name, incident, _clock(streams.get(name))) for name, incident in incidents]


def _newest_first(name: str, monitor: Monitor) -> list[tuple[str, Incident, Clock]]:
    return _entries(((name, each) for each in reversed(monitor.incidents)), {name: monitor})
