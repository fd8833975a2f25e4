"""Scores rows and learns from them.

Each reading becomes a deviation (`deviations`), the row a point (`placing`), the point a density
ratio (`ratio`, `metric`), and the ratio a score (`calibration`). `learning` keeps the samples that
the ratio is fitted to, as `screening` advises. `novelty` is a rule beside the ratio, and
`memo` spares a second search for a row that is scored and then learnt.
"""

import math

from stream_dre._numerics.jit import inner, kernel
from stream_dre._numerics.records import Floats, Integers, Records, Singles
from stream_dre.conditioning.kernels.planes import SPREAD, VALUE
from stream_dre.outliers.kernels import calibration, learning, memo, novelty, placing, ratio
from stream_dre.outliers.kernels import metric as metrics
from stream_dre.outliers.kernels.state import (
    FIRST_INLIER,
    WARM_UP,
    Channel,
    Detector,
    Scratch,
    Seen,
)


@inner
def _gap_from_nearest(points: Singles, inliers: int, metric: Singles, scratch: Scratch) -> None:
    """Leave in the scratch the pull of the gap from the nearest inlier to the point."""
    nearest, least = FIRST_INLIER, math.inf
    for column in range(FIRST_INLIER, FIRST_INLIER + inliers):
        if scratch.distances[column] < least:
            nearest, least = column, scratch.distances[column]
    for j in range(len(points)):
        scratch.gap[j] = scratch.point[j] - points[j, nearest]
    metrics.squared_length(metric, scratch.gap, scratch.pull)


@kernel
def run(
    detectors: Records[Detector],
    values_seen: Records[Seen],
    channels: Records[Channel],
    points: Singles,
    metric: Singles,
    last_scored: Floats,
    scratches: Records[Scratch],
    planes: Floats,
    start: int,
    residuals: Floats,
    scores: Floats,
    blamed: Integers,
) -> int:
    """Score the rows, and unless `blamed` is empty learn each after scoring it.

    For each flagged row `blamed` gets its channels and then -1; it must have room for them all.
    Returns how much of it is filled.
    """
    detector, scratch, width = detectors[0], scratches[0], len(points)
    samples, fit, scale = detector.samples, detector.ratio, detector.calibration
    threshold, learns, filled = scale.threshold, len(blamed) > 0, 0
    for row in range(len(scores) + 1):
        if learns and (row or not len(scores)):  # the last call left nothing due
            memo.forget(last_scored)
            learning.catch_up(detector, channels, points, metric, scratch)
        if row == len(scores):
            break
        at = start + row
        present = placing.place(detector, channels, planes, at, residuals[row], learns, scratch)
        score = rarity = strangeness = length = 0.0
        if 0 < present < width:
            donor = FIRST_INLIER + samples.age % (samples.fitted or 1)
            placing.impute(points, donor, metric, scratch)
        if present and samples.fitted:
            if memo.holds(last_scored, scratch.point):
                length, strangeness, rarity = memo.recall(last_scored)
            else:
                length = metrics.squared_length(metric, scratch.point, scratch.pull)
                least = ratio.search(fit, points, samples.fitted, scratch.pull, scratch.distances)
                strangeness = ratio.strangeness(fit, scratch.distances, length, least)
                rarity = calibration.rarity(scale, strangeness)
            if not learns and strangeness <= scale.limit:  # blame needs the search's distances
                memo.keep(last_scored, scratch.point, (length, strangeness, rarity))
            decades = (strangeness - scale.limit) / math.log(10)
            score = threshold + decades if decades > 0 else min(rarity, threshold)
        is_strange, gap, newest = score > threshold, 0.0, 0
        if len(values_seen) and present:
            gap, newest = novelty.measure(values_seen, planes[VALUE, at], planes[SPREAD, at])
            score = novelty.lift(detector.novelty, scale, width, gap, score)
        if samples.seen < WARM_UP:  # under the threshold, and still in order
            score = min(score, threshold - 1 / (2 + score))
        scores[row] = score
        if not learns:
            continue
        if score > threshold and is_strange:
            _gap_from_nearest(points, samples.fitted, metric, scratch)
            filled = metrics.blame(metric, scratch, blamed, filled)
        elif score > threshold:
            blamed[filled], blamed[filled + 1] = newest, -1
            filled += 2
        if len(values_seen):
            flagged = gap * (score > threshold)
            novelty.learn(detector.novelty, values_seen, scale, planes[VALUE, at], flagged)
        samples.seen += 1
        if present:
            learning.take(detector, channels, points, scratch, (length, strangeness, rarity))
    return filled
