"""The batch toolbox's speed: beside densratio, method by method, and on a million rows."""

import functools
import tracemalloc

import numpy as np

from benchmarks.common import arguments, fastest, print_table
from benchmarks.ratio_accuracy import Densratio
from stream_dre import conditional, information, ratio


def samples(rows, columns):
    rng = np.random.default_rng(0)
    return rng.normal(0.2, 0.8, (rows, columns)), rng.normal(size=(rows, columns))


def jobs(top, bottom):
    """Every method with its defaults, on two samples or on one with an output."""
    output = top[:, 0] ** 2 + bottom[:, 0]
    estimators = [
        *(ratio.ULSIF, ratio.KLIEP, ratio.LogLinearKLIEP, ratio.LogisticRatio, ratio.BregmanRatio),
        *(ratio.GaussianMixtureKLIEP, ratio.PPCAMixtureKLIEP, ratio.KMM),
        *(ratio.KernelDensityRatio, ratio.D3),
    ]
    calls = [
        *((kind, top, bottom) for kind in estimators),
        (ratio.two_sample_test, top, bottom),
        (ratio.outlier_scores, top, bottom),
        (ratio.explain_change, top, bottom),
        (information.mutual_information, top, output),
        (information.squared_mutual_information, top, output),
        (information.independence_test, top, output),
        (information.FeatureSelector, top, output),
        (information.SufficientReduction, top, output),
        (information.IndependentComponents, top**3, None),
        (information.causal_direction, top[:, 0], output),
        (conditional.ConditionalDensity, top, output),
        (conditional.ProbabilisticClassifier, top, output > 0),
    ]
    return {
        tool.__name__: functools.partial(tool().fit if isinstance(tool, type) else tool, *data)
        for tool, *data in calls
    }


def time_and_memory(job):
    tracemalloc.start()
    seconds = fastest({"job": job}, repeats=1)["job"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def main():
    quick = arguments(__doc__).parse_args().quick
    rows = []
    for columns in 1, 8, 64:
        peers = {"ours": ratio.ULSIF(), "theirs": Densratio()}
        fits = {k: functools.partial(m.fit, *samples(1000, columns)) for k, m in peers.items()}
        ours, theirs = fastest(fits, repeats=1 if quick else 3).values()
        rows.append([columns, 1e3 * ours, 1e3 * theirs, theirs / ours])
    header = ["Columns", "ULSIF, ms", "densratio, ms", "Times as fast"]
    print_table("Default search on 1,000 + 1,000 rows", header, rows)

    times = fastest(jobs(*samples(1000, 4)), repeats=1 if quick else 2)
    rows = [[name, 1e3 * seconds] for name, seconds in times.items()]
    print_table("Defaults on 1,000 rows a sample, 4 columns", ["Method", "ms"], rows)

    lengths = (10_000, 100_000) if quick else (100_000, 1_000_000)
    short, long = (jobs(*samples(length, 4)) for length in lengths)
    names = ["ULSIF", "KLIEP", "LogisticRatio", "D3", "two_sample_test", "ProbabilisticClassifier"]
    rows = [[name, *time_and_memory(short[name]), *time_and_memory(long[name])] for name in names]
    header = ["Method", *(f"{n:,} rows, {unit}" for n in lengths for unit in ("s", "peak MB"))]
    print_table("Long samples of 4 columns; memory is beyond the input", header, rows)


if __name__ == "__main__":
    main()
