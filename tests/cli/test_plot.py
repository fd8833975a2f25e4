import numpy as np
import pytest

from stream_dre.monitor import Event, Report
from stream_dre.plot import MAX_PANELS, Trace


def add(trace, names, values, events=()):
    trace.add(names, values, None, Report(list(events), np.zeros((len(values), 3)), False))


@pytest.mark.parametrize("size", [333, 30_000])
def test_a_long_stream_keeps_every_extreme_in_bounded_space(size):
    values = np.random.default_rng(0).normal(size=(20_000, 1))
    trace = Trace()
    for at in range(0, len(values), size):
        add(trace, ("a",), values[at : at + size])
    rows, lows, highs = trace.envelope("a")
    np.testing.assert_array_equal(rows, np.arange(0, 20_000, 16))
    np.testing.assert_array_equal(lows, values.reshape(-1, 16).min(axis=1))
    np.testing.assert_array_equal(highs, values.reshape(-1, 16).max(axis=1))


def test_a_late_channel_is_blank_before_it_came():
    trace = Trace()
    add(trace, ("a",), np.array([[1.0]]))
    add(trace, ("b", "a"), np.array([[2.0, np.inf]]))
    np.testing.assert_array_equal(trace.envelope("a")[2], [1, np.nan])
    np.testing.assert_array_equal(trace.envelope("b")[2], [np.nan, 2])


@pytest.mark.filterwarnings("error")
def test_a_wide_stream_shows_the_channels_that_moved_with_names_as_text(tmp_path):
    names = [f"channel {n}" for n in range(30)] + [r"$\bad{$ 温度"]
    values = np.random.default_rng(0).normal(size=(50, len(names)))
    values[:, 0], values[:, 1] = np.nan, 7
    trace = Trace()
    add(trace, names, values, [Event("change", 30, None, 2.0, (names[-1],), 25, None, 1.0, (1.0,))])
    trace.draw(tmp_path / "wide.svg", "wide", (1.0, 3.0))
    picture = (tmp_path / "wide.svg").read_text(encoding="utf-8")
    assert names[-1] in picture and picture.count("<!-- channel ") == MAX_PANELS - 1
