"""One sidecar with state and many interleaved streams: its cost, its memory, and its pauses."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.common import arguments, print_table
from benchmarks.sidecar_load import CHANNELS, Rows, sidecar

# Rows that each stream gets before the clock starts. Scoring has begun by then.
WARM_ROWS = 96
BODY_ROWS = 5000


def post(served, rows, count):
    served.post_each("/v1/streams", (rows.take(BODY_ROWS) for _ in range(-(-count // BODY_ROWS))))


def longest_wait(served, act):
    """The seconds that `act` takes, and the slowest answer to another stream meanwhile."""
    waits, started = [], time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        acting = pool.submit(act)
        while not acting.done() or not waits:
            waits += served.post_each("/v1/streams/neighbour", [b"1.5\n"])
    acting.result()
    return time.perf_counter() - started, max(waits)


def measure(streams, width):
    rows = Rows(streams, CHANNELS[:width])
    with sidecar("--stream-column", "unit", "--max-memory", "12GB", stores=True) as served:
        empty = served.memory()
        post(served, rows, WARM_ROWS * streams)
        served.catch_up()
        _, busy = served.timed(lambda: post(served, rows, max(32 * streams, 100_000)))
        _, alone = served.timed(lambda: post(served, rows, streams))
        resident = served.memory()
        scrape, wait = longest_wait(served, lambda: served.get("/metrics"))
        started = time.perf_counter()
        assert served.stop() == 0
        stopping = time.perf_counter() - started
        on_disk = sum(path.stat().st_size for path in served.folder.iterdir())
        with sidecar("--state-dir", served.folder, "--max-memory", "12GB") as again:
            starting = again.processor_time()
            assert len(again.streams()) == streams + 1
    return {
        "Streams": f"{streams:,}",
        "Channels": width,
        "µs a row, at full speed": busy,
        "µs a row, one a stream": alone,
        "Resident MB": resident / 1e6,
        "KB a stream": (resident - empty) / streams / 1e3,
        "Folder MB": on_disk / 1e6,
        "Scrape, s": scrape,
        "POST meanwhile, s": wait,
        "Stop, s": stopping,
        "Start, processor s": starting,
    }


def main():
    parser = arguments(__doc__)
    parser.add_argument("--fleet", type=int, nargs=2, metavar=("STREAMS", "CHANNELS"))
    args = parser.parse_args()
    fleets = [(5000, 1)] if args.quick else [(5000, 8), (50_000, 1)]
    table = [measure(*fleet) for fleet in ([args.fleet] if args.fleet else fleets)]
    print_table("Posted as JSON Lines", list(table[0]), [list(row.values()) for row in table])


if __name__ == "__main__":
    main()
