"""What a scan is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stream_dre.readers import ReadOptions

# An event or summary, as `--json` prints it, but with times in epoch seconds.
Record = dict[str, Any]


@dataclass(frozen=True)
class Job:
    options: ReadOptions = field(default_factory=ReadOptions)
    format: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    json: bool = False
    plot: Path | None = None
    explain: bool = False
    predictions: bool = False
    max_streams: int = 20_000
