"""The account of a scan: what was watched, what was left out, and why."""

from collections import Counter
from itertools import chain

from stream_dre.cli.scanning.job import Record
from stream_dre.cli.scanning.watch import Outcome
from stream_dre.readers import FileReader

_COUNTS = "rows", "rejected", "changes", "outliers"


def summarise(reader: FileReader, outcomes: list[Outcome]) -> Record:
    statuses = [outcome.status for outcome in outcomes]
    watched = dict.fromkeys(chain.from_iterable(status["channels"] for status in statuses))
    columns, left_out = reader.interpreter.names, reader.interpreter.left_out
    target = reader.interpreter.options.target
    for name in columns:
        if name not in watched:
            is_target = target is not None and name.casefold() == target.casefold()
            left_out.setdefault(name, "the target" if is_target else "no readings")
    skipped = sum((Counter(status["rejected"]) for status in statuses), reader.account.rejected)
    # A row whose cells are all missing is a row like any other.
    empty_rows = skipped.pop("no_reading", 0)
    missing: dict[str, dict[str, int]] = {}
    for (reason, column), count in reader.account.blanked.items():
        missing.setdefault(reason, {})[column] = count
    summary: Record = {
        "event": "summary",
        "rows": sum(status["rows"] for status in statuses),
        "rejected": skipped.total(),
        "channels": [name for name in columns if name in watched],
        "changes": sum(status["changes"] for status in statuses),
        "outliers": sum(status["outliers"] for status in statuses),
        "left_out": {name: left_out[name] for name in columns if name not in watched},
        "rejected_by_reason": dict(skipped),
        "read_as_missing": missing,
        "empty_rows": empty_rows,
        "gaps": sum(status["gaps"] for status in statuses),
        "problems": reader.account.problems,
        "notes": _notes(reader, statuses, skipped),
    }
    if any(outcome.stream is not None for outcome in outcomes):
        summary["streams"] = len(outcomes)
    if target is not None:
        summary["models"] = [
            {"stream": outcome.stream} | outcome.status["model"] for outcome in outcomes
        ]
    return summary


def _notes(reader: FileReader, statuses: list[Record], skipped: Counter[str]) -> list[str]:
    notes = []
    if reader.newest_first:
        notes.append("The newest row came first, so rows were watched and numbered from the last.")
    if date := reader.interpreter.doubtful_date:
        notes.append(
            f"Rows have no time while a date like {date} could have its day or its month first: "
            "give --date-order dmy or mdy."
        )
    if skipped["late"] or any(status["clock_resets"] for status in statuses):
        notes.append(
            "Times step backwards. If several streams share this input, give --stream-column; "
            "to watch the rows in the order given, --exclude the time column."
        )
    if waiting := sum(status["warming_up"] for status in statuses):
        whose = "The detector was" if len(statuses) == 1 else f"{waiting:,} streams were"
        notes.append(f"{whose} still learning what is normal when the input ended.")
    return notes


def total(summaries: list[Record]) -> Record:
    """One summary for several files."""
    channels = dict.fromkeys(chain.from_iterable(summary["channels"] for summary in summaries))
    counts = {name: sum(summary[name] for summary in summaries) for name in _COUNTS}
    return {"event": "summary", **counts, "channels": list(channels), "files": len(summaries)}
