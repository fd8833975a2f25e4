"""Events and summaries as lines of JSON, or as text for people."""

import json
from collections.abc import Callable, Iterable, Iterator

from stream_dre._times import iso_utc
from stream_dre.cli.scanning.bursts import Bursts
from stream_dre.cli.scanning.job import Job, Record
from stream_dre.monitor import Monitor
from stream_dre.readers.times import FIRST_EPOCH

_NAMES_LISTED = 64
_REASONS = {
    "malformed": "malformed",
    "line_too_long": "too long",
    "too_deep": "nested too deep",
    "too_many_channels": "too wide",
    "no_numbers": "without a number",
    "no_stream": "without a stream",
    "duplicate": "repeated",
    "late": "older than a row before",
    "unmatched_label": "with a label for no known row",
    "missing_code": "Missing-value codes",
    "not_a_number": "Cells that are not numbers",
    "bad_time": "Cells that are not times",
}


def json_time(seconds: float, zoned: bool) -> str | float:
    """ISO 8601, which ends in Z only if the input had a zone. Elapsed time stays a number."""
    time = iso_utc(seconds) if abs(seconds) >= FIRST_EPOCH else float(seconds)
    return time.removesuffix("Z") if isinstance(time, str) and not zoned else time


def text_time(seconds: float, zoned: bool) -> str:
    time = json_time(seconds, zoned)
    if not isinstance(time, str):
        return f"time {time:.10g}"
    clock = time.removesuffix("Z").replace("T", " ")
    return (clock.rstrip("0") if "." in clock else clock) + " UTC" * zoned


class Printer:
    def __init__(self, job: Job, write: Callable[[str], None], file: str | None = None) -> None:
        self.zoned = False
        self._as_json = job.json
        self._write = write
        self._file = file
        self._bursts = Bursts(Monitor(**job.settings).outlier_detector.threshold)

    def show(self, records: Iterable[Record]) -> None:
        convert = self._json if self._as_json else self._text
        if lines := [line for record in records for line in convert(record)]:
            self._write("".join(line + "\n" for line in lines))

    def _json(self, record: Record) -> Iterator[str]:
        fields = {name: value for name, value in record.items() if name != "text"}
        for name in ("time", "started_time"):
            if fields.get(name) is not None:
                fields[name] = json_time(fields[name], self.zoned)
        yield json.dumps(fields if self._file is None else fields | {"file": self._file})

    def _text(self, record: Record) -> Iterator[str]:
        for shown in self._bursts.thin(record):
            if shown["event"] == "summary":
                yield from map(_printable, _summary_lines(shown, self._bursts.unlisted))
            else:
                yield from (_in_stream(shown.get("stream"), x) for x in self._event_lines(shown))

    def _event_lines(self, record: Record) -> list[str]:
        if record["event"] == "more outliers":
            return [f"  and {record['count']:,} more, up to row {record['row']}"]
        where = self._place(record["row"], record["time"])
        if record["event"] == "outlier":
            return [f"outlier at {where}: {_listed(record['channels'], 3)}"]
        if record["event"] == "prediction":
            return [f"prediction for {where}: {record['value']:.6g}"]
        if record["event"] == "explanation":
            lines = [f"  {line}" for line in record["text"].splitlines()]
            return [f"About the change at row {record['row']}:", *lines]
        pairs = zip(record["channels"], record["shares"], strict=True)
        moved = [f"{name} ({share:.0%})" for name, share in pairs]
        return [
            f"CHANGE at {where}",
            f"  began at {self._place(record['started_row'], record['started_time'])}",
            f"  moved: {_listed(moved, 6)}",
        ]

    def _place(self, row: int, time: float | None) -> str:
        return f"row {row}" if time is None else f"row {row} ({text_time(time, self.zoned)})"


def _printable(line: str) -> str:
    """Names come from the input, and must not steer the terminal."""
    return line if line.isprintable() else "".join(c if c.isprintable() else "?" for c in line)


def _in_stream(stream: str | None, line: str) -> str:
    return _printable(line if stream is None else f"[{stream}] {line}")


def _listed(names: list[str], most: int = _NAMES_LISTED) -> str:
    separator = "; " if any("," in name for name in names[:most]) else ", "
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _summary_lines(summary: Record, unlisted: int) -> Iterator[str]:
    parts = [
        f" in {_counted(summary[key], key[:-1])}" for key in ("files", "streams") if key in summary
    ]
    found = f"{_counted(summary['changes'], 'change')}, {_counted(summary['outliers'], 'outlier')}"
    yield f"{_counted(summary['rows'], 'row')}{''.join(parts)}: {found}."
    if "files" in summary:
        return
    if unlisted:
        yield f"Not listed: {_counted(unlisted, 'mild, lone outlier')}, which --json includes."
    yield f"Watched {_counted(len(summary['channels']), 'channel')}: {_listed(summary['channels'])}"
    if summary["left_out"]:
        reasons = [f"{name} ({why})" for name, why in summary["left_out"].items()]
        yield f"Left out: {_listed(reasons)}"
    for reason, columns in summary["read_as_missing"].items():
        counts = [f"{count:,} in {name}" for name, count in columns.items()]
        yield f"{_REASONS[reason]}, read as missing: {_listed(counts)}"
    if summary["rejected"]:
        counts = [
            f"{n:,} {_REASONS.get(why, why)}" for why, n in summary["rejected_by_reason"].items()
        ]
        yield f"Rejected {_counted(summary['rejected'], 'row')}: {', '.join(counts)}"
    yield from (f"  {problem}" for problem in summary["problems"])
    if summary["empty_rows"]:
        yield f"{_counted(summary['empty_rows'], 'row')} had no reading."
    if summary["gaps"]:
        yield f"The times have {_counted(summary['gaps'], 'gap')}."
    for model in summary.get("models", ()):
        yield from (_in_stream(model["stream"], line) for line in _model_lines(model))
    yield from summary["notes"]


def _model_lines(model: Record) -> Iterator[str]:
    def figure(name: str, style: str = ".4g") -> str:
        return "unknown" if model[name] is None else format(model[name], style)

    yield f"Predicted {model['target']} from {_counted(model['labels'], 'label')}."
    if model["labels"]:
        yield (
            f"  root mean squared error: {figure('error')} "
            f"(repeating the last label: {figure('last_label_error')})"
        )
        for side in ("forgetting", "weighting"):
            weight = figure(f"{side}_weight", ".0%")
            yield f"  {side}: recent error {figure(f'{side}_error')}, weight {weight}"
        yield f"  what moved lately: {model['diagnosis']}"
