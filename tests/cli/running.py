"""Running the command, and the files to run it on."""

import contextlib
import io
import json
import sys

import numpy as np
import pandas as pd

from stream_dre.cli import main
from stream_dre.cli.serve import serve
from stream_dre.sidecar.settings.groups import FIELDS
from stream_dre.sidecar.settings.layers import gather

COMMAND = [sys.executable, "-m", "stream_dre.cli"]
STEP = 700


def pump(seed=0, rows=1000):
    """Three noisy channels. The pressure steps up at row STEP, and the flow spikes at row 400."""
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 3)).round(4))
    frame.columns = ["flow", "pressure", "heat"]
    frame.loc[STEP:, "pressure"] += 4
    frame.loc[400, "flow"] = 30
    frame.insert(0, "time", pd.date_range("2024-05-01", periods=rows, freq="s"))
    return frame


def bearing(rows=3000):
    """Ten days of two channels, of which the bearing is hot for rows 2000 to 2099."""
    values = np.random.default_rng(0).normal((60, 120), (0.5, 2), (rows, 2)).round(3)
    values[2000:2100, 0] += 35
    times = pd.date_range("2024-05-01", periods=rows, freq="5min", name="time")
    return pd.DataFrame(values, times, ["bearing", "flow"])


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


def run(*arguments):
    """The exit status, standard output and standard error."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main(list(map(str, arguments)))
    return status, out.getvalue(), err.getvalue()


def settings_of(*arguments):
    """The settings that `serve` would run with."""
    flags = serve.make_context("serve", list(arguments)).params
    config, _ = flags.pop("config"), flags.pop("test_notify")
    return gather(flags, config, variables=FIELDS)


def scan(*arguments):
    status, out, err = run("scan", "--json", *arguments)
    assert status == 0, err
    return [json.loads(line) for line in out.splitlines()]


def of_kind(kind, records):
    return [record for record in records if record["event"] == kind]
