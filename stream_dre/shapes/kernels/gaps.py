"""A waveform's short gaps are filled by a straight line, and its long ones are closed up."""

from stream_dre._numerics.jit import inline

LONGEST_FILLED_GAP = 4  # rows; over a longer one a straight line would be a shape of its own


@inline
def rows_to_fill(gap: int) -> int:
    return gap if gap <= LONGEST_FILLED_GAP else 0


@inline
def on_the_line(last: float, reading: float, gap: int, back: int) -> float:
    """The value so many rows `back` from the reading that ends the gap."""
    return reading + (last - reading) * back / (gap + 1)
