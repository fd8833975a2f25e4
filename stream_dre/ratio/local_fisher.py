"""Local Fisher discriminant analysis (Sugiyama, 2007)."""

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import gaussian, inverse_root, squared_distances
from stream_dre.ratio.rotations import orthonormal

NEIGHBOUR = 7  # sets each row's scale, as in Zelnik-Manor and Perona (2004)
FLOOR = 1e-6  # for copied rows and constant directions


def local_fisher_axes(*samples: Floats) -> Floats:
    """Orthonormal axes, ranked by how well they part the samples yet keep neighbours together."""
    rows = np.concatenate(samples)
    centred = rows - rows.mean(axis=0)
    within, between = np.zeros((rows.shape[1],) * 2), centred.T @ centred
    for sample in samples:
        distances = squared_distances(sample, sample)
        rank = min(NEIGHBOUR, len(sample) - 1)
        radii = np.sqrt(np.partition(distances, rank, axis=1)[:, rank]) + FLOOR
        affinity = gaussian(distances / np.outer(radii, radii), np.sqrt(0.5))
        local = _scatter(sample, affinity)
        within += local / len(sample)
        between += local * (1 / len(rows) - 1 / len(sample))
        between -= _scatter(sample, np.ones_like(affinity)) / len(rows)
    sphere = inverse_root(within, FLOOR * np.trace(within) / len(within) + FLOOR**2)
    axes = sphere @ np.linalg.eigh(sphere @ between @ sphere)[1]
    return orthonormal(axes.T[::-1])


def _scatter(rows: Floats, weights: Floats) -> Floats:
    """Half the weighted sum of (a - b)(a - b)ᵀ over all pairs of rows."""
    return rows.T @ (weights.sum(axis=1)[:, None] * rows - weights @ rows)
