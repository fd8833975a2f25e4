"""The work that is not done for every row: refits, and starting afresh."""

import math
from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre.outliers.kernels import cells, context, metric, rarity, trust
from stream_dre.outliers.kernels.state import BLOCK, COVARIANCE, METRIC


@inner
def restart(core: Any, channels: Any, centres: Any, shape: Any) -> None:
    """Forget the ratio and its calibration. The channels keep their context."""
    core.age = 0
    cells.clear(core, centres)
    rarity.clear(core, len(channels))
    trust.clear(core)
    for j in range(len(channels)):
        context.hasten(channels[j])
        for k in range(BLOCK):
            shape[COVARIANCE, j, k] = 0
            shape[METRIC, j, k] = (1 + metric.PLAIN) * (k == j % BLOCK)


@inner
def accept(core: Any, channels: Any) -> None:
    """Let the coming rows soon outweigh the past ones, without a new warm-up."""
    trust.end_wait(core)
    core.inliers = min(core.inliers, 2.0 * context.SETTLED)
    rarity.fade(core, min(1.0, 256 / (core.counted + 1)))
    for j in range(len(channels)):
        context.hasten(channels[j])


@inner
def _refit_block(
    core: Any, channels: Any, centres: Any, shape: Any, work: Any, start: int, elapsed: int
) -> None:
    stop = min(start + BLOCK, len(channels))
    for j in range(start, stop):
        channel = channels[j]
        context.refit(channel, work, elapsed)
        # Early revisions of a mean or scale are better estimates; later ones follow the stream.
        is_revised = channel.scale > 0 and channel.frame_scale > 0 and channel.gain == 0
        if is_revised and core.age < context.HORIZON:
            shift = (channel.frame_mean - channel.mean) / channel.scale
            cells.reframe(centres, j, channel.frame_scale / channel.scale, shift)
        channel.frame_mean, channel.frame_scale = channel.mean, channel.scale
    metric.refit(shape, work, start, stop, core.inliers)
    cells.measure(centres, core.used, shape[METRIC], start, stop)


@inner
def _survey(core: Any, channels: Any) -> None:
    was_sparse = core.sparse
    core.repeats, core.heaviest_tail, core.with_memory, core.sparse = 1, 0, 0, 0
    for j in range(len(channels)):
        channel = channels[j]
        core.repeats = max(core.repeats * channel.repeats, context.TINY)
        core.heaviest_tail = max(core.heaviest_tail, channel.tail)
        core.with_memory += channel.gain != 0
        core.sparse += channel.repeats > 0.8 and channel.scale > 0
    if core.sparse > was_sparse and core.age < 512:
        core.trusted = 0  # the rows trusted so far were too few to show this channel's moves


@inline
def maintain(core: Any, channels: Any, centres: Any, shape: Any, work: Any, pace: float) -> None:
    """Call after each row. Blocks of channels take turns, so that no single row pays for all."""
    period = 8 if core.age < 256 else 64 if core.age < 4096 else 256
    phase = core.age & (period - 1)
    for start in range(phase * BLOCK, len(channels), period * BLOCK):
        _refit_block(core, channels, centres, shape, work, start, period)
    if phase == 0:
        _survey(core, channels)
        cells.age(core, centres, period)
        rarity.tabulate(core)
        # Scores from a young model are soon out of date, so the horizon grows with the age.
        rarity.fade(core, math.exp(-pace * period / min(32 + core.age / 2, 64 / core.rare)))
