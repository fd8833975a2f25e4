import numpy as np
import pytest

from stream_dre import OnlineKLIEP, OnlineULSIF
from tests.outliers.streams import erratic, noise

pytestmark = pytest.mark.parametrize("kind", [OnlineULSIF, OnlineKLIEP])


@pytest.mark.parametrize("seed", range(8))
def test_any_floats_leave_a_sound_estimator(kind, seed):
    values, estimator = erratic(seed), kind(20, 60, centres=8)
    assert np.isfinite(estimator.update_many(values)).all()
    assert np.isfinite(estimator.ratio(values)).all()
    width = values.shape[1]
    quiet = estimator.update_many(noise(1000, width))[-500:]
    assert estimator.update_many(noise(20, width, seed=1) + 2).max() > 2 * np.median(quiet) > 0


@pytest.mark.parametrize("unit", [1e-300, 1e-45, 1e90])
def test_units_do_not_matter(kind, unit):
    values = np.c_[noise(2000, 2), np.ones(2000)]
    values[1900:, 0] += 2
    expected = kind().update_many(values)
    np.testing.assert_allclose(kind().update_many(values * [unit, 1, unit]), expected, atol=1e-6)
