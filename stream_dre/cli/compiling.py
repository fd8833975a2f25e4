"""Telling the user why a first run is slow."""

import contextlib
import sys
from collections.abc import Iterator

from numba.core import event


class _Announcer(event.Listener):
    announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            self.announced = True
            message = "Compiling for this machine. Later runs reuse the result and start at once."
            print(message, file=sys.stderr, flush=True)

    def on_end(self, _: event.Event) -> None:
        pass


@contextlib.contextmanager
def announce_compiling() -> Iterator[None]:
    """Say so on standard error, once, if a kernel is compiled and not loaded from the cache."""
    with event.install_listener("numba:compile", _Announcer()):
        yield
