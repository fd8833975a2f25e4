"""kill -9 at random moments: the outcome must be that of a run that was never interrupted."""

import contextlib
import http.client
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.sidecar.harness import Client, free_port, json_lines, readings, wait_until

pytestmark = pytest.mark.servers

BROKEN = (OSError, http.client.HTTPException)
STREAMS = {"soft": {"target": "speed"}}


class Victim(Client):
    """A sidecar that is killed and started again, always on the same port and folder."""

    def __init__(self, launcher, folder, **settings):
        port = free_port()
        super().__init__(f"http://127.0.0.1:{port}")
        self.events_file = folder / "events.jsonl"
        self.kills = 0
        self._launcher = launcher
        self._random = random.Random(0)
        self._settings = {
            "port": port,
            "state_dir": str(folder / "state"),
            "events": str(self.events_file),
            **settings,
        }

    @contextlib.contextmanager
    def life(self):
        # Checkpoints are taken all the time, now and then, or never.
        settings = {**self._settings, "save_after": self._random.choice([0, 0, 0.005, 100])}
        print(json.dumps(settings), file=self._launcher.stdin, flush=True)
        self._pid = int(self._launcher.stdout.readline())
        try:
            yield
        finally:
            self._kill()
            assert int(self._launcher.stdout.readline()) == -signal.SIGKILL
            self.kills += 1

    def live_briefly(self, work=None, first=None):
        """Do `first` in peace, and `work` until the kill. Some kills come during recovery."""
        with self.life():
            if self._random.random() < 0.15:
                time.sleep(self._random.uniform(0, 0.05))
                return
            self.wait_until_ready()
            if first:
                first()
            timer = threading.Timer(self._random.uniform(0, 0.03), self._kill)
            timer.start()
            with contextlib.suppress(*BROKEN):
                if work:
                    work()
            timer.join()

    def wait_until_ready(self):
        def is_ready():
            with contextlib.suppress(*BROKEN):
                return self.request("GET", "/readyz")[0] == 200

        wait_until(is_ready)

    def _kill(self):
        pid, self._pid = self._pid, None
        if pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def launcher():
    command = [sys.executable, "-m", "tests.sidecar.forking"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as process:
        yield process


def outcome(client):
    events = defaultdict(list)
    for number, event in enumerate(client.events(), 1):
        assert event.pop("id") == number
        # Situations depend on the order in which different streams' rows happen to be watched.
        if event["stream"] is not None:
            events[event["stream"]].append(event)
    assert any(event["event"] == "change" for each in events.values() for event in each)
    return {
        "states": {name: client.state(name) for name in client.streams()},
        "events": events,
        "refused": client.metric("refused_total"),
    }


def assert_same_outcome(victim, expected):
    assert outcome(victim) == expected

    def written():
        return [json.loads(line) for line in victim.events_file.read_text().splitlines()]

    wait_until(lambda: len(written()) >= len(victim.events()))
    assert written() == victim.events()


def plant_requests():
    """Single streams, an interleaved fleet, late labels, new channels, bad lines and commands."""
    pump = readings(3000, 1, step_at=1500)
    for row in pump[1000:1200] + pump[2400:2600]:
        row["level"] += 70
    for row in pump[2000:]:
        row["heat"] = row["flow"] * row["level"]
    soft = readings(1500, 2, step_at=1000)
    fleet = [readings(600, 10 + unit, step_at=400) for unit in range(20)]
    for turn in range(100):
        rows = pump[max(30 * turn - 1, 0) : 30 * turn + 30]
        yield "POST", "/v1/streams/pump", json_lines(rows) + b"{broken\n" * (turn % 7 == 0)
        unlabelled = [row | {"speed": None} for row in soft[15 * turn : 15 * turn + 15]]
        earlier = soft[15 * turn - 15 : 15 * turn]
        labels = [{"time": row["time"], "speed": row["speed"]} for row in earlier]
        yield "POST", "/v1/streams/soft", json_lines(unlabelled + labels)
        for start in (6 * turn, 6 * turn + 3):
            rows = [
                fleet[unit][i] | {"unit": f"fan-{unit}"}
                for i in range(start, start + 3)
                for unit in range(20)
            ]
            yield "POST", "/v1/streams", json_lines(rows) + b"{broken\n" * (turn % 9 == 0)
        if turn % 25 == 10:
            yield "DELETE", f"/v1/streams/fan-{turn // 25}", None
        if turn == 20:
            yield "PATCH", "/v1/streams/pump", json.dumps({"rules": {"flow": {"high": 9}}})
        if turn == 36:
            yield "POST", "/v1/incidents/pump/1", json.dumps({"verdict": "real"})
        if turn == 79:
            yield "POST", "/v1/maintenance/pump", json.dumps({"for": "90s"})
        if turn == 70:
            yield "POST", "/v1/streams/pump/accept", None


def test_http_run_with_kills_equals_an_unbroken_one(launcher, serve, tmp_path):
    requests = list(plant_requests())
    with serve(streams=STREAMS, stream_column="unit") as unbroken:
        assert {unbroken.request(*request)[0] for request in requests} == {200}
        expected = outcome(unbroken)
    assert expected["states"]["soft"]["model"]["labels"] > 1000
    assert expected["states"]["pump"]["incidents"] >= 2

    victim = Victim(launcher, tmp_path, streams=STREAMS, stream_column="unit")
    unanswered = list(enumerate(requests))

    def send(count):
        for _ in range(min(count, len(unanswered))):
            key, request = unanswered[0]
            status, answer = victim.request(*request, {"Idempotency-Key": str(key)})
            assert status == 200 or (status, request[0]) == (404, "DELETE"), answer
            del unanswered[0]

    while unanswered:
        victim.live_briefly(lambda: send(6), first=lambda: send(4))
    assert victim.kills >= 40
    with victim.life():
        victim.wait_until_ready()
        assert_same_outcome(victim, expected)


def test_every_acknowledged_row_of_parallel_clients_survives(launcher, tmp_path):
    victim = Victim(launcher, tmp_path)
    acknowledged = dict.fromkeys("abc", 0)

    def check():
        for stream in acknowledged:
            stored = victim.rows(stream)
            # The one request in flight at the kill is stored whole or not at all.
            assert stored - acknowledged[stream] in (0, 3)
            assert victim.post(stream, b"1.5\n")[0] == 200
            acknowledged[stream] = stored + 1

    def send(stream):
        with contextlib.suppress(*BROKEN):
            while victim.post(stream, b"1.5\n2.5\n0.5\n")[0] == 200:
                acknowledged[stream] += 3

    def send_all():
        with ThreadPoolExecutor(len(acknowledged)) as pool:
            list(pool.map(send, acknowledged))

    for _ in range(20):
        victim.live_briefly(send_all, first=check)
    assert min(acknowledged.values()) >= 10


def test_mqtt_run_with_kills_equals_an_unbroken_one(launcher, serve, broker, tmp_path):
    # With no timestamps, a message that is taken twice would be one more row.
    streams = {f"plant/{unit}": readings(1000, unit, step_at=700) for unit in range(3)}
    streams = {name: [row | {"time": None} for row in rows] for name, rows in streams.items()}
    with serve() as unbroken:
        for name, rows in streams.items():
            unbroken.post(name, rows)
        expected = outcome(unbroken)

    victim = Victim(launcher, tmp_path, mqtt=broker.url)
    with victim.life():
        victim.wait_until_ready()
        wait_until(lambda: victim.metric("mqtt_connected"))
    messages = [(name, rows[i]) for i in range(1000) for name, rows in streams.items()]
    for start in range(0, len(messages), 150):
        broker.publish(messages[start : start + 150])
        victim.live_briefly()
    with victim.life():
        victim.wait_until_ready()
        wait_until(lambda: all(victim.rows(name) >= 1000 for name in streams))
        assert_same_outcome(victim, expected)


def test_followed_file_with_kills_equals_an_unbroken_run(launcher, serve, tmp_path):
    rows = readings(3000, step_at=2000)
    lines = ["flow,level,speed", *(f"{r['flow']},{r['level']},{r['speed']}" for r in rows), ""]
    text = "\n".join(lines).encode()
    with serve() as unbroken:
        unbroken.post("pump", text)
        expected = outcome(unbroken)

    path = tmp_path / "pump.csv"
    victim = Victim(launcher, tmp_path, follow=[str(path)])
    for start in range(0, len(text), 3001):
        with path.open("ab") as file:
            file.write(text[start : start + 3001])
        victim.live_briefly()
    with victim.life():
        victim.wait_until_ready()
        wait_until(lambda: victim.rows("pump") >= 3000)
        assert_same_outcome(victim, expected)
