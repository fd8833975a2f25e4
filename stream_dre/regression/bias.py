"""Finds a lasting bias of the labels against the relation that they used to follow.

A regressor soon learns such a bias, so its own errors hide it. Each label is therefore compared
with a reference: a local fit to older labels only, which stands still while a bias is suspected.
This is a rule, a cumulative sum test on the medians of blocks of those differences.
"""

import math
import statistics
from dataclasses import dataclass, field

# Chosen on the files of benchmarks.bias, whose own wanderings reach an evidence of 18.
BLOCK = 16  # labels
LAG, LEAST_LAG = 256, 64  # labels that the reference does without
LEAST_BLOCKS, USUAL_BLOCKS = 12, 256
ALLOWANCE = 4.0  # usual biases; a block within it is evidence against
MOST_EVIDENCE = 6.0  # of one block, so that a few wrong labels are never enough
THRESHOLD = 21.0
LEAST_USUAL = 0.02  # deviations of the label; a bias of a few times this does not matter
FAMILIAR = 3.0  # usual distances; further from its rows the reference is not asked
LEAST_DISTANCE, DISTANCE_MEMORY = 0.01, 1024  # the latter in labels


@dataclass
class BiasTest:
    """Labels are numbered as the regressor counts them."""

    first: int = 0  # label that the reference may use
    held: int = 0  # where it stops while there is evidence, else 0
    block: list[list[float]] = field(default_factory=list)  # labels, and their references
    blocks: int = 0
    usual: float = 0.0  # the mean size of a block's bias
    asked: int = 0
    distance: float = 0.0  # the usual one, from a row to the reference's nearest
    evidence: float = 0.0  # signed
    calm: float = 0.0  # evidence that an established bias has ended
    run: int = 0  # blocks since the evidence began
    level: float = 0.0  # their mean label
    size: float = 0.0  # and their mean bias
    started_row: int = 0
    started_time: float = math.nan
    tolerated: float = 0.0  # a bias that a person has called normal
    is_biased: bool = False
    bias: float = math.nan  # of the latest block
    incident: int = 0  # its number, once a bias has paged
    threshold: float = THRESHOLD

    def reference_stop(self, labels: int) -> int | None:
        """The end of the labels that the reference may use, or None if they are too few."""
        lag = min(LAG, (labels - self.first) // 2)
        return self.held or (labels - lag if lag >= LEAST_LAG else None)

    @property
    def labels_to_news(self) -> int:
        """No fewer labels than this can begin or end a bias."""
        missing = 0 if self.is_biased else self.threshold - abs(self.evidence)
        return max(math.ceil(missing / MOST_EVIDENCE), 1) * BLOCK - len(self.block)

    def set_caution(self, factor: float) -> None:
        self.threshold = THRESHOLD * factor

    @property
    def reach(self) -> float:
        """The bias that is allowed for."""
        return ALLOWANCE * self.usual

    @property
    def has_recovered(self) -> bool:
        return self.calm >= THRESHOLD

    def add(self, label: float, reference: float, distance: float, row: int, time: float) -> bool:
        """Take a label, and tell whether it completes a block."""
        if not (self.held or self.block):
            self.started_row, self.started_time = row, time
        if distance == math.inf:
            return False
        self.asked += 1
        limit = FAMILIAR * self.distance + LEAST_DISTANCE if self.blocks else distance
        self.distance += (min(distance, limit) - self.distance) / min(self.asked, DISTANCE_MEMORY)
        if distance <= limit:
            self.block.append([label, reference])
        return len(self.block) == BLOCK

    def weigh(self, stop: int, scale: float) -> float:
        """Judge the full block, whose reference ended at `stop`. `scale` is the labels'.

        Returns the block's median label.
        """
        label = statistics.median(label for label, _ in self.block)
        self.bias = bias = statistics.median(label - reference for label, reference in self.block)
        self.block = []
        if self.is_biased:
            shortfall = (self.size / 2 - bias) * math.copysign(1.0, self.size) / self.usual
            self.calm = max(self.calm + min(shortfall, MOST_EVIDENCE), 0.0)
            return label
        if self.blocks >= LEAST_BLOCKS and self.usual:
            sign = math.copysign(1.0, self.evidence or bias)
            step = min(sign * bias / self.usual - ALLOWANCE, MOST_EVIDENCE)
            self.run = self.run + 1 if self.evidence else 1
            self.evidence = sign * max(abs(self.evidence) + step, 0.0)
            self.level += (label - self.level) / self.run
            self.size += (bias - self.size) / self.run
            self.held = stop if self.evidence else 0
            self.is_biased = abs(self.evidence) >= self.threshold
            bias = min(abs(bias), (ALLOWANCE + 1) * self.usual)
        self.blocks += 1
        self.usual += (abs(bias) - self.usual) / min(self.blocks, USUAL_BLOCKS)
        self.usual = max(self.usual, LEAST_USUAL * scale, self.tolerated / ALLOWANCE)
        return label

    def doubt(self) -> None:
        """Keep the reference, but gather the evidence again."""
        self.evidence, self.is_biased = math.copysign(ALLOWANCE, self.evidence), False

    def restart(self, labels: int) -> None:
        """Take the relation from here on as the normal one."""
        self.first, self.held, self.block, self.incident = labels, 0, [], 0
        self.evidence, self.calm, self.is_biased = 0.0, 0.0, False
