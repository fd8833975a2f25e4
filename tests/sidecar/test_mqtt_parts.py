import json
import math
import socket

import pytest
from paho.mqtt import client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from stream_dre.readers import Row
from stream_dre.sidecar.sources.mqtt.client import BulkClient
from stream_dre.sidecar.sources.mqtt.joining import Joiner
from stream_dre.sidecar.sources.mqtt.topics import Topics
from tests.sidecar.harness import wait_until


@pytest.mark.parametrize(
    ("pattern", "place"),
    [
        ("#", ("plant/a/pump/flow", None)),
        ("plant/+/{stream}/{channel}", ("pump", "flow")),
        ("plant/{stream}/{stream}/#", ("a/pump", None)),
        ("plant/+/{channel}/{channel}", ("plant/a", "pump.flow")),
        ("$share/group/plant/a/{stream}/{channel}", ("pump", "flow")),
    ],
)
def test_levels_name_streams_and_channels(pattern, place):
    assert Topics(["office/{stream}", pattern]).place("plant/a/pump/flow") == place


@pytest.mark.parametrize("pattern", ["a/#/b", "a+", "a/{machine}", "a/x{stream}", "{channel}", ""])
def test_a_bad_pattern_is_named(pattern):
    with pytest.raises(ValueError, match="topic"):
        Topics([pattern])


@pytest.mark.parametrize("step", [1, 100, 100_000])
@pytest.mark.parametrize("protocol", [paho.MQTTv5, paho.MQTTv311])
def test_packets_that_paho_writes_are_read_however_they_are_cut(protocol, step):
    payloads = [b"", b"1" * 127, b"2" * 128, b"3" * 17_000]
    properties = Properties(PacketTypes.PUBLISH) if protocol == paho.MQTTv5 else None
    if properties:
        properties.UserProperty = "key", "v" * 200
    sender, client = (
        kind(paho.CallbackAPIVersion.VERSION2, protocol=protocol)
        for kind in (paho.Client, BulkClient)
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        sender.connect(*server.getsockname())
        client.connect(*server.getsockname())
        with server.accept()[0] as source, server.accept()[0] as sink:
            source.recv(1000)
            for number, payload in enumerate(payloads):
                sender.publish("é/a", payload, number % 2, properties=properties)
            sender.disconnect()
            data, messages = source.makefile("rb").read()[:-2], []
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            for at in range(0, len(data), step):
                sink.sendall(data[at : at + step])
                assert not client.receive(messages)[0]
            wait_until(lambda: client.receive(messages)[0] or len(messages) == len(payloads))
            client.disconnect()
    ids = [b"", b"\0\2", b"", b"\0\4"]
    assert [each[1:] for each in messages] == list(
        zip(["é/a".encode()] * 4, ids, payloads, strict=True)
    )


def feed(joiner, *parts):
    """The rows that these (channel, value, arrival) finish."""
    rows = []
    for channel, value, now in parts:
        rows += joiner.overdue(now)
        rows += joiner.add(Row("pump", (channel,), [value], math.nan), now)
    return [dict(zip(row.names, row.values, strict=True)) for row in rows]


def test_a_row_ends_at_a_repeat_or_when_it_is_full():
    rows = feed(Joiner({}), ("a", 1, 0), ("b", 2, 0), ("a", 3, 0), ("b", 4, 0), ("b", 5, 0))
    assert rows == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]


def test_a_pause_keeps_rounds_apart_after_a_start_in_the_middle_of_one():
    rows = feed(Joiner({}), ("b", 0, 0), ("a", 1, 1), ("b", 1, 1), ("a", 2, 2), ("b", 2, 2))
    assert rows == [{"b": 0}, {"a": 1, "b": 1}, {"a": 2, "b": 2}]


def test_an_unfinished_row_outlives_the_process():
    first = Joiner({})
    feed(first, ("a", 1, 0))
    second = Joiner(json.loads(json.dumps(first.take_changes())))
    second.resume(100)
    assert feed(second, ("b", 2, 100), ("a", 3, 100)) == [{"a": 1, "b": 2}]
