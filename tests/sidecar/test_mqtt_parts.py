import json
import math

import pytest
from paho.mqtt.client import MQTTMessage

from stream_dre.readers import Row
from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.settings import Settings
from stream_dre.sidecar.sources.mqtt.joining import Joiner
from stream_dre.sidecar.sources.mqtt.messages import MessageRows
from stream_dre.sidecar.sources.mqtt.topics import Topics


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


@pytest.mark.parametrize("together", [1, 5, 100])
def test_values_keep_their_rows_however_many_are_read_together(together):
    sent = [("a", "1"), ("b", "10 ms"), ("a", "2"), ("b", "20 ms"), ("a", "3"), ("b", "30 ms")]
    sent += [("a", "ERR"), ("b", "40 ms"), ("a", "5"), ("b", "0.05 s"), ("a", "6"), ("b", "60 ms")]
    messages = []
    for channel, payload in sent:
        messages.append(MQTTMessage(topic=f"pump/{channel}".encode()))
        messages[-1].payload = payload.encode()
    rows = MessageRows(Dispatcher(Settings(), None), Topics(["{stream}/{channel}"]))
    records = [rows.record(messages[at : at + together], 0.0) for at in range(0, 12, together)]
    found = [row for each in records for batch in each.batches for row in batch.values.tolist()]
    assert found == [[1, 10], [2, 20], [3, 30], [5, 40], [6, 50]]
    assert [fault for each in records for fault in each.rejected] == [("pump", "no_reading", 1)]
