"""What the sidecar's benchmarks share: rows to send, and a sidecar to measure."""

import contextlib
import http.client
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from tests.sidecar.harness import Served

CHANNELS = [f"sensor_{i}" for i in "abcdefgh"]
BLOCK_ROWS = 10_000


class Rows:
    """Endless JSON Lines of noisy channels, taking turns among some streams."""

    def __init__(self, streams=None, channels=CHANNELS):
        self._streams = streams
        self._sent = 0
        self._rng = np.random.default_rng(0)
        values = self._rng.normal(50, 5, (10 * BLOCK_ROWS, len(channels))).round(3).tolist()
        pattern = ",".join(f'"{name}":%r' for name in channels)
        self._cells = [pattern % tuple(row) for row in values]

    def take(self, count, start=None):
        """The next rows, or those from number `start`."""
        self._sent = self._sent if start is None else start
        numbers = range(self._sent, self._sent + count)
        self._sent += count
        cells = map(
            self._cells.__getitem__, self._rng.integers(len(self._cells), size=count).tolist()
        )
        streams = self._streams or 1
        units = [f'"unit":"pump-{i}",' for i in range(streams)] if self._streams else [""]
        return "".join(
            f'{{"time":{1_700_000_000 + i // streams},{units[i % streams]}{row}}}\n'
            for i, row in zip(numbers, cells, strict=True)
        ).encode()


class Measured(Served):
    """A sidecar that counts the rows it was sent, and can wait until they are watched."""

    sent = 0

    def pipe(self, lines):
        self.process.stdin.write(lines)
        self.process.stdin.flush()
        self.sent += lines.count(b"\n")

    def post_each(self, path, bodies):
        """Send one after another on one connection, and return how long each took."""
        waits = []
        address = self.url.removeprefix("http://")
        with contextlib.closing(http.client.HTTPConnection(address)) as connection:
            for body in bodies:
                started = time.perf_counter()
                connection.request("POST", path, body)
                response = connection.getresponse()
                answer = response.read()
                assert response.status == 200, answer
                waits.append(time.perf_counter() - started)
                self.sent += body.count(b"\n")
        return waits

    def catch_up(self):
        """Wait until every row is watched."""
        while sum(each["rows"] for each in self.get("/v1/streams")["streams"]) < self.sent:
            time.sleep(0.02)

    def timed(self, send):
        """Rows a second, and microseconds of the sidecar's processor time a row."""
        rows, used, started = self.sent, self.processor_time(), time.perf_counter()
        send()
        self.catch_up()
        seconds, used = time.perf_counter() - started, self.processor_time() - used
        assert self.metric("fleet_samples_total") == self.sent
        rows = self.sent - rows
        return rows / seconds, 1e6 * used / rows

    def processor_time(self):
        return processor_time(self.process)

    def memory(self):
        """Resident bytes."""
        return psutil.Process(self.process.pid).memory_info().rss


def processor_time(process):
    used = psutil.Process(process.pid).cpu_times()
    return used.user + used.system


@contextlib.contextmanager
def sidecar(*arguments, stores=False):
    with tempfile.TemporaryDirectory() as folder:
        state = ["--state-dir", folder] if stores else []
        with Measured(*arguments, *state, stdout=subprocess.DEVNULL) as running:
            running.folder = Path(folder)
            yield running
