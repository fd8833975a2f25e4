"""Decides which rows count as clean, so that outliers become the norm neither soon nor never."""

from stream_dre._numerics.jit import inline
from stream_dre.outliers.kernels.state import Screen

# Page's cumulative sum for rare rows making up 8% of the stream instead of 1%.
RARE = 2.0
EVIDENCE_FOR, EVIDENCE_AGAINST = 2.08, -0.073
CROWD_EVIDENCE, MOST_EVIDENCE = 6.0, 12.0
# The rest are from the false-flag benchmark, and the tests of crowds and steps.
BURST = 48  # rows: a clean stream's extremes may come in bursts, which must be counted in full
PATIENCE = 4096  # rows, after which frequent outliers are the stream's own way
WAIT_RECOVERY = 1 / 32  # of the wait, with each row, so that recurring crowds use up the patience
# A clean stream's own extremes look gross too, so gross rows may fill this share of the flag rate.
GROSS_SHARE, MOST_ALLOWANCE = 0.5, 3.0
MOST_REFUSED = 64.0  # gross rows beyond that, after which they too are its own way
LEAST_REFUSED, REFUSED_SHARE = 2.0, 0.005  # a young model's: so many, and this share of its rows
REFUSED_MARGIN = 2.0  # the count stops at this multiple, so that it can fall again
REFUSED_MEMORY = 32.0  # in rows between false flags
NEAR_FLAG, LONGEST_LULL = 4.0, 6.0  # rows this much commoner than flags, and how many may be absent
TAKEOVER_SHARE, TAKEOVER_MEMORY = 0.7, 48.0  # of rare rows: the inliers no longer apply


@inline
def update_evidence(screen: Screen, rarity: float, rate: float) -> None:
    screen.lull = 0.0 if rarity > RARE and 10**-rarity < NEAR_FLAG * rate else screen.lull + rate
    step = EVIDENCE_FOR if rarity > RARE else EVIDENCE_AGAINST
    screen.evidence = min(max(screen.evidence + step, 0.0), MOST_EVIDENCE)
    spell = screen.spell + (1 if screen.evidence > CROWD_EVIDENCE else -1)
    screen.spell = min(max(spell, 0), 2 * BURST)
    screen.waited = max(screen.waited + is_crowded(screen) - WAIT_RECOVERY, 0.0)
    share = screen.strange_share + ((rarity > RARE) - screen.strange_share) / TAKEOVER_MEMORY
    screen.strange_share = max(share, 1e-30)  # no subnormals


@inline
def is_crowded(screen: Screen) -> bool:
    """Whether outliers have lately become frequent."""
    is_lasting = screen.evidence > CROWD_EVIDENCE and screen.spell > BURST
    return is_lasting and screen.is_patient and screen.waited < PATIENCE


@inline
def has_too_few_flags(screen: Screen) -> bool:
    """Whether a wild spell, now over, has left the calibration blunt."""
    return screen.lull * NEAR_FLAG > LONGEST_LULL


@inline
def is_taken_over(screen: Screen) -> bool:
    return screen.is_accepted or screen.strange_share > TAKEOVER_SHARE


@inline
def _most_refused(age: int) -> float:
    """A young model has seen too little to refuse many rows."""
    return min(LEAST_REFUSED + REFUSED_SHARE * age, MOST_REFUSED)


@inline
def gross_rows_recur(screen: Screen, age: int) -> bool:
    return screen.refused > _most_refused(age)


@inline
def counts_as_clean(screen: Screen, age: int, is_gross: bool, rate: float) -> bool:
    screen.allowance = min(screen.allowance + GROSS_SHARE * rate, MOST_ALLOWANCE)
    screen.refused *= 1 - rate / REFUSED_MEMORY
    if not is_gross:
        return True
    if screen.allowance >= 1:
        screen.allowance -= 1
        return True
    screen.refused = min(screen.refused + 1, REFUSED_MARGIN * _most_refused(age))
    return gross_rows_recur(screen, age)


@inline
def clear(screen: Screen) -> None:
    screen.evidence = screen.spell = screen.waited = 0
    screen.refused = screen.strange_share = screen.lull = 0
    screen.is_accepted = False
