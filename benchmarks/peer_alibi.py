"""alibi-detect's online MMD on the same streams.

It needs NumPy 1, so run this in an environment of its own: `pip install alibi-detect torch`.
"""

import numpy as np
from alibi_detect.cd import MMDDriftOnline

from benchmarks.common import arguments, print_table
from benchmarks.streams import BEFORE, CHANGES, QUIET, delays

REFERENCE, INTERVAL, WINDOW = 1000, 2000, 40


def calibrated(values):
    reference = values[:REFERENCE].astype(np.float32)
    return MMDDriftOnline(
        reference, INTERVAL, WINDOW, backend="pytorch", n_bootstraps=5000, verbose=False
    )


def alarm_rows(detector, values):
    detector.reset_state()
    for row, x in enumerate(values.astype(np.float32)):
        if detector.predict(x, return_test_stat=False)["data"]["is_drift"]:
            yield row
            detector.reset_state()


def mean_delay(make, runs):
    detector = calibrated(make(np.random.default_rng(runs)))
    start = BEFORE - 2 * WINDOW

    def alarms(values):
        first = next(alarm_rows(detector, values[start:]), None)
        return [] if first is None else [start + first]

    return float(np.mean(delays(alarms, make, runs)))


def main():
    rows, runs = (4000, 5) if arguments(__doc__).parse_args().quick else (20_000, 20)
    table = []
    for name in ("Gaussian (8)", "AR(0.9) (4)", "sine, period 288 (1)"):
        values = QUIET[name](np.random.default_rng(2027), REFERENCE + rows)
        table.append([name, len(list(alarm_rows(calibrated(values), values[REFERENCE:])))])
    print_table(f"Alarms, {rows // INTERVAL} promised", ["Stream (channels)", "MMD"], table)
    table = [[name, mean_delay(make, runs)] for name, make in CHANGES.items()]
    table.append(["geometric mean", float(np.exp(np.mean([np.log(row[1]) for row in table])))])
    print_table("Mean delay in rows", ["Change (channels)", "MMD"], table)


if __name__ == "__main__":
    main()
