import numpy as np
import pytest

from stream_dre import OnlineKLIEP, OnlineULSIF
from tests.online import batch

kinds = pytest.mark.parametrize("kind", [OnlineULSIF, OnlineKLIEP])
references = pytest.mark.parametrize("reference", ["sliding", "fixed"])


def assert_exact(estimator):
    fit = estimator.solution
    coefficients, divergence = batch.ulsif(fit, estimator.relative)
    ratios = np.maximum(batch.design(fit, fit.test_rows) @ coefficients, 0)
    np.testing.assert_allclose(fit.coefficients, coefficients, rtol=0, atol=1e-6)
    np.testing.assert_allclose(estimator.ratio(fit.test_rows), ratios, rtol=0, atol=1e-6)
    assert estimator.divergence == pytest.approx(divergence, abs=1e-6)


def test_ulsif_is_exact_after_a_million_rows_and_a_spike():
    values, estimator = np.random.default_rng(0).standard_normal((1_000_000, 8)), OnlineULSIF()
    values[[500_000, 999_300], 3] = 1e12
    estimator.update_many(values)
    assert np.array_equal(estimator.solution.test_rows, values[-100:])
    assert np.array_equal(estimator.solution.reference_rows, values[-600:-100])
    assert_exact(estimator)


@references
@pytest.mark.parametrize("relative", [0.0, 0.2])
def test_ulsif_is_exact_after_every_row(reference, relative):
    values = np.random.default_rng(1).standard_normal((500, 2))
    values[150, 0], values[300:] = 1e12, values[300:] + 3
    estimator = OnlineULSIF(21, 34, reference, centres=9, relative=relative)
    estimator.update_many(values[:54])
    assert estimator.warming_up and estimator.solution is None
    for row in range(54, 500):
        estimator.update(values[row])
        start = 0 if reference == "fixed" else row - 54
        assert np.array_equal(estimator.solution.reference_rows, values[start : start + 34])
        assert np.array_equal(estimator.solution.test_rows, values[row - 20 : row + 1])
        assert_exact(estimator)


@references
def test_kliep_keeps_its_constraints_and_tracks_the_optimum(reference):
    rng, estimator, gaps = np.random.default_rng(2), OnlineKLIEP(reference=reference), []
    estimator.update_many(rng.standard_normal((600, 2)))
    for piece in range(30):
        estimator.update_many(rng.standard_normal((53, 2)) + piece // 10)
        fit = estimator.solution
        assert (fit.coefficients > 0).all()
        assert estimator.ratio(fit.reference_rows).mean() == pytest.approx(1, abs=1e-9)
        reached = np.log(batch.design(fit, fit.test_rows) @ fit.coefficients).mean()
        assert estimator.divergence == pytest.approx(reached, abs=0.05)
        gaps.append(batch.kliep(fit) - reached)
    assert np.median(gaps) < 0.02 and max(gaps) < 0.15


@pytest.mark.parametrize(
    ("kind", "truth"), [(OnlineULSIF, np.expm1(0.25) / 2), (OnlineKLIEP, 0.125)]
)
def test_a_known_ratio_and_divergence_are_recovered(kind, truth):
    rng, estimator = np.random.default_rng(3), kind(3000, reference="fixed")
    estimator.set_reference(rng.standard_normal(3000))
    estimator.update_many(rng.normal(0.5, 1, 3000))
    points = np.linspace(-1.5, 1.5, 7)
    np.testing.assert_allclose(estimator.ratio(points), np.exp(points / 2 - 0.125), rtol=0.2)
    assert estimator.divergence == pytest.approx(truth, abs=0.04)


def test_the_relative_ratio_is_bounded():
    rng, estimator = np.random.default_rng(4), OnlineULSIF(relative=0.25)
    estimator.update_many(np.r_[rng.normal(0, 1, 500), rng.normal(20, 1, 100)])
    assert estimator.ratio(20.0) == pytest.approx(4, rel=0.15)
    assert estimator.divergence == pytest.approx(1.5, rel=0.1)


@kinds
def test_the_basis_follows_the_stream(kind):
    rng, estimator = np.random.default_rng(5), kind()
    estimator.update_many(np.r_[rng.normal(0, 1, (1000, 2)), rng.normal(5000, 100, (4000, 2))])
    assert (abs(estimator.solution.centres - 5000) < 500).all()
    np.testing.assert_allclose(estimator.solution.scales, 100, rtol=0.4)
    assert estimator.divergence < 0.25
    assert estimator.update_many(rng.normal([5200, 5000], 100, (100, 2)))[-1] > 0.6


def test_width_and_ridge_shrink_for_a_fine_difference():
    def chosen(numerator):
        estimator = OnlineULSIF(500, 500)
        estimator.update_many(np.r_[np.random.default_rng(6).uniform(0, 3, 500), numerator])
        return estimator.solution

    smooth = np.random.default_rng(7).uniform(0, 3, 500)
    alike, striped = chosen(smooth), chosen(np.floor(smooth) + smooth % 0.4)
    assert striped.kernel_width < alike.kernel_width and striped.ridge < alike.ridge


def test_given_settings_are_kept():
    estimator = OnlineULSIF(kernel_width=0.7, ridge=0.05)
    estimator.update_many(np.random.default_rng(8).standard_normal((3000, 2)))
    assert (estimator.solution.kernel_width, estimator.solution.ridge) == (0.7, 0.05)
    assert_exact(estimator)
