"""A sidecar and a broker as real processes, on free loopback ports."""

import getpass
import http.client
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from urllib.parse import quote

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

# The first start of a test run compiles the kernels.
PATIENCE = 240


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.01)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def readings(count, seed=0, step_at=None, channels=("flow", "level", "speed")):
    """Rows a second apart, as dicts. From `step_at` on, the last channel is higher."""
    values = np.random.default_rng(seed).normal(size=(count, len(channels)))
    if step_at is not None:
        values[step_at:, -1] += 4
    return [
        {"time": 1_700_000_000 + i, **dict(zip(channels, row, strict=True))}
        for i, row in enumerate(values.round(4).tolist())
    ]


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


class Client:
    headers = {}

    def __init__(self, url, token=None):
        self.url = url
        if token:
            self.headers = {"Authorization": f"Bearer {token}"}

    def connect(self):
        return socket.create_connection(("127.0.0.1", int(self.url.rpartition(":")[2])), PATIENCE)

    def send(self, method, path, fields):
        return self.request(method, path, json.dumps(fields))

    def request(self, method, path, body=None, headers=None):
        """The status, and the answer: parsed if it is JSON."""
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=PATIENCE)
        try:
            connection.request(method, path, body, self.headers | (headers or {}))
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        is_json = response.getheader("Content-Type", "").startswith("application/json")
        return response.status, json.loads(text) if is_json else text

    def get(self, path):
        status, answer = self.request("GET", path)
        assert status == 200, answer
        return answer

    def post(self, stream, rows, headers=None):
        path = "/v1/streams" + ("" if stream is None else "/" + quote(stream, safe=""))
        body = rows if isinstance(rows, bytes) else json_lines(rows)
        return self.request("POST", path, body, headers)

    def state(self, stream):
        """The stream's state, which is empty if there is no such stream."""
        status, answer = self.request("GET", "/v1/streams/" + quote(stream, safe=""))
        return answer if status == 200 else {}

    def rows(self, stream):
        return self.state(stream).get("rows", 0)

    def pages(self, stream):
        """The stream's incident and resolved events."""
        events = self.events("stream=" + quote(stream, safe=""))
        return [event for event in events if event["event"] in ("incident", "resolved")]

    def streams(self):
        return [each["stream"] for each in self.get("/v1/streams")["streams"]]

    def events(self, query=""):
        return self.get(f"/v1/events?{query}")["events"]

    def metric(self, name, **labels):
        """The sum of the samples that have these labels, or None if there is none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics"))
            for sample in family.samples
            if sample.name == f"stream_dre_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None


class Served(Client):
    """`stream-dre serve` with these arguments. It is ready on entry, and killed on exit."""

    def __init__(self, *arguments, env=None, token=None, **popen):
        super().__init__("", token)
        env = (env or {}) | ({"STREAM_DRE_TOKEN": token} if token else {})
        command = [sys.executable, "-m", "stream_dre.cli", "serve", "--port", "0"]
        clean = {key: value for key, value in os.environ.items() if "STREAM_DRE" not in key}
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen(
            [*command, *map(str, arguments)], env=clean | env, **pipes | popen
        )
        self.log, self.output = [], []
        self._threads = [
            threading.Thread(target=_gather, args=(pipe, lines), daemon=True)
            for pipe, lines in [(self.process.stderr, self.log), (self.process.stdout, self.output)]
        ]
        for thread in self._threads:
            thread.start()

    def __enter__(self):
        try:
            self.url = self.wait_for_log(r"listening on (\S+)")[1]
            self.wait_for_log(r": ready$")
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *exception):
        self.kill()

    def wait_for_log(self, pattern):
        def found():
            is_alive = self._threads[0].is_alive()
            match = re.search(pattern, "".join(self.log), re.MULTILINE)
            assert match or is_alive, "".join(self.log)
            return match

        return wait_until(found, PATIENCE)

    def kill(self):
        self.process.kill()
        self.wait()

    def stop(self):
        self.process.terminate()
        return self.wait()

    def wait(self):
        """The exit status, once the process has ended."""
        status = self.process.wait(PATIENCE)
        for thread in self._threads:
            thread.join()
        if self.process.stdin:
            self.process.stdin.close()
        return status


def _gather(pipe, lines):
    if pipe:
        with pipe:
            for line in pipe:
                lines.append(line.decode())


class Broker:
    """mosquitto, with these lines added to its settings. It keeps sessions over a restart."""

    def __init__(self, program, folder, *settings):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._command = [program, "-c", str(folder / "mosquitto.conf")]
        lines = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {folder}/",
            "max_queued_messages 0",
            "log_dest none",
            f"listener {self.port} 127.0.0.1",
            *(settings or ["allow_anonymous true"]),
        ]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        self.process = subprocess.Popen(self._command)
        wait_until(self._answers)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def publish(self, messages, qos=1, retain=False, **options):
        """Send (topic, payload) pairs; a dict is sent as JSON. `options` go to paho."""
        from paho.mqtt import publish

        messages = [
            (topic, json.dumps(payload) if isinstance(payload, dict) else payload, qos, retain)
            for topic, payload in messages
        ]
        publish.multiple(messages, "127.0.0.1", self.port, **options)
