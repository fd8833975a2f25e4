"""A whole Monitor beside its peers, and what its memory, checkpoints and scrapes cost."""

import functools
import gc
import time
import tracemalloc

import numpy as np
from river import anomaly, preprocessing

from benchmarks import labelled
from benchmarks.change_peers import feed_adwins
from benchmarks.common import arguments, fastest, feed, print_table
from stream_dre import Monitor, checkpoint
from stream_dre.metrics import Collector

WARM_UP = 3000
FILES = {
    "An SMD server": ("field/smd-2-1.csv.gz", ","),
    "An ASD server": ("field/asd-01.csv.gz", ","),
    "SKAB's healthy run": ("skab-anomaly-free.csv", ";"),
    "An office": ("routine/office.csv.gz", ","),
    "A transformer": ("routine/transformer.csv.gz", ","),
    "A cloud metric": ("field/cloud-mongo-01.csv.gz", ","),
}


def gaussian(rows, width):
    values = np.random.default_rng(0).normal(size=(rows, width))
    return values, tuple(f"c{i:03}" for i in range(width)), np.arange(float(rows))


def real(path, separator, rows):
    table, times = labelled.read(path, separator)
    table = table.drop(columns="label", errors="ignore")[:rows]
    return np.array(table, float, order="C"), tuple(table), times[:rows]


def warmed(width, **settings):
    monitor = Monitor(**settings)
    monitor.update_many(*gaussian(WARM_UP, width))
    return monitor


def row_costs(values, names, times, repeats=3):
    """Each job starts afresh, so warm-up and events are paid for."""
    dicts = [dict(zip(names, row, strict=True)) for row in values.tolist()]

    def peers():
        feed_adwins(names, dicts)
        trees = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
        feed(dicts, trees.score_one, trees.learn_one)()

    def in_batches(size):
        update = Monitor().update_many
        for start in range(0, len(values), size):
            update(values[start : start + size], names, times[start : start + size])

    def by_dict():
        update = Monitor().update
        for row, moment in zip(dicts, times.tolist(), strict=True):
            update(row, moment)

    jobs = {size: functools.partial(in_batches, size) for size in (len(values), 32)}
    peer, *ours = fastest({"peer": peers, **jobs, "dict": by_dict}, repeats).values()
    costs = (1e6 * each / len(values) for each in (peer, *ours))
    return [len(names), *costs, peer / ours[0], 1e9 * ours[0] / values.size]


def state_costs(width, copies=8):
    monitor = warmed(width)
    saved = checkpoint.dumps(monitor)
    gc.collect()
    tracemalloc.start()
    fleet = [warmed(width) for _ in range(copies)]
    gc.collect()
    held = tracemalloc.get_traced_memory()[0] / len(fleet)
    tracemalloc.stop()
    row = dict.fromkeys(monitor.channels, 1.0)
    jobs = {
        "dumps": functools.partial(checkpoint.dumps, monitor),
        "loads": functools.partial(checkpoint.loads, saved),
        "new": lambda: Monitor().update(row),
    }
    sizes = held, monitor.nbytes, Monitor.nbytes_for(width), len(saved)
    return [width, *(n / 1024 for n in sizes), *(1e3 * s for s in fastest(jobs, 20).values())]


def scrape_costs(fleet):
    collector, now = Collector(fleet), time.time()
    figures = [len(fleet)]
    for trouble in (0.0, now):
        for monitor in fleet.values():
            tally = monitor.tally
            tally.last_change_at = tally.last_burst_at = trouble
            tally.last_rejection_at = tally.last_degraded_at = trouble
            tally.last_sample_at = now - 1000 * bool(trouble)
        figures += [fastest({0: collector.render}, 3)[0], collector.render().count(b"\nstream_dre")]
    return figures


def main():
    options = arguments(__doc__).parse_args()
    quick = options.quick
    rows = 10_000 if quick else 50_000
    warmed(1)
    streams = {"Gaussian noise": gaussian(rows, 8)}
    for name, (path, separator) in FILES.items() if options.data else ():
        streams[name] = real(options.data / path, separator, rows)
    print_table(
        "Monitor beside an ADWIN for each channel and scaled HalfSpaceTrees, µs a row",
        ["Stream", "Channels", "The peers", "One batch", "Batches of 32", "Dicts"]
        + ["One batch, times as fast", "One batch, ns a reading"],
        [[name, *row_costs(*stream)] for name, stream in streams.items()],
    )
    print_table(
        "One monitor's state",
        ["Channels", "Memory, KB", "`nbytes`, KB", "Estimate, KB", "Checkpoint, KB"]
        + ["dumps, ms", "loads, ms", "New, with a row, ms"],
        [state_costs(width) for width in ((1, 8) if quick else (1, 8, 64))],
    )
    sizes = (100, 1000) if quick else (100, 1000, 10_000)
    saved = checkpoint.dumps(warmed(8))
    monitors = [checkpoint.loads(saved) for _ in range(sizes[-1])]
    print_table(
        "One scrape, at 8 channels a stream",
        ["Streams", "Healthy, s", "Series", "Every alert on every stream, s", "Series"],
        [scrape_costs({f"plant/{i}": monitors[i] for i in range(size)}) for size in sizes],
    )


if __name__ == "__main__":
    main()
