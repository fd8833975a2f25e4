"""What a change detector reports."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from stream_dre._numerics.records import Floats


@dataclass(frozen=True)
class Change:
    """One change in a stream. Rows count from 0.

    Attributes
    ----------
    detected_at
        The row that raised the alarm.
    started_at
        The first row that appears to belong to the new state.
    size
        The Pearson divergence of the rows since then from the reference, over the channels that
        moved. A shift of one standard deviation gives about 0.5. Readings are compared by rank,
        so it levels off between 5 and 10 a channel.
    channels
        The channels that moved, the most telling first.
    shares
        Each one's share of the evidence. They add up to 1.
    summary
        For a change in how often a category, a missing reading or a sparse key occurs, a sentence
        with the shares before and after.
    """

    detected_at: int
    started_at: int
    size: float
    channels: tuple[Hashable, ...]
    shares: tuple[float, ...]
    summary: str | None = None


class ChangeBatch(NamedTuple):
    """The result of `ChangeDetector.update_many`: a score for each row, and the changes."""

    scores: Floats
    changes: list[Change]
