import numpy as np
import pytest

from stream_dre.monitor import Tally


@pytest.mark.parametrize(
    ("arrivals", "limit"),
    [
        (range(1, 1000), 300),
        ([1, 3601, 7201], 3 * 3600),
        ([1, 2, 3, 901, 902, 903, 1803, 1804], 3 * 898),
        ([*range(1, 100), 86_400, 86_401], 300),
        ([1], np.inf),
        ([1, 9, 4000, 4004, 4900, 4950, 30_000, 30_010], np.inf),
        ([1, 5000, *range(5001, 20_000, 10), 30_000], 300),
        ([1, 3601, *range(7201, 20_000, 10)], 300),
    ],
)
def test_the_silence_limit_follows_the_rhythm_but_not_an_outage(arrivals, limit):
    tally = Tally()
    for now in arrivals:
        tally.count_samples(1, now)
    assert tally.silence_limit == limit


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.1])
def test_chance_flags_make_no_burst_and_a_run_does(rate):
    tally = Tally()
    for row in np.flatnonzero(np.random.default_rng(0).random(1_000_000) < rate).tolist():
        tally.count_outlier(row, rate, now=1.0)
    assert not tally.last_burst_at
    for row in range(1_000_000, 1_000_000 + 7 + int(700 * rate)):
        tally.count_outlier(row, rate, now=2.0)
    assert tally.last_burst_at == 2.0
