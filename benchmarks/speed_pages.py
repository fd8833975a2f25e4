"""How long the sidecar's pages and a scrape take with many streams."""

import os
import time
import urllib.request

import numpy as np

from stream_dre.report.html import incident_path, stream_path
from stream_dre.sidecar import Settings, Sidecar

STREAMS, IN_TROUBLE = 10_000, 500
PATHS = (
    "",
    "streams",
    "streams?q=99",
    stream_path("pump-0"),
    incident_path("pump-0", 1),
    "metrics",
)


def main():
    rng = np.random.default_rng(0)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with Sidecar(Settings(port=0, events=os.devnull)) as sidecar:
        for stream in range(STREAMS):
            rows = 600 if stream < IN_TROUBLE else 5
            flows = rng.normal(size=rows) + 50 * (np.arange(rows) > 550)
            sidecar.post(f"pump-{stream}", "\n".join(["flow", *map(str, flows.round(3))]).encode())
        print(f"{STREAMS:,} streams, {IN_TROUBLE} with an incident; best of 5, processor time")
        for path in PATHS:
            seconds = []
            for _ in range(5):
                start = time.process_time()
                with opener.open(f"{sidecar.url}/{path}") as answer:
                    size = len(answer.read())
                seconds.append(time.process_time() - start)
            print(f"/{path:35} {1000 * min(seconds):6.1f} ms {size / 1000:6.0f} KB")


if __name__ == "__main__":
    main()
