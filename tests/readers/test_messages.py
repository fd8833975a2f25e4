import json
import random
from collections import Counter

import numpy as np
import pytest

from stream_dre.readers import Batch, MessageReader, ReadOptions, Row, parse, stack
from stream_dre.readers.batch import concatenate
from stream_dre.readers.messages import value_in
from tests.readers.reading import columns_of, listed, streams_of


def one_by_one(bodies, reader=None, stream="s"):
    """The first channel's values, and the number of blanked cells."""
    reader, values, blanked = reader or MessageReader(), [], 0
    for body in map(str.encode, map(str, bodies)):
        parsed = reader.read(body, stream=stream)
        values += [batch.values[0, 0] for batch in parsed.batches]
        blanked += parsed.blanked.total()
    return [None if np.isnan(value) else value for value in values], blanked


@pytest.mark.parametrize(
    ("bodies", "expected"),
    [
        ([-200], [-200]),
        ([-200, -200, -200], [-200, -200, -200]),
        ([500, 480, -150, 20, -200], [500, 480, -150, 20, -200]),
        ([2.5, 2.6, -200, 2.4], [2.5, 2.6, None, 2.4]),
        ([-200, 2.5, -200], [-200, 2.5, None]),
        ([-9999, 5, -9990, -9999], [None, 5, -9990, -9999]),
        (['"900"', '"1,200"'], [900, 1200]),
        (["ON", "off", "OPEN", "true"], [1, 0, 1, 1]),
        (["400 ms", "2.4 s"], [400, 2400]),
    ],
)
def test_a_value_sent_alone_is_judged_by_those_before_it(bodies, expected):
    assert one_by_one(bodies) == (expected, expected.count(None))


def test_one_streams_readings_say_nothing_of_anothers():
    reader = MessageReader()
    one_by_one([-190], reader, "cold")
    one_by_one([20], reader, "warm")
    assert [one_by_one([-200], reader, name)[0] for name in ("cold", "warm")] == [[-200], [None]]


CELLS = [None, True, "ON", "ok", "", "NaN", "inf", "7", -9999, 5e-324, 1e308]
TIMES = [None, "2024-01-31T10:00:00.25+01:00", "2024-01-31 10:00", "31/01/2024", 1.7e12, 20240131]


@pytest.mark.parametrize(
    "options",
    [{}, {"stream_column": "unit", "target": "A"}, {"missing": [7], "timezone": "Asia/Tokyo"}],
)
def test_messages_read_together_give_what_they_give_one_by_one(options):
    rng, options = random.Random(0), ReadOptions(**options)
    bodies = []

    def cell(usual, odd):
        return rng.choice(odd) if number and rng.random() < 0.1 else usual

    for number in range(1500):
        record = {
            "time": cell(1_700_000_000 + number, TIMES),
            "unit": rng.choice(["p", "q"]),
            "a": cell(rng.gauss(0, 9), CELLS),
            "b": {"c": cell(rng.randrange(9), CELLS), "id": 4},
            "mode": cell(rng.choice(["idle", "busy"]), [None, "", " x "]),
        }
        bodies.append(json.dumps(record).encode())
    together, alone = MessageReader(), MessageReader()
    groups = [bodies[:1], *(bodies[at : at + 7] for at in range(1, len(bodies), 7))]
    got = [piece for group in groups for piece in together.read_many(group, options, "s")]
    expected = [alone.read(body, None, options, "s") for body in bodies]
    assert len(got) == len(groups)
    assert summary_of(got) == summary_of(expected)


def summary_of(pieces):
    batch = concatenate([batch for piece in pieces for batch in piece.batches])
    streams = {
        name: (columns_of(part), part.texts(), listed(part.times))
        for name, part in batch.by_stream()
    }
    return streams, sum((piece.blanked + piece.rejected for piece in pieces), Counter())


def test_points_read_together_are_judged_by_their_own_series():
    reader = MessageReader()
    reader.read(b"cold x=-190", stream="s")
    reader.read(b"warm x=20", stream="s")
    pieces = reader.read_many([b"cold x=-200"] * 2 + [b"warm x=-200"] * 2, stream="s")
    found = streams_of([batch for piece in pieces for batch in piece.batches])
    assert found == {"cold": {"x": [-200, -200]}, "warm": {"x": [None, None]}}


def test_messages_of_any_kind_keep_their_order_and_a_bad_one_harms_no_other():
    refused = b'{"status": "error", "errorType": "bad_data"}'
    bodies = [
        b'{"value": 1}',
        refused,
        b"2",
        b"value\n3\n4\n",
        b"{",
        b'[{"value": 5}]',
        b"m value=6",
    ]
    pieces = list(MessageReader().read_many(bodies, stream="s"))
    found = streams_of([batch for piece in pieces for batch in piece.batches])
    assert found == {None: {"value": [1, 2, 3, 4, 5]}, "m": {"value": [6]}}
    assert sum(piece.rejected.total() for piece in pieces) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_value_is_read_as_its_channels(encoding):
    record = value_in("21.5 °C".encode(encoding), "heat", ReadOptions())
    (batch,) = MessageReader().read_values([record], ReadOptions(), "s").batches
    assert (columns_of(batch), batch.units) == ({"heat": [21.5]}, {"heat": "°C"})


def test_a_key_that_starts_as_null_may_yet_be_the_time():
    reader = MessageReader()
    reader.read(b'{"when": null, "x": 1}', stream="s")
    (batch,) = reader.read(b'{"when": "2023-11-14T22:13:20Z", "x": 2}', stream="s").batches
    assert batch.times.tolist() == [1_700_000_000]


def test_stacking_keeps_each_streams_order():
    rng, items, expected = random.Random(1), [], {}
    for number in range(300):
        stream, names = rng.choice("pqrs"), (rng.choice("aab"),)
        batch = Batch(names, np.array([[float(number)]]), streams=[stream])
        items.append(batch if number % 50 == 7 else Row(stream, names, [number], np.nan))
        expected.setdefault(stream, []).append(number)
    batches, found = stack(items), {}
    for batch in batches:
        for stream, part in batch.by_stream():
            found.setdefault(stream, []).extend(part.values.ravel())
    assert found == expected and len(batches) < 100


DEVICES = {
    "plug's energy": (
        {"Time": "2024-01-14T18:03:15", "ENERGY": {
            "TotalStartTime": "2023-01-14T18:02:42", "Yesterday": 1.5, "Today": 0.5,
            "Power": 61}},
        ["ENERGY.Today", "ENERGY.Power"],
    ),
    "plug's state": (
        {"Time": "2024-01-14T18:03:15", "Uptime": "0T00:03:14", "UptimeSec": 194, "Heap": 25,
         "SleepMode": "Dynamic", "Sleep": 50, "LoadAvg": 19, "MqttCount": 1, "POWER": "ON",
         "Wifi": {"AP": 1, "SSId": "home", "Channel": 11, "RSSI": 60, "Signal": -70}},
        ["POWER"],
    ),
    "relay": (
        {"id": 0, "output": True, "apower": 11.5, "counts": {"on_rst_ts": 0},
         "aenergy": {"total": 15.5, "minute_ts": 1788945240}},
        ["output", "apower", "aenergy.total"],
    ),
    "relay's notice": (
        {"params": {"ts": 1788945292.88, "switch:0": {"id": 0, "apower": 11.5}}},
        ["params.switch:0.apower"],
    ),
    "relay's system": (
        {"mac": "A8032ABE54DC", "restart_required": False, "time": "16:06", "unixtime": 1654694407,
         "uptime": 2339, "ram_free": 146012, "fs_size": 458752, "cfg_rev": 10, "kvs_rev": 27},
        [],
    ),
    "radio sensor": (
        {"battery": 100, "contact": True, "linkquality": 176, "last_seen": 1589452311698,
         "update": {"installed_version": 286856468, "latest_version": 286856468, "state": "idle"}},
        ["battery", "contact"],
    ),
    "server": ({"heap": 5, "load_avg": 0.5, "version": 3}, ["heap", "load_avg"]),
    "survey of a signal": ({"time": 1_700_000_000, "rssi": -70}, ["rssi"]),
}  # fmt: skip


@pytest.mark.parametrize("device", DEVICES)
def test_only_a_devices_measurements_are_watched(device):
    message, channels = DEVICES[device]
    parsed = parse(json.dumps(message).encode())
    assert list(streams_of(parsed.batches).get(None, [])) == channels
    assert not parsed.rejected and not parsed.blanked


def test_housekeeping_can_be_asked_for():
    body = json.dumps(DEVICES["radio sensor"][0]).encode()
    (batch,) = parse(body, options=ReadOptions(columns=["link*"])).batches
    assert batch.names == ("linkquality",)
