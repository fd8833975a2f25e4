"""Keep the latest readings and their usual ranges, for pictures."""

from stream_dre._numerics.jit import kernel
from stream_dre._numerics.records import Floats, Singles
from stream_dre.conditioning.kernels.planes import FLIPPED, HIGH, LOW, VALUE
from stream_dre.monitor.kernels.copies import RING_SIZES, RING_STRIDES

# Every row and, further back, every 64th: those that the timeline has marks for.
FINE_POINTS, COARSE_POINTS, COARSE_STRIDE = RING_SIZES[0], 16, RING_STRIDES[1]


@kernel
def keep(trace: Singles, conditioned: Floats, start: int, stop: int, first_position: int) -> bool:
    """Keep these rows of a batch. Returns whether a channel changed its kind in them."""
    flipped = False
    for row in range(start, stop):
        position = first_position + row
        for channel in range(conditioned.shape[2]):
            flipped |= conditioned[FLIPPED, row, channel] > 0
        fine = position % FINE_POINTS if stop - row <= FINE_POINTS else -1
        coarse = -1
        if position % COARSE_STRIDE == 0:
            coarse = FINE_POINTS + position // COARSE_STRIDE % COARSE_POINTS
        for slot in (fine, coarse):
            for channel in range(conditioned.shape[2] if slot >= 0 else 0):
                trace[0, slot, channel] = conditioned[VALUE, row, channel]
                trace[1, slot, channel] = conditioned[LOW, row, channel]
                trace[2, slot, channel] = conditioned[HIGH, row, channel]
    return flipped
