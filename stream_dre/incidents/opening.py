"""An incident that has just opened, read from the kernel's records."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from stream_dre._times import known
from stream_dre.conditioning.conditioner import Conditioner
from stream_dre.incidents.events import Band, Incident
from stream_dre.incidents.kernels import state
from stream_dre.incidents.sentences import Subject, run_length, summarise

MOST_NAMED = 16  # channels in an event


def read_incident(
    group: Any,
    place: tuple[int, float | None],
    memory: Conditioner,
    watches: Any,
    rules: Any,
    names: Sequence[Hashable],
    units: Mapping[Hashable, str],
) -> Incident:
    members = np.flatnonzero(watches["incident"] == group["number"])
    evidence = np.maximum(watches["short"], watches["long"]) + (watches["rule"] > 0)
    evidence += watches["blip"]["size"] * (watches["rule"] == state.BLIP)
    lead, *others = members[np.argsort(-evidence[members], kind="stable")].tolist()
    bands = {
        names[position]: _band(watches[position], memory.channels[position])
        for position in [lead, *others][:MOST_NAMED]
    }
    name, watch, channel = names[lead], watches[lead], memory.channels[lead]
    clock = memory.stream["clock"][0]
    step = float(clock["step"]) if clock["timed"] else None
    partner = names[channel["modes"]["partner"]]
    unit = units.get(name, "")
    subject = Subject(name, bands[name], unit, channel, watch, rules[lead], partner, step)
    summary = summarise(subject, [names[position] for position in others])

    row, time = place
    started = int(watch["episode"]["row"]), known(watch["episode"]["time"])
    if rows := run_length(channel, watch["rule"]):
        started = max(row - rows + 1, 0), None if time is None else time - (rows - 1) * (step or 0)
    number, severity = int(group["number"]), float(group["severity"])
    return Incident(number, row, time, *started, severity, tuple(bands), bands, summary)


def _band(watch: Any, channel: Any) -> Band:
    """The reading that stood out, which need not be the latest."""
    if watch["rule"] <= state.LIMIT:
        return Band(*watch["sighting"]["band"].tolist())
    band = Band(*channel["band"].tolist())
    values = {state.ABSENT: math.nan, state.BLIP: float(watch["blip"]["value"])}
    return band._replace(value=values.get(int(watch["rule"]), band.value))
