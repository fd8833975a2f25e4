"""What the container image compiles must be all that a sidecar ever needs."""

import gc
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from numba.core.dispatcher import Dispatcher

from stream_dre.sidecar import Settings, Sidecar
from tests.sidecar.harness import Client, readings


def test_no_kernel_is_compiled_after_the_warm_up():
    command = [sys.executable, "-m", "tests.sidecar.test_warm_up"]
    ended = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (0, "[]\n"), ended.stderr


def compiled():
    kernels = [each for each in gc.get_objects() if type(each).__base__ is Dispatcher]
    return {
        f"{each.__module__}.{each.__name__}{types}" for each in kernels for types in each.signatures
    }


def use(client):
    for width in (1, 3, 70):
        rows = readings(1200, step_at=1000, channels=[*map(str, range(width - 1)), "y"])
        for name in ("plain", "fixed", "soft", "daily"):
            stream = f"{name}{width}"
            client.post(stream, rows[:600] + rows[700:1100])
            for row in rows[1100:1105]:
                client.post(stream, [row | {"y": 500, "zone": "a", "new": 1.5}])
            client.post(stream, [{"time": rows[-1]["time"], "0": 0.5}, {f"word{width}": 1}])
            client.send("POST", f"/v1/incidents/{stream}/1", {"verdict": "normal"})
            client.send("PATCH", f"/v1/streams/{stream}", {"false_alarm_interval": 999})
            client.request("POST", f"/v1/streams/{stream}/accept")
            client.get(f"/stream?name={stream}")
    client.get("/metrics")


if __name__ == "__main__":
    runpy.run_module("stream_dre.sidecar.warm_up", run_name="__main__")
    before = compiled()
    assert before
    streams = {
        "fixed*": {"reference": "fixed"},
        "soft*": {"target": "y"},
        "daily*": {"period": "1d", "method": "kliep"},
    }
    with tempfile.TemporaryDirectory() as folder:
        shutil.unpack_archive(Path(__file__).with_name("state-format-1.zip"), folder)
        settings = Settings(port=0, events=os.devnull, state_dir=folder, streams=streams)
        with Sidecar(settings) as sidecar:
            use(Client(sidecar.url))
    print(sorted(name[:99] for name in compiled() - before))
