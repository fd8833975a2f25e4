"""MQTT topic filters, and the streams and channels that their levels name."""

from collections.abc import Iterable
from typing import NamedTuple

from paho.mqtt.client import topic_matches_sub

STREAM, CHANNEL = "{stream}", "{channel}"


class Place(NamedTuple):
    """Where a topic's messages go. With a `channel`, each is one part of the stream's row."""

    stream: str
    channel: str | None = None


class Topics:
    """Filters in which `{stream}` and `{channel}` each stand for one level.

    >>> topics = Topics(["plant/{stream}/{channel}", "office/#"])
    >>> topics.filters
    ['plant/+/+', 'office/#']
    >>> topics.place("plant/pump/flow"), topics.place("office/heat")
    (Place(stream='pump', channel='flow'), Place(stream='office/heat', channel=None))
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = {pattern: _filter_of(pattern) for pattern in patterns}
        self.filters = list(dict.fromkeys(self._patterns.values()))

    def place(self, topic: str) -> Place:
        for pattern, topic_filter in self._patterns.items():
            # A shared subscription's first two levels are no part of the topics that it gets.
            skipped = 2 if pattern.startswith("$share/") else 0
            if topic_matches_sub(topic_filter.split("/", skipped)[-1], topic):
                return _place(pattern.split("/")[skipped:], topic.split("/"))
        return Place(topic)


def _place(pattern: list[str], levels: list[str]) -> Place:
    roles = pattern + ["#"] * len(levels)
    channel = [level for role, level in zip(roles, levels, strict=False) if role == CHANNEL]
    # With no {stream}, all the other levels name it.
    stream = [
        level
        for role, level in zip(roles, levels, strict=False)
        if role == STREAM or (role != CHANNEL and STREAM not in pattern)
    ]
    return Place("/".join(stream), ".".join(channel) or None)


def _filter_of(pattern: str) -> str:
    levels = ["+" if level in (STREAM, CHANNEL) else level for level in pattern.split("/")]
    misplaced = (level not in ("+", "#") and {"+", "#"} & set(level) for level in levels)
    if not pattern or "#" in levels[:-1] or any(misplaced):
        raise ValueError(
            f"topic {pattern!r}: + stands for one whole level, and # for the last ones"
        )
    if any("{" in level and "}" in level for level in levels):
        raise ValueError(f"topic {pattern!r}: a level in braces is {STREAM} or {CHANNEL}, alone")
    if set(pattern.split("/")) == {CHANNEL}:
        raise ValueError(f"topic {pattern!r}: some level must be left to name the stream")
    return "/".join(levels)
