"""`stream-dre scan`: find changes and outliers in files or standard input."""

import argparse
import sys
from pathlib import Path

from stream_dre.cli.options import add_input_arguments, read_options

_PICTURE_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="CSV, JSON, JSON Lines, InfluxDB line protocol or Parquet, compressed or not; "
        "- or nothing reads standard input",
    )
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object a line")
    add("--plot", type=picture_path, metavar="FILE.png", help="draw channels, scores and events")
    add("--explain", action="store_true", help="say how the rows after each change differ")
    add("--predictions", action="store_true", help="print the target of each unlabelled row")

    add = parser.add_argument_group("watching").add_argument
    add(
        "--false-alarm-interval",
        type=int,
        metavar="ROWS",
        help="rows between false alarms, on average (default: 100000)",
    )
    add("--false-flag-rate", type=float, metavar="SHARE", help="normal rows flagged as outliers")
    add("--method", choices=["ulsif", "kliep"], help="the ratio's estimator (default: ulsif)")
    add("--reference", choices=["sliding", "fixed"], help="fixed compares with the first rows")
    add("--period", type=int, metavar="ROWS", help="the length of a cycle (default: learnt)")
    add("--target", metavar="COLUMN", help="predict this column; empty cells are unlabelled rows")
    add("--stream-column", metavar="NAME", help="watch each value of this column as one stream")
    add("--max-streams", type=_count, default=20_000, metavar="N", help="(default: %(default)s)")
    add("--jobs", type=_count, metavar="N", help="processes to use (default: one a core)")
    add_input_arguments(parser)


def picture_path(text: str) -> Path:
    """Check now what would otherwise fail after the whole scan."""
    path = Path(text)
    if path.suffix.lower() not in _PICTURE_FORMATS:
        raise argparse.ArgumentTypeError(f"{text} must end in {', '.join(_PICTURE_FORMATS)}")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def run(args: argparse.Namespace) -> int:
    if not args.files and sys.stdin.isatty():
        raise ValueError("name a file to scan, or pipe rows in")
    if args.files.count("-") and len(args.files) > 1:
        raise ValueError("standard input cannot be scanned together with files")
    if args.predictions and args.target is None:
        raise ValueError("--predictions needs a --target")

    from stream_dre.cli.scanning import Job, scan_all

    settings = "method", "false_alarm_interval", "false_flag_rate", "reference", "period", "target"
    job = Job(
        read_options(args),
        format=args.format,
        settings={name: value for name in settings if (value := getattr(args, name)) is not None},
        json=args.json,
        plot=args.plot,
        explain=args.explain,
        predictions=args.predictions,
        max_streams=args.max_streams,
    )
    return scan_all(args.files or ["-"], job, args.jobs)
