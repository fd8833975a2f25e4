"""The HTTP routes by which an operator tells the sidecar something."""

from typing import Any

import orjson
from aiohttp import web

from stream_dre.sidecar.settings import matches
from stream_dre.sidecar.web.answers import reply
from stream_dre.sidecar.web.bodies import Bodies
from stream_dre.sidecar.web.control import BadCommand, Control, NotFound


class Commands:
    """A stream's name may end in anything, so the newer routes are not below /v1/streams."""

    def __init__(self, control: Control, bodies: Bodies) -> None:
        self._control = control
        self._bodies = bodies

    def add_to(self, router: web.UrlDispatcher) -> None:
        router.add_post("/v1/streams/{name:.+}/accept", self._accept)
        router.add_delete("/v1/streams/{name:.+}", self._delete)
        router.add_patch("/v1/streams/{name:.+}", self._configure)
        router.add_post(r"/v1/incidents/{name:.+}/{number:[0-9]{1,15}}", self._mark)
        situation = r"/v1/situations/{number:[0-9]{1,15}}"
        router.add_post(situation, self._mark_situation)
        router.add_post(f"{situation}/maintenance", self._maintain)
        router.add_delete(f"{situation}/maintenance", self._end_maintenance)
        router.add_post("/v1/maintenance/{name:.+}", self._maintain)
        router.add_delete("/v1/maintenance/{name:.+}", self._end_maintenance)

    async def _accept(self, request: web.Request) -> web.Response:
        if request.body_exists and request.content_length != 0:
            raise BadCommand(
                "accept takes no body; for a stream whose name ends so, write %2Faccept"
            )
        return await self._tell_one(request, "accept")

    async def _delete(self, request: web.Request) -> web.Response:
        return await self._tell_one(request, "delete")

    async def _configure(self, request: web.Request) -> web.Response:
        changes = await self._fields(request, '{"page_interval": "7d"}')
        return await self._tell_one(request, "configure", changes)

    async def _mark(self, request: web.Request) -> web.Response:
        return await self._tell_one(request, "mark", *await self._verdict(request))

    async def _mark_situation(self, request: web.Request) -> web.Response:
        number, verdict = await self._verdict(request)
        await self._control.mark_situation(number, verdict)
        return reply({"situation": number, "done": "mark"})

    async def _verdict(self, request: web.Request) -> tuple[int, Any]:
        fields = await self._fields(request, '{"verdict": "normal"}', "verdict")
        return int(request.match_info["number"]), fields["verdict"]

    async def _maintain(self, request: web.Request) -> web.Response:
        duration = (await self._fields(request, '{"for": "2h"}', "for"))["for"]
        return await self._tell_matching(request, "maintain", duration)

    async def _end_maintenance(self, request: web.Request) -> web.Response:
        return await self._tell_matching(request, "end_maintenance")

    async def _tell_one(self, request: web.Request, command: str, *arguments: Any) -> web.Response:
        name = request.match_info["name"]
        await self._control.command(name, command, *arguments)
        return reply({"stream": name, "done": command})

    async def _tell_matching(
        self, request: web.Request, command: str, *arguments: Any
    ) -> web.Response:
        pattern, streams = request.match_info.get("name", ""), await self._control.streams()
        if number := request.match_info.get("number"):
            names = self._control.streams_of(int(number))
        elif pattern in streams or pattern in self._control.silent:
            names = [pattern]
        elif not (names := sorted(name for name in streams if matches(name, pattern))):
            raise NotFound.stream(pattern)
        await self._control.command_all(names, command, *arguments)
        return reply({"streams": names, "done": command})

    async def _fields(self, request: web.Request, example: str, only: str = "") -> dict[str, Any]:
        body = await self._bodies.read(request)
        self._bodies.release(body)
        try:
            fields = orjson.loads(body)
        except orjson.JSONDecodeError:
            fields = None
        if not isinstance(fields, dict) or not fields or (only and list(fields) != [only]):
            raise BadCommand(f"the body must be JSON, such as {example}")
        return fields
