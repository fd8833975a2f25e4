"""Slack, e-mail, pagers and the like, through Apprise. Their addresses are secrets."""

import logging
import re
from collections.abc import Sequence

from stream_dre.readers.prometheus.queries import digest
from stream_dre.sidecar.notices import printable

# The one part of Apprise's account of a failure that can hold no secret.
_HTTP_STATUS = re.compile(r"error=(\d{3})\b")


class Destination:
    """`name` is fit for logs and labels, and `key` tells it from others in the state folder."""

    def __init__(self, place: int, url: str) -> None:
        import apprise  # It is slow to load, and most sidecars need none.

        # Apprise's log repeats parts of addresses, and of what servers answer.
        logging.getLogger("apprise").propagate = False
        url, self.key = url.strip(), digest(url)
        if url.lower().startswith("pagerduty:") and "action=" not in url:
            # Otherwise an end would open a second incident there, and not resolve the first.
            url += ("&" if "?" in url else "?") + "action=map"
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(app_id="stream-dre"))
        if not self._apprise.add(url) or len(self._apprise) != 1:
            raise ValueError(
                f"notify: URL number {place} is not one that Apprise knows, such as slack://..., "
                "mailtos://..., ntfys://... or jsons://HOST/PATH for a webhook"
            )
        service = self._apprise[0]
        self.name = f"{place}: {service.service_name}"
        self.takes_pictures = bool(service.attachment_support)

    def send(
        self, title: str, body: str, is_end: bool = False, png: bytes | None = None
    ) -> str | None:
        """Why it was not delivered, or None if it was. It may take many seconds."""
        import apprise
        from apprise.attachment.memory import AttachMemory

        picture = png and AttachMemory(png, name="incident.png", mimetype="image/png")
        outcome = self._apprise.notify(
            body,
            printable(title),
            apprise.NotifyType.SUCCESS if is_end else apprise.NotifyType.FAILURE,
            apprise.NotifyFormat.TEXT,
            attach=picture or None,
        )
        if outcome:
            return None
        status = _HTTP_STATUS.search(" ".join(entry.message for entry in outcome.logs()))
        return f"it answered HTTP {status[1]}" if status else "it was not reached, or refused"


def destinations(urls: Sequence[str] | None) -> list[Destination]:
    return [Destination(place, url) for place, url in enumerate(dict.fromkeys(urls or ()), start=1)]
