"""Prometheus and VictoriaMetrics with histories, a node exporter, and a scripted stand-in."""

import contextlib
import json
import subprocess
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import requests
import yaml

from stream_dre.readers.prometheus.client import Server
from stream_dre.readers.prometheus.history import History
from tests.sidecar.harness import free_port, wait_until


def backfill(promtool, folder, series):
    """Write blocks into the folder from {series name: (times, values)}."""
    lines = [
        f"{name} {value} {time}\n"
        for name, (times, values) in series.items()
        for time, value in zip(times.tolist(), values.tolist(), strict=True)
    ]
    path = folder / "history.txt"
    path.write_text("".join(lines) + "# EOF\n")
    command = [promtool, "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=486h"]
    subprocess.run([*command, path, folder / "series"], check=True, capture_output=True)


@contextlib.contextmanager
def running(command, address, ready="/-/ready", flags=()):
    def is_ready():
        assert process.poll() is None, f"{command[0]} did not start"
        with contextlib.suppress(OSError), urllib.request.urlopen(f"http://{address}{ready}"):
            return True

    flags = flags or [f"--web.listen-address={address}", "--log.level=error"]
    with subprocess.Popen([*command, *flags]) as process:
        try:
            wait_until(is_ready)
            yield address
        finally:
            process.kill()


def prometheus(program, folder, *flags, address=None, **settings):
    path = folder / "prometheus.yml"
    every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    path.write_text(yaml.safe_dump({"global": every, **settings}))
    command = [program, f"--config.file={path}", f"--storage.tsdb.path={folder / 'series'}", *flags]
    return running(command, address or f"127.0.0.1:{free_port()}")


def node_exporter(program, folder):
    """It gives the kernel's counters, and the metrics in the folder's .prom files."""
    collectors = [f"--collector.{name}" for name in ("disable-defaults", "stat", "textfile")]
    command = [program, *collectors, f"--collector.textfile.directory={folder}"]
    return running(command, f"127.0.0.1:{free_port()}", "/")


@contextlib.contextmanager
def victoria_metrics(program, folder, series, *flags):
    """Its address, once it holds {series name: (times, values)}."""
    address = f"127.0.0.1:{free_port()}"
    url = f"http://{address}"
    own = [f"-httpListenAddr={address}", f"-storageDataPath={folder}", "-loggerLevel=FATAL"]
    lines = [
        f"{name} {value} {1000 * at:.0f}\n"
        for name, (times, values) in series.items()
        for at, value in zip(times.tolist(), values.tolist(), strict=True)
    ]

    def holds_all():
        requests.get(f"{url}/internal/force_flush")
        form = {"format": "prometheus", "match[]": '{__name__!=""}', "end": time.time() + 86_400}
        return requests.get(f"{url}/api/v1/export", form).text.count("\n") == len(lines)

    with running([program, *flags], address, "/health", own):
        requests.post(f"{url}/api/v1/import/prometheus", "".join(lines)).raise_for_status()
        wait_until(holds_all)
        yield url


def job(name, target):
    return {"job_name": name, "static_configs": [{"targets": [target]}]}


def streams_of(url, *queries):
    parts = {}
    for piece in History(Server(url), queries):
        for batch in piece.batches:
            for name, part in batch.by_stream():
                parts.setdefault(name, []).append(np.column_stack([part.times, part.values]))
    return {name: np.vstack(own) for name, own in parts.items()}


def matrix(form, *labels, value=lambda time: time % 997):
    """The answer to a range query, with a series for each of the label sets."""
    start, end, step = (float(form[key]) for key in ("start", "end", "step"))
    points = [[time, str(value(time))] for time in np.arange(start, end + 0.5, step).tolist()]
    result = [{"metric": own, "values": points} for own in labels]
    return {"status": "success", "data": {"resultType": "matrix", "result": result}}


def failure(kind, text):
    return {"status": "error", "errorType": kind, "error": text}


@contextlib.contextmanager
def scripted(answer, tls=None):
    """A server's address and requests. `answer(form)` gives a body or (status, body, headers)."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            form = dict(parse_qsl(sent or urlsplit(self.path).query))
            requests.append({"path": urlsplit(self.path).path, "headers": self.headers, **form})
            reply = answer(form)
            status, body, headers = reply if isinstance(reply, tuple) else (200, reply, {})
            self.send_response_only(status)
            for name, text in headers.items():
                self.send_header(name, text)
            with contextlib.suppress(OSError):  # The client may have given up.
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
