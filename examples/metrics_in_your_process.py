"""Watch two pumps in your own process, and let Prometheus scrape them."""

import urllib.request

import numpy as np

from stream_dre import Monitor, metrics

pumps = {"north": Monitor(), "south": Monitor()}
server = metrics.serve(pumps, port=0)  # leave out the port to listen on 9464

rng = np.random.default_rng(0)
for second in range(3000):
    for name, monitor in pumps.items():
        leak = 0.3 if name == "south" and second >= 2500 else 0.0
        reading = {"flow": rng.normal(12, 0.5), "pressure": rng.normal(4 - leak, 0.1)}
        for event in monitor.update(reading, time=1_750_000_000 + second):
            if event.kind == "change":
                print(f"{name}: {', '.join(event.channels)} changed at row {event.started_row}")

with urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/metrics") as scrape:
    for line in scrape.read().decode().splitlines():
        if line.startswith(("stream_dre_samples_total", "stream_dre_changes_total")):
            print(line)
