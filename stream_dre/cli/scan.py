"""`stream-dre scan`: find incidents, changes and outliers in files, pipes or Prometheus."""

import sys
from pathlib import Path
from typing import Any

import click

from stream_dre.cli.options import (
    PICTURE_ENDINGS,
    Command,
    OutputFile,
    all_option,
    config_option,
    format_option,
)
from stream_dre.sidecar.settings.groups import Detection, Fleets, Prometheus, Reading
from stream_dre.sidecar.settings.layers import flag_of, gather

# The sidecar declares these, so that a scan is a true trial of it.
_SETTINGS = [
    name for group in (Detection, Fleets, Reading, Prometheus) for name in group.model_fields
]
# Credentials are better not given as flags. A sidecar's other variables are not meant for a scan.
_VARIABLES = [name for name in Prometheus.model_fields if name.startswith("prometheus_")]


@click.command(cls=Command, settings=_SETTINGS)
@click.argument("files", nargs=-1)
@all_option
@click.option("--json", is_flag=True, help="print every event, as one JSON object a line")
@click.option(
    "--plot", type=OutputFile(*PICTURE_ENDINGS), help="draw readings, bands and incidents"
)
@click.option(
    "--report", type=OutputFile(".html", ".htm"), help="write one HTML page with each incident"
)
@click.option(
    "--known",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="CSV of past incidents: score each --page-interval against them",
)
@click.option("--explain", is_flag=True, help="say how the rows after each change differ")
@click.option("--predictions", is_flag=True, help="print the target of each unlabelled row")
@click.option(
    "--state-dir", type=click.Path(path_type=Path), help="leave what was learnt there, for `serve`"
)
@click.option(
    "--stream", metavar="NAME", help="for --state-dir and --config (default: the file's name)"
)
@click.option(
    "--max-streams",
    type=click.IntRange(1),
    default=20_000,
    metavar="N",
    help="most streams in one input (default: 20000)",
)
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="processes to use (default: one a core)"
)
@format_option
@config_option()
def scan(
    files: tuple[str, ...],
    stream: str | None,
    jobs: int | None,
    config: Path | None,
    known: Path | None,
    **options: Any,
) -> int:
    """Find incidents, changes and outliers in files or standard input.

    FILES are CSV, JSON, JSON Lines, InfluxDB line protocol or Parquet, compressed or not. With - or
    none, standard input is read. How to read them is worked out from the input, unless it is given.
    """
    if "-" in files and len(files) > 1:
        raise ValueError("standard input cannot be scanned together with files")
    if stream and len(files) > 1:
        raise ValueError("--stream names the stream of one file")
    flags = {name: options.pop(name) for name in _SETTINGS}
    # A scan listens nowhere, so it needs no token for the host that the file may name.
    settings = gather(flags | {"host": ["localhost"]}, config, _VARIABLES)
    asks_prometheus = bool(settings.prometheus) and not files
    if not files and not asks_prometheus and sys.stdin.isatty():
        raise ValueError("name a file to scan, pipe rows in, or give --prometheus")
    if not asks_prometheus and (given := list(filter(flags.get, Prometheus.model_fields))):
        raise ValueError(f"{flag_of(given[0])} is for Prometheus, and not for files")
    if asks_prometheus and (flags["columns"] or flags["exclude"]):
        raise ValueError("choose Prometheus's series in --query, not by --columns or --exclude")

    from stream_dre.backtest.tickets import read_tickets
    from stream_dre.cli.scanning import Job, scan_all, stream_of
    from stream_dre.sidecar import calls
    from stream_dre.sidecar.sources.prometheus import connect

    inputs: list[Any] = list(files or ["-"])
    name = stream or (stream_of(inputs[0]) if len(inputs) == 1 else None)
    reading = settings.read_options(name)
    options["known"] = known and read_tickets(known, reading)
    options["calls"] = calls.read_calls(settings)
    if settings.calls and calls.is_query(settings):
        options["calls"] = calls.ask_for_calls(connect(settings)[0], settings.calls)
    options["judging_flags"] = _judging_flags(flags, config)
    job = Job(reading, settings=settings, stream=name, source=stream, **options)
    if job.predictions and job.options.target is None:
        raise ValueError("--predictions needs a --target")
    if job.predictions and job.options.prediction:
        raise ValueError("--predictions prints a soft sensor's, and --prediction replaces that")
    if asks_prometheus:
        from stream_dre.readers.prometheus.history import History

        inputs = [History(*connect(settings))]
    return scan_all(inputs, job, jobs)


def _judging_flags(flags: dict[str, tuple[str, ...]], config: Path | None) -> list[str]:
    """Those that decide what pages, as they were typed."""
    words = ["--config", str(config)] if config else []
    for name in (*Detection.model_fields, *Fleets.model_fields):
        for text in flags[name]:
            words += flag_of(name), text
    return words
