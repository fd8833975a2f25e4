"""What a channel's verdicts say of a reading. `covers` are that channel's."""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Records
from stream_dre.incidents.kernels.state import ACCEPTED, DOWN, REAL, Cover


@inline
def outwards(value: float, side: int) -> float:
    return -value if side == DOWN else value


@inline
def _distance(cover: Cover, value: float) -> float:
    place = outwards(value, cover.side)
    return max(cover.nearest - place, place - cover.farthest, 0.0)


@inner
def real_cover(covers: Records[Cover], value: float) -> int:
    """Which real incident had such values, or -1. One that pages by itself comes first."""
    found = -1
    for number in range(len(covers)):
        cover = covers[number]
        if cover.verdict == REAL and not _distance(cover, value):
            if outwards(value, cover.side) >= cover.pages_from:
                return number
            found = number
    return found


@inner
def distance_to_normal(
    covers: Records[Cover], value: float, side: int, age: float, at_any_hour: bool
) -> float:
    """To the nearest values on this side that were called normal, unless such were called real."""
    nearest = math.inf
    for number in range(len(covers)):
        cover = covers[number]
        if cover.side == side:
            if cover.verdict == REAL and not _distance(cover, value):
                return math.inf
            until = cover.at_any_hour_until if at_any_hour else cover.until
            if cover.verdict != REAL and age < until:
                nearest = min(nearest, _distance(cover, value))
    return nearest


@inner
def is_on_the_way(covers: Records[Cover], value: float, side: int, age: float) -> bool:
    """Whether values further out on this side were called normal."""
    for number in range(len(covers)):
        cover = covers[number]
        is_normal = cover.verdict != REAL and age < cover.until
        if is_normal and cover.side == side and outwards(value, side) < cover.nearest:
            return True
    return False


@inner
def is_accepted(covers: Records[Cover], value: float, unit: float, age: float) -> bool:
    """Whether the value is within a range's width of a new normal that is being learnt."""
    for number in range(len(covers)):
        cover = covers[number]
        if cover.verdict == ACCEPTED and age < cover.until and _distance(cover, value) <= unit:
            return True
    return False


@inner
def may_stand_still(covers: Records[Cover], value: float, age: float) -> bool:
    for number in range(len(covers)):
        cover = covers[number]
        is_normal = cover.verdict != REAL and age < cover.until
        if is_normal and cover.is_flat and not _distance(cover, value):
            return real_cover(covers, value) < 0
    return False
