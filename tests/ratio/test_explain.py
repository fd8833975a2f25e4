import json

import numpy as np
import pandas as pd
import pytest

from stream_dre.ratio import explain_change


@pytest.fixture
def states():
    return np.random.default_rng(0).normal(size=(2, 200, 12))


def test_a_shift_is_not_blamed_on_a_correlated_channel(states):
    states[:, :, 1] = states[:, :, 0] + 0.3 * states[:, :, 1]
    states[1, :, 0] += 2
    explanation = explain_change(*states)
    assert explanation.channels[0] == 0
    assert explanation.shares[0] > 0.8


def test_a_flipped_correlation_gives_its_two_channels(states):
    states[:, :, 7] = 0.5 * states[:, :, 7] + states[:, :, 2] * [[1], [-1]]
    explanation = explain_change(*(pd.DataFrame(rows).add_prefix("c") for rows in states))
    assert sorted(explanation.channels) == ["c2", "c7"]
    assert abs(explanation.directions) == pytest.approx(0.71, abs=0.2)


def test_typical_rows_come_from_the_heart_of_the_new_state(states):
    before, after = states
    after[60:, 4] += 5
    after[100, 4] = 1e12
    explanation = explain_change(before, after)
    assert after[list(explanation.typical_rows), 4] == pytest.approx(5, abs=0.6)
    assert 0.4 < explanation.divergence < 0.7


def test_gaps_and_dead_channels_are_tolerated(states):
    before, after = states
    after[:, 3] += 4
    after[::2, 3], before[:, 0], before[0, 5] = np.nan, np.nan, np.inf
    explanation = explain_change(before, after, list("abcdefghijkl"))
    report = json.loads(json.dumps(explanation.to_dict(first_row=1000), allow_nan=False))
    assert report["channels"][0] == "d"
    assert all(row > 1000 and row % 2 for row in report["typical_rows"])
    assert "+1.00 d" in explanation.describe()


def test_without_a_change_it_finds_little(states):
    assert explain_change(*states).divergence < 0.1


def test_it_needs_readings_and_a_name_for_each_column(states):
    with pytest.raises(ValueError, match="after cannot .* minimum of 10"):
        explain_change(states[0], states[1, :9])
    with pytest.raises(ValueError, match="no channel has readings"):
        explain_change(states[0], states[1] * np.nan)
    with pytest.raises(ValueError, match="1 names for 12 columns"):
        explain_change(*states, ["a"])
