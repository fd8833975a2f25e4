"""Makes the features anew from the labelled history, and carries the models over to them."""

from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.regression._arrays import Arrays
from stream_dre.regression._scaling import LASTING, fit_scales, unseen_channels
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.kernels.features import LARGEST_FEATURE, tabulate
from stream_dre.regression.kernels.history import GOLDEN
from stream_dre.regression.kernels.local import AGE, RIDGES

RESCALE_EVERY = 2048  # labels; at first, whenever their number has doubled
UPHEAVAL = 100.0  # a change of scale by this factor makes what was learnt in the old one worthless
RANGE = 6.0  # deviations that a normal channel spans
REMEMBERED = 0.01  # a line whose weights are still this large past the newer half is carried over
LABELS_PER_FEATURE = 16  # the memory of the line that gives wide rows a coordinate
SOLVED_FEATURES = 16  # a line is solved once in a label for each so many features,
SOLVES_PER_MEMORY = 32  # or in a mixture this often within its memory, if that is rarer


def rescale(arrays: Arrays) -> None:
    """The caller then solves the lines, and calls `finish`."""
    order, model = arrays.oldest_first(arrays.labelled), arrays.model
    rows, labels = arrays.rows[order], arrays.entries["label"][order]
    old = unseen_channels(len(arrays.channels) + 1)
    old[:-1], old[-1] = arrays.channels, model["target"]
    old_grams, old_count = (
        arrays.grams[..., : arrays.grams.shape[1]],
        int(arrays.plan["coordinates"]),
    )
    new = unseen_channels(len(old))
    values, present = fit_scales(new, np.vstack([rows.T, labels]))
    new["is_derived"] = old["is_derived"]
    places = _place_features(arrays, new, values, present)
    new["last"][-1], new["centre"][-1] = (
        values[-1, -1],
        new["centre"][-1] if present[-1].any() else 0.0,
    )
    arrays.channels[:], model["target"] = new[:-1], new[-1]
    known = labels[present[-1]]
    model["least_label"], model["greatest_label"] = (
        (known.min(), known.max()) if len(known) else (0, 0)
    )
    _reschedule(arrays)
    _convert_errors(arrays, old["scale"][-1] / new["scale"][-1])
    if model["local"]["is_run"]:
        _move_settings(model["local"], old[:-1], new[:-1], old_count, arrays.plan["coordinates"])
    if arrays.plan["kernels"]:
        _place_kernels(arrays, places)

    features, trusts = _tabulate(arrays, order, layout.LABELLED)
    features[:, -1] = np.clip(values[-1], -LARGEST_FEATURE, LARGEST_FEATURE)
    trusts *= present[-1]
    # A range, unlike a robust scale, remembers a level that a forgetting line no longer does.
    ranges = features[:, 1:].max(axis=0) - features[:, 1:].min(axis=0)
    arrays.vectors[layout.PENALTIES, 1 : 1 + len(ranges)] = np.maximum(ranges / RANGE, 1.0) ** 2
    table, entries = arrays.table, arrays.entries[order]
    ages = arrays.counts["labels"] - entries["stamp"]
    errors = np.where(present[-1], entries["error"], np.nan)
    table[layout.TRUST, order], table[layout.TARGET, order] = trusts, features[:, -1]
    table[layout.STAMP, order] = np.where(present[-1], -ages, layout.UNUSED)
    table[layout.ERROR, order] = np.fmin(np.fmax(errors / new["scale"][-1], 0), LARGEST_FEATURE)
    table[layout.SCORE, order] = errors / entries["scale"]
    _refit_lines(
        arrays, features, trusts, ages, old_grams, _conversion(old, new, old_grams, arrays)
    )


def finish(arrays: Arrays) -> None:
    """Give wide rows their line's coordinate, and place the recent inputs."""
    if arrays.plan["is_wide"]:
        arrays.vectors[layout.DIRECTION] = arrays.vectors[-1]
        _tabulate(arrays, arrays.oldest_first(arrays.labelled), layout.LABELLED)
    _tabulate(arrays, arrays.oldest_first(arrays.recent), layout.OBSERVED)
    arrays.schedule["is_surprised"] = True


def _tabulate(arrays: Arrays, order: Any, side: int) -> tuple[Floats, Floats]:
    features, trusts = np.zeros((len(order), arrays.grams.shape[1])), np.zeros(len(order))
    points = np.zeros((len(order), len(arrays.table) - layout.ONE), np.float32)
    direction, rows = arrays.vectors[layout.DIRECTION], arrays.rows[order]
    tabulate(arrays.state, arrays.channels, rows, side, direction, features, points, trusts)
    arrays.table[layout.ONE :, order] = points.T
    return features, trusts


def _place_features(arrays: Arrays, channels: Any, values: Floats, present: Any) -> Floats:
    """Number the features, allocate for them, and return the coordinates of the history."""
    design, plan, inputs = arrays.design, arrays.plan, channels[:-1]
    varying, telling = np.flatnonzero(inputs["scale"]), np.flatnonzero(inputs["presence"][:, 1])
    presence = inputs["presence"][telling]
    found = np.vstack(
        [values[varying], np.where(present[telling], presence[:, 1:], presence[:, :1])]
    )
    count = min(len(found), layout.MAX_COORDINATES)
    order = np.arange(len(found))
    plan["is_wide"] = is_wide = len(found) > count
    if is_wide:
        # The coordinates are the features whose value or square is most correlated with the label.
        squares = np.einsum("ij,ij->i", found, found)
        bent = (found * found) @ values[-1] / squares
        order = np.argsort(-((found @ values[-1]) ** 2 / squares + found.shape[1] * bent**2 / 2))
    kernels = layout.BASIS_CENTRES * design.has_kernels
    places = 1 + np.argsort(order)
    places[places > count] += kernels
    inputs["value_at"][varying], inputs["presence_at"][telling] = np.split(places, [len(varying)])
    size = channels["value_at"][-1] = 1 + len(found) + kernels

    forgetting = np.array(
        design.forgetting(size)
        if design.forgetting
        else [1 - 1 / (LABELS_PER_FEATURE * size)] * is_wide
    )
    plan["coordinates"], plan["kernels"] = count, kernels
    plan["first_presence"] = 1 + (count if is_wide else len(varying))
    arrays.allocate(size, len(forgetting))
    lines, pause = arrays.model["lines"], max(size // SOLVED_FEATURES, 1)
    lines["forgetting"][: len(forgetting)], lines["solve_every"] = forgetting, pause
    if design.answer == layout.MIXTURE:
        pauses = np.maximum(1 / (1 - forgetting[1:]) // SOLVES_PER_MEMORY, pause)
        lines["solve_every"][1 : len(forgetting)] = pauses
    return found[order[:count]]


def _reschedule(arrays: Arrays) -> None:
    schedule, labels = arrays.schedule, int(arrays.counts["labels"])
    if labels >= schedule["scale_at"]:
        schedule["scale_at"] = labels + (1 if labels < LASTING else min(labels, RESCALE_EVERY))
        schedule["patience"] = LASTING
    else:  # rows that no scales suit must not have them refitted over and over
        schedule["patience"] *= 2
    schedule["scaled_at"], schedule["misfits"], schedule["has_novelty"] = labels, 0, False


def _convert_errors(arrays: Arrays, ratio: float) -> None:
    """Errors are kept in units of the label's scale. `ratio` is the old one over the new."""
    mixture, calibration = arrays.model["mixture"], arrays.model["calibration"]
    if not 1 / UPHEAVAL < ratio < UPHEAVAL:
        if calibration["scored"]:
            arrays.entries["error"] = np.nan
        mixture["scored"] = calibration["scored"] = mixture["taken_over"] = ratio = 0
    arrays.model["lines"]["noise"] *= ratio**2
    for name in ("errors", "products", "usual_errors"):
        mixture[name] *= ratio**2
    mixture["corrections"] *= ratio
    calibration["recent_error"] *= ratio
    calibration["usual_error"] *= ratio


def _move_settings(local: Any, old: Any, new: Any, old_count: int, count: int) -> None:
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


def _place_kernels(arrays: Arrays, coordinates: Floats) -> None:
    """The kernels are narrow along the coordinates that the local model has found to matter."""
    basis, count = arrays.model["basis"], len(coordinates)
    matters = np.exp(arrays.model["local"]["settings"][:count] / 2)
    basis["metric"][:count] = matters / matters.sum()
    chosen = (np.arange(layout.BASIS_CENTRES) * GOLDEN % 1 * coordinates.shape[1]).astype(int)
    basis["centres"][:, :count] = coordinates[:, chosen].T


def _conversion(old: Any, new: Any, old_grams: Floats, arrays: Arrays) -> Floats | None:
    """The matrix that makes the new features of the old, if any line outlasts the history."""
    design, forgetting = arrays.design, arrays.model["lines"]["forgetting"]
    lasts = forgetting.max() ** (design.history / 2) > REMEMBERED
    is_whole = arrays.counts["labels"] <= design.history
    if not lasts or is_whole or design.has_kernels or len(old_grams) != len(arrays.grams):
        return None
    matrix = np.zeros((arrays.grams.shape[1], old_grams.shape[1]))
    matrix[new["value_at"], old["value_at"]] = old["scale"] / new["scale"]
    matrix[new["value_at"], 0] = np.nan_to_num(old["centre"] - new["centre"]) / new["scale"]
    steps = np.ptp(new["presence"], axis=1) / np.ptp(old["presence"], axis=1)
    steps[old["presence_at"] == 0] = 0.0
    matrix[new["presence_at"], old["presence_at"]] = steps
    was = np.isfinite(old["centre"]) & (old["presence_at"] == 0)  # always present
    matrix[new["presence_at"], 0] = np.where(
        was, new["presence"][:, 1], new["presence"][:, 0] - steps * old["presence"][:, 0]
    )
    matrix[0] = np.eye(1, matrix.shape[1])
    return matrix if np.abs(matrix).max() < UPHEAVAL else None


def _refit_lines(
    arrays: Arrays, features: Floats, trusts: Floats, ages: Any, old: Floats, matrix: Floats | None
) -> None:
    for k, gram in enumerate(arrays.grams[..., : features.shape[1]]):
        keep = arrays.model["lines"]["forgetting"][k]
        if matrix is not None and keep ** (arrays.design.history / 2) > REMEMBERED:
            gram[:] = matrix @ (np.tril(old[k]) + np.tril(old[k], -1).T) @ matrix.T
        else:
            weights = trusts * np.exp(np.maximum(np.log(keep) * (ages - 1), -50))
            gram[:] = features.T * weights @ features
