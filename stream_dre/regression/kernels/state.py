"""The arrays of a regressor that keeps a history, and what their parts mean."""

from typing import Any, NamedTuple

import numpy as np

from stream_dre._numerics.memory import aligned_zeros
from stream_dre._numerics.simd import LANES
from stream_dre.regression.kernels.guard import GUARD
from stream_dre.regression.kernels.line import WORK_ROWS, line_shape

MAX_COORDINATES = 32  # wider rows are reduced to this many
CENTRES = 32  # of the kernel basis
MAX_FEATURES = 1 + MAX_COORDINATES + CENTRES
RATIO_CENTRES = 16
MAX_MEMORIES = 2
MAX_LINES = 4
MAX_FLATTENINGS = 5
MAX_EXPERTS = 16
FOLDS = 4

# Where each candidate's prediction stands. A forgetting factor gives a level, a line and a kernel
# model; a flattening gives a line and a kernel model.
FORGETTING = 0
LINES = FORGETTING + 3 * MAX_MEMORIES
LAST_LABEL = LINES + MAX_LINES
CORRECTED = LAST_LABEL + 1  # the next one, less its latest errors
LOCAL_RECENT = CORRECTED + 1
LOCAL = LOCAL_RECENT + 1
WEIGHTED = LOCAL + 1
CANDIDATES = WEIGHTED + 2 * MAX_FLATTENINGS

# Rows of the table, which has a column for each recent input and then for each labelled row.
# FEATURES is followed by a one, the coordinates, the kernels and the target.
TRUST, STAMP, IMPORTANCE, FEATURES = range(4)
COORDINATES = FEATURES + 1

# Rows of the scratch table.
WEIGHTS, DISTANCES, RATIO_KERNELS = range(3)

# Guards, and local models, come in pairs.
LABELLED, OBSERVED = 0, 1
TIMELESS, RECENT = 0, 1

LEDGER_TIERS = (1024, 512, 512)
LEDGER_SIZE = sum(LEDGER_TIERS)
SKETCH = 8  # channels by which similar rows are found
NEAR_LAGS = 64

PLAN = np.dtype(
    [
        ("window", "i8"),  # recent inputs
        ("start", "i8"),  # the column of the first labelled row
        ("capacity", "i8"),  # labelled rows
        ("coordinates", "i8"),
        ("size", "i8"),  # features
        ("memories", "i8"),
        ("keeps", "f8", MAX_MEMORIES),
        ("line_keeps", "f8", MAX_LINES),
        ("flattenings", "i8"),
        ("powers", "f8", MAX_FLATTENINGS),
        ("local", "i8", 2),
        ("local_keep", "f8"),
        ("kliep", "i8"),
        ("weighs", "i8"),
        ("mixes", "i8"),
        ("experts", "i8"),
        ("candidate_of", "i8", MAX_EXPERTS),
    ]
)

CORE = np.dtype(
    [
        ("observed", "i8"),
        ("labels", "i8"),
        ("refused", "i8"),
        ("stored", "i8"),
        ("archived", "i8"),
        ("column", "i8"),  # of the newest label
        ("rescaled_at", "i8"),
        ("rescaled", "i8"),  # since the history was last weighed
        ("weighed_at", "i8", 2),
        # From channels to features
        ("channel_of", "i8", MAX_COORDINATES),
        ("centre", "f8", MAX_COORDINATES),
        ("inverse_scale", "f8", MAX_COORDINATES),
        ("target_centre", "f8"),
        ("target_scale", "f8"),
        ("target_range", "f8", 2),
        ("kernel_centres", "f8", (MAX_COORDINATES, CENTRES)),
        ("kernel_metric", "f8", MAX_COORDINATES),
        ("ridges", "f8", MAX_FEATURES),
        # Importance
        ("recent_mean", "f8", MAX_COORDINATES),
        ("recent_spread", "f8", MAX_COORDINATES),
        ("surprised", "i8"),
        ("credit", "f8"),  # reweighings ahead of time that can be afforded
        ("divergence", "f8"),
        ("effective_size", "f8"),
        ("validated_error", "f8"),
        # Local models: logarithms of each coordinate's weight and ridge, and of age's weight
        ("local_settings", "f8", (2, 2 * MAX_COORDINATES + 1)),
        ("local_gradients", "f8", (2, 2 * MAX_COORDINATES + 1)),
        # Mixing
        ("scored", "i8"),
        ("weights", "f8", MAX_EXPERTS),
        ("errors", "f8", MAX_EXPERTS + 2),  # lately, of each part of a forecast
        ("error_products", "f8", (MAX_EXPERTS, MAX_EXPERTS)),
        ("bias", "f8"),
        ("usual_errors", "f8", 2),  # of expert 0 and of the mixture, but for leaps
        ("leaping", "f8"),
        ("taken_over", "i8"),
    ]
)

ENTRY = np.dtype(
    [
        ("stamp", "i8"),  # counts labels, or observed rows for a recent input
        ("trust", "f8"),
        ("label", "f8"),
        ("error", "f8"),  # squared, of the prediction made before the label came
    ]
)

LEDGER = np.dtype(
    [
        ("turns", "i8"),  # rows recorded
        ("open", "i8"),
        ("lag", "i8"),
        ("searches", "i8"),  # for a row that is merely similar
        ("near_lags", "i8", NEAR_LAGS),  # what the last of them found
        ("late_until", "i8"),
        ("key", "i8", LEDGER_SIZE),  # 0 marks a free place
        ("turn", "i8", LEDGER_SIZE),
        ("row", "i8", LEDGER_SIZE),
        ("labels", "i8", LEDGER_SIZE),
        ("sketch", "f8", (SKETCH, LEDGER_SIZE)),
    ]
)

WORK = np.dtype(
    [
        ("fresh", "i8"),  # whether `forecast` is the present model's, for the row in `query`
        ("forecast", "f8", MAX_EXPERTS + 2),
        ("candidates", "f8", CANDIDATES),
        ("features", "f8", MAX_FEATURES + 1),
        ("vectors", "f8", (4, MAX_FEATURES + 1)),
        ("cuts", "i8", FOLDS + 1),
        ("grams", "f8", (FOLDS, MAX_FEATURES + 1, MAX_FEATURES + 1)),
        ("factor", "f8", (MAX_COORDINATES + 2, MAX_COORDINATES + 2)),
    ]
)
CLEAN, QUERY = WORK_ROWS - 1, WORK_ROWS  # rows of `buffers`


class Model(NamedTuple):
    plan: Any
    core: Any
    guards: Any
    lines: Any
    direction: Any  # the linear model whose prediction is a wide row's first coordinate
    rows: Any
    entries: Any
    table: Any
    factors: Any  # the forgetting ones, then the weighted ones
    ledger: Any
    forecasts: Any  # one for each place in the ledger
    work: Any
    buffers: Any
    scratch: Any


LEARNT = Model._fields[1:-3]


def _table(rows: int, columns: int) -> Any:
    """Float32 zeros whose rows start on cache lines, and not all on the same cache set."""
    columns = (-(-columns // LANES) | 1) * LANES
    return aligned_zeros((rows, columns), np.float32)


def allocate(plan: Any, width: int) -> Model:
    size, columns = int(plan["size"][0]), int(plan["start"][0] + plan["capacity"][0])
    experts, factors = int(plan["experts"][0]), int(plan["memories"][0] + plan["flattenings"][0])
    lines = np.count_nonzero(plan["line_keeps"])
    return Model(
        plan=plan,
        core=np.zeros(1, CORE),
        guards=np.zeros((2, width + 1), GUARD),
        lines=np.zeros((lines, *line_shape(width))),
        direction=np.zeros((2, width)),
        rows=np.full((columns, width), np.nan),
        entries=np.zeros(columns, ENTRY),
        table=_table(FEATURES + size + 1, columns),
        factors=np.zeros((factors, size + 1, size + 1)),
        ledger=np.zeros(1, LEDGER),
        forecasts=np.zeros((LEDGER_SIZE, experts + 2)),
        work=np.zeros(1, WORK),
        buffers=np.zeros((QUERY + 1, width + 2)),
        scratch=_table(RATIO_KERNELS + RATIO_CENTRES + 1, columns),
    )
