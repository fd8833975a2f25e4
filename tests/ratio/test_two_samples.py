import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.permutation_levels import autoregressive
from stream_dre import ratio
from stream_dre.ratio.blocks import Blocks


def test_divergences_match_their_closed_forms():
    rng = np.random.default_rng(0)
    top, bottom, again = rng.normal(0, 0.5, 2000), *rng.normal(size=(2, 2000))
    assert ratio.pearson_divergence(top, bottom) == pytest.approx(0.256, abs=0.04)
    assert ratio.kl_divergence(top, bottom) == pytest.approx(0.318, abs=0.04)
    assert ratio.kl_divergence(top, bottom, estimator=ratio.KLIEP(centres=30)) == pytest.approx(
        0.318, abs=0.04
    )
    assert ratio.pearson_divergence(again, bottom) < 0.01
    assert ratio.kl_divergence(again, bottom) < 0.01


def rejections(correlation, rows, runs, **settings):
    samples = autoregressive(np.random.default_rng(0), correlation, (2 * rows, runs)).T
    results = (
        ratio.two_sample_test(s[:rows], s[rows:], permutations=99, **settings) for s in samples
    )
    return np.mean([result.p_value <= 0.05 for result in results])


@pytest.mark.parametrize(("correlation", "rows"), [(0, 60), (0.9, 800)])
def test_the_level_holds_under_the_null(correlation, rows):
    assert 0.015 <= rejections(correlation, rows, 300) <= 0.08


def test_permuting_single_dependent_rows_would_not_hold_it():
    assert rejections(0.9, 300, 20, block=1) > 0.5


def test_the_level_holds_over_many_columns():
    samples = np.random.default_rng(0).standard_t(3, (100, 2, 40, 5))
    assert sum(ratio.two_sample_test(*s, permutations=99).p_value <= 0.05 for s in samples) <= 10


def test_it_names_a_column_that_changed_only_in_shape():
    rng = np.random.default_rng(0)
    one, other = (pd.DataFrame(rows, columns=list("abcd")) for rows in rng.normal(size=(2, 300, 4)))
    other["c"] = rng.choice([-0.95, 0.95], 300) + 0.31 * other["c"]
    result = ratio.two_sample_test(one, other)
    assert result.p_value < 0.01
    assert [column.name for column in result.columns if column.p_value < 0.05] == ["c"]


def test_it_sees_a_change_in_the_joint_law_alone():
    one = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 150)
    other = np.c_[one[:, 0], np.sort(one[:, 1])[::-1][one[:, 1].argsort().argsort()]]
    result = ratio.two_sample_test(one, other)
    assert result.p_value < 0.01
    assert min(column.p_value for column in result.columns) > 0.5


def test_it_sees_a_shift_in_dependent_rows():
    one, other = autoregressive(np.random.default_rng(0), 0.9, (1000, 2)).T
    assert ratio.two_sample_test(one, other + 1.5).p_value < 0.01


def test_a_slow_column_is_set_aside_and_does_not_hide_a_fast_one():
    one, other = np.random.default_rng(0).normal(size=(2, 500, 2))
    one[:, 0], other[:, 0], other[:, 1] = np.arange(500), np.arange(500, 1000), other[:, 1] + 1
    fast, slow = ratio.two_sample_test(one, other).columns
    assert (fast.name, fast.p_value < 0.01) == (1, True)
    assert np.isnan(slow.p_value)
    assert slow.divergence > 0.9


@pytest.mark.parametrize("total", [7, 10, 99, 100_000])
def test_blocks_keep_their_gaps_and_stay_inside_the_sample(total):
    rows = Blocks(7, 2).rows(total)
    assert 0 <= rows.min() <= rows.max() < total
    assert (rows[1:, 0] - rows[:-1, -1] > 2).all()


@pytest.mark.parametrize("method", ["ulsif", "kliep"])
def test_outliers_in_the_middle_of_a_ring_score_highest(method):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, (2, 400))
    clean, new = np.stack([np.cos(angles), np.sin(angles)], -1) + rng.normal(0, 0.05, (2, 400, 2))
    new[:12] = rng.normal(0, 0.1, (12, 2))
    assert (
        roc_auc_score(np.arange(400) < 12, ratio.outlier_scores(clean, new, method=method)) > 0.97
    )
