"""Choose `ShapeDetector`'s settings, on every other labelled series and on quiet streams."""

import itertools

import numpy as np
from scipy.signal import resample_poly

from benchmarks.common import arguments, print_table
from benchmarks.shape_streams import covering, labelled_series, quiet_streams, starts
from stream_dre import ShapeDetector
from stream_dre.shapes.kernels.state import Settings

WIDTHS = (16, 32), (16, 48), (16, 64)
ODDS = 3.0, 4.0
LEVELS = 5.5, 6.0, 6.5, 7.0
PERIODS = 10, 12, 17, 22, 24, 37.7, 50, 130.6  # short whole ones give the most false changes
MOST_FALSE_CHANGES = 0.5  # in 100,000 rows: a quarter of the most that any stream should have


def rearranged(series, rng):
    """Each series as it is, and in harder forms with its segments in another order."""
    forms = [
        lambda part: part[::-1],
        lambda part: part[: rng.integers(300, 600)],
        lambda part: part + rng.normal(0, 0.1, len(part)),
        lambda part: resample_poly(part, 2, 1, padtype="line"),
        lambda part: resample_poly(part, 1, 2, padtype="line"),
    ]
    for values, changes in series:
        yield values, changes
        segments = np.split(values, changes)
        for form in forms:
            parts = [form(segments[place]) for place in rng.permutation(len(segments))]
            yield np.concatenate(parts), np.cumsum([len(part) for part in parts[:-1]])


def found_with(settings, values):
    detector = ShapeDetector()
    detector.settings = settings
    return starts(detector, values)


def main():
    options, rng = arguments(__doc__).parse_args(), np.random.default_rng(0)
    series = list(rearranged(labelled_series(options.data)[0], rng))
    groups = quiet_streams(2000 if options.quick else 20_000, PERIODS, rng)
    quiet, table = [values for group in groups.values() for values in group], []
    grid = [Settings()] if options.quick else itertools.product(WIDTHS, ODDS, LEVELS)
    for settings in itertools.starmap(Settings, grid):
        covered = np.mean([covering(true, found_with(settings, x), len(x)) for x, true in series])
        false = np.mean([1e5 * len(found_with(settings, x)) / len(x) for x in quiet])
        table.append([*settings, covered, false])
    table.sort(key=lambda row: (row[-1] > MOST_FALSE_CHANGES, -row[-2]))
    header = ["Widths", "Odds", "Level", "Covering", "False changes in 100,000 rows"]
    print_table("Settings, the chosen one first", header, table)


if __name__ == "__main__":
    main()
