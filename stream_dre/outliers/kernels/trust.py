"""Decides how much a row may teach, so that outliers do not become the norm too soon or too late.

Learning slows down while high scores come too often for a clean stream, and resumes when they
stop or have gone on for too long. If ordinary rows cease altogether, it starts afresh.
"""

import math
from typing import Any

from stream_dre._numerics.jit import inline

DOUBTED = 2.0  # log odds that a tenth of the recent rows are outliers
SLOWEST_PACE = 1 / 32
PATIENCE = 4096.0  # rows
PATIENCE_WITH_MEMORY = 256.0  # a signal with memory moves between states as a matter of course
CLUSTER = 48.0  # rows
RECURRING = 64.0  # gross outliers, after which more of them count as the stream's own habit


@inline
def weigh(core: Any, score: float, distance: float) -> None:
    """Update the evidence with a row's score."""
    # Likelihood ratio for a tenth of the tail shares having the density 1 / (4 share^(3/4)).
    evidence = math.log(0.9 + 0.025 * math.exp(0.75 * math.log(10) * min(score, 3.0)))
    core.doubt = min(max(core.doubt + evidence, 0.0), 10.0)
    if core.doubt > DOUBTED:
        core.waited = min(core.waited + 1, 2 * PATIENCE)
    else:
        core.waited = max(core.waited - 1, 0.0)
        core.trusted += 1
    # Two rows in three are ordinary on a clean stream, and one in three if half are outliers.
    is_ordinary = score < 0.5 or distance < 2
    core.estranged = max(core.estranged + (-2.7 if is_ordinary else 1.0), 0.0)
    core.flags_in_a_row = core.flags_in_a_row + 1 if score > max(core.threshold, 2.0) else 0


@inline
def has_lost_touch(core: Any) -> bool:
    return core.estranged > 96 or core.flags_in_a_row > 32


@inline
def pace(core: Any) -> float:
    patience = min(PATIENCE_WITH_MEMORY if core.with_memory else PATIENCE, 8 * core.trusted)
    if core.doubt <= DOUBTED or core.waited >= patience:
        return 1.0
    return min(max(SLOWEST_PACE, 32 / core.age), 1.0)


@inline
def calibration_pace(core: Any, pace: float) -> float:
    """A clean stream's extremes may come in clusters, which must be counted in full."""
    return 1.0 if core.waited < CLUSTER else pace


@inline
def takes_turn(core: Any, pace: float) -> bool:
    """True for the share `pace` of all rows."""
    core.credit += pace
    is_turn = core.credit >= 1
    core.credit -= is_turn
    return is_turn


@inline
def counts_as_clean(core: Any, is_gross: bool, pace: float) -> bool:
    """Whether a row enters the calibration.

    A clean stream's own extremes look gross too, so gross rows may fill half of the flag rate.
    """
    core.allowance = min(core.allowance + pace * 0.5 * core.rare, 3.0)
    core.backlog *= 1 - core.rare / 32
    if not is_gross:
        return True
    if core.allowance >= pace:
        core.allowance -= pace
        return True
    core.backlog = min(core.backlog + (0.25 if core.flags_in_a_row > 1 else 1.0), RECURRING + 8)
    return False


@inline
def is_resigned(core: Any, pace: float) -> bool:
    return core.backlog > RECURRING and pace == 1


@inline
def end_wait(core: Any) -> None:
    core.waited = 2 * PATIENCE
    core.doubt = core.estranged = core.flags_in_a_row = 0


@inline
def clear(core: Any) -> None:
    core.doubt = core.waited = core.trusted = core.credit = core.allowance = 0
    core.backlog = core.estranged = core.flags_in_a_row = 0
