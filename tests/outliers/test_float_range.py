import numpy as np
import pytest

from stream_dre import OutlierDetector
from stream_dre.conditioning.kernels.planes import PLANES
from tests.outliers.streams import erratic, noise, wandering


@pytest.mark.parametrize("method", ["ulsif", "kliep"])
@pytest.mark.parametrize("seed", range(12))
def test_any_floats_leave_a_sound_detector(seed, method):
    values, detector = erratic(seed), OutlierDetector(method)
    scores = detector.update_many(values).scores
    assert ((scores >= 0) & (scores < 30)).all()
    width = values.shape[1]
    detector.learn_many(noise(12_000, width))
    assert detector.is_outlier([30] * width) and not detector.is_outlier([0.1] * width)


@pytest.mark.parametrize("seed", range(12))
def test_any_conditioned_floats_leave_a_sound_detector(seed):
    values, detector = erratic(seed), OutlierDetector()
    detector._add_channels(range(values.shape[1]))
    planes = np.stack([np.roll(values, 300 * plane, axis=0) for plane in range(PLANES)])
    batch = detector.update_conditioned(planes, np.roll(values, 300 * (seed % 2), axis=0))
    assert ((batch.scores >= 0) & (batch.scores < 30)).all()
    assert len(batch.outliers) == (batch.scores > 3).sum()


@pytest.mark.parametrize("make", [noise, wandering])
@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize(("unit", "offset"), [(1e-300, 0), (1e-45, 0), (1e90, 0), (1, 1e9)])
def test_units_and_offsets_do_not_matter(make, width, unit, offset):
    values = make(3000, width)
    values[2000, 0] += 12
    plain = OutlierDetector().update_many(values).scores
    values[:, 0] = values[:, 0] * unit + offset
    np.testing.assert_allclose(OutlierDetector().update_many(values).scores, plain, atol=0.02)
