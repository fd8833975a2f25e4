import numpy as np
import pandas as pd
import pytest

from benchmarks.outlier_habits import HABITS, MONDAY, flag_ratios, nightly_job, spikes_flagged
from stream_dre import Monitor, OutlierDetector, checkpoint
from tests.outliers.streams import between, blamed, noise


@pytest.mark.parametrize("is_timed", [True, False])
@pytest.mark.parametrize("habit", HABITS)
def test_habits_stay_within_three_times_the_promised_rate(habit, is_timed):
    during, overall = flag_ratios(HABITS[habit], 5, is_timed, runs=10)
    assert during <= 3 and overall <= 5


@pytest.mark.parametrize("habit", HABITS)
def test_habits_do_not_blind(habit):
    assert spikes_flagged(HABITS[habit], 5, runs=10) >= 0.7


def test_the_nightly_job_is_flagged_in_the_afternoon():
    hours = np.arange(14 * 288) / 12
    values, row = nightly_job(np.random.default_rng(0), hours)[0], 12 * 288 + 14 * 12
    values[row : row + 6] += 60
    outliers = OutlierDetector().update_many(values, MONDAY + 3600 * hours).outliers
    assert row in [outlier.row for outlier in outliers]


def test_times_may_come_by_row_or_by_batch():
    times = pd.date_range("2024-01-01", periods=5 * 288, freq="5min")
    values = nightly_job(np.random.default_rng(0), np.arange(len(times)) / 12)[0]
    detector, scores = OutlierDetector(), []
    for row, time in zip(values, times, strict=True):
        detector.update(row, time=time)
        scores.append(detector.score)
    assert scores == OutlierDetector().update_many(values, times=times).scores.tolist()


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("level", [0, 5, 1e5])
def test_after_a_constant_history_a_larger_move_scores_more(level, width):
    detector = OutlierDetector()
    detector.learn_many(np.full((2000, width), level))
    small, large = (detector.score_one(level + move * np.eye(width)[0]) for move in (1, 1000))
    assert detector.threshold < small < large - 0.9


def test_a_counter_is_judged_by_its_rate_and_may_reset():
    rises = 100 + 5 * noise(4000, 1)
    rises[3500] += 80
    flags = blamed(np.r_[rises[:2500].cumsum(), rises[2500:].cumsum()])
    assert 3500 in flags and not between(flags, 2500, 2510) and len(flags) <= 12


@pytest.mark.parametrize("away", [slice(0, 3000), slice(1000, 3000)], ids=["new", "returning"])
def test_a_channel_warms_up_alone(away):
    values, detector = noise(6000, 4), OutlierDetector()
    values[3002:3100:20, 0] = 7
    values[3300, 3] = 9
    flags = {}
    for row, cells in enumerate(values.tolist()):
        if outlier := detector.update(dict(enumerate(cells[: 3 + (row not in range(6000)[away])]))):
            flags[row] = outlier.channels
        assert detector.warming_up == (row < 99)
    assert all(flags[row] == (0,) for row in range(3002, 3100, 20)) and flags[3300] == (3,)
    assert between(flags, 3000, 6000) <= 15


@pytest.mark.parametrize("method", ["score_one", "learn_one", "score_many", "learn_many"])
def test_a_monitors_detector_refuses_raw_rows_and_is_left_as_it_was(method):
    monitor = Monitor()
    monitor.update_many(np.random.default_rng(0).normal(size=(300, 1)), ("flow",))
    saved, row = checkpoint.dumps(monitor), {"flow": 90.0, "new": 1.0}
    for each in (monitor, checkpoint.loads(saved)):
        with pytest.raises(ValueError, match="cannot take raw rows"):
            getattr(each.outlier_detector, method)(row if "one" in method else pd.DataFrame([row]))
    assert checkpoint.dumps(monitor) == saved


def test_a_monitor_smooths_a_cycles_noise_before_and_after_a_checkpoint():
    rows = np.arange(12_000)
    values = 20 * np.sin(2 * np.pi * rows / 100)[:, None] + noise(12_000, 1)
    monitor, scores = Monitor(), []
    for part in np.split(values, 2):
        scores.append(monitor.update_many(part).outlier_scores)
        monitor = checkpoint.loads(checkpoint.dumps(monitor))
    for part, own_noise in zip(scores, np.split(noise(12_000, 1), 2), strict=True):
        assert np.corrcoef(part[3000:], own_noise[3000:, 0] ** 2)[0, 1] > 0.75
