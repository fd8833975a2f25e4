"""Prediction intervals against river's jackknife, and estimated errors against the last 100."""

import numpy as np
from river import conf

from benchmarks.common import arguments, print_table
from benchmarks.late_labels import DELAYS, SETTLING, as_dicts, read_files
from stream_dre import AdaptiveRegressor

LEVELS = (0.8, 0.9, 0.95, 0.98, 0.995, 0.999)
ASK_EVERY, KNOWN = 61, 100


def replay(model, X, y, delay):
    """Yield each row's number and input, once the model has observed it."""
    rows, labels = as_dicts(X), y.tolist()
    for t, x in enumerate(rows):
        if t >= delay:
            model.learn_one(rows[t - delay], labels[t - delay])
        getattr(model, "regressor", model).observe_one(x)
        yield t, x


def coverage_and_width(intervals, y):
    low, high = np.array([(each.lower, each.upper) for each in intervals])[SETTLING:].T
    return np.mean((low <= y[SETTLING:]) & (y[SETTLING:] <= high)), np.mean(high - low)


def jackknife(level, X, y, delay):
    """Around the same regressor."""
    peer = conf.RegressionJackknife(AdaptiveRegressor(), confidence_level=level)
    found = [peer.predict_one(x, with_interval=True) for _, x in replay(peer, X, y, delay)]
    return coverage_and_width(found, y)


def measure(X, y, delay):
    model, intervals, estimates = AdaptiveRegressor(), [], {}
    for t, x in replay(model, X, y, delay):
        intervals.append(model.predict_one(x, with_interval=True))
        if t > SETTLING and t % ASK_EVERY == 0:
            estimates[t] = model.estimated_error, *model.estimated_error_range
    coverage, width = coverage_and_width(intervals, y)
    coverages, widths = np.array([jackknife(level, X, y, delay) for level in LEVELS]).T
    peer_width = np.interp(coverage, coverages, widths)

    squares = (np.array([each.center for each in intervals]) - y) ** 2
    true = np.array([squares[t + 1 - model.window : t + 1].mean() for t in estimates])
    known = np.array([squares[t + 1 - delay - KNOWN : t + 1 - delay].mean() for t in estimates])
    estimate, low, high = np.array(list(estimates.values())).T
    own, peer = (np.abs(np.log(each / true)).mean() for each in (estimate, known))
    in_range = np.mean((low <= true) & (true <= high))
    return coverage, coverages[LEVELS.index(0.9)], width / peer_width, own / peer, in_range


def main():
    files = read_files(arguments(__doc__))
    table = [[name, d, *measure(X, y, d)] for d in DELAYS for name, (X, y) in files.items()]
    header = ["file", "delay", "coverage", "the jackknife's", "width over its, at our coverage"]
    header += ["estimate's log error over the last 100's", "true error in range"]
    print_table("Intervals at 90%, and estimated errors", header, table)


if __name__ == "__main__":
    main()
