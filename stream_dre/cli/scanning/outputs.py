"""What a scan leaves behind: pictures, a report, and its learning in a state folder."""

import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from stream_dre.cli.scanning.job import Job, Record
from stream_dre.cli.scanning.misses import Tried, charts_of_misses
from stream_dre.cli.scanning.situations import Grouper
from stream_dre.cli.scanning.summary_text import summary_lines
from stream_dre.cli.scanning.watch import Outcome
from stream_dre.report import figure
from stream_dre.report.chart import Chart, chart_of
from stream_dre.report.words import Clock, counted

MAX_PICTURES = 20


@dataclass
class Section:
    """The pictures of one stream: its whole length, and each incident by its number."""

    stream: str
    title: str
    chart: Chart
    close_ups: dict[int, Chart | None]


@dataclass
class Scanned:
    name: str
    summary: Record
    sections: list[Section]
    checkpoints: dict[str, bytes]
    was_interrupted: bool
    tried: list[Tried]
    grouper: Grouper
    zoned: bool


def check(job: Job) -> None:
    if job.state_dir is not None:
        from stream_dre.sidecar.storage.seeding import seed

        seed(job.state_dir, {})


def sections(outcomes: list[Outcome], file: str, zoned: bool, job: Job) -> list[Section]:
    """Those of the streams with most incidents, and then most changes."""
    traced = [(o, o.trace) for o in outcomes if o.trace and o.status["channels"]]
    traced.sort(key=lambda pair: (-pair[0].status["incidents"], -pair[0].status["changes"]))
    if len(traced) > MAX_PICTURES:
        _tell(f"Drawing only the {MAX_PICTURES} streams with most incidents and changes.")
    found = []
    for outcome, trace in traced[:MAX_PICTURES]:
        status, clock = outcome.status, Clock(outcome.status["timezone"], zoned)
        thresholds = {kind: status[f"{kind}_threshold"] for kind in ("change", "outlier")}
        chart = trace.chart(clock, thresholds if job.all_events else None)
        close_ups = {
            number: chart_of(picture, [trace.incidents[number]], trace.units, clock)
            for number, picture in outcome.pictures.items()
        }
        title = ": ".join(filter(None, [file, outcome.stream])) + trace.omission
        found.append(Section(outcome.stream or "", title, chart, close_ups))
    return found


def draw(sections: list[Section], path: Path | None) -> None:
    paths = picture_paths(path, [section.stream for section in sections])
    for section, picture in zip(sections, paths, strict=True):
        if picture is not None:
            figure.draw(section.chart, section.title, picture)
            _tell(f"Drew {picture}")


def picture_paths(path: Path | None, names: list[str]) -> list[Path | None]:
    """The path itself for one picture, and else a different file beside it for each name."""
    if path is None or len(names) == 1:
        return [path] * len(names)
    stems: dict[str, str] = {}
    for name in names:
        stem = safe = re.sub(r"[^\w-]+", "_", name)[:50]
        copy = 1
        while stem.casefold() in stems:
            copy += 1
            stem = f"{safe}-{copy}"
        stems[stem.casefold()] = stem
    return [path.with_stem(f"{path.stem}-{stem}") for stem in stems.values()]


def write(scans: list[Scanned], summary: Record, job: Job) -> None:
    """Write what all inputs share: the report and the state folder."""
    if job.report is not None:
        _write_report(scans, summary, job.report)
    if job.state_dir is not None:
        _write_state(scans, job.state_dir)


def _write_report(scans: list[Scanned], summary: Record, path: Path) -> None:
    from stream_dre.report import html

    every = [section for scan in scans for section in scan.sections]
    worst = sorted(every, key=lambda section: -len(section.chart.incidents))[:MAX_PICTURES]
    lines = list(summary_lines(summary))
    lines += (f"Situation {s['situation']}: {s['summary']}" for s in summary.get("situations", ()))
    if len(worst) < sum(scan.summary.get("streams", 1) for scan in scans):
        lines.append(f"Drawn below: the {counted(len(worst), 'stream')} with most incidents.")
    title = Path(scans[0].name).name if len(scans) == 1 else counted(len(scans), "file")
    card = summary.get("known")
    misses = card and charts_of_misses(card, [each for scan in scans for each in scan.tried])
    page = html.render(
        "scan.html", title=title, summary=lines, sections=worst, card=card, charts_of_misses=misses
    )
    path.write_text(page, "utf-8")
    _tell(f"Wrote {path}")


def _write_state(scans: list[Scanned], folder: Path) -> None:
    from stream_dre.sidecar.storage.seeding import seed

    checkpoints = [pair for scan in scans for pair in scan.checkpoints.items()]
    for name, count in Counter(name for name, _ in checkpoints).most_common(1):
        if count > 1:
            raise ValueError(f"{count} files hold the stream {name!r}: join them into one file")
    seed(folder, dict(checkpoints))
    names = (
        repr(checkpoints[0][0]) if len(checkpoints) == 1 else counted(len(checkpoints), "stream")
    )
    _tell(f"Saved {names}. Carry on with: stream-dre serve --state-dir {folder}")


def _tell(line: str) -> None:
    print(line, file=sys.stderr)
