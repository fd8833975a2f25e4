import json
import math

import pytest

from stream_dre.readers import Row
from stream_dre.sidecar.sources.mqtt.joining import Joiner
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
