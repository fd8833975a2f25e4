"""The fitted ratio, whose coefficients are shipped as data, and its features in plain words."""

import functools
import json
import math
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np

from stream_dre._durations import DAY
from stream_dre._numerics.records import Floats, dtype_of
from stream_dre.incidents.kernels import ratio
from stream_dre.incidents.kernels.state import Feature

FILE = files("stream_dre.incidents") / "model.json"
DEFAULT_INTERVAL = 30 * DAY
LEAST_SHARE = 0.15  # of a reading's evidence, for what gave it to be named

_FAR = "it is much further from its expected value than on other days"
_SUDDEN = "it jumped further than it does on other days"
_LASTING = "it has been unusual for some time"
# The other features describe the channel, and not its reading.
_WORDS = {
    Feature.RESIDUAL_OVER_EVERYDAY: _FAR,
    Feature.RESIDUAL_OVER_USUAL: _FAR,
    Feature.RESIDUAL_OVER_RECENT: "it has not been so far from its expected value lately",
    Feature.FALL: "it lost much of its usual value",
    Feature.JUMP_OVER_EVERYDAY: _SUDDEN,
    Feature.JUMP_OVER_RANGE: _SUDDEN,
    Feature.BEYOND_RECORD: "it is beyond anything in the last four weeks",
    Feature.OUTSIDE_RANGE: "it is outside its usual range",
    Feature.OUTSIDE_MODE: "it does not fit what its most similar channel reads",
    Feature.DRIFT: "its average has moved",
    Feature.PERSISTING: _LASTING,
    Feature.LASTING: _LASTING,
    Feature.COMPANY: "other channels jumped at the same moment",
}


@dataclass(frozen=True)
class Model:
    """`knots` and `slopes` are by the features' names.

    `level` is the log ratio that pages at the default interval. It rises by `level_slope` for each
    factor of e in the interval.
    """

    knots: dict[str, list[float]]
    slopes: dict[str, list[float]]
    intercept: float
    level: float
    level_slope: float

    @functools.cached_property
    def curves(self) -> Any:
        """As the kernel takes them."""
        tables = (
            [table[each.name.lower()] for each in Feature] for table in (self.knots, self.slopes)
        )
        return np.array([(*tables, self.intercept)], dtype_of(ratio.Curves))

    def level_for(self, seconds: float) -> float:
        return self.level + self.level_slope * math.log(seconds / DEFAULT_INTERVAL)

    def interval_for(self, level: float) -> float:
        return DEFAULT_INTERVAL * math.exp((level - self.level) / self.level_slope)

    def explain(self, features: Floats) -> tuple[str, ...]:
        """What gave most of a reading's ratio, the weightiest first."""
        knots, slopes = self.curves["knots"][0], self.curves["slopes"][0]
        ramps = features[:, None].clip(knots[:, :-1], knots[:, 1:]) - knots[:, :-1]
        contributions, parts = (
            (ramps * slopes).sum(axis=1).tolist(),
            dict.fromkeys(_WORDS.values(), 0.0),
        )
        for feature, words in _WORDS.items():
            parts[words] += contributions[feature]
        least = LEAST_SHARE * sum(parts.values())
        return tuple(
            sorted(
                (words for words in parts if parts[words] > least), key=lambda words: -parts[words]
            )
        )


@functools.cache
def shipped() -> Model:
    return Model(**json.loads(FILE.read_text(encoding="utf-8")))
