"""Prometheus and Alertmanager on loopback, with the stack's own settings, and a pager."""

import contextlib
import json
import subprocess
import threading
import time
import urllib.parse
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

import yaml

from tests.grafana.files import FOLDER, read
from tests.sidecar.harness import free_port, wait_until


@contextlib.contextmanager
def pager():
    """A webhook's address, and the list of the alerts that it is sent."""
    alerts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            alerts.extend(
                json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"]
            )
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", alerts
        finally:
            server.shutdown()


def alertmanager(program, folder, webhook):
    settings = read("stack/alertmanager.yml")
    settings["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    settings["receivers"][0]["webhook_configs"] = [{"url": webhook}]
    flags = [f"--storage.path={folder / 'alerts'}", "--cluster.listen-address="]
    return _running(program, folder / "alertmanager.yml", settings, flags)


def prometheus(program, folder, targets, alertmanager_address):
    settings = read("stack/prometheus.yml")
    (folder / "token").write_text("sesame")
    settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    settings["rule_files"] = [str(FOLDER / name) for name in settings["rule_files"]]
    settings["scrape_configs"][0]["static_configs"] = [{"targets": targets}]
    settings["alerting"]["alertmanagers"] = [
        {"static_configs": [{"targets": [alertmanager_address]}]}
    ]
    flags = [f"--storage.tsdb.path={folder / 'series'}", "--rules.alert.resend-delay=1s"]
    return _running(program, folder / "prometheus.yml", settings, flags)


def query(address, expr, over_time=False):
    """The series that an instant query returns, or a range query over the last minute."""
    now = time.time()
    path = "query_range" if over_time else "query"
    form = urllib.parse.urlencode({"query": expr, "start": now - 60, "end": now, "step": 1})
    with urllib.request.urlopen(f"http://{address}/api/v1/{path}", form.encode()) as answer:
        return json.load(answer)["data"]["result"]


@contextlib.contextmanager
def _running(program, path, settings, flags):
    address = f"127.0.0.1:{free_port()}"
    path.write_text(yaml.safe_dump(settings))
    command = [program, f"--config.file={path}", f"--web.listen-address={address}", *flags]

    def is_ready():
        assert process.poll() is None, f"{program} did not start"
        with contextlib.suppress(OSError), urllib.request.urlopen(f"http://{address}/-/ready"):
            return True

    with subprocess.Popen([*command, "--log.level=warn"]) as process:
        try:
            wait_until(is_ready)
            yield address
        finally:
            process.kill()
