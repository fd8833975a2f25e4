"""`stream-dre demo`: replay a real stream, or feed a sidecar."""

import math
from pathlib import Path

import click

from stream_dre.cli.options import PICTURE_ENDINGS, OutputFile, all_option

_INTRODUCTION = """\
Water flow through a pipeline branch, hourly from March to May 2022, as Tecnojest s.r.l. gave it
to river. Its makers know of three drops, from leaks or maintenance, and one peak from pumping.
"""


def water_flow_file() -> Path:
    import river

    # Importing river.datasets to ask for the path would double the time to the first result.
    return Path(river.__path__[0], "datasets", "water-flow.csv")


@click.command()
@click.option(
    "--plot",
    type=OutputFile(*PICTURE_ENDINGS),
    default="demo.png",
    help="where to draw (default: demo.png)",
)
@all_option
@click.option(
    "--serve",
    "url",
    is_flag=False,
    flag_value="",
    metavar="[URL]",
    help="instead, show live incidents on the pages of the sidecar at URL, until stopped; with "
    "no URL, the one on this machine, which is started if none runs. A token is taken from "
    "STREAM_DRE_TOKEN",
)
@click.option("--rate", default=5.0, help="rows a second for --serve (default: 5)")
@click.option("--seconds", default=math.inf, help="stop feeding after this long")
def demo(plot: Path, all_events: bool, url: str | None, rate: float, seconds: float) -> int:
    """Replay a real stream, print its incidents and draw them."""
    if url is not None:
        if not 0 < rate <= 100_000:
            raise ValueError(f"--rate must be above 0 and at most 100000, not {rate:g}")
        from stream_dre.cli.demo_feed import feed

        feed(url, water_flow_file(), rate, seconds)
        return 0

    from stream_dre.cli.scanning import Job, scan_all
    from stream_dre.sidecar import Settings

    print(_INTRODUCTION, flush=True)
    job = Job(settings=Settings(timezone="Europe/Rome"), plot=plot, all_events=all_events)
    return scan_all([str(water_flow_file())], job)
