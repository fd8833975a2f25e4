"""Some readings over their usual ranges, as a monitor keeps them for its pages."""

from collections.abc import Hashable
from typing import NamedTuple

from stream_dre._numerics.records import Floats, Integers


class Shapes(NamedTuple):
    """A few cycles of a waveform as it usually is, and as many readings from an incident."""

    usual: Floats
    new: Floats


class Picture(NamedTuple):
    """`values`, `low` and `high` have a column for each channel, and a row for each of `rows`.

    Only a waveform's incident has `shapes`.
    """

    channels: tuple[Hashable, ...]
    rows: Integers
    times: Floats
    values: Floats
    low: Floats
    high: Floats
    shapes: Shapes | None = None
