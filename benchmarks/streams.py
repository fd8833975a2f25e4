"""Seeded streams whose truth is known."""

import numpy as np
from scipy.signal import butter, lfilter

BEFORE, AFTER = 2000, 1000


def autoregress(noise, *coefficients):
    return lfilter([1.0], [1.0, *(-c for c in coefficients)], noise, axis=0)


def ar(rng, rows, width, memory):
    """Unit-variance AR(1), stationary from its first row."""
    noise = rng.standard_normal((rows, width))
    noise[1:] *= np.sqrt(1 - memory**2)
    return autoregress(noise, memory)


def sine(rng, rows, period=288, amplitude=3):
    phase = 2 * np.pi * (np.arange(rows) / period + rng.random())
    return (amplitude * np.sin(phase) + rng.standard_normal(rows))[:, None]


def mixed(rng, rows):
    noise = rng.standard_normal((rows, 5))
    return np.column_stack(
        [
            ar(rng, rows, 1, 0.9),
            ar(rng, rows, 1, 0.99),
            np.round(0.6 * noise[:, 0]),
            np.exp(noise[:, 1]),
            np.full(rows, 7.0),
            1e9 + noise[:, 2],
            noise[:, 3],
            noise[:, 3] + 0.01 * noise[:, 4],
        ]
    )


def with_gaps(rng, values, share):
    return np.where(rng.random(values.shape) < share, np.nan, values)


def delayed_copies(rng, rows):
    source = rng.standard_normal(rows + 16)
    copies = np.column_stack([source[2 * k : 2 * k + rows] for k in range(8)])
    return copies + 0.3 * rng.standard_normal((rows, 8))


def normal(width):
    return lambda rng, rows: rng.standard_normal((rows, width))


QUIET = {
    "Gaussian (1)": normal(1),
    "Gaussian (8)": normal(8),
    "Student's t (8)": lambda rng, n: rng.standard_t(3, (n, 8)),
    "quantised (4)": lambda rng, n: np.round(0.6 * rng.standard_normal((n, 4))),
    "AR(0.9) (4)": lambda rng, n: ar(rng, n, 4, 0.9),
    "AR(0.99) (4)": lambda rng, n: ar(rng, n, 4, 0.99),
    "sine, period 288 (1)": sine,
    "mixed (8)": mixed,
}

MORE_QUIET = {
    "Gaussian (48)": normal(48),
    "one common factor (24)": lambda rng, n: normal(24)(rng, n) + 2 * ar(rng, n, 1, 0.5),
    "delayed copies (8)": delayed_copies,
    "Poisson counts, mean 3 (4)": lambda rng, n: rng.poisson(3, (n, 4)),
    "rare counts, mean 0.03 (4)": lambda rng, n: rng.poisson(0.03, (n, 4)),
    "zeros and ones (1)": lambda rng, n: rng.random((n, 1)) < 0.2,
    "mostly zero, else skewed (2)": lambda rng, n: (
        (rng.random((n, 2)) < 0.2) * rng.exponential(size=(n, 2))
    ),
    "Cauchy (2)": lambda rng, n: rng.standard_cauchy((n, 2)),
    "moving average of 20 (4)": lambda rng, n: lfilter(np.ones(20), 1, normal(4)(rng, n), axis=0),
    "low-pass filtered (4)": lambda rng, n: lfilter(*butter(4, 0.05), normal(4)(rng, n), axis=0),
    "resonant (4)": lambda rng, n: autoregress(normal(4)(rng, n), 1.86, -0.96),
    "AR(0.9), skewed noise (4)": lambda rng, n: autoregress(rng.exponential(size=(n, 4)), 0.9),
    "AR(0.9), heavy noise (4)": lambda rng, n: autoregress(rng.standard_t(3, (n, 4)), 0.9),
    "exp of AR(0.9) (4)": lambda rng, n: np.exp(ar(rng, n, 4, 0.9)),
    "quantised AR(0.99) (4)": lambda rng, n: np.round(1.5 * ar(rng, n, 4, 0.99)),
    "slow drift plus noise (4)": lambda rng, n: ar(rng, n, 4, 0.998) + normal(4)(rng, n),
    "random walk (4)": lambda rng, n: normal(4)(rng, n).cumsum(axis=0),
    "varying volatility (2)": lambda rng, n: normal(2)(rng, n) * np.exp(0.4 * ar(rng, n, 2, 0.95)),
    "AR(0.9), a fifth missing (4)": lambda rng, n: with_gaps(rng, ar(rng, n, 4, 0.9), 0.2),
    "sine, period 24 (1)": lambda rng, n: sine(rng, n, 24),
    "clean sine, period 37.3 (1)": lambda rng, n: sine(rng, n, 37.3, 50),
    "sine, period 700 (1)": lambda rng, n: sine(rng, n, 700),
    "sine, period 1,440 (1)": lambda rng, n: sine(rng, n, 1440),
    "two sines (1)": lambda rng, n: sine(rng, n, 96) + sine(rng, n, 672),
    "square wave, period 200 (1)": lambda rng, n: (
        normal(1)(rng, n) + 8.0 * (np.arange(n) % 200 < 70)[:, None]
    ),
    "counts with a cycle (1)": lambda rng, n: rng.poisson(
        10 + 8 * np.sin(2 * np.pi * np.arange(n) / 144)
    )[:, None],
}


def changed(width, alter):
    def make(rng):
        values = rng.standard_normal((BEFORE + AFTER, width))
        values[BEFORE:] = alter(rng, values[BEFORE:])
        return values

    return make


def first_channel(width, shift):
    return changed(width, lambda rng, x: x + shift * np.eye(width)[0])


def two_modes(rng, x):
    return 0.95 * rng.choice([-1, 1], x.shape) + np.sqrt(1 - 0.95**2) * x


def correlation_flip(rng):
    values = rng.standard_normal((BEFORE + AFTER, 4))
    correlation = np.repeat([0.7, -0.7], [BEFORE, AFTER])
    values[:, 1] = correlation * values[:, 0] + np.sqrt(0.51) * values[:, 1]
    return values


CHANGES = {
    "mean + 1 (1)": first_channel(1, 1),
    "mean + 0.5 (1)": first_channel(1, 0.5),
    "sd x 2 (1)": changed(1, lambda rng, x: 2 * x),
    "sd / 2 (1)": changed(1, lambda rng, x: x / 2),
    "two modes (1)": changed(1, two_modes),
    "one channel + 1 (8)": first_channel(8, 1),
    "all channels + 0.4 (8)": changed(8, lambda rng, x: x + 0.4),
    "correlation 0.7 to -0.7 (4)": correlation_flip,
    "one channel + 1.5 (32)": first_channel(32, 1.5),
}


def stepped(values, shift):
    values[BEFORE:, 0] += shift
    return values


def louder(rng):
    noise = rng.standard_normal((BEFORE + AFTER, 4))
    noise[BEFORE:, 0] *= 2
    return autoregress(noise, 0.9)


def stuck(rng):
    values = ar(rng, BEFORE + AFTER, 4, 0.9)
    values[BEFORE:, 0] = values[BEFORE - 1, 0]
    return values


# Each with the number of rows within which it should be found.
DEPENDENT_CHANGES = {
    "AR(0.9) + 3 (4)": (lambda rng: stepped(ar(rng, BEFORE + AFTER, 4, 0.9), 3), 100),
    "AR(0.9), noise x 2 (4)": (louder, 60),
    "AR(0.9) sticks (4)": (stuck, 60),
    "sine + 2 (1)": (lambda rng: stepped(sine(rng, BEFORE + AFTER), 2), 288),
}


def delays(alarms, make, runs):
    """Rows up to and including the first alarm. A run that alarms before the change is dropped."""
    firsts = [alarms(make(np.random.default_rng(seed)))[:1] for seed in range(runs)]
    found = [first[0] - BEFORE + 1 if first else AFTER for first in firsts]
    return [delay for delay in found if delay > 0]
