"""From JSON Lines to metrics: the sidecar beside a hand-written river loop, and its memory."""

import functools
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge
from river import anomaly, drift

from benchmarks.common import arguments, print_table
from benchmarks.sidecar_load import BLOCK_ROWS, CHANNELS, Rows, sidecar
from tests.sidecar.harness import Broker


def river_loop(lines):
    """What one would write without the sidecar. Returns the same figures as `Measured.timed`."""
    registry = CollectorRegistry()
    samples = Counter("samples", "Rows.", registry=registry)
    changes = Counter("changes", "Changes.", registry=registry)
    score = Gauge("outlier_score", "Latest score.", registry=registry)
    detectors = {name: drift.ADWIN() for name in CHANNELS}
    trees = anomaly.HalfSpaceTrees(limits=dict.fromkeys(CHANNELS, (25, 75)), seed=0)

    def watch(lines):
        for line in lines:
            row = json.loads(line)
            del row["time"]
            for name, detector in detectors.items():
                detector.update(row[name])
                if detector.drift_detected:
                    changes.inc()
            score.set(trees.score_one(row))
            trees.learn_one(row)
            samples.inc()

    watch(lines[:1000])
    started, used = time.perf_counter(), time.process_time()
    watch(lines)
    seconds, used = time.perf_counter() - started, time.process_time() - used
    return len(lines) / seconds, 1e6 * used / len(lines)


def piped_beside_the_loop(count, turns=5):
    """The best of several turns each, so that all three meet the same load."""
    rows, loop, in_memory, storing = Rows(), [], [], []
    with sidecar("--stdin") as first, sidecar("--stdin", stores=True) as second:
        for _ in range(turns):
            lines = rows.take(count // 2)
            loop.append(river_loop(lines.splitlines()[: count // 20]))
            for served, figures in ((first, in_memory), (second, storing)):
                figures.append(served.timed(functools.partial(served.pipe, lines)))
    return max(loop), max(in_memory), max(storing)


def network_rates(count, stores, broker):
    rows = Rows()
    with sidecar(stores=stores) as served:
        served.post_each("/v1/streams/pump", [rows.take(BLOCK_ROWS)])
        for size, requests in [(1000, count // 2000), (1, count // (1000 if stores else 200))]:
            bodies = [rows.take(size) for _ in range(requests)]
            figures = served.timed(functools.partial(served.post_each, "/v1/streams/pump", bodies))
            yield f"HTTP, one client, {size:,} a request", figures
    for version in ("5", "3.1.1") if broker else ():
        yield (
            f"MQTT {version}, QoS 1, a row a message",
            mqtt_rate(count // 50, stores, broker, version),
        )


def mqtt_rate(count, stores, broker, version):
    messages = Rows().take(count)
    with sidecar("--mqtt", broker.url, "--mqtt-version", version, stores=stores) as served:

        def publish():
            command = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(broker.port), "-q", "1"]
            subprocess.run([*command, "-t", "pump", "-l"], input=messages, check=True)
            served.sent += count

        served.wait_for_log("subscribed")
        return served.timed(publish)


def speed(count, broker):
    peer, *piped = piped_beside_the_loop(count)
    table = [["river loop", "", *peer, 1.0]]
    for stores in (False, True):
        rates = [("standard input", piped[stores]), *network_rates(count, stores, broker)]
        for title, figures in rates:
            table.append([title, "yes" if stores else "no", *figures, figures[0] / peer[0]])
    header = ["Input", "`--state-dir`", "Rows a second", "Processor µs a row", "Times the loop"]
    print_table("JSON Lines of 8 channels, to metrics", header, table)


def memory(count):
    rows, table = Rows(), []
    with sidecar("--stdin", stores=True) as served:
        for mark in (count // 10, count // 2, count):
            while served.sent < mark:
                served.pipe(rows.take(BLOCK_ROWS))
            served.catch_up()
            on_disk = sum(path.stat().st_size for path in served.folder.iterdir())
            table.append([f"{mark:,}", served.memory() / 1e6, on_disk / 1e6])
    print_table("One stream, for long", ["Rows", "Resident MB", "State folder MB"], table)


if __name__ == "__main__":
    quick = arguments(__doc__).parse_args().quick
    count = 200_000 if quick else 500_000
    mosquitto = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
    if mosquitto and shutil.which("mosquitto_pub"):
        settings = ["allow_anonymous true", "max_inflight_messages 1000"]
        with (
            tempfile.TemporaryDirectory() as folder,
            Broker(mosquitto, Path(folder), *settings) as broker,
        ):
            speed(count, broker)
    else:
        print("MQTT is left out: it needs mosquitto and mosquitto_pub.")
        speed(count, None)
    memory(1_000_000 if quick else 10_000_000)
