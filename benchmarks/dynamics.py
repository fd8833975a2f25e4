"""Changes of dynamics, covariance and frequency, beside changepoynt's offline RuLSIF."""

import numpy as np
from changepoynt.algorithms.rulsif import RuLSIF
from scipy.signal import find_peaks

from benchmarks.change_peers import ours, timer
from benchmarks.common import arguments, print_table

SEGMENT, SEGMENTS, TOLERANCE = 600, 10, 100
STARTS = SEGMENT * np.arange(1, SEGMENTS)


def alternate(first, second):
    return np.repeat(np.resize([first, second], SEGMENTS), SEGMENT)


def switching_ar(rng):
    memory, values = alternate(0.7, -0.2), rng.standard_normal(SEGMENT * SEGMENTS)
    for row in range(1, len(values)):
        values[row] = memory[row] * values[row - 1] + np.sqrt(1 - memory[row] ** 2) * values[row]
    return values[:, None]


def switching_covariance(rng):
    correlation, (first, other) = alternate(0.8, -0.8), rng.standard_normal((2, SEGMENT * SEGMENTS))
    return np.column_stack([first, correlation * first + 0.6 * other])


def switching_frequency(rng):
    wave = np.sin(np.cumsum(alternate(0.3, 0.7)))
    return (wave + 0.4 * rng.standard_normal(len(wave)))[:, None]


def f1(alarms, early=0):
    lags = np.subtract.outer(alarms, STARTS)
    hits = ((lags >= -early) & (lags <= TOLERANCE)).any(axis=0).sum()
    return float(2 * hits / (len(alarms) + len(STARTS)))


def best_rulsif_f1(values):
    """It sees the future, may be early, and gets the best threshold in hindsight."""
    scores = sum(RuLSIF(scoring_step=20).transform(column.copy()) for column in values.T)
    peaks, _ = find_peaks(scores, distance=2 * TOLERANCE)
    ranked = peaks[np.argsort(-scores[peaks])]
    return max(f1(ranked[:count], early=TOLERANCE) for count in range(1, len(ranked) + 1))


def main():
    runs = 1 if arguments(__doc__).parse_args().quick else 3
    table = []
    for make in (switching_ar, switching_covariance, switching_frequency):
        streams = [make(np.random.default_rng(seed)) for seed in range(runs)]
        online = [ours(), ours(method="kliep"), timer(200)]
        results = [[*(f1(alarms(x)) for alarms in online), best_rulsif_f1(x)] for x in streams]
        table.append([make.__name__.replace("_", " "), *np.mean(results, axis=0).tolist()])
    header = ["Stream", "uLSIF", "KLIEP", "Blind timer", "changepoynt RuLSIF"]
    print_table(f"F1 within {TOLERANCE} rows, a change every {SEGMENT}", header, table)


if __name__ == "__main__":
    main()
