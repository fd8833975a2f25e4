"""Output, with a progress bar on standard error once a scan has run for a while."""

import io
import sys
import time
from typing import Any, Self

SECONDS_BEFORE_PROGRESS = 1.0

_SECONDS_BETWEEN_LOG_LINES = 5.0


class Console:
    def __init__(self) -> None:
        self._bar: Any = None
        self._due: float | None = None
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end_bar()

    def write(self, text: str) -> None:
        self._clear_bar()
        print(text, end="", flush=True)

    def warn(self, line: str) -> None:
        self._clear_bar()
        print(line, file=sys.stderr)

    def advance(self, rows: int, share: float | None) -> None:
        """Show the rows done, and their share of the input where its size is known."""
        now = time.monotonic()
        if self._due is None:
            # Counted from the first batch, which may have waited for the compiler.
            self._due = now + SECONDS_BEFORE_PROGRESS
        if now < self._due:
            return
        if sys.stderr.isatty():
            self._show_bar(rows, share)
        elif share is not None:
            self._due = now + _SECONDS_BETWEEN_LOG_LINES
            print(f"{share:.0%} read, {rows:,} rows", file=sys.stderr)

    def _show_bar(self, rows: int, share: float | None) -> None:
        if self._bar is None:
            from tqdm import tqdm

            tqdm.monitor_interval = 0
            style = (
                "{desc}" if share is None else "{percentage:3.0f}%|{bar}| {desc}, {remaining} left"
            )
            self._bar = tqdm(total=1, initial=share or 0, bar_format=style, leave=False, miniters=0)
        self._bar.set_description_str(f"{rows:,} rows", refresh=False)
        self._bar.update((share or 0) - self._bar.n)

    def _clear_bar(self) -> None:
        if self._bar is not None:
            self._bar.clear()

    def _end_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
