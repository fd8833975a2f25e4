"""What a change detector remembers. Field names are part of the checkpoint format."""

import numpy as np

from stream_dre._numerics.simd import LANES
from stream_dre.change.kernels.basis import FUNCTIONS, KINDS, MARGINALS

LONGEST_WINDOW = 1024  # and the period of the schedule on which test windows open
NEIGHBOURS = LANES  # a channel is paired with this many before it, and pooled in such groups
FIRST_FIT = 64  # readings after a start or a change
FEWEST_READINGS = 48  # that a reference is fitted to
GRAM_SIZE = 3 * LANES * LANES + LANES

_VECTOR = ("f4", (LANES,))


def _record(fields: list[tuple]) -> np.dtype:
    """Padded to whole cache lines, so that the leading vectors of every record are aligned."""
    size = np.dtype(fields, align=True).itemsize
    return np.dtype([*fields, ("padding", "u1", (64 - size % 64,))], align=True)


CHANNEL = _record(
    [
        # Test windows, one a lane: sums of each function, and of the product with each neighbour.
        ("sums", "f4", (FUNCTIONS, LANES)),
        ("pair_sums", "f4", (NEIGHBOURS, LANES)),
        # Predictor.
        ("memory", *_VECTOR),
        ("memory_without_spike", *_VECTOR),
        ("weights", *_VECTOR),
        # The reference: its quantiles, and for each function its mean and its excess variance.
        ("knots", *_VECTOR),
        ("knot_slopes", *_VECTOR),
        ("means", *_VECTOR),
        ("sums_since_check", *_VECTOR),
        ("variances", *_VECTOR),
        ("excess_slopes", *_VECTOR),
        ("excess_caps", *_VECTOR),
        # One lane a neighbour.
        ("pair_rows", *_VECTOR),
        ("pair_slopes", *_VECTOR),
        ("pair_variances", *_VECTOR),
        ("pair_slow_products", *_VECTOR),
        # Readings are stored less this origin, which keeps float32 exact enough.
        ("origin", "f8"),
        ("first_readings", "f8", (3,)),
        ("last_reading", "f8"),
        ("repeats", "i8"),
        ("clock", "i8"),  # of the test windows; a sparse channel's runs slower than the stream
        ("position", "i8"),  # in the ring, where rows that never came take a place too
        ("stored", "i8"),  # ticks in the ring
        ("reference_ticks", "i8"),  # how many of them belong to the present regime
        ("readings", "i8"),  # since the last restart
        ("next_fit", "i8"),
        ("fits_to_spare", "i8"),
        ("gap", "i8"),
        ("cycle", "i8"),
        ("cycles_used", "i8"),
        ("changed_ticks", "i8"),  # ticks between the last change's start and the restart
        ("suspect_run", "i8"),
        ("last_spike", "i8"),
        ("latched_ticks", "i8"),  # above zero while a reported change from a fixed reference lasts
        ("cycle_sum", "f8"),
        ("cycle_level", "f8"),
        ("cycle_drift", "f8"),
        ("first_cycle_level", "f8"),
        ("cycle_readings", "i8"),
        ("spacing", "f4"),
        ("centre", "f4"),
        ("inverse_scale", "f4"),
        ("intercept", "f4"),
        ("dither", "f4"),
        ("spike_gate", "f4"),
        ("jump_gate", "f4"),
        ("wildness", "f4"),
        ("jump", "f4"),
        ("error_slope", "f4"),
        ("error_cap", "f4"),
        ("trust", "f4"),
        ("previous_sign", "f4"),
        ("earlier_sign", "f4"),
        ("slow_score", "f4"),
        ("inverse_group_limit", "f4"),
        ("watching", "?"),
        ("ticking", "?"),
        ("frozen", "?"),
        ("constant", "?"),
        ("jumped", "?"),
    ]
)

STREAM = np.dtype(
    [
        ("rows", "i8"),
        ("score", "f8"),
        ("unreported_score", "f8"),
        ("watching", "i8"),
        ("joint_leader", "i8"),
    ],
    align=True,
)

# Derived from the parameters, and never stored.
SETTINGS = np.dtype(
    [
        ("window", "i8"),
        ("cycle", "i8"),
        ("jump_decades", "f8"),
        ("group_evidence", "f8"),
        ("joint_evidence", "f8"),
        ("evidence", "f8", (KINDS,)),
        ("fixed", "?"),
        ("kliep", "?"),
        ("learning", "?"),  # alarms are off
        ("complete", "?"),  # a given reference has all been read
    ],
    align=True,
)


# Space for the solvers, shared by all detectors.
SOLVERS = np.dtype([("gram", "f8", (GRAM_SIZE,)), ("newton", "f8", (2, MARGINALS, MARGINALS))])
