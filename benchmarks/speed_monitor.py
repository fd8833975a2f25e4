"""What a Monitor adds to its detectors, and what checkpoints and scrapes cost."""

import functools
import time

import numpy as np

from benchmarks.common import arguments, fastest, print_table
from stream_dre import ChangeDetector, Monitor, OutlierDetector, checkpoint
from stream_dre.metrics import Collector

WARM_UP = 3000


def stream(rows, width):
    values = np.random.default_rng(0).normal(size=(rows, width))
    return values, tuple(f"c{i:03}" for i in range(width)), np.arange(float(rows))


def warmed(width):
    monitor = Monitor()
    values, names, times = stream(WARM_UP, width)
    monitor.update_many(values, names, times - WARM_UP)
    return monitor


def row_costs(width, rows):
    values, names, times = stream(rows, width)
    dicts = [dict(zip(names, row, strict=True)) for row in values.tolist()]
    saved = checkpoint.dumps(warmed(width))
    copies = iter([checkpoint.loads(saved) for _ in range(4 * 3)])
    changes, outliers = ChangeDetector(), OutlierDetector()

    def bare():
        changes.update_many(values)
        outliers.update_many(values)

    def in_batches(size):
        parts = [(values[i : i + size], times[i : i + size]) for i in range(0, rows, size)]

        def run():
            update = next(copies).update_many
            for part, part_times in parts:
                update(part, names, part_times)

        return run

    def by_dict():
        update = next(copies).update
        for row, moment in zip(dicts, times.tolist(), strict=True):
            update(row, moment)

    bare()
    jobs = {"bare": bare, **{size: in_batches(size) for size in (rows, 16, 1)}, "dict": by_dict}
    return [width, *(1e6 * seconds / rows for seconds in fastest(jobs, repeats=3).values())]


def checkpoint_costs(width):
    monitor = warmed(width)
    saved = checkpoint.dumps(monitor)
    jobs = {
        "dumps": functools.partial(checkpoint.dumps, monitor),
        "loads": functools.partial(checkpoint.loads, saved),
    }
    return [width, len(saved) / 1024, *(1e3 * seconds for seconds in fastest(jobs, 20).values())]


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
    quick = arguments(__doc__).parse_args().quick
    widths = (1, 8) if quick else (1, 8, 64, 512)
    print_table(
        "Monitor, µs a row",
        ["Channels", "The detectors alone", "One batch", "Batches of 16", "Batches of 1", "Dicts"],
        [row_costs(width, (2000 if quick else 20_000) // max(1, width // 32)) for width in widths],
    )
    print_table(
        "Checkpoint",
        ["Channels", "KB", "dumps, ms", "loads, ms"],
        [checkpoint_costs(width) for width in widths],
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
