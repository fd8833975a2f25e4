"""Scanning one input from start to end, and many files side by side."""

import contextlib
import dataclasses
import functools
import re
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from pathlib import Path

from stream_dre.cli import error_line
from stream_dre.cli.compiling import announce_compiling
from stream_dre.cli.scanning.console import Console
from stream_dre.cli.scanning.fleet import Fleet, start_workers, usable_cores
from stream_dre.cli.scanning.job import Job, Record
from stream_dre.cli.scanning.printing import Printer, text_time
from stream_dre.cli.scanning.summary import summarise, total
from stream_dre.cli.scanning.watch import Outcome
from stream_dre.monitor import Monitor
from stream_dre.readers import Batch, FileReader, InputError, read_file
from stream_dre.readers.batch import concatenate

MAX_PICTURES = 20

# With many streams, each should get a run of rows from one call.
_CELLS_GATHERED = 1 << 21


def scan_all(paths: list[str], job: Job, processes: int | None = None) -> int:
    """Scan the inputs, print what was found, and return the exit status."""
    Monitor(**job.settings)  # A bad setting is refused before any input is read.
    processes = processes or usable_cores()
    try:
        with announce_compiling(), Console() as console:
            if len(paths) == 1:
                _scan(paths[0], job, Printer(job, console.write), processes, console.advance)
                return 0
            return _scan_files(paths, job, processes, console)
    except BrokenExecutor:
        raise OSError("a worker process was ended, perhaps for lack of memory") from None


def _scan(
    path: str,
    job: Job,
    printer: Printer,
    processes: int = 1,
    advance: Callable[[int, float | None], None] | None = None,
) -> Record:
    reader = read_file(path, job.options, job.format)
    rows = 0
    interrupted = False
    with contextlib.closing(Fleet(job, processes)) as fleet:
        try:
            for batches, more_ready in _gathered(reader):
                printer.zoned = reader.interpreter.zoned
                printer.show(fleet.feed(batches, share_out=more_ready))
                rows += sum(map(len, batches))
                if advance:
                    advance(rows, reader.progress)
        except KeyboardInterrupt:
            # A live stream has no other end, and its summary and picture are still wanted.
            interrupted = True
            if not reader.waiting:
                raise
        records, outcomes = fleet.finish()
    summary = summarise(reader, outcomes)
    if job.options.target and summary["rows"] and not summary["channels"]:
        raise InputError(f"{reader.name}: no column but the target holds readings")
    printer.show([*records, summary])
    if job.plot is not None:
        _draw(outcomes, reader, job.plot, job.options.target)
    if interrupted:
        raise KeyboardInterrupt
    return summary


def _gathered(reader: FileReader) -> Iterator[tuple[list[Batch], bool]]:
    """The input's batches, and whether more can be read without waiting."""
    held: list[list[Batch]] = []
    cells = 0
    for piece in reader:
        for batch in piece.batches:
            if not (held and _alike(held[-1][0], batch)):
                held.append([])
            held[-1].append(batch)
            cells += batch.values.size + 2 * len(batch)
        one_stream = all(batch.streams is None for batch in piece.batches) and piece.batches
        if reader.waiting or one_stream or cells >= _CELLS_GATHERED:
            yield list(map(concatenate, held)), not (reader.waiting or one_stream)
            held, cells = [], 0
    yield list(map(concatenate, held)), cells > _CELLS_GATHERED // 16


def _alike(one: Batch, other: Batch) -> bool:
    return one.names == other.names and (one.streams is None) == (other.streams is None)


def _scan_files(paths: list[str], job: Job, processes: int, console: Console) -> int:
    pictures = _picture_paths(job.plot, [Path(path).name.split(".")[0] for path in paths])
    jobs = [dataclasses.replace(job, plot=picture) for picture in pictures]
    summaries = []
    with contextlib.ExitStack() as stack:
        if processes > 1:
            workers = start_workers(min(processes, len(paths)), job, signal.SIG_DFL)
            stack.callback(workers.shutdown, cancel_futures=True)
        results = (workers.map if processes > 1 else map)(_scan_quietly, paths, jobs)
        for done, (path, (text, ending)) in enumerate(zip(paths, results, strict=True), start=1):
            console.write(text if job.json else f"== {path}\n{text}\n")
            if isinstance(ending, str):
                console.warn(ending)
            else:
                summaries.append(ending)
            console.advance(sum(summary["rows"] for summary in summaries), done / len(paths))
    Printer(job, console.write).show([total(summaries)])
    return 0 if len(summaries) == len(paths) else 2


def _scan_quietly(path: str, job: Job) -> tuple[str, Record | str]:
    """A file's output, and its summary or its error: one bad file stops no other."""
    texts: list[str] = []
    ending: Record | str
    try:
        ending = _scan(path, job, Printer(job, texts.append, file=path))
    except (ValueError, OSError) as error:
        ending = error_line(error)
    return "".join(texts), ending


def _draw(outcomes: list[Outcome], reader: FileReader, path: Path, target: str | None) -> None:
    drawn = sorted(outcomes, key=lambda outcome: -outcome.status["changes"])[:MAX_PICTURES]
    if len(drawn) < len(outcomes):
        print(f"Drawing only the {len(drawn)} streams with most changes.", file=sys.stderr)
    streams = [outcome.stream or "" for outcome in drawn]
    format_time = functools.partial(text_time, zoned=reader.interpreter.zoned)
    for outcome, picture in zip(drawn, _picture_paths(path, streams), strict=True):
        status = outcome.status
        if outcome.trace and picture and status["channels"]:
            title = ": ".join(filter(None, [Path(reader.name).name, outcome.stream]))
            thresholds = status["change_threshold"], status["outlier_threshold"]
            outcome.trace.draw(picture, title, thresholds, format_time, target)
            print(f"Drew {picture}", file=sys.stderr)


def _picture_paths(path: Path | None, names: list[str]) -> Iterable[Path | None]:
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
