"""Batch density-ratio estimators, and the two-sample tools built on them."""

from stream_dre.ratio.additive import MonotoneRatio
from stream_dre.ratio.bregman import Bregman, BregmanRatio
from stream_dre.ratio.d3 import D3
from stream_dre.ratio.divergences import kl_divergence, pearson_divergence
from stream_dre.ratio.explain import Explanation, explain_change
from stream_dre.ratio.kernel_density import KernelDensityRatio
from stream_dre.ratio.kliep import KLIEP
from stream_dre.ratio.kmm import KMM
from stream_dre.ratio.log_linear import LogLinearKLIEP
from stream_dre.ratio.logistic import LogisticRatio
from stream_dre.ratio.mixtures import GaussianMixtureKLIEP, PPCAMixtureKLIEP
from stream_dre.ratio.outliers import outlier_scores
from stream_dre.ratio.two_sample import ColumnDifference, TwoSampleResult, two_sample_test
from stream_dre.ratio.ulsif import ULSIF

__all__ = [
    "D3",
    "KLIEP",
    "KMM",
    "ULSIF",
    "Bregman",
    "BregmanRatio",
    "ColumnDifference",
    "Explanation",
    "GaussianMixtureKLIEP",
    "KernelDensityRatio",
    "LogLinearKLIEP",
    "LogisticRatio",
    "MonotoneRatio",
    "PPCAMixtureKLIEP",
    "TwoSampleResult",
    "explain_change",
    "kl_divergence",
    "outlier_scores",
    "pearson_divergence",
    "two_sample_test",
]
