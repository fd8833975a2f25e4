"""The messages that have yet to reach every destination."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from stream_dre.fleet import SituationEvent
from stream_dre.metrics.paging import Page, is_live
from stream_dre.sidecar.storage.items import Changes, Items

_LONGEST_TITLE = 150


@dataclass
class Message:
    """All messages on one subject have the same title, by which a pager pairs them."""

    title: str
    text: str
    is_end: bool = False
    situation: int = 0
    page: Page | None = None
    # A page in old rows waits until they are known to be no mere history.
    is_held: bool = False
    sent_to: list[str] = field(default_factory=list)
    written_at: float = field(default_factory=time.time)
    number: int = 0


class Outbox:
    def __init__(self, changes: Changes, is_used: bool) -> None:
        self.messages: dict[int, Message] = {}
        # The streams whose silence has been told, under the title of that message.
        self.silences: dict[str, list[str]] = {}
        self._changes = changes
        self._is_used = is_used
        self._last_number = 0
        self._titles: dict[str, str] = {}

    def restore(self, items: Items) -> None:
        own = items.get("outbox", {})
        self._last_number, self._titles = own.get("last_number", 0), own.get("titles", {})
        self.silences = own.get("silences", {})
        for stored in (each for owner, each in items.items() if owner.startswith("message ")):
            message = Message(**stored["fields"])
            if message.page:
                message.page = Page.from_json(message.page)
            self.messages[message.number] = message
            if not self._is_used:
                self.remove(message)
        self.messages = dict(sorted(self.messages.items()))

    def add_page(self, event: SituationEvent, page: Page) -> None:
        if self._is_used:
            title = f"{event.summary[:_LONGEST_TITLE]} (situation {event.situation})"
            title = self._titles.setdefault(str(event.situation), title)
            is_held = page.alert.time is None or not is_live(page.alert)
            self.add(Message(title, event.summary, False, event.situation, page, is_held))

    def add_end(self, event: SituationEvent, pages: Sequence[Page]) -> None:
        """Its held pages were history after all. An end is told only after a page."""
        title = self._titles.pop(str(event.situation), None)
        held = [m for m in self.messages.values() if m.situation == event.situation and m.is_held]
        for message in held:
            self.remove(message)
        if title and self._is_used and len(held) < len(pages):
            self.add(Message(title, event.summary, True, event.situation, pages[-1]))
        elif title:
            self.save()

    def add(self, message: Message) -> None:
        message.number = self._last_number = self._last_number + 1
        self.messages[message.number] = message
        self.update(message)
        self.save()

    def update(self, message: Message) -> None:
        if message.number in self.messages:
            self._changes.put(f"message {message.number}", "fields", message)

    def remove(self, message: Message) -> None:
        del self.messages[message.number]
        self._changes.drop(f"message {message.number}")

    def save(self) -> None:
        own = {"last_number": self._last_number, "titles": self._titles, "silences": self.silences}
        for key, value in own.items():
            self._changes.put("outbox", key, value)
