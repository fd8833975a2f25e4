"""A sidecar whose streams all fail at once: its pages, and the longest that a request waits."""

import tempfile
import threading
import time

import numpy as np

from benchmarks.common import arguments, print_table
from tests.sidecar.harness import Served

STEP = 15  # seconds between a stream's rows
HEALTHY_ROWS, FAULTY_ROWS = 64, 5
STREAMS_IN_A_REQUEST = 500
PROBED = "/healthz", "/metrics", "/", "/v1/situations", "/situation?number=1"


def bodies(streams, rows, start, level, rng):
    for first in range(0, streams, STREAMS_IN_A_REQUEST):
        lines = [
            f"web-{stream},{start + STEP * row},{level + rng.uniform():.3f}\n"
            for row in rows
            for stream in range(first, first + STREAMS_IN_A_REQUEST)
        ]
        yield ("host,time,p99_ms\n" + "".join(lines)).encode()


def main():
    streams = 1000 if arguments(__doc__).parse_args().quick else 10_000
    rng, start, waits = np.random.default_rng(0), int(time.time()) - STEP * HEALTHY_ROWS, {}
    is_over = threading.Event()

    def timed(name, request, *given):
        began = time.perf_counter()
        request(*given)
        waits[name] = max(waits.get(name, 0.0), time.perf_counter() - began)

    def probe():
        while not is_over.wait(1):
            for path in PROBED:
                timed(f"GET {path}", sidecar.request, "GET", path)

    with (
        tempfile.TemporaryDirectory() as folder,
        Served("--state-dir", folder, "--stream-column", "host") as sidecar,
    ):
        for body in bodies(streams, range(HEALTHY_ROWS), start, 100, rng):
            sidecar.post(None, body)
        prober = threading.Thread(target=probe)
        prober.start()
        for row in range(HEALTHY_ROWS, HEALTHY_ROWS + FAULTY_ROWS):
            for body in bodies(streams, [row], start, 900, rng):
                timed("POST rows", sidecar.post, None, body)
            time.sleep(STEP)
        is_over.set()
        prober.join()
        failing = sum(len(each["streams"]) for each in sidecar.get("/v1/situations")["open"])
        alerts = sidecar.get("/metrics").count("\nstream_dre_incident_severity{")
    title = f"{failing:,} streams failing at once: {alerts} page(s)"
    print_table(title, ["Request", "Longest wait in seconds"], sorted(waits.items()))


if __name__ == "__main__":
    main()
