"""`stream-dre scan`: find incidents, changes and outliers in files, pipes or Prometheus."""

import argparse
import dataclasses
import os
import sys
from pathlib import Path
from typing import Any

from stream_dre.cli.options import add_input_arguments, read_options
from stream_dre.sidecar.configuration import add_flags, gather
from stream_dre.sidecar.settings import SETTINGS

_PICTURE_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
# These settings are declared by the sidecar, so that a scan is a true trial of it.
_WATCHING = (
    *("page_interval", "timezone", "maintenance", "rules", "period"),
    *("false_alarm_interval", "false_flag_rate", "method", "reference", "target"),
)
_PROMETHEUS = [name for name, each in SETTINGS.items() if each.metadata["group"] == "Prometheus"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="CSV, JSON, JSON Lines, InfluxDB line protocol or Parquet, compressed or not; "
        "- or nothing reads standard input",
    )
    add = parser.add_argument_group("output").add_argument
    add("--all", action="store_true", help="list and draw changes and outliers too")
    add("--json", action="store_true", help="print every event, as one JSON object a line")
    add("--plot", type=picture_path, metavar="FILE.png", help="draw readings, bands and incidents")
    add(
        "--report", type=_report_path, metavar="FILE.html", help="write one page with each incident"
    )
    add("--explain", action="store_true", help="say how the rows after each change differ")
    add("--predictions", action="store_true", help="print the target of each unlabelled row")
    add("--state-dir", type=Path, metavar="DIR", help="leave what was learnt there, for `serve`")

    add_flags(parser, [*_WATCHING, *_PROMETHEUS])
    add = parser.add_argument_group("streams").add_argument
    add("--stream", metavar="NAME", help="for --state-dir and --config (default: the file's name)")
    add("--stream-column", metavar="NAME", help="watch each value of this column as one stream")
    add("--max-streams", type=_count, default=20_000, metavar="N", help="(default: %(default)s)")
    add("--jobs", type=_count, metavar="N", help="processes to use (default: one a core)")
    add_input_arguments(parser)


def picture_path(text: str) -> Path:
    return _output_path(text, _PICTURE_FORMATS)


def _report_path(text: str) -> Path:
    return _output_path(text, (".html", ".htm"))


def _output_path(text: str, endings: tuple[str, ...]) -> Path:
    """Check now what would otherwise fail after the whole scan, or overwrite an input."""
    path = Path(text)
    if path.suffix.lower() not in endings:
        raise argparse.ArgumentTypeError(f"{text} must end in {', '.join(endings)}")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def run(args: argparse.Namespace) -> int:
    if args.files.count("-") and len(args.files) > 1:
        raise ValueError("standard input cannot be scanned together with files")
    if args.stream and len(args.files) > 1:
        raise ValueError("--stream names the stream of one file")
    flags = {name: getattr(args, name) for name in ("config", *_WATCHING, *_PROMETHEUS)}
    # A scan listens nowhere, so it needs no token for the host that the file may name.
    secrets = {k: v for k, v in os.environ.items() if k.startswith("STREAM_DRE_PROMETHEUS_")}
    settings = gather(flags | {"host": "localhost"}, secrets)
    asks_prometheus = bool(settings.prometheus) and not args.files
    if not args.files and not asks_prometheus and sys.stdin.isatty():
        raise ValueError("name a file to scan, pipe rows in, or give --prometheus")
    if not asks_prometheus and (given := [name for name in _PROMETHEUS if getattr(args, name)]):
        raise ValueError(f"--{given[-1].replace('_', '-')} is for Prometheus, and not for files")
    if asks_prometheus and (args.columns or args.exclude):
        raise ValueError("choose Prometheus's series in --query, not by --columns or --exclude")

    from stream_dre.cli.scanning import Job, scan_all, stream_of

    files = args.files or ["-"]
    stream = args.stream or (stream_of(files[0]) if len(files) == 1 else None)
    detection = settings.of_stream(stream, "detection")
    target = detection.get("target")
    if args.predictions and target is None:
        raise ValueError("--predictions needs a --target")
    reading: dict[str, Any] = settings.of_stream(stream, "reading") | {"target": target}
    unset = {
        name: value for name, value in reading.items() if getattr(args, name, None) in (None, [])
    }
    job = Job(
        dataclasses.replace(read_options(args), timezone=detection.get("timezone"), **unset),
        format=args.format,
        settings=settings,
        stream=stream,
        source=args.stream,
        json=args.json,
        all_events=args.all,
        plot=args.plot,
        report=args.report,
        state_dir=args.state_dir,
        explain=args.explain,
        predictions=args.predictions,
        max_streams=args.max_streams,
    )
    if asks_prometheus:
        from stream_dre.readers.prometheus.history import History
        from stream_dre.sidecar.sources.prometheus import connect

        return scan_all([History(*connect(settings))], job, args.jobs)
    return scan_all(files, job, args.jobs)
