"""Events and summaries as lines of JSON, or as text for people."""

import json
from collections.abc import Callable, Iterable, Iterator

from stream_dre._times import iso_utc
from stream_dre.cli.scanning.bursts import Bursts
from stream_dre.cli.scanning.job import Job, Record
from stream_dre.cli.scanning.summary_text import in_stream, listed, summary_lines
from stream_dre.report.events import TIME_FIELDS
from stream_dre.report.words import Clock, counted, is_date, length_text, number_text
from stream_dre.sidecar.notices import printable


def json_time(seconds: float, zoned: bool) -> str | float:
    """ISO 8601, which ends in Z only if the input had a zone. Elapsed time stays a number."""
    time = iso_utc(seconds) if is_date(seconds) else float(seconds)
    return time.removesuffix("Z") if isinstance(time, str) and not zoned else time


class Printer:
    def __init__(self, job: Job, write: Callable[[str], None], file: str | None = None) -> None:
        self.zoned = False
        self._job = job
        self._write = write
        self.file = file
        self._hidden = set() if job.all_events else {"outlier", "" if job.explain else "change"}
        self._bursts = Bursts(job.new_monitor().outlier_detector.threshold)
        self._open: dict[tuple[str | None, int], Record] = {}

    def show(self, records: Iterable[Record]) -> None:
        convert = self._json if self._job.json else self._text
        if lines := [line for record in records for line in convert(record)]:
            self._write("".join(line + "\n" for line in lines))

    def _json(self, record: Record) -> Iterator[str]:
        fields = {name: value for name, value in record.items() if name != "text"}
        for name in TIME_FIELDS:
            if fields.get(name) is not None:
                fields[name] = json_time(fields[name], self.zoned)
        if paged := fields.get("situations"):
            fields["situations"] = [s | {"time": json_time(s["time"], self.zoned)} for s in paged]
        if card := fields.get("known"):
            fields["known"] = card.to_dict(lambda time: json_time(time, card.clock.zoned))
        yield json.dumps(fields if self.file is None else fields | {"file": self.file})

    def _text(self, record: Record) -> Iterator[str]:
        if record["event"] in self._hidden:
            return
        for shown in self._bursts.thin(record):
            if shown["event"] == "summary":
                lines = summary_lines(shown, self._aside(shown))
            else:
                lines = (in_stream(shown.get("stream"), line) for line in self._event_lines(shown))
            yield from map(printable, lines)
        if card := record.get("known"):
            yield from map(printable, card.lines())

    def _aside(self, summary: Record) -> str:
        if unlisted := self._bursts.unlisted:
            return f"; only --json lists {counted(unlisted, 'mild, lone outlier')}"
        return (
            ", which --all lists"
            if self._hidden and summary["changes"] + summary["outliers"]
            else ""
        )

    def _event_lines(self, record: Record) -> list[str]:
        kind = record["event"]
        if kind == "more outliers":
            return [f"  and {record['count']:,} more, up to row {record['row']}"]
        if kind in ("situation", "situation_ended"):
            return self._situation_lines(record)
        where = self._place(record["row"], record["time"])
        if kind in ("incident", "worsened", "resolved"):
            return self._incident_lines(record, where)
        if kind == "outlier":
            return [f"outlier at {where}: {listed(record['channels'], 3)}"]
        if kind == "prediction":
            low, high = record["low"], record["high"]
            interval = "" if low is None or high is None else f" ({low:.6g} to {high:.6g})"
            return [f"prediction for {where}: {record['value']:.6g}{interval}"]
        if kind == "explanation":
            lines = [f"  {line}" for line in record["text"].splitlines()]
            return [f"About the change at row {record['row']}:", *lines]
        pairs = zip(record["channels"], record["shares"], strict=True)
        moved = [f"{name} ({share:.0%})" for name, share in pairs]
        return [
            f"CHANGE at {where}",
            f"  began at {self._place(record['started_row'], record['started_time'])}",
            f"  moved: {record.get('summary') or listed(moved, 6)}",
        ]

    def _incident_lines(self, record: Record, where: str) -> list[str]:
        number = record["incident"]
        if record["event"] == "resolved":
            began = self._open.pop((record.get("stream"), number))
            rows = record["ended_row"] - began["started_row"] + 1
            length = length_text(rows, began["started_time"], record["ended_time"])
            worst = f"severity {number_text(round(record['severity'], 1))} at worst"
            return [f"  incident {number} {record['how']} at {where}; it lasted {length}; {worst}"]
        if record["event"] == "worsened":
            return [f"WORSENED {number}: {record['summary']}", f"  paged again at {where}"]
        self._open[record.get("stream"), number] = record
        early = record["row"] - record["started_row"]
        lead = length_text(early, record["started_time"], record["time"])
        return [
            f"INCIDENT {number}: {record['summary']}",
            f"  paged at {where}" + f", {lead} after it began" * (early > 0),
        ]

    def _situation_lines(self, record: Record) -> list[str]:
        number, summary, when = record["situation"], record["summary"], self._time(record["time"])
        if record["event"] == "situation_ended":
            return [f"  situation {number} ended at {when}: {summary}"]
        again = " again" * bool(record["worsened"])
        return [f"SITUATION {number}: {summary}", f"  paged{again} at {when}"]

    def _place(self, row: int, time: float | None) -> str:
        return f"row {row}" if time is None else f"row {row} ({self._time(time)})"

    def _time(self, seconds: float) -> str:
        return Clock(self._job.settings.timezone, self.zoned).text(seconds)
