"""One sidecar with many interleaved streams: its rate, its memory, and whether intake stalls."""

import threading
import time

from benchmarks.common import arguments, print_table
from benchmarks.sidecar_load import Rows, sidecar

# Rows that each stream gets before the clock starts. Scoring begins well before this.
WARM_ROWS = 150
BODY_ROWS = 5000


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
        piped = served.timed(lambda: served.pipe(lines))
        bodies = [rows.take(BODY_ROWS) for _ in range(count // BODY_ROWS)]
        posted = served.timed(lambda: served.post_each("/v1/streams", bodies))
        return piped, posted, served.memory() - empty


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
        served.stop()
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


def main():
    parser = arguments(__doc__)
    parser.add_argument("--streams", type=int, nargs="+", help="fleet sizes to measure")
    args = parser.parse_args()
    sizes = args.streams or ([100, 1000] if args.quick else [100, 1000, 10_000])
    counts = {streams: max(200_000, 60 * streams) for streams in [1, *sizes]}

    results = {streams: capacity(streams, count) for streams, count in counts.items()}
    (one_piped, _), (one_posted, _), _ = results[1]
    table = [
        [f"{streams:,}", *piped, piped[0] / one_piped, posted[0], posted[0] / one_posted]
        + [grown / 1e6, grown / streams / 1000 if streams > 1 else ""]
        for streams, (piped, posted, grown) in results.items()
    ]
    header = ["Streams", "Piped rows a second", "Processor µs a row", "Of one stream's rate"]
    header += [
        "HTTP rows a second",
        "Of one stream's rate",
        "MB over an empty sidecar",
        "KB a stream",
    ]
    print_table("Interleaved streams of 8 channels, in memory", header, table)

    header = ["Streams", "Piped rows a second", "Slowest scrape, ms"]
    header += ["Slowest POST during scrapes, ms", "Slowest POST during saves, ms"]
    header += ["Stop, s", "Start, s", "State folder MB"]
    table = [[f"{streams:,}", *pauses(streams, counts[streams])] for streams in sizes]
    print_table("The same with `--state-dir`", header, table)


if __name__ == "__main__":
    main()
