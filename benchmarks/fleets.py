"""Pages for whole fleets, as `stream-dre scan` gives them: a real shop, and generated hosts."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import fleet_cases as cases
from benchmarks.common import arguments, print_table
from benchmarks.fleet_cases import DAY
from stream_dre.cli import main as command

PEERS = "--peers", "web-*"


def scan(fleets, *flags):
    """The events and the summary for fleets that follow each other, with rows for times."""
    tables = [pd.concat(fleet, names=["name", "time"]).reset_index() for fleet in fleets]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as out:
        path = Path(folder) / "fleet.parquet"
        pd.concat(tables).sort_values("time", kind="stable").to_parquet(path, index=False)
        command(["scan", "--json", "--jobs", "1", "--stream-column", "name", *flags, str(path)])
    *events, summary = map(json.loads, out.getvalue().splitlines())
    for each in [*events, *summary["situations"]]:
        each["row"] = (pd.Timestamp(each["time"]).timestamp() - cases.START) / cases.STEP
    return events, summary["situations"]


def pages(events, first, last=np.inf):
    """Those of situations, and those that the streams would have given each by itself."""
    kinds = [each["event"] for each in events if first <= each["row"] < last]
    return kinds.count("situation"), kinds.count("incident") + kinds.count("worsened")


def shop(data):
    healthy, faults, _ = cases.shop(data)
    flags, end = ("--calls", str(data / "shop/calls.csv")), max(map(len, healthy.values()))
    counts, places = [], []
    for fault in faults:
        events, situations = scan([healthy, fault.fleet], *flags)
        counts.append(pages(events, end))
        streams = next((each["streams"] for each in situations if each["row"] >= end), [])
        places.append(streams.index(fault.origin) if fault.origin in streams else np.inf)
    table = [
        ["Pages in two healthy days", *pages(events, 0, end)],
        ["Pages for each fault", *np.mean(counts, axis=0)],
        ["Faults paged", *np.greater(counts, 0).mean(axis=0)],
        ["Origin named first", np.less(places, 1).mean(), ""],
        ["Origin among the first three", np.less(places, 3).mean(), ""],
    ]
    print_table("The shop", ["Measure", "Situations", "Streams alone"], table)


def hosts(seed):
    fleet, fault = cases.hosts(np.random.default_rng(seed)), 26 * DAY + 100
    healthy = pages(scan([fleet], *PEERS)[0], 14 * DAY)

    events, situations = scan([cases.with_outage(fleet, fault)], *PEERS)
    outage = pages(events, fault, fault + 36)
    first = next((each["streams"][0] for each in situations if each["row"] >= fault), "")

    _, situations = scan([cases.with_odd_host(fleet, fault)], *PEERS)
    odd = [each["row"] for each in situations if "web-07" in each["streams"]]
    minutes = min((5 * (row - fault) for row in odd if row >= fault), default=np.inf)

    good = pages(scan([cases.with_deploys(fleet, 20 * DAY)], *PEERS)[0], 20 * DAY)
    events, _ = scan([cases.with_deploys(fleet, 20 * DAY, 24 * DAY)], *PEERS)
    bad = pages(events, 24 * DAY, 26 * DAY)
    return [seed, *healthy, *outage, first, minutes, good[0], bad[0]]


def main():
    options = arguments(__doc__).parse_args()
    if options.data:
        shop(options.data)
    header = ["Seed", "Two healthy weeks", "Alone", "Outage", "Alone", "Named first"]
    header += ["Minutes to the odd host", "Good deploys", "A bad deploy"]
    print_table("Pages of 30 hosts", header, map(hosts, range(1 if options.quick else 5)))


if __name__ == "__main__":
    main()
