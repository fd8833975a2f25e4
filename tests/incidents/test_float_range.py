import numpy as np
import pytest

from stream_dre.conditioning.conditioner import Conditioner
from tests.incidents.watching import MONDAY, Watched, plant

ODD = [0.0, 1.0, -1.0, 5e-324, 1e-320, 1e-45, 9e99, -9e99, 1e308, np.nan, np.inf, -np.inf]


@pytest.mark.parametrize("scale", [1e-300, 1e-45, 1e-3, 1e45, 1e95])
def test_units_do_not_matter(scale):
    rows = plant(8000)
    rows[:, 2] += 8 * np.sin(np.arange(8000) * 2 * np.pi / 288)
    rows[7000:7200, 2] *= -1
    plain, scaled = Watched(300).feed(rows), Watched(300).feed(rows * scale)
    assert [page.row for page in scaled.pages] == [page.row for page in plain.pages] != []


@pytest.mark.parametrize("seed", range(12))
def test_no_reading_and_no_time_spoils_a_score(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(4000, 3)) * 10.0 ** rng.uniform(-323, 99, 3)
    rows[:, seed % 3] = rng.integers(0, 2, 4000) * rng.choice(ODD[:7])
    times = MONDAY + np.arange(4000) * 10.0 ** rng.uniform(-3, 6)
    for array in (rows, times):
        spoilt = rng.random(array.shape) < rng.choice([0.001, 0.02, 0.5])
        array[spoilt] = rng.choice([*ODD, 9e11, -9e11], spoilt.sum())
    period = [None, 2, "1ms", "8h"][seed % 4]
    watched = Watched(period=period).feed(rows, times)
    assert np.isfinite(watched.scores).all()
    assert all(np.isfinite(page.severity) and "nan" not in page.summary for page in watched.pages)
    alone = Conditioner(period)
    alone.resize(3)
    assert (alone.run(rows, times)[4] >= 1).all()
