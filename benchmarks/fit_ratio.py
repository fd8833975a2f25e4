"""Fit the incident ratio, and measure it on each collection that was left out of a fit.

With --write, the fit to all collections replaces stream_dre/incidents/model.json.
"""

import json
import math
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import labelled, training_streams
from benchmarks.common import arguments, print_table
from benchmarks.paging_peers import trailing_range
from stream_dre.incidents import IncidentDetector
from stream_dre.incidents.kernels.ratio import KNOTS
from stream_dre.incidents.kernels.state import Feature
from stream_dre.incidents.model import FILE, NAMES, Model
from stream_dre.ratio import MonotoneRatio

# For each kind of incident, the features that its ratio rises with, and those that it falls with.
KINDS = {
    "sudden": (
        "residual_over_everyday residual_over_usual residual_over_recent fall jump_over_everyday "
        "jump_over_range beyond_record outside_range persisting company "
        "company_over_usual misfit_over_usual mean_misfit_over_usual slow_rows clock",
        "width usual_company usual_straying recent_straying short_history coarseness jumpy_days",
    ),
    "lasting": (
        "drift drift_over_wander lasting persisting outside_range beyond_record after_baseline",
        "width usual_company usual_straying short_history jumpy_hour jumpy_days",
    ),
    "broken relation": (
        "mean_misfit mean_misfit_over_typical mean_misfit_over_usual "
        "misfit_over_range wear misfit_whiteness relation_days few_relations",
        "usual_company usual_straying recent_straying coarseness jumpy_days",
    ),
}
DIRECTIONS = [
    [(name in rises.split()) - (name in falls.split()) for name in NAMES]
    for rises, falls in KINDS.values()
]
STRETCH = 32  # ordinary rows, of which the strongest reading stands for all
FIRST_ROWS = 400  # are taken as ordinary where they have no label, to show a short history
MOST_STRETCHES = 2000  # of a collection; the weaker ones would not move the fit
DRAWS = 400  # incidents from each collection, so that all count alike
FEWEST_INCIDENTS = 25  # a collection with fewer counts for less
RIDGE = 1.5e-3
LEVELS = np.arange(-2.0, 1.1, 1.0)  # beside the one at which an incident is as likely as not
SLOPE_REACH = 2.0  # about as far as the level moves for 7d and for 90d

# The readings are described with this, so that no earlier fit has a say in the next.
RULES_ALONE = Model(
    ends=dict.fromkeys(NAMES, [0.0, 1.0]),
    heights=dict.fromkeys(NAMES, [[0.0] * KNOTS] * len(KINDS)),
    intercepts=[0.0] * len(KINDS),
    level=100.0,
    level_slopes=[1.0, 1.0],
)


class Examples(NamedTuple):
    """A collection's readings, each in a bag: one incident, or one stretch of ordinary rows."""

    features: np.ndarray
    bags: np.ndarray  # negative for incidents
    weight: float  # of each bag


def _detector(stream, model):
    detector = IncidentDetector(**stream.settings, model=model)
    detector.name_channels(range(stream.rows.shape[1]))
    return detector


def count(streams, model):
    runs = (_detector(s, model).run(s.rows, s.times, np.arange(len(s.rows)))[2] for s in streams)
    pages = [
        [labelled.Page(n.row, n.kind == "worsened") for n in notices if n.kind != "resolved"]
        for notices in runs
    ]
    return labelled.count(streams, pages)


def _bagged(stream, involved):
    """The stream's readings, and each one's bag, which is 0 if it belongs in none."""
    found = _detector(stream, RULES_ALONE).describe(stream.rows, stream.times)
    rows = np.arange(len(stream.rows))
    bags = np.where((stream.labels == 0) | (rows < FIRST_ROWS), 1 + rows // STRETCH, 0)
    bags[found["row"][found["is_ruled"]]] = 0
    spans = labelled.spans(stream.labels == 1)
    for first, last in spans:
        bags[max(first - labelled.EARLY, 0) : last + STRETCH] = 0
    for number, (first, last) in enumerate(spans, 1):
        bags[max(first - 1, 0) : last + labelled.LATE] = -number
    bags = bags[found["row"]]
    for first, last, channels in involved.get(stream.name, ()):
        is_within = (first - 1 <= found["row"]) & (found["row"] < last + labelled.LATE)
        bags[is_within & ~np.isin(found["channel"], channels)] = 0
    return found["features"][bags != 0].astype(np.float32), bags[bags != 0]


def _incidents(streams):
    return sum(len(labelled.spans(stream.labels == 1)) for stream in streams)


def describe(streams, involved):
    features, bags = zip(*(_bagged(stream, involved) for stream in streams), strict=True)
    bags = [own * len(bags) + np.sign(own) * number for number, own in enumerate(bags)]
    weight = DRAWS / max(_incidents(streams), FEWEST_INCIDENTS)
    return Examples(np.vstack(features), np.concatenate(bags), weight)


def _sample(examples, score, rng):
    """The strongest reading of each incident and of each stretch, drawn by their weight."""
    scores = pd.Series(score(examples.features))
    strongest = scores.groupby(examples.bags).idxmax()
    ranks = scores[strongest].rank(method="first", ascending=False).to_numpy()
    strongest = strongest[(ranks <= MOST_STRETCHES) | (strongest.index < 0)]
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
        return features[:, : Feature.SLOW_ROWS].sum(axis=1)

    for _ in range(3):
        rng = np.random.default_rng(0)
        drawn = [_sample(examples, score, rng) for examples in collections]
        numerator, denominator = map(np.vstack, zip(*drawn, strict=True))
        score = estimator.fit(numerator, denominator).ratio
    ends = dict(zip(NAMES, estimator.knots_[:, [0, -1]].round(3).tolist(), strict=True))
    heights = dict(
        zip(NAMES, (estimator.heights_.swapaxes(0, 1).round(2) + 0).tolist(), strict=True)
    )
    level = math.log(len(denominator) / len(numerator))
    return Model(ends, heights, estimator.intercepts_.round(3).tolist(), level, [1.0, 1.0])


def with_best_level(model, collections):
    """That of the best mean F1, on a parabola through a few."""
    levels, labelled_ones = model.level + LEVELS, [own for own in collections if _incidents(own)]
    f1 = [
        np.mean([count(streams, replace(model, level=level)).f1 for streams in labelled_ones])
        for level in levels
    ]
    grid = np.linspace(levels[0], levels[-1], 81)
    level = grid[np.polynomial.Polynomial.fit(levels, f1, 2)(grid).argmax()]
    return replace(model, level=round(float(level), 2))


def with_slopes(model, streams):
    """Measure how needless pages grow below its level, and fall above it."""
    levels = model.level + SLOPE_REACH * np.array([-1, 0, 1])
    false = [count(streams, replace(model, level=level)).false for level in levels]
    return replace(model, level_slopes=(-SLOPE_REACH / np.diff(np.log(false))).round(2).tolist())


def write(model):
    """With one line for each curve, so that a change can be read."""
    text = json.dumps(asdict(model), indent=1)
    text = re.sub(r"\[[^][{]*\]", lambda numbers: json.dumps(json.loads(numbers[0])), text)
    Path(str(FILE)).write_text(text + "\n", encoding="utf-8")


def main():
    parser = arguments(__doc__)
    parser.add_argument("--write", action="store_true", help="replace the shipped coefficients")
    options = parser.parse_args()
    telemetry = labelled.telemetry(options.data)
    collections = telemetry | training_streams.collections(options.data)
    involved = labelled.involved_channels(options.data)
    examples = {name: describe(streams, involved) for name, streams in collections.items()}

    def fit_without(left_out):
        """What was made from that collection is left out with it."""
        kept = {name: own for name, own in collections.items() if left_out not in name.split()}
        return with_best_level(fit([examples[name] for name in kept]), kept.values())

    fitted = with_slopes(fit_without(None), sum(telemetry.values(), []))
    if options.write:
        write(fitted)
    if options.quick:
        return
    scores = []
    for name, streams in telemetry.items():
        peer = labelled.count(streams, list(map(trailing_range, streams)))
        scores.append([count(streams, fit_without(name)).f1, count(streams, fitted).f1, peer.f1])
    rows = zip([*telemetry, "**mean**"], [*scores, np.mean(scores, axis=0)], strict=True)
    table = [[name, *(f"{f1:.3f}" for f1 in row)] for name, row in rows]
    print_table("Paging F1", ["Collection", "Left out", "Fitted", "Trailing range"], table)


if __name__ == "__main__":
    main()
