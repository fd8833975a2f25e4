"""What a scan is asked to do."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stream_dre._durations import Duration
from stream_dre.backtest.tickets import Tickets
from stream_dre.incidents import DEFAULT_PAGE_INTERVAL
from stream_dre.monitor import Monitor
from stream_dre.readers import ReadOptions
from stream_dre.sidecar import Settings

# An event or summary, as `--json` prints it, but with times in epoch seconds.
Record = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """`stream` is the name by which the settings and a state folder know an input's one stream."""

    options: ReadOptions = field(default_factory=ReadOptions)
    format: str | None = None
    settings: Settings = field(default_factory=Settings)
    stream: str | None = None
    source: str | None = None  # the same, if the user gave it; a long table's tags go under it
    json: bool = False
    all_events: bool = False
    plot: Path | None = None
    report: Path | None = None
    state_dir: Path | None = None
    judging_flags: list[str] = field(default_factory=list)  # which a sidecar needs to carry on
    known: Tickets | None = None
    draws_every_ticket: bool = True  # or only those that name the input's one stream
    calls: list[tuple[str, str]] = field(default_factory=list)
    explain: bool = False
    predictions: bool = False
    max_streams: int = 20_000
    # All rows count as arriving at once, so that a sidecar takes none of their incidents as live.
    started_at: float = field(default_factory=time.time)

    @property
    def page_interval(self) -> Duration:
        """The one that all streams share, though a stream's own table may set another."""
        return self.settings.page_interval or DEFAULT_PAGE_INTERVAL

    def new_monitor(self, stream: str | None = None) -> Monitor:
        return Monitor(**self.settings.of_stream(stream or self.stream, "detection"))
