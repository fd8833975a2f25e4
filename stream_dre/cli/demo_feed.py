"""`stream-dre demo --serve`: a real stream and a simulated pump, posted to a sidecar."""

import contextlib
import itertools
import json
import math
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stream_dre.readers import read_table
from stream_dre.sidecar import Settings
from stream_dre.sidecar.settings.layers import gather

# Each step is the rows that arrive together: a reading, and any labels for earlier ones.
Steps = Iterator[list[dict[str, float]]]

_ROWS_AT_START = 1200
_ROWS_BETWEEN_FAULTS = 600
_ROWS_BEFORE_THE_FIRST_FAULT = _ROWS_AT_START + 25
_LABEL_DELAY = 30
_ROWS_BETWEEN_LABELS = 3
_SECONDS_OF_PATIENCE = 120

_open = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def feed(url: str, water_flow: Path, rate: float, seconds: float) -> None:
    """Post `rate` rows a second of each stream. With no URL, use or start a local sidecar."""
    settings = gather({}, variables=["port", "token"])
    port, token = settings.port, settings.token
    with contextlib.ExitStack() as stack:
        if not url:
            url = f"http://127.0.0.1:{port}"
            if not (port and _answers(url)):
                url = _start_sidecar(port, token, stack)
        url = url.rstrip("/") if "://" in url else f"http://{url}"
        if urllib.parse.urlsplit(url).scheme not in ("http", "https"):
            raise ValueError(f"the sidecar's address must start with http:// or https://: {url}")
        print(
            f"Feeding water-main and simulated-pump. The pump's bearing is about to wear.\n"
            f"Open {url}/ to see its incident; the metrics are at {url}/metrics",
            file=sys.stderr,
        )
        # A past of some minutes lets the detectors start out ready.
        first = time.time() - _ROWS_AT_START / rate
        streams = {
            "water-main": _replay(water_flow, first, rate),
            "simulated-pump": _pump(first, rate),
        }
        sent, end = 0, math.inf
        while True:
            due = min(int((time.time() - first) * rate), sent + 10_000)
            for name, steps in streams.items():
                if rows := [
                    row for step in itertools.islice(steps, max(0, due - sent)) for row in step
                ]:
                    _post(f"{url}/v1/streams/{name}", rows, token)
            sent = max(sent, due)
            end = min(end, time.monotonic() + seconds)
            if time.monotonic() >= end:
                return
            time.sleep(0.2)


def _answers(url: str) -> bool:
    try:
        with _open(f"{url}/healthz", timeout=2):
            return True
    except OSError:
        return False


def _start_sidecar(port: int, token: str | None, stack: contextlib.ExitStack) -> str:
    from stream_dre.cli.compiling import first_run
    from stream_dre.sidecar import Sidecar

    streams = {"simulated-pump": {"target": "target"}}
    settings = Settings(port=port, token=token, in_memory=True, streams=streams)
    with first_run(has_target=True):
        return stack.enter_context(Sidecar(settings)).url


def _post(url: str, rows: list[dict[str, float]], token: str | None) -> None:
    """Send rows, and wait a while for a sidecar that is starting or busy."""
    body = "".join(json.dumps(row) + "\n" for row in rows).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/x-ndjson"})
    if token:
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    for attempt in range(_SECONDS_OF_PATIENCE):
        try:
            with _open(request, timeout=_SECONDS_OF_PATIENCE):
                return
        except urllib.error.HTTPError as error:
            problem = f"{error.code} {error.read(300).decode(errors='replace').strip()}"
            if error.code not in (429, 503):
                hint = " (set STREAM_DRE_TOKEN)" if error.code == 401 else ""
                raise OSError(f"{url} answered {problem}{hint}") from None
        except OSError as error:
            problem = str(getattr(error, "reason", error))
        if not attempt:
            print(f"Waiting for {url}: {problem}", file=sys.stderr)
        time.sleep(1)
    raise OSError(f"{url} does not take rows: {problem}")


def _replay(path: Path, first: float, rate: float) -> Steps:
    for row, flow in enumerate(itertools.cycle(read_table(path).values[:, 0].tolist())):
        yield [{"time": first + row / rate, "flow": flow}]


def _pump(first: float, rate: float) -> Steps:
    """A pump whose faults come and go in turn, and whose efficiency a lab reports late."""
    rng = np.random.default_rng(0)
    waiting: deque[dict[str, float]] = deque()
    load = 0.0
    for row in itertools.count():
        phase = max(0, 1 + (row - _ROWS_BEFORE_THE_FIRST_FAULT) // _ROWS_BETWEEN_FAULTS)
        worn_bearing, high_demand, fouled = (phase % 6 == turn for turn in (1, 3, 5))
        noise = rng.normal(size=6).tolist()
        load = 0.6 * load + 0.8 * noise[0]
        demand = load + 3 * high_demand
        reading = {
            "time": first + row / rate,
            "flow": 120 + 4 * demand + noise[1],
            "pressure": 3 - 0.1 * demand - 0.9 * fouled + 0.05 * noise[2],
            "current": 11 + 0.5 * demand + 0.2 * noise[3],
            "vibration": 0.2 + 0.15 * worn_bearing + 0.01 * noise[4] + 0.06 * (row % 450 == 449),
        }
        if row % _ROWS_BETWEEN_LABELS == 0:
            efficiency = 70 + 6 * math.tanh(demand / 2) - 5 * fouled + 0.3 * noise[5]
            waiting.append({"time": reading["time"], "target": efficiency})
        is_due = len(waiting) > _LABEL_DELAY // _ROWS_BETWEEN_LABELS
        yield [reading, waiting.popleft()] if is_due else [reading]
