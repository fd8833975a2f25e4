"""Each ratio estimator against a known ratio, and on the data that people really have."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from stream_dre import ratio

ESTIMATORS = [
    ratio.ULSIF(),
    ratio.KLIEP(),
    ratio.LogLinearKLIEP(),
    ratio.GaussianMixtureKLIEP(),
    ratio.PPCAMixtureKLIEP(),
    ratio.LogisticRatio(),
    ratio.KMM(),
    ratio.KernelDensityRatio(),
    ratio.BregmanRatio("kl"),
    ratio.D3(),
]


@pytest.fixture(params=ESTIMATORS, ids=repr)
def model(request):
    return clone(request.param)


def narrow_over_wide(top_rows, bottom_rows, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal([0.5, 0], [0.5, 1], (top_rows, 2)), rng.normal(size=(bottom_rows, 2))


def error_over_constant(model):
    """The squared error at fresh rows, as a share of that of the constant ratio 1."""
    rows = np.random.default_rng(9).normal(size=(2000, 2))
    truth = 2 * np.exp(rows[:, 0] ** 2 / 2 - 2 * (rows[:, 0] - 0.5) ** 2)
    return np.mean((model.ratio(rows) - truth) ** 2) / np.mean((1 - truth) ** 2)


def test_finds_a_known_ratio_from_samples_of_unequal_length(model):
    assert error_over_constant(model.fit(*narrow_over_wide(400, 700))) < 0.25


@pytest.mark.parametrize("divergence", ["squared", "logistic", ratio.Bregman.power(0.5)])
def test_every_bregman_divergence_finds_it(divergence):
    model = ratio.BregmanRatio(divergence, centres=40).fit(*narrow_over_wide(400, 700))
    assert error_over_constant(model) < 0.2


def test_units_offsets_column_order_and_pickling_change_nothing(model):
    top, bottom = narrow_over_wide(50, 60)
    expected = clone(model).fit(top, bottom).ratio(bottom)
    top, bottom = (
        pd.DataFrame(rows * [2.0**-20, 64] + [0, 1e6], columns=["a", "b"]) for rows in (top, bottom)
    )
    model = pickle.loads(pickle.dumps(model.fit(numerator=top, denominator=bottom[["b", "a"]])))
    assert model.ratio(bottom[["b", "a"]]) == pytest.approx(expected, abs=0.02)
    assert model.feature_names_in_.tolist() == ["a", "b"]


def test_a_spike_and_a_constant_column_do_not_blind_it(model):
    top, bottom = (np.c_[rows[:, 0], np.full(150, 7)] for rows in narrow_over_wide(150, 150))
    bottom[3, 0] = 1e12
    inside, outside = model.fit(top, bottom).ratio([[0.6, 7], [-1.2, 7]])
    assert 1.3 < inside < 4
    assert outside < 0.6


@pytest.mark.filterwarnings("error")
def test_identical_constants_give_one_and_disjoint_samples_stay_finite(model):
    assert model.fit(np.full(30, 2), np.full(40, 2)).ratio([2]) == pytest.approx(1, abs=0.1)
    rng = np.random.default_rng(0)
    new, old = model.fit(rng.normal(100, 1, 30), rng.normal(0, 1, 30)).ratio([100, 0])
    assert 0 <= old < new < np.inf


def test_it_finds_the_ratio_of_categories_and_of_gaps(model):
    rng = np.random.default_rng(0)

    def sample(shares, missing):
        x = np.where(rng.random(600) < missing, np.nan, rng.normal(size=600))
        return pd.DataFrame({"x": x, "country": rng.choice(["de", "fr", None], 600, p=shares)})

    model.fit(sample([0.2, 0.3, 0.5], 0.5), sample([0.5, 0.3, 0.2], 0.25))
    rows = sample([0.5, 0.3, 0.2], 0.25)
    truth = rows.country.map({"de": 0.4, "fr": 1}).fillna(2.5) * np.where(rows.x.isna(), 2, 2 / 3)
    assert np.mean((model.ratio(rows) - truth) ** 2) < 0.3 * np.mean((1 - truth) ** 2)
    assert np.isfinite(model.ratio([[0.0, "a new one"], [None, "de"]])).all()


def test_it_must_be_fitted_first(model):
    with pytest.raises(NotFittedError, match="not fitted"):
        model.ratio([1.0])


def test_mixtures_find_the_shape_of_the_ratio():
    rng = np.random.default_rng(0)
    sides = rng.choice([-1, 1], (800, 1))
    top = 1.5 * sides * [1, 0] + rng.normal(0, 0.5, (800, 1)) * np.c_[sides, np.ones(800)]
    top += rng.normal(0, 0.15, top.shape)
    bottom = rng.uniform(-4, 4, (3000, 2))
    for model in ratio.GaussianMixtureKLIEP(), ratio.PPCAMixtureKLIEP(components=2):
        model.fit(top, bottom)
        assert model.ratio(bottom).mean() == pytest.approx(1)
        along, across = model.ratio([[2, 0.5], [-2, 0.5]]), model.ratio([[2, -0.5], [-2, -0.5]])
        assert along.min() > 20 * across.max()
    assert np.sort(model.means_[:, 0]) == pytest.approx([-1.5, 1.5], abs=0.2)


def test_a_ppca_covariance_is_low_rank_plus_even_noise():
    rng = np.random.default_rng(0)
    top = rng.normal(0, 0.6, (400, 1)) + rng.normal(0, 0.4, (400, 4))
    model = ratio.PPCAMixtureKLIEP(components=1, rank=1).fit(top, rng.normal(size=(400, 4)))
    unit = model.scaling_.unit
    *noise, signal = np.linalg.eigvalsh(model.covariances_[0] / np.outer(unit, unit))
    assert noise == pytest.approx([noise[0]] * 3)
    assert signal > 5 * noise[0]


def test_the_relative_ratio_is_the_one_to_the_mixture():
    rng = np.random.default_rng(0)
    model = ratio.ULSIF(mixing=0.5).fit(rng.normal(2, 1, 1500), rng.normal(0, 1, 1500))
    points = np.linspace(-1, 3, 9)
    assert model.ratio(points) == pytest.approx(2 / (1 + np.exp(2 - 2 * points)), abs=0.15)
