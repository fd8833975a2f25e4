"""Finding the phase at which a stream has joined a given reference."""

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.conditioning.forecaster import Forecaster
from stream_dre.conditioning.kernels.forecast.predictor import SETTLING

_CYCLES = 3  # that a reading is compared with at most, and so for which the join matters
_MATCH = 1 / 3  # of the range around the cycle: one and a half deviations


def _fold(values: Floats, length: int) -> tuple[Floats, Floats]:
    """The sum and the count of the readings at each phase."""
    phases = np.flatnonzero(~np.isnan(values))
    sums = np.bincount(phases % length, values[phases], length)
    return sums.astype(float), np.bincount(phases % length, minlength=length).astype(float)


def _correlate(a: Floats, b: Floats) -> Floats:
    return np.fft.irfft(np.fft.rfft(a).conj() * np.fft.rfft(b), len(a))


def realign(forecaster: Forecaster, number: int) -> bool:
    """If a channel's readings since the join match its cycle at another phase, move them there."""
    channel, stored = forecaster.channels[number], forecaster.rings[number]
    ring, cycle = channel["ring"], channel["cycle"]
    length, join = int(cycle["length"]), int(cycle["joined_at"])
    since = int(ring["position"]) - join
    cycles = min((int(ring["stored"]) - since) // max(length, 1), _CYCLES)
    if cycles < 1 or not 0 < since <= _CYCLES * length:
        return False
    ticks = np.arange(join - cycles * length, join + since)
    before, live = np.split(stored[ticks % len(stored)].astype(float), [cycles * length])
    sums, counts = _fold(before, length)
    if not counts.any() or np.isnan(live).all():
        return False
    known = np.flatnonzero(counts)
    usual = np.interp(np.arange(length), known, sums[known] / counts[known], period=length)
    sums, counts = _fold(live, length)
    shift = int(np.argmin(_correlate(counts, usual**2) - 2 * _correlate(sums, usual)))
    miss = np.sqrt(np.nanmean((live - usual[(np.arange(since) + shift) % length]) ** 2))
    if not shift or miss * channel["fit"]["inverse_scale"] > _MATCH:
        return False

    shift -= length * (2 * shift > length)
    stored[np.arange(join, join + shift) % len(stored)] = np.nan
    stored[np.arange(join + shift, join + shift + since) % len(stored)] = live
    cycle["joined_at"] += shift
    ring["position"] += shift
    for name in ("stored", "regime_ticks"):
        ring[name] = np.clip(ring[name] + shift, 1, forecaster.window)
    channel["predictor"]["settling"] = SETTLING * (channel["predictor"]["terms"] > 0)
    channel["spikes"]["run"] = channel["spikes"]["jumped"] = 0
    return True
