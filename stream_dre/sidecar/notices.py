"""Warnings that bad input can repeat a million times."""

import logging
import math
import time

log = logging.getLogger(__name__)

_QUIET_SECONDS = 10
_last: dict[str, tuple[float, int]] = {}


def notice(kind: str, message: str, *arguments: object) -> None:
    """Log a warning, unless one of its kind was logged just now. The counters miss none."""
    now = time.monotonic()
    logged_at, withheld = _last.get(kind, (-math.inf, 0))
    if now - logged_at < _QUIET_SECONDS:
        _last[kind] = logged_at, withheld + 1
        return
    _last[kind] = now, 0
    text = message % arguments + (f" (and {withheld} like it)" if withheld else "")
    log.warning("%s", printable(text))


def printable(text: str) -> str:
    """Names come from the input, and must not steer the terminal."""
    return "".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in text)
