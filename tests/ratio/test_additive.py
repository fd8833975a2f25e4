import numpy as np
import pytest

from stream_dre.ratio import MonotoneRatio


def test_it_finds_each_column_s_part_in_a_known_ratio():
    rng = np.random.default_rng(0)
    new, old = rng.normal([1, -0.5, 0], 1, (20_000, 3)), rng.normal(size=(20_000, 3))
    fitted = MonotoneRatio(directions=[1, -1, 0]).fit(new, old)
    rows = rng.uniform(-1, 1, (50, 3))
    assert np.log(fitted.ratio(rows)) == pytest.approx(rows @ [1, -0.5, 0] - 0.625, abs=0.15)
    assert not fitted.heights_[0, 2].any()


def test_a_curve_never_goes_against_its_direction():
    rng = np.random.default_rng(0)
    fitted = MonotoneRatio().fit(rng.normal(0, 2, 5000), rng.normal(size=5000))
    assert (np.diff(fitted.ratio(np.linspace(-9, 9, 50))) >= 0).all()


def test_two_kinds_fit_a_mixture_that_one_cannot():
    rng = np.random.default_rng(0)
    old = rng.normal(size=(20_000, 2))
    new = rng.normal(size=old.shape) + 2 * np.eye(2)[rng.integers(2, size=len(old))]
    rows = rng.uniform(-1, 2, (200, 2))
    truth = np.log(np.exp(2 * rows - 2).mean(axis=1))
    one, two = (
        abs(np.log(MonotoneRatio(directions=each).fit(new, old).ratio(rows)) - truth).mean()
        for each in ([1, 1], np.eye(2))
    )
    assert two < 0.1 < one


@pytest.mark.parametrize("directions", [[1], [1, 2]])
def test_wrong_directions_are_refused(directions):
    with pytest.raises(ValueError, match="for each of the 2 columns"):
        MonotoneRatio(directions=directions).fit(np.eye(2), np.eye(2))
