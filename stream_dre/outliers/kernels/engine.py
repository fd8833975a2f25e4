"""Scores rows and learns from them.

A row becomes a point of surprises (`context`), the point a density ratio (`cells`, `metric`), and
the ratio a score (`rarity`). `novelty` ranks the flagged rows, and `trust` paces the learning.
"""

import math
from typing import Any

from stream_dre._numerics.jit import inline, inner, is_reading, kernel
from stream_dre.outliers.kernels import cells, context, metric, novelty, rarity, trust, upkeep
from stream_dre.outliers.kernels.state import BLAMED, GAP, METRIC, NOVELTY, POINT, PULL

SCORE, LEARN, RESTART, ACCEPT = range(4)
WARM_UP = 100  # rows
WILD = 20.0  # a surprise that no inlier has
INLIER_SCORE = 2.5


@inline
def _observe(channels: Any, tracks: Any, vectors: Any, row: Any) -> tuple[int, float, float]:
    """Fill in the point. Returns the readings' number, the largest surprise and novelty."""
    width = len(channels)
    # Among many channels one alone would be lost in the sum, so its excess is stretched.
    knee, stretch = 1 + math.sqrt(2 * math.log(width + 7)), max(math.sqrt(width) / 4 - 0.5, 0.0)
    present, largest, newest, gaps = 0, 0.0, 0.0, vectors[NOVELTY]
    for j in range(width):
        surprise = 0.0
        if is_reading(row[j]):
            surprise = context.surprise(channels[j], row[j])
            unseen = novelty.measure(tracks[j], channels[j], row[j], gaps, j * tracks.shape[1])
            present += 1
            largest, newest = max(largest, abs(surprise)), max(newest, unseen)
        excess = max(abs(surprise) - knee, 0.0)
        vectors[POINT, j] = surprise + math.copysign(stretch * excess, surprise)
    return present, largest, newest


@inner
def _fill_in(weights: Any, vectors: Any, row: Any, which: int) -> None:
    """Move the point along its missing channels, so that the vector `which` is shortest."""
    vector, pull = vectors[which], vectors[PULL]
    metric.squared_length(weights, vector, pull)
    for _ in range(3):
        for j in range(len(weights)):
            if not is_reading(row[j]):
                rest = vectors[POINT, j] - vector[j]
                metric.release(weights, vector, pull, j)
                vectors[POINT, j] = rest + vector[j]


@inline
def _locate(
    core: Any, centres: Any, weights: Any, vectors: Any, row: Any, present: int
) -> tuple[int, float, float]:
    """The point's cell, its squared distance from that centre, and the kernel's argument."""
    width = len(weights)
    if present < width:
        _fill_in(weights, vectors, row, POINT)
    from_mean = metric.squared_length(weights, vectors[POINT], vectors[PULL])
    cell = cells.nearest(centres, core.active, vectors[PULL], width) if core.active else 0
    gap = cells.gap_to(centres, weights, vectors, cell)
    if present < width:
        _fill_in(weights, vectors, row, GAP)
        gap = cells.gap_to(centres, weights, vectors, cell)
    # With few channels the gaps between centres are mostly luck, and the mean must count for more.
    return cell, gap, 1 + gap + (0.03 + 0.5 / width**2) * from_mean


@inline
def _report(core: Any, score: float, largest: float, newest: float, width: int) -> float:
    """The score that users see. Past the threshold, novelty decides most of the ranking."""
    threshold, newness = core.threshold, novelty.newness(core, newest, width)
    if core.age < WARM_UP:
        if score > threshold - 0.5:
            score = threshold - 0.5 / (1.5 + score - threshold)
        if core.seen < WARM_UP:
            return score
        if largest > WILD:  # after a restart the channels still know their own scales
            score = threshold + 1
    # A new value lifts a row over the threshold, but among many channels some value is always new.
    if score <= threshold and (newness <= 1 or score < threshold - 3 / width):
        return score
    excess = max(score - threshold, 0.0)
    return threshold + excess / (excess + 4) + (1 + math.log10(newness) if newness > 1 else 0.0)


@inline
def _learn_channels(
    channels: Any, tracks: Any, vectors: Any, row: Any, learns: bool, tails: bool
) -> bool:
    """Returns whether a channel has just given its first reading."""
    has_joined = False
    for j in range(len(channels)):
        channel = channels[j]
        if is_reading(row[j]):
            has_joined |= channel.age == 0
            context.learn(channel, row[j], learns, tails)
            novelty.learn(tracks[j], channel, row[j], vectors[NOVELTY], j * tracks.shape[1])
        else:
            channel.missed += 1
    return has_joined


@inline
def _learn(
    core: Any,
    channels: Any,
    tracks: Any,
    centres: Any,
    shape: Any,
    vectors: Any,
    work: Any,
    row: Any,
    verdict: tuple[int, float, float, float, float, float],
) -> bool:
    """Returns whether the model no longer fits the stream, and must start afresh."""
    cell, gap, distance, strangeness, score, largest = verdict
    core.age += 1
    core.seen += 1
    pace = trust.pace(core)  # before the row's own evidence, or high scores would be undercounted
    weight = trust.calibration_pace(core, pace)
    if core.age > context.SETTLED:
        trust.weigh(core, score, distance)
    else:
        score = 0.0 if largest < WILD else math.inf
    is_turn, is_resigned = trust.takes_turn(core, pace), trust.is_resigned(core, pace)
    gross_score = max(core.threshold, 3.0) + 1
    # On a sparse channel any move stands out, but one of the usual size is no gross outlier.
    is_usual = core.sparse and largest < context.CLIP
    is_excursion = min(largest, core.previous_largest) > 1.5 * context.CLIP
    is_gross = (score > gross_score and not is_usual) or is_excursion or largest > 5 * WILD
    core.previous_largest = largest
    # By distance alone, or a cell that once fell out of favour could never earn its way back.
    is_near = score < INLIER_SCORE or rarity.score(core, math.sqrt(distance)) < INLIER_SCORE
    is_inlier = (is_near or is_resigned) and largest < WILD

    learns_tails = is_turn and (is_resigned or not is_gross)
    has_joined = _learn_channels(channels, tracks, vectors, row, is_turn, learns_tails)
    if core.active:
        cells.learn(core, cell, distance, pace * is_inlier, pace)
    counts = trust.counts_as_clean(core, is_gross, weight) or (is_resigned and largest < 5 * WILD)
    if counts and core.age > 24:
        if is_gross:
            strangeness = min(strangeness, rarity.strangeness_of(core, gross_score))
        rarity.count(core, strangeness, weight)
    if is_inlier and is_turn:
        core.inliers = min(core.inliers + 1, context.HORIZON)
        metric.learn(shape, vectors, 1 / core.inliers)
    # A centre vouches for its surroundings, so it must be well above suspicion.
    is_typical = is_inlier and (score < (0.3 if pace < 1 else 2.0) or is_resigned)
    if is_typical and core.seen > cells.FIRST_CENTRE and (gap > cells.SPACING or not core.active):
        cells.offer(core, centres, shape[METRIC], vectors)
    upkeep.maintain(core, channels, centres, shape, work, pace)
    return trust.has_lost_touch(core) or (has_joined and core.age > context.SETTLED)


@kernel
def run(
    cores: Any,
    channels: Any,
    tracks: Any,
    centres: Any,
    shape: Any,
    vectors: Any,
    work: Any,
    rows: Any,
    scores: Any,
    action: int,
) -> int:
    """Score the rows, and with LEARN take each in after scoring it.

    Learning stops after a flagged row and returns its place, with its channels in `BLAMED`.
    Otherwise the result is -1. RESTART and ACCEPT take no rows.
    """
    core, weights = cores[0], shape[METRIC]
    if action == RESTART:
        upkeep.restart(core, channels, centres, shape)
    elif action == ACCEPT:
        upkeep.accept(core, channels)
    for place in range(len(rows)):
        row = rows[place]
        present, largest, newest = _observe(channels, tracks, vectors, row)
        scores[place] = 0
        if not present:
            for j in range(len(channels) if action == LEARN else 0):
                channels[j].missed += 1
            continue
        cell, gap, distance = _locate(core, centres, weights, vectors, row, present)
        strangeness = cells.strangeness(core, cell, distance)
        score = rarity.score(core, strangeness)
        scores[place] = _report(core, score, largest, newest, len(channels))
        if action != LEARN:
            continue
        is_flagged = scores[place] > core.threshold
        novelty.note(core, newest * is_flagged, len(channels))
        if is_flagged:
            metric.blame(weights, vectors[PULL], vectors[GAP], vectors[BLAMED])
        verdict = cell, gap, distance, strangeness, score, largest
        if _learn(core, channels, tracks, centres, shape, vectors, work, row, verdict):
            upkeep.restart(core, channels, centres, shape)
        if is_flagged:
            return place
    return -1
