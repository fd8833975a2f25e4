"""A ratio made of Gaussian bumps with free means and covariances, and its likelihood."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import ROUNDING, Rows, squared_distances, subsample
from stream_dre.ratio.log_model import bounded_exp

LEAST_VARIANCE = 1e-4
# The start only has to be near an optimum: ten rounds of k-means, in which spikes are pulled in.
START_ROUNDS, START_REACH, START_VARIANCE = 10, 10.0, 0.01
STOPPING = {"maxiter": 150, "ftol": 1e-5}  # well within the likelihood's sampling error


class Mixture(NamedTuple):
    """Gaussian bumps, each with the covariance factor factorᵀ + noise I. Rows are scaled."""

    log_heights: Floats
    means: Floats
    factors: Floats
    log_noises: Floats

    def covariances(self) -> Floats:
        noises = LEAST_VARIANCE + bounded_exp(self.log_noises)
        return self.factors @ self.factors.mT + noises[:, None, None] * np.eye(self.means.shape[1])

    def evaluate(self, rows: Floats, precisions: Rows) -> tuple[Floats, Floats, Floats]:
        """The log ratio; each bump's part in it; and the slope of a bump's log in its mean."""
        offsets = rows - self.means[:, None]
        slopes = offsets @ precisions
        logs = self.log_heights[:, None] - np.einsum("knd,knd->kn", offsets, slopes) / 2
        parts = np.exp(logs - logs.max(axis=0))
        return logs.max(axis=0) + np.log(parts.sum(axis=0)), parts / parts.sum(axis=0), slopes

    def log_ratio(self, rows: Floats) -> Floats:
        return self.evaluate(rows, np.linalg.inv(self.covariances()))[0]

    def flatten(self) -> Floats:
        return np.concatenate([field.ravel() for field in self])

    def refill(self, values: Floats) -> "Mixture":
        pieces = np.split(values, np.cumsum([field.size for field in self])[:-1])
        return Mixture(*(new.reshape(old.shape) for new, old in zip(pieces, self, strict=True)))


def mixture_loss(mixture: Mixture, top: Floats, bottom: Floats) -> tuple[float, Floats]:
    """log mean_de r - mean_nu log r, and its gradient.

    The denominator is given one more row, spread over the numerator's. Otherwise a bump could
    grow without limit on a numerator row that has no denominator row near it.
    """
    precisions = np.linalg.inv(mixture.covariances())
    logs, parts, slopes = mixture.evaluate(np.concatenate([top, bottom]), precisions)
    counts = np.repeat([1 / len(top), 1], [len(top), len(bottom)])
    pulls = counts * np.exp(logs - logs.max())
    loss = logs.max() + np.log(pulls.sum() / counts.sum()) - logs[: len(top)].mean()
    pulls /= pulls.sum()
    pulls[: len(top)] -= 1 / len(top)
    parts *= pulls
    weighted = slopes * parts[:, :, None]
    by_covariance = weighted.mT @ slopes / 2
    # A prior that favours wide bumps near the rows, and fades as the samples grow.
    prior = top.shape[1] / 2 / min(len(top), len(bottom))
    tilts = np.einsum("kij,kj->ki", precisions, mixture.means)
    loss += prior * (np.trace(precisions, axis1=1, axis2=2).sum() + np.sum(tilts * mixture.means))
    by_covariance -= prior * (precisions @ precisions + tilts[:, :, None] * tilts[:, None])
    gradient = Mixture(
        parts.sum(axis=1),
        weighted.sum(axis=1) + 2 * prior * tilts,
        2 * by_covariance @ mixture.factors,
        np.trace(by_covariance, axis1=1, axis2=2) * bounded_exp(mixture.log_noises),
    )
    return float(loss), gradient.flatten()


def initial_mixture(top: Floats, count: int, rank: int, rng: np.random.Generator) -> Mixture:
    """Bumps on the numerator's clusters, along their principal axes but wider."""
    means = subsample(top, 1, rng)
    while len(means) < count:
        apart = np.sqrt(squared_distances(top, means).min(axis=1).clip(ROUNDING, START_REACH**2))
        means = np.vstack([means, top[rng.choice(len(top), p=apart / apart.sum())]])
    for _ in range(START_ROUNDS):
        members = np.eye(count)[squared_distances(top, means).argmin(axis=1)]
        means = (members.T @ top + means) / (members.sum(axis=0) + 1)[:, None]
    offsets = (top - means[:, None]).clip(-START_REACH, START_REACH) * members.T[:, :, None]
    variances, axes = np.linalg.eigh(offsets.mT @ offsets / (members.sum(0) + 1)[:, None, None])
    factors = (axes * np.sqrt(2 * np.abs(variances) + START_VARIANCE)[:, None])[:, :, -rank:]
    return Mixture(np.zeros(count), means, factors, np.log(variances.mean(axis=1) + START_VARIANCE))


def fit_mixture(start: Mixture, top: Floats, bottom: Floats) -> Mixture:
    """The nearest optimum, scaled to a mean of 1 over the denominator."""

    def loss(values: Floats) -> tuple[float, Floats]:
        return mixture_loss(start.refill(values), top, bottom)

    mixture = start.refill(
        minimize(loss, start.flatten(), jac=True, method="L-BFGS-B", options=STOPPING).x
    )
    log_mass = np.logaddexp.reduce(mixture.log_ratio(bottom)) - np.log(len(bottom))
    return mixture._replace(log_heights=mixture.log_heights - log_mass)
