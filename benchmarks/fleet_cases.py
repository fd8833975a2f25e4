"""Fleets to measure on: a real shop, and generated hosts. A fleet maps names to DataFrames."""

from typing import NamedTuple

import numpy as np
import pandas as pd

STEP = 300.0
DAY = 288  # rows
START = 1_767_571_200.0  # a Monday
HOSTS = 30


class Fault(NamedTuple):
    origin: str
    fleet: dict[str, pd.DataFrame]


def shop(data):
    """The healthy days, each fault's rows to follow them, and who calls whom."""
    healthy = pd.read_csv(data / "shop/healthy.csv.gz")
    table = pd.read_csv(data / "shop/faults.csv.gz")
    table["row"] += healthy["row"].max() + 1
    faults = [
        Fault(rows["origin"].iloc[0], _by_service(rows.drop(columns=["fault", "origin"])))
        for _, rows in table.groupby("fault")
    ]
    calls = list(pd.read_csv(data / "shop/calls.csv").itertuples(index=False, name=None))
    return _by_service(healthy), faults, calls


def _by_service(table):
    table = table.set_index(START + STEP * table["row"]).drop(columns="row")
    return {name: rows.drop(columns="service") for name, rows in table.groupby("service")}


def hosts(rng, days=28):
    """Web hosts and a store, which share a load with daily and weekly waves."""
    rows = np.arange(days * DAY)
    waves = 0.4 * np.sin(2 * np.pi * rows / DAY) + 0.15 * np.sin(2 * np.pi * rows / (7 * DAY))
    load = (1 + waves) * np.exp(rng.normal(0, 0.02, len(rows)))

    def host(requests, latency):
        served = rng.poisson(requests * load)
        tails = 1 + 0.04 * rng.standard_t(3, len(rows))
        columns = {
            "requests": served,
            "errors": rng.poisson(0.002 * served),
            "cpu": 10 + 35 * served / requests + rng.normal(0, 1.5, len(rows)),
            "p99_ms": latency * (0.8 + 0.2 * load) * np.maximum(tails, 0.1),
        }
        return pd.DataFrame(columns, START + STEP * rows, dtype=float)

    fleet = {f"web-{number:02}": host(1000, 200) for number in range(HOSTS)}
    return fleet | {"store": host(30_000, 100)}


def with_outage(fleet, row):
    """The store is slow for 45 minutes, and the hosts suffer from one row later."""
    fleet = {name: rows.copy() for name, rows in fleet.items()}
    for name, rows in fleet.items():
        if name == "store":
            _scale(rows, row, row + 9, p99_ms=40)
        else:
            _scale(rows, row + 1, row + 10, p99_ms=8, errors=200)
    return fleet


def with_odd_host(fleet, row):
    odd = fleet["web-07"].copy()
    _scale(odd, row, row + DAY, p99_ms=1.5, cpu=1.25)
    return fleet | {"web-07": odd}


def with_deploys(fleet, first_row, bad_row=None):
    """Every host gets a new name each second day. The deploy at `bad_row` triples latency."""
    deployed = {"store": fleet["store"]}
    cuts = [0, *range(first_row, len(fleet["store"]), 2 * DAY), None]
    for name in fleet.keys() - {"store"}:
        for release, (start, stop) in enumerate(zip(cuts, cuts[1:], strict=False)):
            rows = deployed[f"{name}-r{release}"] = fleet[name].iloc[start:stop].copy()
            if start == bad_row:
                _scale(rows, 0, None, p99_ms=3)
    return dict(sorted(deployed.items()))


def _scale(rows, start, stop, **factors):
    for column, factor in factors.items():
        rows.iloc[start:stop, rows.columns.get_loc(column)] *= factor
