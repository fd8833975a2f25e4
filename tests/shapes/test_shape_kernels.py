"""The kernel beside a slow version that keeps every reading and moves nothing along."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.shape_streams import wave
from stream_dre import ShapeDetector
from stream_dre.shapes.kernels import evidence as rules
from stream_dre.shapes.kernels.state import SPLITS, STEPS, STRIDE, Settings

SETTINGS = Settings(level=1e6)  # never alarms, so that nothing is forgotten


def correlations(readings, width):
    parts = sliding_window_view(readings, width)
    is_flat = np.ptp(parts, axis=1) == 0
    if is_flat[-1]:
        return is_flat * 1.0, 0
    parts = parts - parts.mean(axis=1, keepdims=True)
    parts /= np.where(is_flat, np.inf, np.linalg.norm(parts, axis=1))[:, None]
    found = parts @ parts[-1]
    return found, len(found) - 1 - max(np.flatnonzero(found <= 0), default=0)


def stride_matches(found, count):
    tops = STRIDE * np.arange(count) + found[: STRIDE * count].reshape(-1, STRIDE).argmax(axis=1)
    left, top, right = around = found[np.maximum(tops + np.c_[-1:2], 0)]
    a, b, c = np.linalg.solve(np.vander([-1, 0, 1]), around)
    is_peak = top > np.maximum(left, right)
    return np.where(is_peak, c - b**2 / (4 * np.where(is_peak, a, 1)), top)


def log_ratio(own, other, is_own):
    """Of a neighbour on its own side or not, with so many candidates on each."""
    same, changed = own / (own + other), SETTINGS.odds * own / (SETTINGS.odds * own + other)
    return np.log(np.where(is_own, changed, 1 - changed) / np.where(is_own, same, 1 - same))


def best_evidence(readings, step):
    """After each stride of readings. Strides and splits count from the stream's start."""
    total = len(readings) // STRIDE
    backward, recency = np.zeros(total), np.ones(total)
    older = newer = slope = smoothed = 0
    later = {width: np.zeros((total, total)) for width in SETTINGS.widths}
    for end in range(1, total + 1):
        start, slope = max(end - SPLITS, 0), max(slope - rules.SLOPE_FADING, 0)
        splits, forward = np.arange(max(end - SPLITS + rules.OLDEST_SPLIT, 0), end), np.zeros(total)
        recency[end - 1] = max((older + 1) / (newer + 1), 1)
        for width in [width for width in SETTINGS.widths if end * STRIDE > 2 * width]:
            found, trivial = correlations(readings[start * STRIDE : end * STRIDE], width)
            slope, count = max(slope, trivial), (len(found) - max(trivial + 1, width)) // STRIDE
            half, weight = width // 2 // STRIDE, np.sqrt(STRIDE / width) / 2
            matches, strides = stride_matches(found, count), start + half + np.arange(count)
            if count:
                place = np.argmax(matches - rules.TIE * strides)
                older = rules.RECENCY_KEPT * older + (place + 0.5) / count
                newer = rules.RECENCY_KEPT * newer + 1 - (place + 0.5) / count
                inside = splits[(splits > strides[0]) & (splits <= strides[-1])]
                after, before = (strides[-1] + 1 - inside) * recency[inside], inside - strides[0]
                backward[inside] += weight * log_ratio(after, before, strides[place] >= inside)
            later[width][strides] -= rules.TIE
            later[width][strides, end - half] = matches
            old, inside = np.c_[start + half : end], splits[splits <= end - half]
            before = inside - old - 2 * half - 1
            neighbours = later[width][old[:, 0]].argmax(axis=1)
            is_before = neighbours[:, None] < inside
            found_one = neighbours[neighbours > old[:, 0]]
            sharing = np.mean(np.bincount(found_one)[found_one]) if len(found_one) else 1
            weight *= min(rules.USUAL_SHARING / sharing, 1)
            ratios = log_ratio(
                before.clip(1), (end - half - inside + 1) / recency[inside], is_before
            )
            trust = (end - inside) / (end - inside + rules.TRUSTED_STRIDES)
            forward[inside] += weight * trust * ratios.sum(axis=0, where=before > 0)
        segment = max(rules.SHORTEST_SEGMENT, int(rules.SLOPES_IN_A_SEGMENT * slope)) // STRIDE
        best = (backward + forward)[splits[splits >= start + segment]].max(initial=0)
        best *= step == 1 or slope >= rules.LEAST_COARSE_SLOPE
        smoothed += (best - smoothed) / rules.SMOOTHING
        yield smoothed


@pytest.mark.parametrize("period", [23.7, 260])
def test_the_scores_match_the_slow_version(period):
    rng = np.random.default_rng(0)
    values = np.r_[wave("sine", period, 1900, 0.2, rng), wave("pulse", period, 1172, 0.2, rng)]
    values[700:800] = 0.3
    expected = np.zeros(len(values))
    for step in STEPS:
        best = list(best_evidence(values.reshape(-1, step).mean(axis=1), step))
        held = np.repeat([0, *best], STRIDE * step)[1 : len(values) + 1]
        expected = np.maximum(expected, held)
    detector = ShapeDetector()
    detector.settings = SETTINGS
    assert expected.max() > 3
    found = detector.update_many(values).scores * SETTINGS.level
    assert found == pytest.approx(expected, abs=0.02)  # the kernel takes one sum as an integral
