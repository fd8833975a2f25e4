"""The records and arrays of a streaming regressor, and what their parts mean."""

from typing import Annotated

from stream_dre._numerics.records import Floats, Integers, Singles
from stream_dre._numerics.simd import LANES

MAX_COORDINATES = 32  # the features that distances are measured on
BASIS_CENTRES = 32  # of the kernel basis
RATIO_CENTRES = 16
MAX_LINES = 3
NEIGHBOURS = 128
SWEEP = 64  # columns that a search takes at a time
LAG_VOTES = 64

# A forecast. It begins with the lines' predictions, from the shortest memory to the longest.
# Two experts are the local one less its latest errors, over a few labels and over some dozens.
LAST_LABEL, CORRECTED, SLOWLY_CORRECTED, LOCAL, LEVEL, WEIGHTED = range(MAX_LINES, MAX_LINES + 6)
EXPERTS = WEIGHTED + 1
PREDICTION, MIXTURE, SCALE, RADIUS = range(EXPERTS, EXPERTS + 4)
FORECAST = RADIUS + 1

# Rows of the table, which has a column for each recent input and then for each labelled row.
# After ONE come the coordinates and then the kernel basis.
IMPORTANCE, SCORE, STAMP, TRUST, ERROR, TARGET, ONE, COORDINATES = range(8)
UNUSED = 1e30  # the stamp of a column that holds no usable label

# Rows of the scratch table.
NUMERATOR, DENOMINATOR, DESIGN = range(3)

# Rows of `vectors`. Each line's coefficients follow.
FEATURES, FORECAST_FOR, DIRECTION, PENALTIES, COEFFICIENTS = range(5)

OBSERVED, LABELLED = 0, 1


class Plan:
    """Which models run, and on how many rows and features."""

    window: int
    start: int  # the column of the first labelled row
    history: int
    features: int  # a one, the coordinates, the kernel basis and the rest; the target comes next
    coordinates: int
    first_presence: int  # the coordinates from here on say whether an input is present
    kernels: int
    is_wide: bool  # then the last coordinate is a line's prediction
    bulk: float  # deviations beyond which coordinates are drawn in
    answer: int  # the expert that predicts, or MIXTURE
    weigh_every: int  # rows, or 0 for never
    is_kliep: bool
    validates: bool
    normal_quantile: float  # of the scores, if errors were normal
    miss_rate: float  # that intervals aim at


class Counts:
    observed: int
    labels: int  # put in the history, where a spike waits in case its level lasts
    learnt: int
    refused: int
    stored: int
    archived: int
    held: int  # unless 0, rows from this stamp on displace none of the older half


class Schedule:
    scaled_at: int
    scale_at: int
    misfits: int  # labelled rows in a run that the scales do not suit
    patience: int
    has_novelty: bool
    weighed_at: Annotated[Integers, 2]
    is_surprised: bool
    needs_validation: bool
    credit: float  # weighings ahead of time that can be afforded


class Channel:
    """How an input, or the label, becomes features."""

    low: float  # values outside these are spikes, and are not learnt
    high: float
    reach: float  # how far outside them a value is still predicted from
    centre: float
    scale: float  # 0 while it is constant
    absence: float  # the share of rows that lack it
    persists: bool  # its last value is a better guess than its centre
    is_derived: bool  # it may differ between a row's arrival and its label's
    value_at: int  # places among the features, or 0
    presence_at: int
    presence: Annotated[Floats, 2]  # that feature without and with a reading
    last: Annotated[Floats, 2]  # standardised; OBSERVED and LABELLED


class Entry:
    """What is known of a stored row."""

    stamp: int  # counts labels, or observed rows for a recent input
    label: float
    error: float  # absolute, of the prediction made before the label came; or NaN
    scale: float  # how large that error was expected to be


class Lines:
    count: int
    forgetting: Annotated[Floats, MAX_LINES]
    solve_every: Annotated[Integers, MAX_LINES]
    noise: Annotated[Floats, MAX_LINES]


class Basis:
    centres: Annotated[Floats, BASIS_CENTRES, MAX_COORDINATES]
    metric: Annotated[Floats, MAX_COORDINATES]


class Local:
    """The settings are logarithms: each coordinate's weight, each one's ridge, and age's weight."""

    is_run: bool
    age_weight: float
    learns_age: bool
    settings: Annotated[Floats, 2 * MAX_COORDINATES + 1]
    gradients: Annotated[Floats, 2 * MAX_COORDINATES + 1]  # mean squares
    values: Annotated[Singles, 2 * MAX_COORDINATES + 1]  # the settings' exponentials


class Weighting:
    mean: Annotated[Floats, MAX_COORDINATES]  # of the inputs that the weights were made for
    spread: Annotated[Floats, MAX_COORDINATES]
    divergence: float
    effective_size: float
    flattening: float
    ridge: float
    validated_error: float
    validated_size: float
    validated_at: int
    coefficients: Annotated[Floats, 1 + MAX_COORDINATES + BASIS_CENTRES]


class Mixture:
    """Errors are in units of the label's scale."""

    scored: int
    weights: Annotated[Singles, LANES]
    errors: Annotated[Floats, MIXTURE + 1]  # recent mean squares
    products: Annotated[Singles, EXPERTS, LANES]
    corrections: Annotated[Floats, 2]
    usual_errors: Annotated[Floats, 2]  # of the quickest line and of the mixture, but for leaps
    leaping: float
    taken_over: bool


class Calibration:
    scored: int
    recent_error: float  # mean absolute, in units of the label's scale
    usual_error: float
    last_sign: float
    agreement: float  # the mean product of consecutive errors' signs
    quantile: float  # of errors over their expected sizes
    stretch: float  # a logarithm
    intervals: int
    coverage: float


class Model:
    """All that is learnt and has a fixed size."""

    plan: Plan
    schedule: Schedule
    target: Channel
    least_label: float
    greatest_label: float
    lines: Lines
    basis: Basis
    local: Local
    weighting: Weighting
    mixture: Mixture
    calibration: Calibration


class Ticket:
    """A row that waits for its label."""

    key: int  # 0 once it has one
    is_inferred: bool  # from a prediction, with no call to observe
    turn: int
    number: int  # among the observed rows, or -1 if it was only predicted
    labels: int  # known when it was predicted
    row: int  # these two are for whoever keeps the rows' numbers and times
    time: float


class Ledger:
    capacity: int
    turns: int
    lag: int  # of the last label, in turns
    patience: int  # labels for which the ledger will still be searched
    late_for: int  # labels that, if they find no ticket, are taken to be late all the same
    infers: bool  # labels are coming late for predicted rows, so such rows count as observed
    chosen: int  # the slot that the next label belongs to, if the caller knows; else -1
    searches: int
    lags: Annotated[Integers, LAG_VOTES]


class Work:
    """Scratch. `forecast` outlasts a call only to save making it twice."""

    is_fresh: bool
    claimed: int  # the slot that the last label belonged to, or -1
    ignored: Annotated[Integers, 2]  # the oldest and the newest labels that local fits do without
    ridge: float  # of the last local fit
    forecast: Annotated[Floats, FORECAST]
    misses: Annotated[Singles, LANES]
    slopes: Annotated[Singles, LANES]
    neighbours: int  # of the last local fit, in whole vectors
    chosen: Annotated[Integers, NEIGHBOURS + LANES]
    query: Annotated[Singles, 1 + MAX_COORDINATES + BASIS_CENTRES]
    first: Annotated[Floats, 1 + MAX_COORDINATES + BASIS_CENTRES]
    second: Annotated[Floats, 1 + MAX_COORDINATES + BASIS_CENTRES]


class State:
    counts: Counts
    ledger: Ledger
    model: Model
    work: Work
