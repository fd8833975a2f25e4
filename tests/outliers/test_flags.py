import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.outlier_rates import on_waves
from benchmarks.streams import MORE_QUIET, QUIET
from stream_dre import OutlierDetector
from tests.outliers.streams import between, blamed, noise, wandering

methods = pytest.mark.parametrize("method", ["ulsif", "kliep"])
HARDER = ["low-pass filtered (4)", "rare counts, mean 0.03 (4)", "random walk (4)", "Cauchy (2)"]


@methods
@pytest.mark.parametrize("name", [*QUIET, *HARDER])
def test_clean_rows_are_flagged_at_the_stated_rate(name, method):
    values = (QUIET | MORE_QUIET)[name](np.random.default_rng(1), 63_000)
    assert 30 <= between(blamed(values, method=method), 3000, 63_000) <= 120


@pytest.mark.parametrize(
    ("period", "amplitude", "is_timed"), [(288, 3, False), (24, 30, True), (700, 10, False)]
)
def test_a_wave_hides_no_spikes_of_five_deviations(period, amplitude, is_timed):
    hits, clean_flags_over_promised = on_waves(period, amplitude, is_timed, runs=8)
    assert hits > 0.65 and clean_flags_over_promised < 1.2


@pytest.mark.parametrize("rate", [0.05, 0.01, 0.0001])
def test_other_rates_hold(rate):
    rows = 3000 + int(40 / rate) + 20_000
    share = between(blamed(noise(rows, 3), false_flag_rate=rate), 3000, rows) / (rows - 3000)
    assert rate / 2 < share < 2 * rate


@pytest.mark.parametrize("name", ["Gaussian (1)", "Student's t (8)", "AR(0.99) (4)"])
def test_a_score_means_the_same_on_every_stream(name):
    scores = OutlierDetector().update_many(QUIET[name](np.random.default_rng(2), 30_000)).scores
    for score in (0.3, 1, 2):
        assert (scores[3000:] > score).mean() == pytest.approx(10**-score, rel=0.25)


@methods
@pytest.mark.parametrize("width", [1, 8, 100, 700])
def test_a_spike_is_blamed_on_its_channel(width, method):
    values = noise(1500, width)
    values[1200, width - 1] = 9
    assert blamed(values, method=method)[1200] == (width - 1,)


def test_two_channels_are_ranked():
    values = noise(1500, 8)
    values[1200, [2, 5]] = 9, -14
    assert blamed(values)[1200] == (5, 2)


def test_a_broken_relation_is_flagged_though_each_value_is_ordinary():
    values = noise(2000, 4)
    values[:, 1] = values[:, 0] + 0.05 * values[:, 1]
    values[1500, :2] = 1, -1
    assert blamed(values)[1500][0] in (0, 1)


def test_the_empty_middle_of_a_ring_is_flagged():
    values = noise(3000, 2)
    values = values / np.hypot(*values.T)[:, None] + 0.03 * noise(3000, 2, seed=1)
    values[2500] = 0
    assert 2500 in blamed(values)


def test_a_row_is_judged_by_its_context_and_leaves_no_echo():
    values = wandering(3000, 3)
    row = 2000 + np.argmax(values[2000:, 1])
    values[row, 1] -= 9
    assert abs(values[row, 1]) < 2 * values[:, 1].std()
    flags = blamed(values)
    assert flags[row] == (1,)
    assert not between(flags, row + 1, row + 10)


@pytest.mark.parametrize("make", [noise, wandering])
@pytest.mark.parametrize("width", [1, 8])
@pytest.mark.parametrize("step", [10, 1e9])
def test_a_lasting_level_stops_being_an_outlier(make, width, step):
    values = make(3000, width)
    values[2000:, 0] += step
    values[2120, 0] += 10
    flags = blamed(values)
    assert flags[2000] == flags[2120] == (0,)
    assert between(flags, 2020, 3000) <= 8


def test_a_lasting_rise_in_noise_stops_being_flagged():
    values = noise(4000, 2)
    values[2000:] *= 30
    flags = blamed(values)
    assert between(flags, 2000, 2010) >= 8
    assert between(flags, 2300, 4000) <= 15


def test_accept_ends_the_wait_after_a_moderate_change():
    values = noise(4000, 2) * np.repeat([1, 2], 2000)[:, None]
    detector = OutlierDetector()
    detector.learn_many(values[:2100])
    detector.accept()
    detector.learn_many(values[2100:2400])
    assert len(detector.update_many(values[2400:]).outliers) <= 10
    assert between(blamed(values), 2400, 4000) > 30


@pytest.mark.parametrize("make", [noise, wandering])
@pytest.mark.parametrize("first", [10, 1e12])
@pytest.mark.parametrize("wait", [2, 5, 40])
def test_a_second_anomaly_is_still_seen(make, first, wait):
    values = make(1200, 1)
    values[[1000, 1000 + wait], 0] += first, 10
    assert {1000, 1000 + wait} <= blamed(values).keys()


def test_a_repeat_ranks_below_the_first_of_its_kind():
    values = noise(2000, 1)
    values[[1200, 1500]] = 12
    scores = OutlierDetector().update_many(values).scores
    assert scores[1200] > scores[1500] > 3


@methods
def test_a_crowd_of_outliers_does_not_become_the_norm(method):
    values, is_outlier = noise(4000, 6), np.random.default_rng(1).random(4000) < 0.2
    is_outlier[:1000] = False
    values[is_outlier] = 0.5 * values[is_outlier] + [3, -3, 3, 0, 0, 0]
    scores = OutlierDetector(method).update_many(values).scores
    assert roc_auc_score(is_outlier[3000:], scores[3000:]) > 0.98


def test_crowds_that_keep_returning_become_the_norm():
    values = noise(60_000, 3) * np.where(np.arange(60_000) % 1700 > 1200, 2.0, 1.0)[:, None]
    assert between(blamed(values), 30_000, 60_000) <= 90


def test_warm_up_is_visible_and_flags_nothing():
    detector, values = OutlierDetector(), noise(100, 2)
    values[60] = 1e6
    assert detector.warming_up and detector.score_one(values[0]) == 0
    assert not detector.update_many(values[:99]).outliers
    assert detector.warming_up
    detector.learn_one(values[99])
    assert not detector.warming_up


def test_skip_allows_for_the_rows_that_were_lost():
    detector, values = OutlierDetector(), wandering(2000, 1)
    detector.learn_many(values)
    later = values[-1] - 8 * np.sign(values[-1])
    assert detector.is_outlier(later)
    detector.skip(200)
    assert not detector.is_outlier(later)
