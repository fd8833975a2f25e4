"""A first run: telling the user why it is slow, and using all cores for it."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from numba.core import event

from stream_dre._numerics.jit import can_cache

# These take nearly all the time, in about equal shares. The small kernels are compiled as needed.
PARTS = ("incidents", "changes", "outliers")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _FirstCompile(event.Listener):
    """Other processes compile the parts while this one compiles the kernel that it first missed."""

    def __init__(self, parts: tuple[str, ...], stack: contextlib.ExitStack) -> None:
        self._parts, self._stack = parts, stack
        self._first: Any = None
        self._children: list[subprocess.Popen[bytes]] = []

    def on_start(self, started: event.Event) -> None:
        if self._first is not None:
            return
        self._first = started.data["dispatcher"]
        message = "Compiling for this machine. Later runs reuse the result and start at once."
        print(message, file=sys.stderr, flush=True)
        # Other processes can hand their work over only through the cache on disk.
        if can_cache(self._first.py_func) and usable_cores() > 1:
            self._children = list(map(self._start, self._parts))

    def on_end(self, ended: event.Event) -> None:
        if ended.data["dispatcher"] is self._first:
            for child in self._children:
                child.wait()

    def _start(self, part: str) -> subprocess.Popen[bytes]:
        """A part that fails is compiled here when it is needed, where its error shows."""
        command = [sys.executable, "-P", "-m", "stream_dre.cli.precompile", part]
        quiet = subprocess.DEVNULL
        child = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
        self._stack.enter_context(child)
        self._stack.callback(child.kill)
        return child


@contextlib.contextmanager
def first_run(has_target: bool) -> Iterator[None]:
    """If a kernel is not in the cache, say so on standard error, and compile all side by side."""
    parts = PARTS + ("regression",) * has_target
    with (
        contextlib.ExitStack() as stack,
        event.install_listener("numba:compile", _FirstCompile(parts, stack)),
    ):
        yield
