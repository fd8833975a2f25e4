"""Fits each channel's limits, centre and scale to the labelled history."""

from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats, dtype_of
from stream_dre.regression.kernels.state import Channel

LIMIT = 0.99e100  # just inside what kernels take for a reading
LEAST_SCALE = 1e-305  # its inverse is finite
LASTING = 4  # rows; a level that lasts this long is no spike
LEAST_MOVES = 8  # changes of value before anything is called a spike
REACH = 16.0  # widths of the lasting range, within which single values are ordinary
FENCE = 5.0  # widths of the ordinary range, beyond which a value is a spike
PREDICTION_REACH = 100.0  # widths of the fenced range, beyond which a value is not predicted from
# A repeated value this many widths out, such as -9999, counts once in so many rows.
MISSING_CODE_DISTANCE, MISSING_CODE_ROWS = 300.0, 64
HEAVY_TAILS = 3.0  # the scale's bound, over the squared mean root deviation; 2.03 at a normal law
RECENT_ROWS = 64
LEAST_TRUST = 0.01
OFTEN_ABSENT = 0.1  # from this share of rows, being absent is a feature
LEAST_SHARE = 0.05  # keeps a rare key's feature within a few deviations


def unseen_channels(count: int) -> Any:
    channels = np.zeros(count, dtype_of(Channel))
    channels["low"], channels["high"] = -LIMIT, LIMIT
    channels["centre"], channels["absence"] = np.nan, 1.0
    return channels


def _lasting(values: Floats) -> list[float]:
    """The highest level that the values stay above for a while, and the lowest they stay below."""
    runs = np.array([values[i : len(values) - LASTING + 1 + i] for i in range(LASTING)])
    return [runs.min(axis=0).max(), runs.max(axis=0).min()]


def _ordinary_range(values: Floats) -> tuple[float, float]:
    """The range of a channel's readings, in time order, without spikes and missing-value codes."""
    moved = np.ones(len(values), bool)
    moved[1:] = values[1:] != values[:-1]
    moves = values[moved]
    if len(moves) < LEAST_MOVES:
        return -LIMIT, LIMIT
    levels = _lasting(moves) + np.sort(moves)[[len(moves) // 4, -1 - len(moves) // 4]].tolist()
    code_distance = MISSING_CODE_DISTANCE * (max(levels) - min(levels))
    counted = moved | (np.abs(values - levels[0]) <= code_distance)
    counted[::MISSING_CODE_ROWS] = True
    levels += _lasting(values[counted])
    low, high = min(levels), max(levels)
    ordinary = values[np.abs(values - (low + high) / 2) <= REACH * (high - low)]
    return ordinary.min(), ordinary.max()


def _fit_limits(channels: Any, columns: Floats) -> None:
    ordered, count = np.sort(columns, axis=1), columns.shape[1]
    low, high = ordered[:, 0].copy(), ordered[:, -1]
    # Most channels plainly have no spike: no long tail, no wide gap and no missing reading.
    is_plain = high - low < REACH * (ordered[:, -1 - count // 4] - ordered[:, count // 4])
    is_plain &= high - low > 2 * (ordered[:, 1:] - ordered[:, :-1]).max(axis=1, initial=0.0)
    for j in np.flatnonzero(~is_plain | (count < LEAST_MOVES)).tolist():
        low[j], high[j] = _ordinary_range(columns[j][columns[j] == columns[j]])
    channels["low"] = np.maximum(low - FENCE * (high - low), -LIMIT)
    channels["high"] = np.minimum(high + FENCE * (high - low), LIMIT)


def fit_scales(channels: Any, columns: Floats) -> tuple[Floats, Any]:
    """Describe the channels whose readings, oldest first, are the rows of `columns`.

    Returns the standardised readings, with 0 for those that are missing or spikes, and which are
    present.
    """
    columns = np.ascontiguousarray(np.where(np.abs(columns) <= LIMIT, columns, np.nan))
    _fit_limits(channels, columns)
    present = (columns >= channels["low"][:, None]) & (columns <= channels["high"][:, None])
    counts = present.sum(axis=1)
    # A channel that has had spikes is not trusted to extrapolate.
    is_clean = counts == (columns == columns).sum(axis=1)
    channels["reach"] = PREDICTION_REACH * (channels["high"] - channels["low"]) * is_clean
    origin = columns[np.arange(len(columns)), present.argmax(axis=1)]
    values = np.where(present, columns - origin[:, None], 0.0)
    # In units of the largest offset, squares neither overflow nor vanish.
    unit = np.maximum(np.abs(values).max(axis=1), LEAST_SCALE)
    values /= unit[:, None]
    mean = values.sum(axis=1) / counts
    np.subtract(values, mean[:, None], out=values, where=present)
    sizes = np.abs(values)
    # Heavy tails would inflate the deviation, and squeeze all the usual values together.
    robust = HEAVY_TAILS * (np.sqrt(sizes).sum(axis=1) / counts) ** 2
    deviation = np.minimum(np.sqrt(np.einsum("ij,ij->i", values, values) / counts), robust)
    varies = deviation * unit > np.maximum(1e-14 * np.abs(origin), LEAST_SCALE)
    channels["centre"] = origin + mean * unit
    channels["scale"] = np.where(varies, deviation * unit, 0.0)

    held = values
    if not present.all():
        newest = np.maximum.accumulate(present * np.arange(columns.shape[1]), axis=1)
        held = np.take_along_axis(values, newest, axis=1)
    channels["persists"] = np.abs(held[:, 1:] - held[:, :-1]).sum(axis=1) < sizes.sum(axis=1)
    share = counts / columns.shape[1]
    absence = 1 - np.minimum(share, present[:, -RECENT_ROWS:].mean(axis=1))
    channels["absence"] = np.where(varies, np.maximum(absence, LEAST_TRUST), 1.0)
    spread = np.sqrt(np.maximum(share * (1 - share), LEAST_SHARE))
    tells = (
        (counts >= min(columns.shape[1] / RECENT_ROWS, LASTING))
        & (share < 1)
        & (channels["absence"] >= OFTEN_ABSENT)
    )
    channels["presence"] = np.array([-share, 1 - share]).T * (tells / spread)[:, None]
    return values * np.where(varies, 1 / deviation, 0.0)[:, None], present
