"""Carries what the models have learnt over to new features."""

from typing import TYPE_CHECKING, Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.regression.kernels.local import AGE, RIDGES

if TYPE_CHECKING:
    from stream_dre.regression.learner import Learner

LARGEST_SCALE_CHANGE = 100.0  # a factor; beyond it, what was learnt in the old scale is worthless
LEAST_OLD_WEIGHT = 0.01  # a line that weighs the history's older half this much keeps its sums
LEAST_EXPONENT = -50  # keeps weights clear of slow, subnormal numbers


def convert_errors(learner: "Learner", ratio: float) -> None:
    """Errors are kept in units of the label's scale. `ratio` is the old one over the new."""
    mixture, calibration = learner.model["mixture"], learner.model["calibration"]
    if not 1 / LARGEST_SCALE_CHANGE < ratio < LARGEST_SCALE_CHANGE:
        if calibration["scored"]:
            learner.entries["error"] = np.nan
        mixture["scored"] = calibration["scored"] = mixture["taken_over"] = ratio = 0
    learner.model["lines"]["noise"] *= ratio**2
    for name in ("errors", "products", "usual_errors"):
        mixture[name] *= ratio**2
    mixture["corrections"] *= ratio
    calibration["recent_error"] *= ratio
    calibration["usual_error"] *= ratio


def move_settings(local: Any, old: Any, new: Any, old_count: int, count: int) -> None:
    """What a local model knows of a feature follows it to its new place."""
    before, after = (np.concatenate([c["value_at"], c["presence_at"]]) - 1 for c in (old, new))
    stays = (before >= 0) & (before < old_count) & (after >= 0) & (after < count)
    before, after = before[stays], after[stays]
    for name in ("settings", "gradients"):
        pairs = local[name][:AGE].reshape(2, RIDGES)
        moved = np.zeros_like(pairs)
        moved[:, after] = pairs[:, before]
        if old_count == count == RIDGES:  # the line's coordinate
            moved[:, -1] = pairs[:, -1]
        pairs[:] = moved
    local["values"] = np.exp(local["settings"])
    local["values"][:RIDGES] /= max(count, 1)


def _feature_map(old: Any, new: Any, shape: tuple[int, int]) -> Floats:
    """The matrix that makes the new features of the old. Place 0 takes what has none."""
    matrix = np.zeros(shape)
    matrix[new["value_at"], old["value_at"]] = old["scale"] / new["scale"]
    matrix[new["value_at"], 0] = np.nan_to_num(old["centre"] - new["centre"]) / new["scale"]
    had_feature, (absent, present) = old["presence_at"] > 0, new["presence"].T
    steps = np.where(had_feature, (present - absent) / np.ptp(old["presence"], axis=1), 0.0)
    matrix[new["presence_at"], old["presence_at"]] = steps
    was_present = np.isfinite(old["centre"]) & ~had_feature
    offsets = absent - steps * old["presence"][:, 0]
    matrix[new["presence_at"], 0] = np.where(was_present, present, offsets)
    matrix[0] = np.eye(1, shape[1])
    return matrix


def refit_lines(learner: "Learner", features: Floats, trusts: Floats, ages: Any) -> None:
    for k, gram in enumerate(learner.grams[..., : features.shape[1]]):
        exponents = np.log(learner.model["lines"]["forgetting"][k]) * (ages - 1)
        gram[:] = features.T * (trusts * np.exp(np.maximum(exponents, LEAST_EXPONENT))) @ features


def convert_lines(learner: "Learner", old: Any, new: Any, old_grams: Floats) -> None:
    """A line that remembers more than the history holds keeps its sums, in the new features."""
    design, size, old_size = learner.design, learner.grams.shape[1], old_grams.shape[1]
    if learner.counts["labels"] <= design.history or design.has_kernels:
        return
    forgetting = learner.model["lines"]["forgetting"][: min(len(old_grams), len(learner.grams))]
    for k in np.flatnonzero(forgetting ** (design.history / 2) > LEAST_OLD_WEIGHT):
        matrix = _feature_map(old, new, (size, old_size))
        lower = np.tril(old_grams[k, :, :old_size])
        if np.abs(matrix).max() < LARGEST_SCALE_CHANGE:
            learner.grams[k, :, :size] = matrix @ (lower + np.tril(lower, -1).T) @ matrix.T
