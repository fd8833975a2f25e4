"""A wrapped model's weighted copies, and how much say they have earned."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats

STEP_MEMORY, ERROR_MEMORY = 300, 100  # labels; chosen on the files of benchmarks.weighted_models
LARGEST_NEEDED_STEP = 3.0  # times the offered one, so that one wild answer earns no lasting trust


class Copy:
    """A copy of the model, and how often it is expected to have learnt each labelled row."""

    share = 0.0  # of the step from the plain answer to its own, that its trial earned
    longest_step = math.inf

    def __init__(self, model: Any) -> None:
        self.model = model
        self.draws = 0
        self._expected_draws: dict[int, float] = {}

    def expected_draws(self, stamps: Any) -> Floats:
        return np.array([self._expected_draws.get(stamp, 0.0) for stamp in stamps.tolist()])

    def note(self, stamps: Any, shares: Floats, count: int) -> None:
        expected_draws = self.expected_draws(stamps) + count * shares
        self._expected_draws = dict(zip(stamps.tolist(), expected_draws.tolist(), strict=True))
        self.draws += count


@dataclass
class TypicalError:
    """The running geometric mean of a model's absolute errors, which a wild one hardly moves."""

    count: int = 0
    logarithm: float = 0.0

    def add(self, miss: float) -> None:
        if 0 < abs(miss) < math.inf:
            self.count += 1
            self.logarithm += (math.log(abs(miss)) - self.logarithm) / min(self.count, ERROR_MEMORY)

    @property
    def size(self) -> float:
        return math.exp(self.logarithm) if self.count else 0.0


@dataclass
class StepFit:
    """Least squares through the origin, of the steps that were needed on those offered."""

    prior_labels: float = 0.0  # for which whole steps are taken to have been right
    count: float = 0.0
    offered: float = 0.0  # sums of squares and of products
    agreed: float = 0.0
    needed: float = 0.0

    def add(self, offered: float, needed: float) -> None:
        if offered and math.isfinite(offered * offered + needed * needed):
            keep, most = 1 - 1 / STEP_MEMORY, LARGEST_NEEDED_STEP * offered * offered
            self.count = keep * self.count + 1
            self.offered = keep * self.offered + offered * offered
            self.agreed = keep * self.agreed + max(-most, min(offered * needed, most))
            self.needed = keep * self.needed + needed * needed

    @property
    def share(self) -> float:
        """Of an offered step, from 0 to 1."""
        if not self.offered:
            return float(self.prior_labels > 0)
        prior_weight = self.prior_labels / (self.count + self.prior_labels)
        return min(max(prior_weight + (1 - prior_weight) * self.agreed / self.offered, 0.0), 1.0)

    @property
    def saving(self) -> float:
        """The share of the squared error that the whole steps would have removed."""
        return (2 * self.agreed - self.offered) / self.needed if self.needed else 0.0

    @property
    def usual_needed_step(self) -> float:
        return math.sqrt(self.needed / self.count) if self.count else 0.0
