"""The streams on which changes of shape are measured, and the measure."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

WAVES = {
    "sine": lambda phase: np.sin(2 * np.pi * phase),
    "square": lambda phase: np.where(phase < 0.5, 1.0, -1.0),
    "sawtooth": lambda phase: 2 * phase - 1,
    "pulse": lambda phase: 3 * np.exp(-(((phase - 0.5) / 0.08) ** 2)),
}


def _bump(phase, middle, width):
    return np.exp(-(((phase - middle) / width) ** 2))


def _heartbeat(phase, qrs_width=0.016, t_wave=0.3):
    others = 0.15 * _bump(phase, 0.2, 0.035) + t_wave * _bump(phase, 0.68, 0.06)
    dips = 0.15 * _bump(phase, 0.37, 0.014) + 0.25 * _bump(phase, 0.43, 0.014)
    return _bump(phase, 0.4, qrs_width) - dips + others


def _press(phase):
    return np.interp(phase, [0, 0.2, 0.35, 0.6, 0.7, 1], [0, 0, 1, 0.9, 0, 0])


CYCLES = WAVES | {
    "heartbeat": _heartbeat,
    "press": _press,
    "sine with a harmonic": lambda phase: WAVES["sine"](phase) + 0.4 * WAVES["sine"](3 * phase),
    "clipped sine": lambda phase: WAVES["sine"](phase).clip(max=0.4),
    "heartbeat with a wide QRS": lambda phase: _heartbeat(phase, qrs_width=0.04),
    "heartbeat with an inverted T": lambda phase: _heartbeat(phase, t_wave=-0.3),
    "press with a notch": lambda phase: _press(phase) - 0.4 * _bump(phase, 0.47, 0.04),
}


def cycles(name, period, rows, noise, rng, jitter=0.0, speed=0.0, amplitude=0.0):
    """A wave with a mean of 0 and an RMS of 1, before its noise.

    `jitter` is the deviation of each cycle's length and height, as a share. The speed and the
    amplitude swing by these shares, once in 10,000 to 30,000 rows.
    """

    def swing(share):
        turns = np.arange(rows) / rng.uniform(10_000, 30_000) + rng.random()
        return 1 + share * np.sin(2 * np.pi * turns)

    lengths, heights = 1 + jitter * rng.normal(size=(2, int(2 * rows / period) + 9))
    ends = period * (np.cumsum(lengths) - 1.5 - rng.random())
    turns = np.interp(np.cumsum(swing(speed)), ends, np.arange(len(ends)))
    one = CYCLES[name](np.linspace(0, 1, 1000))
    clean = (CYCLES[name](turns % 1) - one.mean()) / one.std()
    return clean * heights[turns.astype(int)] * swing(amplitude) + rng.normal(0, noise, rows)


def wave(name, period, rows, noise, rng):
    return WAVES[name](np.arange(rows) % period / period) + rng.normal(0, noise, rows)


def quiet_streams(rows, periods, rng):
    """Groups of streams whose shape never changes."""
    noises = {
        "white noise": rng.normal(size=rows),
        "Student-t noise": rng.standard_t(3, rows),
        "autoregressive noise": lfilter([1], [1, -0.95], rng.normal(size=rows)),
        "random walk": rng.normal(size=rows).cumsum(),
        "rare counts": rng.poisson(0.05, rows),
    }
    return {name: [values] for name, values in noises.items()} | {
        f"noisy {name}": [wave(name, p, rows, noise, rng) for p in periods for noise in (0.1, 0.4)]
        for name in WAVES
    }


def labelled_series(data):
    """The series that settings are chosen on, and the others, each with its changes' rows."""
    table = pd.read_csv(data / "shapes" / "series.csv.gz")
    series = [
        (own["value"].to_numpy(), np.flatnonzero(np.diff(own["segment"])) + 1)
        for _, own in table.groupby("series", sort=False)
    ]
    return series[::2], series[1::2]


def starts(detector, values):
    return [change.started_at for change in detector.update_many(values).changes]


def covering(true, found, rows):
    """The mean, over true segments by length, of the best Jaccard overlap with a found one."""
    true, found = np.unique([0, *true, rows])[:, None], np.unique([0, *found, rows])
    shared = np.minimum(true[1:], found[1:]) - np.maximum(true[:-1], found[:-1])
    spanned = np.maximum(true[1:], found[1:]) - np.minimum(true[:-1], found[:-1])
    return float(np.diff(true[:, 0]) @ (shared / spanned).max(axis=1) / rows)
