"""Fit the incident ratio, and measure it on each collection that was left out of a fit.

With --write, the fit to all collections replaces stream_dre/incidents/model.json.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import labelled
from stream_dre.incidents import IncidentDetector
from stream_dre.incidents.kernels.ratio import KNOTS
from stream_dre.incidents.kernels.state import Feature
from stream_dre.incidents.model import Model
from stream_dre.ratio import MonotoneRatio

NAMES = [feature.name.lower() for feature in Feature]
# The ratio falls with these, and rises with all others.
DIRECTIONS = [-1 if feature > Feature.CLOCK else 1 for feature in Feature]
STRETCH = 32  # ordinary rows, of which the strongest reading stands for all
FIRST_ROWS = 400  # are taken as ordinary where they have no label, to show a short history
LONGEST_ONSET = 400  # rows of an incident that its strongest reading is taken from
DRAWS = 500  # incidents from each collection of telemetry, so that all count alike
FEWEST_INCIDENTS = 40  # a collection with fewer counts for less
OTHERS_WEIGHT = 0.5  # of a collection that is not telemetry
RIDGE = 1e-3
LEVELS = np.arange(-2.0, 1.1, 1.0)  # beside the one at which an incident is as likely as not

RULES_ALONE = Model(
    knots=dict.fromkeys(NAMES, [0.0] * KNOTS),
    slopes=dict.fromkeys(NAMES, [0.0] * (KNOTS - 1)),
    intercept=0.0,
    level=100.0,
    level_slope=1.0,
)


class Examples(NamedTuple):
    """A collection's readings, each in a bag: one incident, or one stretch of ordinary rows."""

    features: np.ndarray
    bags: np.ndarray  # negative for incidents
    weight: float  # of each bag


def _detector(stream, model):
    detector = IncidentDetector(model=model)
    detector.name_channels(range(stream.rows.shape[1]))
    return detector


def count(streams, model):
    runs = (_detector(s, model).run(s.rows, s.times, np.arange(len(s.rows)))[2] for s in streams)
    pages = [
        [labelled.Page(n.row, n.kind == "worsened") for n in notices if n.kind != "resolved"]
        for notices in runs
    ]
    return labelled.count(streams, pages)


def _bagged(stream, model, involved):
    """The stream's readings, and each one's bag, which is 0 if it belongs in none."""
    found = _detector(stream, model).describe(stream.rows, stream.times)
    rows = np.arange(len(stream.rows))
    bags = np.where((stream.labels == 0) | (rows < FIRST_ROWS), 1 + rows // STRETCH, 0)
    bags[found["row"][found["is_ruled"]]] = 0
    spans = labelled.spans(stream.labels == 1)
    for first, last in spans:
        bags[max(first - labelled.EARLY, 0) : last + STRETCH] = 0
    for number, (first, last) in enumerate(spans, 1):
        bags[max(first - 1, 0) : min(last + labelled.LATE, first + LONGEST_ONSET)] = -number
    bags = bags[found["row"]]
    for first, last, channels in involved.get(stream.name, ()):
        is_within = (first - 1 <= found["row"]) & (found["row"] < last + labelled.LATE)
        bags[is_within & ~np.isin(found["channel"], channels)] = 0
    return found["features"][bags != 0].astype(np.float32), bags[bags != 0]


def describe(streams, model, involved, weight):
    features, bags = zip(*(_bagged(stream, model, involved) for stream in streams), strict=True)
    bags = [own * len(bags) + np.sign(own) * number for number, own in enumerate(bags)]
    incidents = sum(len(labelled.spans(stream.labels == 1)) for stream in streams)
    weight *= DRAWS / max(incidents, FEWEST_INCIDENTS)
    return Examples(np.vstack(features), np.concatenate(bags), weight)


def _sample(examples, score, rng):
    """The strongest reading of each incident and of each stretch, drawn by their weight."""
    strongest = pd.Series(score(examples.features)).groupby(examples.bags).idxmax()
    draws = np.floor(examples.weight + rng.random(len(strongest))).astype(int)
    chosen = np.repeat(strongest.to_numpy(), draws)
    is_incident = examples.bags[chosen] < 0
    return examples.features[chosen[is_incident]], examples.features[chosen[~is_incident]]


def fit(collections):
    """Which readings are the strongest depends on the ratio, so it is fitted a few times over.

    The model's level is where an incident is as likely as not.
    """
    estimator = MonotoneRatio(directions=DIRECTIONS, n_knots=KNOTS, ridge=RIDGE)

    def score(features):
        return features[:, : Feature.CLOCK].sum(axis=1)

    for _ in range(3):
        rng = np.random.default_rng(0)
        drawn = [_sample(examples, score, rng) for examples in collections]
        numerator, denominator = map(np.vstack, zip(*drawn, strict=True))
        score = estimator.fit(numerator, denominator).ratio
    knots, slopes = (
        {
            name: [float(f"{each:.4g}") for each in row]
            for name, row in zip(NAMES, table, strict=True)
        }
        for table in (estimator.knots_, estimator.slopes_)
    )
    level = math.log(len(denominator) / len(numerator))
    return Model(knots, slopes, round(estimator.intercept_, 3), level, 1.0)
