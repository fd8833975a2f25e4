"""An incident that has just opened, read from the kernel's records."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from stream_dre._times import known
from stream_dre.conditioning.conditioner import Conditioner
from stream_dre.conditioning.kernels.planes import VALUE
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
    bands = _bands(watches, memory.channels, [lead, *others][:MOST_NAMED], names)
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


def _bands(
    watches: Any, channels: Any, positions: list[int], names: Sequence[Hashable]
) -> dict[Hashable, Band]:
    """The readings that stood out, which need not be the latest."""
    rules, sighted = watches["rule"], watches["sighting"]["band"]
    bands = np.where((rules <= state.LIMIT)[:, None], sighted, channels["band"])
    np.copyto(bands[:, VALUE], math.nan, where=rules == state.ABSENT)
    np.copyto(bands[:, VALUE], watches["blip"]["value"], where=rules == state.BLIP)
    return {names[position]: Band(*bands[position].tolist()) for position in positions}
