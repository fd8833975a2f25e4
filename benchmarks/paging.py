"""Pages on real streams, on machines with habits and for broken sensors, beside simple peers."""

import numpy as np

from benchmarks import labelled, machines, training_streams
from benchmarks.common import arguments, print_table
from benchmarks.paging_peers import PEERS
from stream_dre import Monitor

WEEK = 604_800


def watch(rows, times, **settings):
    """The pages, and whether an incident was open at each row."""
    events = Monitor(**settings).update_many(rows, times=times).events
    pages = [
        labelled.Page(event.row, event.kind == "worsened", event.channels[0])
        for event in events
        if event.kind in ("incident", "worsened")
    ]
    steps = np.zeros(len(rows))
    np.add.at(steps, [page.row for page in pages if not page.is_worsening], 1)
    np.add.at(steps, [event.row for event in events if event.kind == "resolved"], -1)
    return pages, steps.cumsum() > 0


def watch_all(streams, **settings):
    pages, is_open = zip(*(watch(s.rows, s.times, **settings) for s in streams), strict=True)
    normal = np.concatenate([stream.labels for stream in streams]) == 0
    return pages, np.concatenate(is_open)[normal].mean()


def telemetry(families):
    scores, details = [], []
    for name, streams in families.items():
        pages, open_share = watch_all(streams)
        ours = labelled.count(streams, pages)
        peers = [labelled.count(streams, list(map(peer, streams))) for peer in PEERS.values()]
        scores.append([count.f1 for count in [ours, *peers]])
        details.append([name, *outcome(ours, open_share)])
    rows = zip([*families, "**mean**"], [*scores, np.mean(scores, axis=0)], strict=True)
    table = [[name, *(f"{f1:.2f}" for f1 in row)] for name, row in rows]
    print_table("Paging F1", ["Family", "stream_dre", *PEERS], table)
    return details


def outcome(count, open_share):
    delay = f"{np.median(count.delays):.0f}" if count.delays else ""
    return (
        f"{len(count.delays)} of {count.incidents}",
        count.false,
        count.repeats,
        f"{open_share:.1%}",
        delay,
    )


def habits(runs):
    table = []
    for machine in machines.MACHINES + machines.OTHER_KINDS:
        false = caught = 0
        for seed in range(runs):
            run = machine(np.random.default_rng(seed), False)
            false += sum(page.row >= run.learnt for page in watch(run.rows, run.times)[0])
            run = machine(np.random.default_rng(seed), True)
            caught += any(0 <= page.row - run.fault <= run.limit for page in watch(*run[:2])[0])
        table.append([machine.__name__.replace("_", " "), false, caught])
    print_table(f"Machines, in {runs} runs", ["Machine", "False pages", "Faults caught"], table)


def broken_sensors(streams):
    paged = {}
    for stream in streams:
        for kind, start, rows, times in machines.broken_sensors(stream):
            paged.setdefault(kind, []).append(
                any(page.row >= start for page in watch(rows, times)[0])
            )
    shares = [[f"{np.mean(each):.2f}" for each in paged.values()]]
    print_table(f"Broken sensors paged in {machines.BROKEN_ROWS} rows", list(paged), shares)


def leading_channels(streams, involved):
    """How often a hit's first page leads with a channel that the makers name for that incident."""
    is_right = []
    for stream in streams:
        pages = watch(stream.rows, stream.times)[0]
        for first, last, channels in involved[stream.name]:
            hits = [p for p in pages if first - labelled.EARLY <= p.row <= last + labelled.LATE]
            is_right += [page.channel in channels for page in hits[:1]]
    print_table("The leading channel", ["Hits", "Right"], [[len(is_right), np.mean(is_right)]])


def restless(runs):
    table = []
    for make in training_streams.RESTLESS:
        streams = [training_streams.restless(make, seed) for seed in range(runs)]
        false = [labelled.count([s], [watch(s.rows, s.times)[0]]).false for s in streams]
        table.append([make.__name__.replace("_", " "), np.mean(false), max(false)])
    print_table(f"Pages in 16 healthy days, in {runs} runs", ["Stream", "Mean", "Most"], table)


def interval_curve(families):
    streams = [stream for family in families.values() for stream in family]
    weeks = sum((s.labels >= 0).sum() * np.median(np.diff(s.times)) for s in streams) / WEEK
    table = []
    for interval in ("1d", "7d", "30d", "90d", "1y"):
        count = labelled.count(streams, watch_all(streams, page_interval=interval)[0])
        pages = (len(count.delays) + count.false) / weeks
        table.append([interval, float(pages), float(7 * weeks / count.false), len(count.delays)])
    header = ["page_interval", "Pages a week", "Days between false pages", "Incidents paged"]
    print_table(f"{len(streams)} real streams with {count.incidents} incidents", header, table)


def main():
    options = arguments(__doc__).parse_args()
    families = labelled.telemetry(options.data)
    details = telemetry(families)
    for name, streams in labelled.plants(options.data).items():
        pages, open_share = watch_all(streams)
        details.append([name, *outcome(labelled.count(streams, pages), open_share)])
    for name in ("office", "transformer"):
        streams = [labelled.routine(options.data, name)]
        pages, open_share = watch_all(streams)
        details.append([name, *outcome(labelled.count(streams, pages), open_share)])
    header = [
        "Family",
        "Paged",
        "False pages",
        "Worsened",
        "Normal rows in an incident",
        "Median delay",
    ]
    print_table("Pages", header, details)
    leading_channels(families["ASD"] + families["SMD"], labelled.involved_channels(options.data))
    habits(2 if options.quick else 10)
    restless(2 if options.quick else 10)
    broken_sensors([*families["ASD"], labelled.routine(options.data, "transformer")])
    if not options.quick:
        interval_curve(families)


if __name__ == "__main__":
    main()
