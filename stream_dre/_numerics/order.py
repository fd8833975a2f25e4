"""Order statistics without allocation."""

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats, Singles

# Masking an index with this spares the test for a negative one, which would count from the end.
UNSIGNED = 0xFFFFFFF


@inline
def median_of_three(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@inline
def _move_below(
    values: Floats | Singles, low: int, high: int, pivot: float, inclusive: bool
) -> int:
    """Partition without a branch on the data, which would be mispredicted half the time."""
    edge = low
    for i in range(low, high):
        value = values[i & UNSIGNED]
        values[i & UNSIGNED] = values[edge & UNSIGNED]
        values[edge & UNSIGNED] = value
        edge += (value < pivot) | (inclusive & (value == pivot))
    return edge


@inner
def select(values: Floats | Singles, low: int, high: int, rank: int) -> float:
    """Reorder `values[low:high]`, free of NaN, so that `values[rank]` is in its sorted place."""
    while high - low > 1:
        span = high - low
        pivot = median_of_three(
            values[low + span // 7], values[low + span // 2], values[high - 1 - span // 5]
        )
        edge = _move_below(values, low, high, pivot, False)
        if rank < edge:
            high = edge
        elif edge > low:
            low = edge
        else:
            low = _move_below(values, low, high, pivot, True)
            if rank < low:
                break
    return values[rank]


@inline
def quantile(values: Floats | Singles, count: int, share: float) -> float:
    """Of the first `count` values, which it reorders. It is 0 if there are none."""
    return select(values, 0, count, min(int(share * count), count - 1)) if count else 0.0
