"""Small fleets. Noise is bounded, so that only the faults put in give incidents."""

import time

import numpy as np
import pandas as pd

START, STEP = 1_767_571_200.0, 60.0
FAULT = 900


def healthy(names, rows=1000, start=START, seed=0):
    rng, times = np.random.default_rng(seed), start + STEP * np.arange(rows)
    return {
        name: pd.DataFrame(rng.uniform((95, 38), (105, 42), (rows, 2)), times, ["p99_ms", "cpu"])
        for name in names
    }


def outage(hosts=5, rows=1000, start=START):
    """The store is slow for 20 rows, and from one row later the hosts are slower still."""
    fleet = healthy(["store", *(f"web-{number}" for number in range(hosts))], rows, start)
    for name, table in fleet.items():
        table.iloc[FAULT + (name != "store") : FAULT + 20, 0] += 900 if name == "store" else 2000
    return fleet


def as_csv(fleet, rows=slice(None)):
    tables = {name: table.iloc[rows] for name, table in fleet.items()}
    long = pd.concat(tables, names=["host", "time"]).reset_index()
    return long.sort_values("time", kind="stable").to_csv(index=False).encode()


def with_odd_member(names):
    """The last is slow from FAULT on, by less than the spikes that all have."""
    fleet = healthy(names, rows=1200)
    for rows in fleet.values():
        rows.iloc[::41, 0] += 90
    fleet[names[-1]].iloc[FAULT + 1 : FAULT + 150, 0] += 70
    return fleet


def live_outage(hosts=5):
    """It began three rows ago."""
    return outage(hosts, start=time.time() // 1 - STEP * (FAULT + 3))
