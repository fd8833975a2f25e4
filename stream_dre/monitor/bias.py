"""Finds a lasting bias of the labels against the relation that they used to follow.

A regressor soon learns such a bias, so its own errors hide it. Each label is therefore compared
with a reference: a local fit to older labels only, which stands still while a bias is suspected.
This is a rule, a cumulative sum test on the medians of blocks of those differences.
"""

import math
import statistics
from dataclasses import dataclass, field

from stream_dre._durations import DAY
from stream_dre.incidents import Band

# Chosen on the air quality, debutanizer and gas turbine files of benchmarks.bias.
BLOCK = 16  # labels
LAG, LEAST_LAG = 256, 64  # labels that the reference does without
LEAST_BLOCKS, USUAL_BLOCKS = 12, 256
ALLOWANCE = 3.0  # usual biases; a block within it is evidence against
MOST_EVIDENCE = 16.0  # of one block, so that a few wrong labels are never enough
THRESHOLD = 45.0
LEAST_USUAL = 0.02  # deviations of the label; a bias of a few times this does not matter
FAMILIAR = 0.5  # of the usual nearness; further from its rows the reference is not asked
SETTLES_AFTER = 2048  # labels, and a day
SEVERE = 3.0  # widths of the band


@dataclass
class BiasTest:
    """Labels are numbered as the regressor counts them."""

    first: int = 0  # label that the reference may use
    held: int = 0  # where it stops while there is evidence, else 0
    block: list[list[float]] = field(default_factory=list)  # labels, and their references
    blocks: int = 0
    usual: float = 0.0  # the mean size of a block's bias
    nearness: float = 0.0
    evidence: float = 0.0  # signed
    calm: float = 0.0  # evidence that an established bias has ended
    run: list[float] = field(default_factory=lambda: [0, 0.0, 0.0])  # blocks, label, bias: means
    started: list[float] = field(default_factory=lambda: [0, math.nan])  # row and time
    is_biased: bool = False
    bias: float = math.nan  # of the latest block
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

    @property
    def band(self) -> Band:
        _, label, bias = self.run
        expected, reach = label - bias, ALLOWANCE * self.usual
        return Band(label, expected, expected - reach, expected + reach)

    @property
    def severity(self) -> float:
        return max(abs(self.run[2]) / (ALLOWANCE * self.usual) - 1, 0.0) / 2

    def add(self, label: float, reference: float, nearness: float, row: int, time: float) -> bool:
        """Take a label, and tell whether it completes a block."""
        if not self.held:
            self.nearness += (nearness - self.nearness) / min(self.blocks + 1, USUAL_BLOCKS) / BLOCK
            if not self.block:
                self.started = [row, time]
        if nearness > FAMILIAR * self.nearness:
            self.block.append([label, reference])
        return len(self.block) == BLOCK

    def weigh(self, stop: int, scale: float) -> None:
        """Judge the full block, whose reference ended at `stop`. `scale` is the labels'."""
        label = statistics.median(label for label, _ in self.block)
        self.bias = bias = statistics.median(label - reference for label, reference in self.block)
        self.block = []
        if self.is_biased:
            shortfall = (self.run[2] / 2 - bias) * math.copysign(1.0, self.run[2]) / self.usual
            self.calm = max(self.calm + min(shortfall, MOST_EVIDENCE), 0.0)
            return
        if self.blocks >= LEAST_BLOCKS and self.usual:
            sign = math.copysign(1.0, self.evidence or bias)
            step = min(sign * bias / self.usual - ALLOWANCE, MOST_EVIDENCE)
            count = self.run[0] + 1 if self.evidence else 1
            self.evidence = sign * max(abs(self.evidence) + step, 0.0)
            means = zip(self.run[1:], (label, bias), strict=True)
            self.run = [count, *(mean + (value - mean) / count for mean, value in means)]
            self.held = stop if self.evidence else 0
            self.is_biased = abs(self.evidence) >= self.threshold
            bias = min(abs(bias), (ALLOWANCE + 1) * self.usual)
        self.blocks += 1
        self.usual += (abs(bias) - self.usual) / min(self.blocks, USUAL_BLOCKS)
        self.usual = max(self.usual, LEAST_USUAL * scale)

    def ending(self, labels: int, time: float) -> str | None:
        """How an established bias ends now, if it does."""
        if self.calm >= THRESHOLD:
            return "recovered"
        is_old = labels - self.held >= SETTLES_AFTER and not time - self.started[1] < DAY
        return "settled" if is_old and self.severity < SEVERE else None

    def restart(self, labels: int) -> None:
        """Take the relation from here on as the normal one."""
        self.first, self.held, self.block = labels, 0, []
        self.evidence, self.calm, self.is_biased = 0.0, 0.0, False
