"""How often other values of `page_interval` would have paged."""

from stream_dre._numerics.jit import inline
from stream_dre.conditioning.kernels.clock import Clock
from stream_dre.incidents.kernels import spans
from stream_dre.incidents.kernels.ratio import HOLD
from stream_dre.incidents.kernels.state import Pager


@inline
def follow(pager: Pager, share: float, breaks_rule: bool, now: Clock) -> None:
    """Count pages as if the memory had learnt the same. `share` is of the ratio that pages."""
    if share >= HOLD or breaks_rule:
        pager.is_open &= not spans.has_passed(spans.CALM, pager.active, now)
        spans.set_mark(pager.active, now)
        if not pager.is_open and (share >= 1 or breaks_rule):
            pager.is_open, pager.pages = True, pager.pages + 1
