"""The gap that a drift, too weak to have set the blocks' length, could put between two samples.

Block means are taken as white noise plus an AR(1) drift, whose strength and speed are weighed by
how each sample wanders within itself: a Bayesian reading of its lowest cosine waves.
"""

import numpy as np
from scipy.fft import dct
from scipy.special import softmax

from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import ROUNDING
from stream_dre.ratio.blocks import RESTLESS

# The drift's power at frequency 0 over the noise's, and its time constant over a sample's length.
# A slower drift than these leaves no trace but the gap itself.
STRENGTHS = np.append(0, 2.0 ** np.arange(1, 9))
FASTEST, SLOWEST, SPEEDS = 1 / 30, 1 / 3, 4
SLOW_WAVES = 4
# Series tend to be alike, so the prior is learnt from them all, starting from this many imagined.
PRIOR_SERIES = 1.0
ROUNDS = 50


def drift_gaps(
    one: Floats, other: Floats, chance: float, count: int, rng: np.random.Generator
) -> Floats:
    """For each column, draws of the gap between two means beyond what permuting rows gives.

    `chance` is that of a drift before any series is seen.
    """
    likelihoods, excess = np.stack([_models(*pair) for pair in zip(one.T, other.T, strict=True)], 1)
    start = np.where(STRENGTHS > 0, chance / (len(STRENGTHS) - 1), 1 - chance)
    prior = start
    for _ in range(ROUNDS):  # of expectation maximisation
        posteriors = likelihoods * prior[:, None]
        posteriors /= posteriors.sum(axis=(1, 2), keepdims=True)
        prior = posteriors.sum(axis=(0, 2)) + PRIOR_SERIES * start
    variances = [
        rng.choice(own.ravel(), count, p=posterior.ravel())
        for own, posterior in zip(excess, posteriors, strict=True)
    ]
    return np.sqrt(variances).T * rng.standard_normal((count, len(variances)))


def _models(one: Floats, other: Floats) -> Floats:
    """For each strength and speed, its likelihood and the variance that it adds to the gap."""
    lengths = np.array([len(one), len(other)])
    waves = [dct(series, norm="ortho")[1:] ** 2 for series in (one, other)]
    wander = [own[:SLOW_WAVES].mean() for own in waves]
    # A drift would be in both samples. A change within one is a difference, not an excuse.
    used = [int(np.argmin(wander))] if max(wander) > RESTLESS * min(wander) else [0, 1]
    powers = np.concatenate([waves[i] for i in used])
    if powers.max() < ROUNDING:
        return np.multiply.outer([1.0, 0.0], np.ones((len(STRENGTHS), SPEEDS)))
    frequencies = np.concatenate([np.pi * np.arange(1, lengths[i]) / lengths[i] for i in used])
    times = np.geomspace(FASTEST * lengths.min(), SLOWEST * lengths.max(), SPEEDS)[:, None]
    strengths = STRENGTHS[:, None, None]
    spectra = 1 + strengths / (1 + (frequencies * times) ** 2)
    noise = np.mean(powers / spectra, axis=2)
    deviances = np.log(spectra).sum(axis=2) + len(powers) * np.log(noise)
    # Over a finite sample, a drift's mean varies less than its power at frequency 0 says.
    kept = 1 + times / lengths * np.expm1(-lengths / times)
    variances = noise * np.sum((1 + strengths * kept) / lengths, axis=2)
    excess = np.maximum(variances - powers.mean() * np.sum(1 / lengths), 0)
    return np.stack([softmax(-deviances / 2), excess])
