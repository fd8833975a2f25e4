"""The functions from which density ratios are built.

A channel's innovations are ranked against its reference and graded as normal scores, so the
reference density is the same for every stream. The functions are orthonormal under it. That makes
uLSIF's Gram matrix the identity, and its coefficients the functions' means over the test window.
"""

import math

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._numerics.simd import LANES

GRADES = 64
UNGRADED = GRADES  # a missing reading or a lone spike, at which every function is zero
REACH = 3.0  # normal scores stop here, which bounds what any one row can add

LOCATION, SPREAD, SKEW, SHOULDERS, LAG_ONE, LAG_TWO = range(6)
MARGINALS = 4  # the functions of one reading; the lag functions take an earlier sign too
FUNCTIONS = 6


def normal_cdf(scores: Floats) -> Floats:
    return np.array([0.5 * math.erfc(-score / math.sqrt(2)) for score in scores])


_SCORES = np.linspace(-REACH, REACH, GRADES)
GRADE_PROBABILITY = np.diff([0, *normal_cdf((_SCORES[1:] + _SCORES[:-1]) / 2), 1])
KNOT_PROBABILITY = normal_cdf(np.linspace(-REACH, REACH, LANES))


def _orthonormal_functions() -> Floats:
    z = _SCORES
    kernel = np.exp(-z * z / 2)
    raw = np.stack([np.ones(GRADES), z, z * z, -z * kernel, z * z * kernel], axis=1)
    weights = np.sqrt(GRADE_PROBABILITY)[:, None]
    directions, triangle = np.linalg.qr(raw * weights)
    return (directions * np.sign(np.diag(triangle)) / weights)[:, 1:]


# One row a grade, one lane a function. The lag lanes hold the score, still without its sign.
BASIS = np.zeros((GRADES + 1, LANES), np.float32)
BASIS[:GRADES, :MARGINALS] = _orthonormal_functions()
BASIS[:, LAG_ONE] = BASIS[:, LAG_TWO] = BASIS[:, LOCATION]
