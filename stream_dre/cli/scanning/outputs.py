"""What a scan leaves behind: pictures, a report, and its learning in a state folder."""

import re
import shlex
import sys
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from stream_dre.cli.scanning.job import Job, Record
from stream_dre.cli.scanning.misses import Tried, charts_of_misses
from stream_dre.cli.scanning.situations import Grouper
from stream_dre.cli.scanning.summary_text import summary_lines
from stream_dre.cli.scanning.watch import Outcome
from stream_dre.incidents import Incident
from stream_dre.report import figure
from stream_dre.report.chart import Chart
from stream_dre.report.panels import chart_of
from stream_dre.report.picture import Picture
from stream_dre.report.trace import gravity
from stream_dre.report.words import Clock, counted

MAX_PICTURES = 20
MAX_CLOSE_UPS = 200


@dataclass
class Section:
    """The picture of one stream's whole length. The worst stream has the highest `rank`."""

    stream: str
    title: str
    chart: Chart
    rank: tuple[float, ...]


@dataclass
class Finding:
    """An incident, with what the report needs to show it."""

    stream: str
    incident: Incident
    channels: list[Hashable]
    picture: Picture | None
    units: Mapping[Hashable, str]
    clock: Clock

    @property
    def length(self) -> float:
        """Its seconds, or else its rows, to sort by. One that is open is the longest."""
        incident = self.incident
        if incident.ended_row is None:
            return sys.float_info.max
        if incident.started_time is None or incident.ended_time is None:
            return incident.ended_row - incident.started_row
        return incident.ended_time - incident.started_time

    def close_up(self) -> Chart | None:
        return chart_of(self.picture, [self.incident], self.units, self.clock)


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
    findings: Sequence[Finding] = ()


def check(job: Job) -> None:
    if job.state_dir is not None:
        from stream_dre.sidecar.storage.seeding import seed

        seed(job.state_dir, {})


def sections(outcomes: list[Outcome], file: str, zoned: bool, job: Job) -> list[Section]:
    """Those of the streams with the worst incidents, and then most changes."""
    traced = [(_rank(o), o, o.trace) for o in outcomes if o.trace and o.status["channels"]]
    traced.sort(key=lambda each: each[0], reverse=True)
    if len(traced) > MAX_PICTURES:
        _tell(f"Drawing only the {MAX_PICTURES} streams with the worst incidents.")
    found = []
    for rank, outcome, trace in traced[:MAX_PICTURES]:
        status, clock = outcome.status, Clock(outcome.status["timezone"], zoned)
        thresholds = {kind: status[f"{kind}_threshold"] for kind in ("change", "outlier")}
        chart = trace.chart(clock, thresholds if job.all_events else None)
        title = ": ".join(filter(None, [file, outcome.stream])) + trace.omission
        found.append(Section(outcome.stream or "", title, chart, rank))
    return found


def _rank(outcome: Outcome) -> tuple[float, ...]:
    incidents = outcome.trace.incidents.values() if outcome.trace else ()
    is_degraded = bool(outcome.status["model"] and outcome.status["model"]["degraded"])
    worst = max(map(gravity, incidents), default=(False, -1.0))
    return *worst, is_degraded, outcome.status["changes"]


def findings(outcomes: list[Outcome], file: str, zoned: bool) -> list[Finding]:
    return [
        Finding(
            outcome.stream or file,
            incident,
            list(dict.fromkeys([*incident.channels, *outcome.status["members"].get(number, ())])),
            outcome.pictures.get(number),
            outcome.trace.units,
            Clock(outcome.status["timezone"], zoned),
        )
        for outcome in outcomes
        if outcome.trace
        for number, incident in outcome.trace.incidents.items()
    ]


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


def write(scans: list[Scanned], summary: Record, job: Job, failures: Sequence[str] = ()) -> None:
    """Write what all inputs share: the report and the state folder."""
    if job.report is not None:
        _write_report(scans, summary, failures, job.report)
    if job.state_dir is not None:
        _write_state(scans, job.state_dir, job.judging_flags)


def _write_report(
    scans: list[Scanned], summary: Record, failures: Sequence[str], path: Path
) -> None:
    from stream_dre.report import html

    every = [section for scan in scans for section in scan.sections]
    worst = sorted(every, key=lambda section: section.rank, reverse=True)[:MAX_PICTURES]
    found = [finding for scan in scans for finding in scan.findings]
    lines = list(summary_lines(summary))
    lines += (f"Situation {s['situation']}: {s['summary']}" for s in summary.get("situations", ()))
    streams = sum(scan.summary.get("streams", 1) for scan in scans)
    if len(worst) < streams:
        lines.append(f"Drawn whole: the {counted(len(worst), 'stream')} with the worst incidents.")
    card = summary.get("known")
    page = html.render(
        "scan.html",
        title=Path(scans[0].name).name if len(scans) == 1 else counted(len(scans), "file"),
        summary=lines,
        lists=list(_lists(summary)),
        failures=[line.removeprefix("stream-dre: error: ") for line in failures],
        models=[
            (model["stream"] or Path(scan.name).name, model)
            for scan in scans
            for model in scan.summary.get("models", ())
        ],
        findings=sorted(found, key=lambda finding: gravity(finding.incident), reverse=True),
        detailed=MAX_CLOSE_UPS,
        has_many=streams > 1,
        sections=worst,
        card=card,
        charts_of_misses=card and charts_of_misses(card, [t for s in scans for t in s.tried]),
    )
    path.write_text(page, "utf-8")
    _tell(f"Wrote {path}")


def _lists(summary: Record) -> Iterator[tuple[str, list[str]]]:
    """In full, the names that the summary's sentences may cut short."""
    yield "All the channels", summary["channels"]
    if left_out := summary.get("left_out"):
        yield "All that was left out", [f"{name} ({why})" for name, why in left_out.items()]
    for situation in summary.get("situations", ()):
        if len(situation["streams"]) > 1:
            yield f"All the streams of situation {situation['situation']}", situation["streams"]


def _write_state(scans: list[Scanned], folder: Path, flags: list[str]) -> None:
    from stream_dre.sidecar.storage.seeding import seed

    checkpoints = [pair for scan in scans for pair in scan.checkpoints.items()]
    for name, count in Counter(name for name, _ in checkpoints).most_common(1):
        if count > 1:
            raise ValueError(f"{count} files hold the stream {name!r}: join them into one file")
    seed(folder, dict(checkpoints))
    names = (
        repr(checkpoints[0][0]) if len(checkpoints) == 1 else counted(len(checkpoints), "stream")
    )
    command = shlex.join(["stream-dre", "serve", "--state-dir", str(folder), *flags])
    _tell(f"Saved {names}. Carry on with: {command}")


def _tell(line: str) -> None:
    print(line, file=sys.stderr)
