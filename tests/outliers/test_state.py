from pathlib import Path

import numpy as np
from numpy.lib import recfunctions

from benchmarks.outlier_habits import MONDAY, late_job
from stream_dre import OutlierDetector
from stream_dre.conditioning.conditioner import Conditioner
from stream_dre.conditioning.forecaster import Forecaster
from stream_dre.conditioning.kernels.planes import PLANES, VALUE
from stream_dre.outliers.migration import from_format_1
from tests.outliers.streams import noise, wandering

RELATED = [[1, 1], [0, 0.1]]


def test_conditioned_rows_score_as_the_detector_alone_does():
    values = wandering(1500, 2)
    values[1200, 1] += 12
    conditioner, forecaster, residuals = Conditioner(), Forecaster(), np.empty_like(values)
    conditioner.resize(2)
    forecaster.widen(2)
    out = conditioner.run(values, np.full(1500, np.nan))
    forecaster.run(out[VALUE], residuals)
    alone, batches, rows = OutlierDetector(), OutlierDetector(), OutlierDetector()
    expected = alone.update_many(values)
    batches._add_channels([0, 1])
    batch = batches.update_conditioned(out, residuals)
    assert np.array_equal(batch.scores, expected.scores) and batch.outliers == expected.outliers
    assert "context" not in batches._dump() and batches.nbytes < alone.nbytes

    rows._add_channels([0, 1])
    planes, residual, outliers = np.empty((PLANES, 1, 2)), np.empty((1, 2)), []
    step = rows.bind_conditioned(planes, residual)
    for row in range(len(values)):
        planes[:, 0], residual[0] = out[:, row], residuals[row]
        outliers += filter(None, [step()])
    assert outliers == expected.outliers and 1200 in [outlier.row for outlier in outliers]


def test_a_fit_of_another_layout_is_made_again_from_the_inliers():
    detector, rebuilt = OutlierDetector(), OutlierDetector()
    detector.learn_many(noise(3000, 2) @ RELATED)
    state = detector._dump()
    del state["scorer"]["fit"]["metric"]
    rebuilt._load(state)
    assert not rebuilt.warming_up and rebuilt.is_outlier([1, -1])
    assert len(rebuilt.update_many(noise(3000, 2, seed=1) @ RELATED).outliers) <= 9


def test_format_5_keeps_its_channels_and_still_excuses_their_habits():
    hours, old, new = np.arange(12 * 288) / 12, OutlierDetector(), OutlierDetector()
    values, times = late_job(np.random.default_rng(0), hours)[0], MONDAY + 3600 * hours
    old.update_many(values[:-288], times[:-288])
    state = old._dump()
    scorer = state["scorer"]
    scorer["channels"] = recfunctions.drop_fields(scorer["channels"], "habit_evidence")
    new._load(state)
    expected, found = (each.update_many(values[-288:], times[-288:]) for each in (old, new))
    assert np.array_equal(found.scores, expected.scores)


def test_format_1_goes_on_with_no_new_warm_up():
    """The sample is release 0.1's state after `noise(3000, 2) @ RELATED`."""
    model = dict(np.load(Path(__file__).with_name("format-1.npz")))
    state = {"channels": [0, 1], "numbered": True, "rows": 3000, "score": 0.05, "model": model}
    detector, values = OutlierDetector(), noise(3000, 2, seed=1) @ RELATED
    detector._load(from_format_1(state))
    assert not detector.warming_up
    values[0], planes = (3, -3), np.ones((PLANES, 3000, 2))
    planes[VALUE] = values
    outliers = detector.update_conditioned(planes, values).outliers
    assert outliers[0].row == 3000 and len(outliers) <= 10


def test_a_new_rate_applies_at_once_and_loses_nothing():
    detector = OutlierDetector()
    detector.learn_many(noise(5000, 3))
    detector.configure(false_flag_rate=0.05)
    assert 30 <= len(detector.update_many(noise(1000, 3, seed=1)).outliers) <= 75


def test_a_freed_slot_serves_a_new_channel_and_the_others_stay_watched():
    detector, values = OutlierDetector(), noise(3000, 3, seed=1) * [1, 1e-3, 1] + [0, 50, 0]
    before = noise(3000, 3)
    before[:, 1] = before[:, 0] + 0.05 * before[:, 1]
    detector.learn_many(before)
    detector._clear(1)
    values[5, 0], values[300, 1] = 9, 50.01
    flags = {o.row - 3000: o.channels for o in detector.update_many(values).outliers}
    assert flags[5][0] == 0 and flags[300] == (1,) and len(flags) <= 11
