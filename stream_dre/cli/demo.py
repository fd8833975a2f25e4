"""`stream-dre demo`: replay a real stream, or feed a sidecar."""

import argparse
import math
from pathlib import Path

from stream_dre.cli.scan import picture_path

_INTRODUCTION = """\
Water flow through a pipeline branch, hourly from March to May 2022, as Tecnojest s.r.l. gave it
to river. Its makers know of three drops, from leaks or maintenance, and one peak from pumping.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--plot",
        type=picture_path,
        default="demo.png",
        metavar="FILE.png",
        help="where to draw (default: %(default)s)",
    )
    add("--all", action="store_true", help="list and draw changes and outliers too")
    add(
        "--serve",
        nargs="?",
        const="",
        metavar="URL",
        help="instead, show live incidents on the pages of the sidecar at URL, until stopped; with "
        "no URL, the one on this machine, which is started if none runs. A token is taken from "
        "STREAM_DRE_TOKEN",
    )
    add("--rate", type=float, default=5, help="rows a second for --serve (default: %(default)s)")
    add("--seconds", type=float, default=math.inf, help="stop feeding after this long")


def water_flow_file() -> Path:
    import river

    # Importing river.datasets to ask for the path would double the time to the first result.
    return Path(river.__path__[0], "datasets", "water-flow.csv")


def run(args: argparse.Namespace) -> int:
    if args.serve is not None:
        if not 0 < args.rate <= 100_000:
            raise ValueError(f"--rate must be above 0 and at most 100000, not {args.rate:g}")
        from stream_dre.cli.demo_feed import feed

        feed(args.serve, water_flow_file(), args.rate, args.seconds)
        return 0

    from stream_dre.cli.scanning import Job, scan_all
    from stream_dre.sidecar import Settings

    print(_INTRODUCTION, flush=True)
    job = Job(settings=Settings(timezone="Europe/Rome"), plot=args.plot, all_events=args.all)
    return scan_all([str(water_flow_file())], job)
