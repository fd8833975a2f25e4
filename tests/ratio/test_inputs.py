import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

from stream_dre import ratio
from stream_dre.ratio.inputs import read_table

ROWS = np.random.default_rng(0).normal(size=(20, 2))
FRAME = pd.DataFrame(ROWS, columns=["a", "b"])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([], "denominator cannot .* 0 sample"),
        (FRAME[:0], "denominator cannot .* 0 sample"),
        (ROWS[:1], "denominator cannot .* 1 sample.* minimum of 2"),
        (ROWS[:, :1], "denominator has 1 columns, but numerator has 2"),
        (ROWS[None], "denominator cannot .* dim 3"),
        (None, "denominator cannot .* scalar"),
        ([[1, 2], [3]], "denominator cannot .* inhomogeneous shape"),
        (FRAME.replace(ROWS[4, 1], np.inf), "inf in row 4, column 'b'"),
        (FRAME.assign(b="on"), "'on' in row 0, column 'b', among numbers"),
        (FRAME.assign(b=pd.Timestamp(0)), "column 'b' of denominator must hold real numbers"),
        (FRAME.rename(columns={"b": "c"}), r"lacks \['b'\]"),
        (FRAME.assign(c=1), r"also has \['c'\]"),
        (FRAME.rename(columns={"b": "a"}), "'a' more than once"),
        (ROWS * 1j, "denominator cannot .* Complex"),
        (sparse.csr_array(ROWS), "denominator cannot .* Sparse"),
        ({"a": [1, 2], "b": [1, 2, 3]}, "columns of denominator differ in length"),
        ({"a": ROWS, "b": ROWS}, "column 'a' of denominator must be one value a row"),
    ],
)
def test_bad_input_is_named(bad, message):
    with pytest.raises(ValueError, match=message):
        ratio.ULSIF().fit(numerator=FRAME, denominator=bad)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ratio.ULSIF(mixing=1), "mixing"),
        (ratio.ULSIF(width=-1), "width"),
        (ratio.ULSIF(ridge=[]), "ridge"),
        (ratio.KLIEP(centres=0), "centres"),
        (ratio.KLIEP(centres=[1, 2]), "centres has 1 columns"),
        (ratio.KMM(bound=0.5), "bound"),
        (ratio.D3(search="pca"), "search"),
        (ratio.D3(dimensions=3), "dimensions"),
        (ratio.PPCAMixtureKLIEP(rank=3), "rank"),
        (ratio.BregmanRatio("hinge"), "divergence"),
        (ratio.BregmanRatio(ratio.Bregman(np.log, np.reciprocal)), "convex"),
        (ratio.BregmanRatio(ratio.Bregman(np.square, np.log)), "not the derivative"),
    ],
)
def test_a_bad_setting_is_named_by_fit(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(ROWS, ROWS)


@pytest.mark.parametrize("kind", [ratio.KMM, ratio.KernelDensityRatio, ratio.GaussianMixtureKLIEP])
def test_a_stated_limit_is_enforced(kind):
    with pytest.raises(ValueError, match="at most .* not 100,001"):
        kind().fit(ROWS[:, 0], np.arange(100_001))


def test_a_failed_refit_leaves_no_half_of_the_old_one():
    model = ratio.ULSIF().fit(ROWS, ROWS)
    with pytest.raises(ValueError, match="ridge"):
        model.set_params(ridge=-1).fit(ROWS[:, 0], ROWS[:, 1])
    with pytest.raises(ValueError, match="not fitted"):
        model.ratio(ROWS)


def test_a_fit_does_not_depend_on_the_callers_arrays_afterwards():
    rows = ROWS.copy()
    model = ratio.ULSIF().fit(rows, rows + 1)
    expected = model.ratio(ROWS)
    rows[:] = 0
    assert model.ratio(ROWS).tolist() == expected.tolist()


def test_nested_parameters_follow_scikit_learn():
    model = clone(ratio.D3(estimator=ratio.ULSIF())).set_params(estimator__mixing=0.5)
    assert model.get_params()["estimator__mixing"] == 0.5
    assert repr(model) == "D3(estimator=ULSIF(mixing=0.5))"
    with pytest.raises(ValueError, match="Invalid parameter 'sigma'"):
        model.set_params(sigma=1)


@pytest.mark.parametrize(
    "gappy", [[[1, 2], [3, None]], np.ma.masked_greater(ROWS, 1), FRAME.astype("Float64").shift()]
)
def test_tools_that_need_numbers_name_a_gap(gappy):
    with pytest.raises(ValueError, match="X has NaN in row"):
        read_table("X", gappy)
