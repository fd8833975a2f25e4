"""Keep the latest readings of a waveform that may be judged."""

from typing import Annotated

from stream_dre._numerics.jit import kernel
from stream_dre._numerics.records import Floats, Integers, Records
from stream_dre.conditioning.kernels.planes import FLIPPED, VALUE, WATCHED
from stream_dre.shapes.kernels.state import WINDOW


class Recent:
    """Rings, in which a reading's place is its count modulo their length."""

    values: Annotated[Floats, WINDOW]
    times: Annotated[Floats, WINDOW]
    rows: Annotated[Integers, WINDOW]
    count: int
    fresh: int  # the readings since the last review
    is_void: bool  # the channel has started afresh since then


@kernel
def keep(
    recents: Records[Recent], conditioned: Floats, column: int, rows: Integers, times: Floats
) -> None:
    recent = recents[0]
    for row in range(len(rows)):
        if conditioned[FLIPPED, row, column]:
            recent.count, recent.fresh, recent.is_void = 0, 0, True
        value, place = conditioned[VALUE, row, column], recent.count % WINDOW
        if value == value and conditioned[WATCHED, row, column]:
            recent.values[place], recent.times[place] = value, times[row]
            recent.rows[place] = rows[row]
            recent.count += 1
            recent.fresh += 1
