"""Keeps the two samples, the inliers and the recent rows, and refits the ratio to them."""

import math

from stream_dre._numerics.jit import inline, inner, spliced
from stream_dre._numerics.records import Records, Singles
from stream_dre.outliers.kernels import calibration, placing, ratio, screening
from stream_dre.outliers.kernels.state import (
    FIRST_INLIER,
    FIRST_RECENT,
    INLIERS,
    LEAST_INLIERS,
    RECENT,
    Channel,
    Detector,
    Samples,
    Scratch,
)

UNSCREENED = 64  # rows at the start and after `accept`, which are inliers unless wild
LARGEST_INLIER = 20.0  # deviations, which would upset the covariance
# From the table benchmark: one outlier among the inliers hides all of its kind, so few come in.
TURNOVER = 251  # one clean row in so many replaces the oldest inlier; a prime, to miss cycles
FIT_INTERVAL = 4096  # rows, or the model's age if that is less
YOUNG_GROWTH = 0.3  # of the inliers between fits, while they are being gathered
# From the false-flag benchmark.
CALIBRATION_MEMORY = 64.0  # in rows between false flags
CALIBRATION_INTERVAL = 256  # rows; during a crowd of outliers the ratio is fitted as often
FEW_CHANNELS = 2  # among more, gathering the first inliers twice finds no more spikes
CALM_MEMORY = 640.0  # rows, while the calibration is too blunt
AGE_SHARE = 0.4  # of the model's age, if that is less: a young one's scores are soon out of date


@inner
def _drop_inliers(detector: Detector, channels: Records[Channel]) -> None:
    """Keep only enough inliers to go on scoring, so that the coming rows soon outweigh them."""
    samples = detector.samples
    samples.inliers = min(samples.inliers, 2 * LEAST_INLIERS)
    samples.age = samples.recent = samples.replaced = samples.outdated = samples.due = 0
    screening.clear(detector.screen)
    for j in range(len(channels)):
        channels[j].is_pinned = False


@inline
def _has_its_first_inliers(samples: Samples) -> bool:
    """Whether the coming fit is the first in the stream's life to have a full sample."""
    return samples.fitted < samples.inliers == INLIERS and samples.seen < 2 * INLIERS


@spliced
def _refit(
    detector: Detector,
    channels: Records[Channel],
    points: Singles,
    metric: Singles,
    scratch: Scratch,
) -> None:
    samples, screen = detector.samples, detector.screen
    if placing.fill_new_channels(channels, points):
        samples.outdated = INLIERS
    # A stream with memory has its extremes in spells, which are no crowd of outliers.
    pinned = 0
    for j in range(len(channels)):
        pinned += 2 * channels[j].is_pinned - channels[j].has_started
    screen.is_patient = pinned > 0 and samples.inliers == INLIERS and not samples.knows_habits
    is_young = min(samples.fitted, samples.inliers) < INLIERS
    if pinned <= 0 and len(channels) <= FEW_CHANNELS and _has_its_first_inliers(samples):
        # They are the errors of young forecasts, which lean to one side and so hide spikes on it.
        samples.outdated = INLIERS
    ratio.refit(detector.ratio, samples, points, metric, scratch)
    interval = YOUNG_GROWTH * samples.inliers if is_young else samples.age
    samples.due = samples.age + min(int(interval), FIT_INTERVAL)
    # Until the inliers are complete, their own strangeness is the best guide to the coming rows'.
    clean = samples.inliers
    if is_young and screening.gross_rows_recur(screen, samples.age):
        clean += min(samples.recent, RECENT)
    calibration.note_fit(detector.calibration, scratch.strangeness[:clean], is_young)
    if is_young:
        samples.calibrated = samples.age


@inner
def _recalibrate(detector: Detector, channels: Records[Channel]) -> None:
    samples, screen = detector.samples, detector.screen
    memory = CALIBRATION_MEMORY / detector.calibration.screening_rate
    memory = min(memory, AGE_SHARE * samples.age + INLIERS)
    if screening.is_crowded(screen):
        memory, samples.due = math.inf, min(samples.due, samples.age + CALIBRATION_INTERVAL)
    elif screening.has_too_few_flags(screen):
        memory = CALM_MEMORY
        for j in range(len(channels)):
            channels[j].tail **= 1 - CALIBRATION_INTERVAL / CALM_MEMORY / 2
    keep = math.exp((samples.calibrated - samples.age) / memory)
    calibration.tabulate(detector.calibration, keep, len(channels))
    samples.calibrated = samples.age


@spliced
def catch_up(
    detector: Detector,
    channels: Records[Channel],
    points: Singles,
    metric: Singles,
    scratch: Scratch,
) -> None:
    """Do whatever is due before the next row."""
    if screening.is_taken_over(detector.screen):
        _drop_inliers(detector, channels)
    samples = detector.samples
    is_due = samples.age >= samples.due and samples.inliers >= LEAST_INLIERS
    if is_due:
        _refit(detector, channels, points, metric, scratch)
    if is_due or samples.age >= samples.calibrated + CALIBRATION_INTERVAL:
        _recalibrate(detector, channels)


@inline
def _is_gathering(samples: Samples) -> bool:
    """Whether the inliers are still short of a fair sample of every channel."""
    return samples.inliers < INLIERS or samples.outdated > 0


@inline
def _screen(detector: Detector, strangeness: float, rarity: float) -> bool:
    """Count the row in the calibration if it passes for clean. Returns whether it is an inlier."""
    screen, age, limit = detector.screen, detector.samples.age, detector.calibration.gross_limit
    is_crowded = screening.is_crowded(screen)  # before the row's own evidence
    rate = detector.calibration.screening_rate
    screening.update_evidence(screen, rarity, rate)
    if is_crowded or not screening.counts_as_clean(screen, age, strangeness > limit, rate):
        return False
    calibration.count(detector.calibration, strangeness)
    if _is_gathering(detector.samples):
        return strangeness <= limit or screening.gross_rows_recur(screen, age)
    return rarity < calibration.DEFAULT_RARITY


@inline
def _column_for(samples: Samples, is_inlier: bool) -> int:
    """Where a row is stored: each is either an inlier or a recent row, and never both."""
    if is_inlier and samples.inliers < INLIERS:
        samples.inliers += 1
        return FIRST_INLIER + samples.inliers - 1
    if is_inlier and (samples.age % 2 if samples.outdated else samples.age % TURNOVER) == 0:
        samples.replaced += 1
        samples.outdated = max(samples.outdated - 1, 0)
        return FIRST_INLIER + (samples.replaced - 1) % INLIERS
    samples.recent += 1
    return FIRST_RECENT + (samples.recent - 1) % RECENT


@inline
def take(
    detector: Detector,
    channels: Records[Channel],
    points: Singles,
    scratch: Scratch,
    verdict: tuple[float, float, float],
) -> None:
    """Store the point that has just been scored, given its squared length and how strange it is."""
    samples, (length, strangeness, rarity) = detector.samples, verdict
    samples.age += 1
    is_inlier = samples.age <= UNSCREENED or _screen(detector, strangeness, rarity)
    if is_inlier and _is_gathering(samples):
        placing.learn_tails(channels, scratch)
    for j in range(len(points)):
        is_inlier &= abs(scratch.point[j]) < LARGEST_INLIER
    column = _column_for(samples, is_inlier)
    for j in range(len(points)):
        points[j, column] = scratch.point[j]
    if column < FIRST_INLIER + samples.fitted:
        detector.ratio.norms[column] = length / 2
