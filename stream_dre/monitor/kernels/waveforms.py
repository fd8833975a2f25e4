"""Keep the latest readings of a waveform that may be judged."""

from typing import Annotated

from stream_dre._numerics.jit import inner, kernel
from stream_dre._numerics.records import Floats, Integers, Records
from stream_dre.conditioning.kernels.planes import FLIPPED, VALUE, WATCHED
from stream_dre.shapes.kernels.gaps import LONGEST_FILLED_GAP, on_the_line, rows_to_fill
from stream_dre.shapes.kernels.state import WINDOW


class Recent:
    """Rings, in which a reading's place is its count modulo their length."""

    values: Annotated[Floats, WINDOW]
    times: Annotated[Floats, WINDOW]
    rows: Annotated[Integers, WINDOW]
    count: int
    gap: int  # rows without a reading since the last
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
        value = conditioned[VALUE, row, column]
        if not conditioned[WATCHED, row, column]:
            recent.gap = LONGEST_FILLED_GAP + 1
        elif value != value:
            recent.gap += 1
        else:
            _append(recent, value, rows[row], times[row])


@inner
def _append(recent: Recent, value: float, row: int, time: float) -> None:
    gap = rows_to_fill(recent.gap) if recent.count else 0
    last = recent.values[(recent.count - 1) % WINDOW]
    for back in range(gap, -1, -1):
        place = recent.count % WINDOW
        recent.values[place] = on_the_line(last, value, gap, back)
        recent.rows[place], recent.times[place] = row - back, time
        recent.count += 1
    recent.fresh, recent.gap = recent.fresh + gap + 1, 0
