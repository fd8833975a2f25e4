"""One sidecar with many interleaved streams: its rate, its memory, and whether intake stalls."""

import math
import threading
import time
from collections import namedtuple

from benchmarks.common import arguments, print_table
from benchmarks.sidecar_load import Rows, sidecar

# Rows that each stream gets before the clock starts. Scoring has begun by then.
WARM_ROWS = 100
BODY_ROWS = 5000

Capacity = namedtuple("Capacity", "piped cost posted paced_cost empty grown")


def warm(served, rows, streams):
    count = max(WARM_ROWS * streams, 20_000)
    for _ in range(count // BODY_ROWS):
        served.pipe(rows.take(BODY_ROWS))
    served.catch_up()


def capacity(streams, count):
    rows = Rows(streams)
    with sidecar("--stdin", "--stream-column", "unit") as served:
        empty = served.memory()
        warm(served, rows, streams)
        lines = rows.take(count)
        piped, cost = served.timed(lambda: served.pipe(lines))
        bodies = [rows.take(BODY_ROWS) for _ in range(count // BODY_ROWS)]
        posted, _ = served.timed(lambda: served.post_each("/v1/streams", bodies))
        paced = cost_at_one_hertz(served, rows, streams) if streams >= 1000 else ""
        return Capacity(piped, cost, posted, paced, empty, served.memory() - empty)


def cost_at_one_hertz(served, rows, streams, seconds=6):
    """Microseconds a row when each stream's rows come alone, and cannot be watched together."""
    used = served.processor_time()
    for _ in range(seconds):
        started = time.perf_counter()
        served.pipe(rows.take(streams))
        time.sleep(max(0, started + 1 - time.perf_counter()))
    return 1e6 * (served.processor_time() - used) / (seconds * streams)


def longest_wait(served, rows, is_done):
    """The slowest answer to small requests that are sent one after another."""

    def bodies():
        yield rows.take(10)
        while not is_done():
            yield rows.take(10)

    return 1000 * max(served.post_each("/v1/streams", bodies()))


def pauses(streams, count):
    rows = Rows(streams)
    with sidecar("--stdin", "--stream-column", "unit", stores=True) as served:
        warm(served, rows, streams)
        lines = rows.take(count)
        rate, _ = served.timed(lambda: served.pipe(lines))
        scrapes = []

        def scrape():
            for _ in range(5):
                started = time.perf_counter()
                served.get("/metrics")
                scrapes.append(1000 * (time.perf_counter() - started))

        scraper = threading.Thread(target=scrape)
        scraper.start()
        scraping = longest_wait(served, rows, lambda: not scraper.is_alive())
        started = time.perf_counter()
        assert served.stop() == 0
        stopping = time.perf_counter() - started
        on_disk = sum(path.stat().st_size for path in served.folder.iterdir())

        # With no interval, a round of checkpoints is under way all the time.
        started = time.perf_counter()
        folder = ["--state-dir", served.folder, "--save-after", 0]
        with sidecar("--stream-column", "unit", *folder) as again:
            starting = time.perf_counter() - started
            again.post_each("/v1/streams", [rows.take(streams), rows.take(streams)])
            time.sleep(0.5)
            end = time.perf_counter() + 3
            saving = longest_wait(again, rows, lambda: time.perf_counter() > end)
    return [rate, max(scrapes), scraping, saving, stopping, starting, on_disk / 1e6]


def print_capacities(results):
    one, table = results[1], []
    for streams, each in results.items():
        table.append(
            {
                "Streams": f"{streams:,}",
                "Piped rows a second": each.piped,
                "Of one stream's": each.piped / one.piped,
                "Posted rows a second": each.posted,
                "Of one stream's, posted": each.posted / one.posted,
                "Processor µs a row": each.cost,
                "The same at 1 Hz": each.paced_cost,
                "Resident MB": (each.empty + each.grown) / 1e6,
                "KB for each further stream": (each.grown - one.grown) / (streams - 1) / 1e3
                if streams > 1
                else "",
            }
        )
    print_table("In memory", list(table[0]), [list(row.values()) for row in table])


def print_million(streams, measured, on_disk):
    """Half of each core is left for checkpoints, scrapes and catching up."""
    cores = math.ceil(2 * measured.paced_cost)
    memory = 1e6 * measured.grown / streams + cores * measured.empty
    row = [cores, f"{10**6 // cores:,}", memory / 1e9, 1e6 * on_disk / streams / 1e3]
    header = ["Sidecars, one core each", "Streams each", "Memory in all, GB", "Disk in all, GB"]
    print_table(f"A million streams at 1 Hz, from the figures for {streams:,}", header, [row])


def main():
    parser = arguments(__doc__)
    parser.add_argument("--streams", type=int, nargs="+", help="fleet sizes to measure")
    args = parser.parse_args()
    sizes = args.streams or ([100, 1000] if args.quick else [100, 1000, 10_000])
    counts = {streams: max(200_000, 40 * streams) for streams in [1, *sizes]}

    results = {streams: capacity(streams, count) for streams, count in counts.items()}
    print_capacities(results)
    header = ["Streams", "Piped rows a second", "Slowest scrape, ms"]
    header += ["Slowest POST during scrapes, ms", "Slowest POST during saves, ms"]
    header += ["Stop, s", "Start, s", "State folder MB"]
    table = [[f"{streams:,}", *pauses(streams, counts[streams])] for streams in sizes]
    print_table("With `--state-dir`", header, table)
    if sizes[-1] >= 1000:
        print_million(sizes[-1], results[sizes[-1]], on_disk=table[-1][-1])


if __name__ == "__main__":
    main()
