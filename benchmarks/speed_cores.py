"""What a second core gives a sidecar that is sent 1,000 streams in bulk. It needs Linux."""

import os
from concurrent.futures import ThreadPoolExecutor

from benchmarks.common import arguments, print_table
from benchmarks.sidecar_load import Rows, sidecar

STREAMS, CLIENTS, REQUEST_ROWS = 1000, 4, 1000


def post_to_all(served, body):
    """Each stream gets the same rows, in a request of its own."""
    paths = [f"/v1/streams/pump-{number}" for number in range(STREAMS)]
    sent = served.sent
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(lambda path: served.post_each(path, [body]), paths))
    served.sent = sent + STREAMS * REQUEST_ROWS  # the clients' own counts race


def measure(cores, rounds):
    """Rows a second and processor time in the best round. The first only opens the streams."""
    rows, all_cores = Rows(), os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(all_cores)[:cores])  # which the sidecar inherits
    with sidecar(stores=True) as served:
        os.sched_setaffinity(0, all_cores)
        bodies = [rows.take(REQUEST_ROWS) for _ in range(1 + rounds)]
        figures = [served.timed(lambda body=body: post_to_all(served, body)) for body in bodies]
    return max(figures[1:])


def main():
    rounds = 1 if arguments(__doc__).parse_args().quick else 3
    one, two = measure(1, rounds), measure(2, rounds)
    print_table(
        f"{STREAMS:,} streams of 8 channels, {REQUEST_ROWS:,} JSON Lines a request, with state",
        ["Cores", "Rows a second", "Processor µs a row", "Times one core"],
        [[1, *one, 1.0], [2, *two, two[0] / one[0]]],
    )


if __name__ == "__main__":
    main()
