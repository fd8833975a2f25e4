"""A first run: telling the user why it is slow, and using all cores for it."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator

from numba.core import event

# These take nearly all the time, in about equal shares. The small kernels are compiled as needed.
PARTS = ("incidents", "changes", "outliers")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _FirstCompile(event.Listener):
    def __init__(self, parts: tuple[str, ...]) -> None:
        self._parts, self._has_begun = parts, False

    def on_start(self, started: event.Event) -> None:
        if self._has_begun:
            return
        self._has_begun = True
        message = "Compiling for this machine. Later runs reuse the result and start at once."
        print(message, file=sys.stderr, flush=True)
        # Other processes can hand their work over only through the cache on disk.
        if started.data["dispatcher"].stats.cache_path and usable_cores() > 1:
            _fill_cache(self._parts)

    def on_end(self, _: event.Event) -> None:
        pass


def _fill_cache(parts: tuple[str, ...]) -> None:
    """A part that fails is compiled in this process when it is needed, where its error shows."""
    quiet = subprocess.DEVNULL
    with contextlib.ExitStack() as stack:
        children = []
        for part in parts:
            command = [sys.executable, "-P", "-m", "stream_dre.cli.precompile", part]
            child = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
            children.append(stack.enter_context(child))
            stack.callback(child.kill)
        for child in children:
            child.wait()


@contextlib.contextmanager
def first_run(has_target: bool) -> Iterator[None]:
    """If a kernel is not in the cache, say so on standard error, and compile all side by side."""
    parts = PARTS + ("regression",) * has_target
    with event.install_listener("numba:compile", _FirstCompile(parts)):
        yield
