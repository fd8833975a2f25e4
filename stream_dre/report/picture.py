"""Some readings over their usual ranges, as a monitor keeps them for its pages."""

from collections.abc import Hashable
from typing import NamedTuple

from stream_dre._numerics.records import Floats, Integers


class Picture(NamedTuple):
    """`values`, `low` and `high` have a column for each channel, and a row for each of `rows`."""

    channels: tuple[Hashable, ...]
    rows: Integers
    times: Floats
    values: Floats
    low: Floats
    high: Floats
