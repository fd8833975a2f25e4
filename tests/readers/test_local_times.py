import json

import numpy as np
import pandas as pd
import pytest

from stream_dre.readers import MessageReader, ReadOptions
from tests.readers.reading import Read

SETBACKS = {
    "Europe/Berlin": "2026-10-25 01:00Z",
    "America/New_York": "2026-11-01 06:00Z",
    "Australia/Lord_Howe": "2026-04-04 15:00Z",
}


def around_the_setback(zone, step):
    """The true times, and what a wall clock shows."""
    seconds = (
        pd.Timestamp(SETBACKS[zone]).timestamp() + np.arange(-30_000 // step, 20_000 // step) * step
    )
    local = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone)
    return seconds.tolist(), local.strftime("%Y-%m-%d %H:%M:%S").tolist()


@pytest.mark.parametrize("zone", SETBACKS)
@pytest.mark.parametrize("step", [60, 900, 1800])
@pytest.mark.parametrize("order", [1, -1])
def test_a_repeated_hour_keeps_its_true_times(zone, step, order):
    seconds, clocks = around_the_setback(zone, step)
    text = "time,x\n" + "".join(f"{clock},5\n" for clock in clocks[::order])
    assert Read(text, timezone=zone, step=700).times == seconds[::order]


def test_each_stream_passes_the_hour_by_itself():
    seconds, clocks = around_the_setback("Europe/Berlin", 3600)
    text = "time,tag,value\n" + "".join(f"{clock},{tag},5\n" for clock in clocks for tag in "ab")
    streams = dict(Read(text, timezone="Europe/Berlin").batch.by_stream())
    assert [streams[tag].times.tolist() for tag in "ab"] == [seconds, seconds]


def test_messages_of_one_row_pass_the_hour():
    seconds, clocks = around_the_setback("Europe/Berlin", 600)
    reader, options, rows = MessageReader(), ReadOptions(timezone="Europe/Berlin"), []
    for clock in clocks:
        body = json.dumps({"time": clock, "x": 5}).encode()
        rows += reader.read(body, None, options, "pump").batches
    assert [batch.times.item() for batch in rows] == seconds
