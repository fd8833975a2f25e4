"""The score that pages, and how often other thresholds would have paged."""

from stream_dre._numerics.jit import inline
from stream_dre.incidents.kernels.evidence import TINY
from stream_dre.incidents.kernels.groups import HOLD
from stream_dre.incidents.kernels.state import Pager

RAISE_FOR_A_PAGE = 0.16  # what each recent page adds to the score that pages
RECENT_ROWS = 480.0
CALM_ROWS = 48  # that would have ended an incident at another threshold


@inline
def needed(pager: Pager) -> float:
    """A stream that has paged a lot lately needs more. The rules page regardless."""
    return 1 + RAISE_FOR_A_PAGE * pager.recent_pages


@inline
def fade(pager: Pager) -> None:
    pager.recent_pages = pager.recent_pages * (1 - 1 / RECENT_ROWS) + TINY


@inline
def follow(pager: Pager, score: float, breaks_rule: bool) -> None:
    """Count the pages of another threshold, as if the memory had learnt the same."""
    pager.calm = pager.calm + 1 if score < HOLD and not breaks_rule else 0
    if pager.is_open:
        pager.is_open = pager.calm < CALM_ROWS
    elif score >= needed(pager) or breaks_rule:
        pager.is_open = True
        pager.pages += 1
        pager.recent_pages += 1
