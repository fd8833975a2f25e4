"""Turns each reading into a surprise: its distance from what the channel's past predicts.

The predictor is a regression on the latest two readings and two moving averages. It is used only
where it explains enough; elsewhere the prediction is the mean.
"""

import math
from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.linalg import cholesky, cholesky_solve, dot
from stream_dre.outliers.kernels.state import TERMS

HORIZON = 4096.0  # readings behind the mean, the scale and the predictor
SETTLED = 32  # readings before which an estimate takes whatever comes
CLIP = 4.0  # scales; a larger residual is taken for a spike
KNEE = 2.5  # scales; where a channel's tail begins
LONGEST_RUN = 16  # readings on one side of the prediction that make a new level
CALM = 0.05  # scales; when all residuals are below this, the scale is out of date
FAST, SLOW = 1 / 4, 1 / 16
FIRST_MOVE = 1e3  # the surprise when a constant channel moves
LARGEST = 1e6
EXACT = 1e-3  # share of a move below which a residual is rounding error, as on a counter
TINY = 1e-30  # stops a fading average short of slow, subnormal numbers


@inline
def _predict(weights: Any, last: float, before: float, fast: float, slow: float) -> float:
    return (
        weights[0] * last
        + weights[1] * (last - before)
        + weights[2] * (last - fast)
        + weights[3] * (fast - slow)
    )


@inline
def _residual(channel: Any, value: float) -> tuple[float, bool]:
    """The prediction's error, and whether the latest spikes look like real moves after all."""
    weights, held = channel.weights, channel.withheld
    predicted = _predict(weights, channel.last, channel.before, channel.fast, channel.slow)
    residual = value - channel.mean - predicted
    if held[0] == 0:
        return residual, False
    if_real = residual - _predict(weights, held[0], held[1], held[2], held[3])
    return (if_real, True) if abs(if_real) < abs(residual) else (residual, False)


@inline
def _forget_withheld(channel: Any) -> None:
    for i in range(TERMS):
        channel.withheld[i] = 0


@inner
def _restore_withheld(channel: Any) -> None:
    channel.last += channel.withheld[0]
    channel.before += channel.withheld[1]
    channel.fast += channel.withheld[2]
    channel.slow += channel.withheld[3]
    _forget_withheld(channel)


@inner
def _withhold(channel: Any, actual: float, residual: float) -> float:
    """Keep a spike out of the context, in case it is one. Returns the level that stands in."""
    # The prediction stands in, within bounds, or it could feed on itself.
    bound = max(abs(actual), abs(channel.last)) + CLIP * channel.scale
    level = min(max(actual - residual, -bound), bound)
    limit = 32 * max(channel.scale, math.sqrt(channel.moments[1, 1] / (channel.samples + 1)))
    held, amount = channel.withheld, min(max(actual - level, -limit), limit)
    held[1], held[0] = held[0], amount
    held[2] += FAST * (amount - held[2])
    held[3] += SLOW * (amount - held[3])
    channel.slack = max(channel.slack, math.sqrt(1 + channel.gain**2) - 1)
    return level


@inline
def _slack(channel: Any) -> float:
    """How much a gap in the readings widens the prediction's error, as a share of it."""
    if channel.missed <= channel.spacing or channel.gain == 0:
        return 0.0
    return (channel.missed - channel.spacing) / (1 + channel.spacing)


@inline
def surprise(channel: Any, value: float) -> float:
    """The residual in scales. A heavy tail is drawn in, lest it drown the other channels."""
    if channel.scale == 0:
        is_first_move = channel.moves == 0 and channel.age >= SETTLED and value != channel.mean
        return math.copysign(FIRST_MOVE, value - channel.mean) if is_first_move else 0.0
    scale = channel.scale * (1 + max(_slack(channel), channel.slack))
    residual = _residual(channel, value)[0]
    if abs(residual) < EXACT * abs(value - channel.reading):
        return 0.0
    residual /= scale
    if abs(residual) <= KNEE:
        return residual
    excess = (min(abs(residual), LARGEST) - KNEE) / max(channel.tail, 1.0)
    return math.copysign(KNEE + excess, residual)


@inner
def _move_to(channel: Any, level: float) -> None:
    channel.mean = channel.frame_mean = level
    channel.age = 1
    channel.last = channel.before = channel.fast = channel.slow = 0
    channel.run = channel.frame_scale = 0
    _forget_withheld(channel)


@inner
def _fade(channel: Any, keep: float) -> None:
    channel.samples *= keep
    channel.restless *= keep
    for i in range(TERMS + 1):
        for j in range(i + 1):
            channel.moments[i, j] *= keep


@inner
def _find_scale(channel: Any, value: float) -> None:
    """Wait for a third move of ordinary size, since a spike accounts for two."""
    move = abs(value - channel.reading)
    if channel.age > 0 and move > 0:
        channel.least_move = min(4 * channel.least_move, move) if channel.moves else move
        channel.moves += 1
    if channel.age < SETTLED or move == 0:
        channel.mean = value
    channel.age += 1
    if channel.moves >= 3 and 0 < move <= 10 * channel.least_move:
        channel.scale, channel.moves = move, 1
        _move_to(channel, channel.mean)


@inline
def _learn_scale(channel: Any, size: float, move: float, learns: bool, learns_tail: bool) -> None:
    clipped = min(max(size, EXACT * abs(move) / channel.scale), CLIP)
    channel.calm = channel.calm + 1 if clipped < CALM else 0
    if learns or channel.moves < SETTLED:
        channel.moves = min(channel.moves + 1, HORIZON)
        channel.scale *= math.sqrt(1 + (clipped**2 - 1) / channel.moves)
    if learns_tail and size > KNEE:
        channel.tails = min(channel.tails + 1, 128)
        excess = min(size - KNEE, 4 * max(channel.tail, 0.5), 200.0)
        channel.tail += (excess - channel.tail) / (channel.tails + 2)


@inline
def _learn_predictor(channel: Any, level: float) -> None:
    last, fast = channel.last, channel.fast
    terms = (last, last - channel.before, last - fast, fast - channel.slow, level)
    for i in range(TERMS + 1):
        for j in range(i + 1):
            channel.moments[i, j] += terms[i] * terms[j]
    channel.samples += 1


@inline
def _advance(channel: Any, level: float, learns: bool) -> None:
    shift = 0.0
    if learns or channel.age < 2 * SETTLED:
        channel.age = min(channel.age + 1, HORIZON)
        shift = level / channel.age
    channel.mean += shift
    channel.before, channel.last = channel.last - shift, level - shift
    channel.fast += FAST * (level - channel.fast) - shift
    channel.slow += SLOW * (level - channel.slow) - shift


@inner
def _quieten(channel: Any) -> None:
    """Shrink the scale, and drop what a noisier time has left in the mean and the predictor."""
    channel.scale *= CALM
    channel.moves = channel.age = SETTLED / 2
    channel.calm = channel.frame_scale = channel.tail = channel.tails = 0
    _fade(channel, CALM**4)
    shift, channel.last = channel.last, 0
    channel.mean += shift
    channel.before -= shift
    channel.fast -= shift
    channel.slow -= shift


@inline
def _watch_for_new_regime(channel: Any, value: float, residual: float, size: float) -> None:
    """Adopt a lasting new level at once, and relearn a scale that is far too small or large."""
    is_spike = size > CLIP
    channel.heat += (is_spike + TINY - channel.heat) / 32
    if channel.heat > 0.7:
        channel.moves = min(channel.moves, SETTLED / 2)
        channel.tail = channel.tails = 0
    # A predictor follows small shifts by itself. A channel that often jumps is believed sooner.
    is_off = size > (1.0 if channel.gain == 0 else 3.0)
    step = math.copysign(1 + channel.restless * is_spike, residual) * is_off
    channel.run = channel.run * (channel.run * step > 0) + step
    if abs(channel.run) >= LONGEST_RUN:
        channel.restless = min(channel.restless + is_spike, LONGEST_RUN / 2)
        _move_to(channel, value)
    if channel.calm >= 2 * SETTLED:
        _quieten(channel)


@inline
def _learn_residual(channel: Any, value: float, learns: bool, learns_tail: bool) -> None:
    residual, were_real = _residual(channel, value)
    if were_real:
        _restore_withheld(channel)
    slack = _slack(channel)
    scale = channel.scale * (1 + max(slack, channel.slack))
    size, level = abs(residual) / scale, value - channel.mean
    if size > CLIP:
        level = (level - residual) + math.copysign(CLIP * scale, residual)
        # An excursion of many readings counts as one spike, unless it has become the rule.
        if 0.03 < channel.heat < 0.5 and channel.run != 0:
            learns = learns_tail = False
    # A repeated value says nothing of the size of a move, and would shrink the scale to 0.
    if value != channel.reading:
        _learn_scale(channel, size, value - channel.reading, learns, learns_tail)
    if learns and slack < 1 and channel.slack < 1:
        _learn_predictor(channel, level)
    channel.slack = slack
    if size > CLIP and channel.gain != 0:
        level = _withhold(channel, value - channel.mean, residual)
    elif channel.withheld[0] != 0:
        _forget_withheld(channel)
    _advance(channel, level, learns)
    _watch_for_new_regime(channel, value, residual, size)


@inline
def learn(channel: Any, value: float, learns: bool, learns_tail: bool) -> None:
    """Take in a reading. Without `learns` it is context for the next one, and nothing more."""
    if channel.scale == 0:
        _find_scale(channel, value)
    else:
        _learn_residual(channel, value, learns, learns_tail)
    channel.repeats += ((value == channel.reading) + TINY - channel.repeats) / 64
    channel.reading = value
    channel.spacing += (min(channel.missed + TINY, 4 * channel.spacing + 4) - channel.spacing) / 32
    channel.missed = 0


@inner
def refit(channel: Any, work: Any, elapsed: int) -> None:
    """Solve for the predictor, and keep it if the channel has memory beyond doubt."""
    moments, weights = channel.moments, channel.weights
    total = moments[TERMS, TERMS]
    if channel.samples < SETTLED / 2 or total <= 0:
        return
    for i in range(TERMS):
        for j in range(i + 1):
            work[i, j] = moments[i, j]
        ridge = 1e-12 * moments[i, i] + 1e-18 * total
        work[i, i] += ridge
        weights[i] = moments[TERMS, i] + ridge * (i == 0)  # in doubt, the latest reading holds
    cholesky(work, TERMS)
    cholesky_solve(work, TERMS, weights)
    explained = dot(weights, moments[TERMS], TERMS)
    has_memory = explained > 0.15 * total and channel.samples * explained > 25 * (total - explained)
    for i in range(TERMS):
        weights[i] *= has_memory
    channel.gain = weights[0] + weights[1] + (1 - FAST) * weights[2] + (FAST - SLOW) * weights[3]
    _fade(channel, 1 - 2 * elapsed / HORIZON)


@inner
def hasten(channel: Any) -> None:
    """Let the coming readings outweigh the past ones."""
    if channel.scale > 0:
        channel.age = min(channel.age, SETTLED)
        channel.moves = min(channel.moves, SETTLED)
        _fade(channel, min(1.0, 2 * SETTLED / (channel.samples + 1)))
