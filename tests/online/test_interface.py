import pickle

import numpy as np
import pandas as pd
import pytest
from river import checks

from stream_dre import OnlineKLIEP, OnlineULSIF
from tests.outliers.streams import noise

pytestmark = pytest.mark.parametrize("kind", [OnlineULSIF, OnlineKLIEP])


def test_river_checks(kind):
    checks.check_estimator(kind())


@pytest.mark.parametrize("reference", ["sliding", "fixed"])
def test_rows_batches_and_pickles_agree_bit_for_bit(kind, reference):
    values = noise(900, 3)
    values[::11, 2] = np.nan
    expected = kind(30, 70, reference).update_many(pd.DataFrame(values, columns=list("abc")))
    estimator, divergences = kind(30, 70, reference), []
    for row, (a, b, c) in enumerate(values.tolist()):
        estimator.update({"c": c, "note": "ok", "b": b, "a": a})
        if row % 97 == 0:
            estimator = pickle.loads(pickle.dumps(estimator))
        divergences.append(estimator.divergence)
    assert divergences == expected.tolist() and divergences[-1] != 0


def test_units_and_offsets_do_not_matter(kind):
    values = noise(3000, 3)
    scaled = kind().update_many(values * [1e-6, 1, 1e6] + [0, 1e9, 0])
    np.testing.assert_allclose(scaled, kind().update_many(values), atol=1e-4)


DAMAGE = {
    "missing": lambda column: np.where(noise(len(column), 1, 1)[:, 0] > 0.5, np.nan, column),
    "dead": lambda column: np.r_[column[:1500], np.full(3500, np.inf)],
    "late": lambda column: np.r_[np.full(1500, np.nan), column[1500:]],
    "constant": np.ones_like,
    "quantised": lambda column: np.round(0.6 * column),
    "spikes": lambda column: np.where(np.arange(len(column)) % 1000 == 500, 1e12, column),
}


@pytest.mark.parametrize("reference", ["sliding", "fixed"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_channel_is_no_change_and_hides_none(kind, reference, damage):
    values = noise(5000, 2)
    values[:, 0] = DAMAGE[damage](values[:, 0])
    values[-100:, 1] += 3
    divergences = kind(reference=reference).update_many(values)
    assert divergences[:-100].max() < 0.5 and divergences[-1] > 1


def test_a_late_key_comes_into_use(kind):
    estimator, values = kind(), noise(6000, 2)
    estimator.update_many(pd.DataFrame({"a": values[:1000, 0]}))
    values[-100:, 1] += 3
    divergences = estimator.update_many(pd.DataFrame(values[1000:], columns=["a", "b"]))
    assert divergences[:-100].max() < 0.5 and divergences[-1] > 1


def test_a_given_reference_stays_and_survives_a_pickle(kind):
    estimator, healthy = kind(reference="fixed"), noise(321, 2)
    estimator.update_many(noise(700, 2, seed=1) + 9)
    estimator.set_reference(healthy)
    assert estimator.warming_up and estimator.divergence == 0 and estimator.ratio([0, 0]) == 1
    estimator = pickle.loads(pickle.dumps(estimator))
    assert estimator.update_many(noise(3000, 2, seed=2) + [2, 0])[-1] > 1
    assert np.array_equal(estimator.solution.reference_rows, healthy)
    assert estimator.ratio([2, 0]) == estimator.ratio([[2, 0], [0, 0]])[0] > 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.update([1, 2, 3]), "2 channels, but a row has 3"),
        (lambda e: e.ratio(np.zeros((4, 5))), "2 channels, but a row has 5"),
        (lambda e: e.set_reference(np.zeros((3, 2))), "number of rows"),
        (lambda e: e.clone({"reference": "sliding"}).set_reference(noise(50, 2)), "fixed"),
        (lambda e: e.clone({"test_window": 2}), "test_window"),
        (lambda e: e.clone({"kernel_width": -1}), "kernel_width"),
        (lambda e: e.clone({"centres": 3.5}), "centres"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(kind, call, message):
    estimator = kind(reference="fixed")
    estimator.update_many(noise(700, 2))
    before = pickle.dumps(estimator)
    with pytest.raises(ValueError, match=message):
        call(estimator)
    assert pickle.dumps(estimator) == before


def test_a_fit_of_another_layout_is_made_again_from_the_windows(kind):
    estimator, rebuilt = kind(), kind()
    estimator.update_many(np.r_[noise(1234, 2), noise(100, 2, seed=1) + 2])
    state = estimator._dump()
    del state["model"]["vectors"]
    rebuilt._load(state)
    assert np.array_equal(rebuilt.solution.test_rows, estimator.solution.test_rows)
    assert np.array_equal(rebuilt.solution.reference_rows, estimator.solution.reference_rows)
    assert rebuilt.divergence > 1
