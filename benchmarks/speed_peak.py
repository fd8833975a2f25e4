"""How far ChangeDetector's kernel is from the core's arithmetic peak."""

import numba
import numpy as np

from benchmarks.common import arguments, fastest, print_table, settled
from stream_dre import ChangeDetector
from stream_dre._numerics.simd import lane_sum, splat

# Sixteen-lane operations for one of 8 channels, counted roughly from the source: forecast 20,
# grade 12, functions 8, six windows' scores 78, group 6, pairs 40.
OPERATIONS_A_ROW = 8 * 164


@numba.njit
def multiply_adds(rounds, factor):
    """Eight independent chains, enough to hide each operation's latency."""
    a, b, c, d = splat(1.0), splat(2.0), splat(3.0), splat(4.0)
    e, f, g, h = splat(5.0), splat(6.0), splat(7.0), splat(8.0)
    for _ in range(rounds):
        a, b, c, d = a * factor + 1, b * factor + 1, c * factor + 1, d * factor + 1
        e, f, g, h = e * factor + 1, f * factor + 1, g * factor + 1, h * factor + 1
    return lane_sum(a + b + c + d + e + f + g + h)


if __name__ == "__main__":
    rounds = 2_000_000 if arguments(__doc__).parse_args().quick else 20_000_000
    rows = np.random.default_rng(0).standard_normal((100_000, 8))
    detector = settled(ChangeDetector(), rows)
    jobs = {"peak": lambda: multiply_adds(rounds, 0.5), "ours": lambda: detector.update_many(rows)}
    seconds = fastest(jobs)
    peak = 8 * rounds / seconds["peak"] / 1e9
    ours = OPERATIONS_A_ROW * len(rows) / seconds["ours"] / 1e9
    header = ["Peak", "ChangeDetector", "Share of the peak"]
    print_table("Sixteen-lane operations a nanosecond", header, [[peak, ours, ours / peak]])
