"""Nearest neighbours between stretches, beside a slow version, and the ratio read from them."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.shape_streams import cycles
from stream_dre.shapes.kernels.state import STEPS, STRIDE
from stream_dre.shapes.subsequences import WIDTH, Sample, Subsequences
from tests.shapes.test_shape_kernels import stride_matches


def normalised(readings, step):
    means = sliding_window_view(readings, 2 * step).mean(axis=1)
    parts = sliding_window_view(means, (WIDTH - 1) * step + 1)[:, ::step]
    parts = parts - parts.mean(axis=1, keepdims=True)
    return parts / np.linalg.norm(parts, axis=1, keepdims=True)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("is_own", [False, True])
def test_neighbours_are_those_of_a_slow_version(step, is_own):
    first, second = 1e6 + np.random.default_rng(step).normal(size=(2, 1500))
    second, places = first if is_own else second, np.array([0, 3, 400, 960])
    queries, among = Subsequences(first, step).at(places), Subsequences(second, step)
    distances, found = among.nearest(queries, places) if is_own else among.nearest(queries)
    correlations = normalised(first, step)[places] @ normalised(second, step).T
    for own, row, distance, place in zip(places, correlations, distances, found, strict=True):
        matches = stride_matches(row, (len(row) - 1) // STRIDE)
        if is_own:
            overlapping = np.flatnonzero(abs(np.arange(len(row)) - own) <= WIDTH * step // 2)
            matches[np.isin(np.arange(len(matches)), overlapping // STRIDE)] = 0
        assert distance == pytest.approx(1 - matches.max(), abs=1e-6)
        assert place // STRIDE == matches.argmax()
        assert row[place] == row[place // STRIDE * STRIDE :][:STRIDE].max()


@pytest.mark.parametrize(
    ("name", "noise", "is_new"),
    [("sine", 0.2, False), ("sine", 0.0, False), ("sine", 0.6, False), ("sawtooth", 0.2, True)],
)
def test_the_ratio_answers_to_shape_and_not_to_noise(name, noise, is_new):
    rng = np.random.default_rng(0)
    usual = Subsequences(cycles("sine", 30, 2048, 0.2, rng), 1)
    sample = Sample(Subsequences(5 + 3 * cycles(name, 30, 2048, noise, rng), 1), np.arange(500))
    mean = sample.weights @ sample.log_ratios(usual)
    assert mean > 1 if is_new else mean < 0.05
