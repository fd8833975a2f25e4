"""Makes the features anew from the labelled history."""

from typing import TYPE_CHECKING, Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.regression import conversion
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.kernels.features import LARGEST_FEATURE, tabulate
from stream_dre.regression.kernels.history import GOLDEN
from stream_dre.regression.scaling import LASTING, fit_scales, unseen_channels

if TYPE_CHECKING:
    from stream_dre.regression.learner import Learner

RESCALE_EVERY = 2048  # labels; at first, whenever their number has doubled
MOST_PATIENCE = 256  # labels that the scales do not suit, before they are refitted
RANGE = 6.0  # deviations that a normal channel spans
LABELS_PER_FEATURE = 16  # the memory of the line that gives wide rows a coordinate
SOLVED_FEATURES = 16  # a line is solved once in a label for each so many features,
SOLVES_PER_MEMORY = 32  # or in a mixture this often within its memory, if that is rarer


def rescale(learner: "Learner") -> None:
    """The caller then solves the lines, and calls `finish`."""
    order, model = learner.oldest_first(learner.labelled), learner.model
    labels, old_grams = learner.entries["label"][order], learner.grams.copy()
    # The label is described as one more channel.
    width, old_count = len(learner.channels), int(learner.plan["coordinates"])
    old, new = unseen_channels(width + 1), unseen_channels(width + 1)
    old[:-1], old[-1] = learner.channels, model["target"]
    values, present = fit_scales(new, np.vstack([learner.rows[order].T, labels]))
    coordinates = _place_features(learner, new, values, present)
    new["is_derived"], new["last"][-1] = old["is_derived"], values[-1, -1]
    known = labels[present[-1]]
    if not len(known):
        new["centre"][-1], known = 0.0, np.zeros(1)
    learner.channels[:], model["target"] = new[:-1], new[-1]
    model["least_label"], model["greatest_label"] = known.min(), known.max()

    _reschedule(learner)
    conversion.convert_errors(learner, old["scale"][-1] / new["scale"][-1])
    if model["local"]["is_run"]:
        conversion.move_settings(model["local"], old[:-1], new[:-1], old_count, len(coordinates))
    if learner.plan["kernels"]:
        _place_kernels(learner, coordinates)
    _refill(learner, order, values[-1], present[-1])
    conversion.convert_lines(learner, old, new, old_grams)


def _refill(learner: "Learner", order: Any, targets: Floats, is_usable: Any) -> None:
    """Fill the labelled rows' part of the table, and fit the lines to them."""
    features, trusts = _tabulate(learner, order, layout.LABELLED)
    features[:, -1] = np.clip(targets, -LARGEST_FEATURE, LARGEST_FEATURE)
    trusts *= is_usable
    # A range, unlike a robust scale, remembers a level that a forgetting line no longer does.
    ranges = np.ptp(features.T[1:].copy(), axis=1)  # NumPy is slow across short rows
    learner.vectors[layout.PENALTIES, 1 : 1 + len(ranges)] = np.maximum(ranges / RANGE, 1.0) ** 2
    table, entries, scale = learner.table, learner.entries[order], learner.model["target"]["scale"]
    ages = learner.counts["labels"] - entries["stamp"]
    errors = np.where(is_usable, entries["error"], np.nan)
    table[layout.TRUST, order], table[layout.TARGET, order] = trusts, features[:, -1]
    table[layout.STAMP, order] = np.where(is_usable, -ages, layout.UNUSED)
    table[layout.ERROR, order] = np.fmin(np.fmax(errors / scale, 0), LARGEST_FEATURE)
    table[layout.SCORE, order] = errors / entries["scale"]
    conversion.refit_lines(learner, features, trusts, ages)


def finish(learner: "Learner") -> None:
    """Give wide rows their line's coordinate, and place the recent inputs."""
    if learner.plan["is_wide"]:
        learner.vectors[layout.DIRECTION] = learner.vectors[-1]
        _tabulate(learner, learner.oldest_first(learner.labelled), layout.LABELLED)
    _tabulate(learner, learner.oldest_first(learner.recent), layout.OBSERVED)
    learner.schedule["is_surprised"] = True


def _tabulate(learner: "Learner", order: Any, side: int) -> tuple[Floats, Floats]:
    features, trusts = np.zeros((len(order), learner.grams.shape[1])), np.zeros(len(order))
    points = np.zeros((len(order), len(learner.table) - layout.ONE), np.float32)
    direction, rows = learner.vectors[layout.DIRECTION], learner.rows[order]
    tabulate(learner.state, learner.channels, rows, side, direction, features, points, trusts)
    learner.table[layout.ONE :, order] = points.T
    return features, trusts


def _place_features(learner: "Learner", channels: Any, values: Floats, present: Any) -> Floats:
    """Number the features, allocate for them, and return the coordinates of the history."""
    design, plan, inputs = learner.design, learner.plan, channels[:-1]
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
    # A key too rare for a feature counts as unseen, so that its return is news and its absence not.
    is_idle = (inputs["value_at"] == 0) & (inputs["presence_at"] == 0)
    inputs["centre"][is_idle & ~present[:-1].all(axis=1)] = np.nan
    size = channels["value_at"][-1] = 1 + len(found) + kernels

    forgetting = np.array(
        design.forgetting(size)
        if design.forgetting
        else [1 - 1 / (LABELS_PER_FEATURE * size)] * is_wide
    )
    plan["coordinates"], plan["kernels"] = count, kernels
    plan["first_presence"] = 1 + (count if is_wide else len(varying))
    learner.allocate(size, len(forgetting))
    lines, pause = learner.model["lines"], max(size // SOLVED_FEATURES, 1)
    lines["forgetting"][: len(forgetting)], lines["solve_every"] = forgetting, pause
    if design.answer == layout.MIXTURE:
        pauses = np.maximum(1 / (1 - forgetting[1:]) // SOLVES_PER_MEMORY, pause)
        lines["solve_every"][1 : len(forgetting)] = pauses
    return found[order[:count]]


def _reschedule(learner: "Learner") -> None:
    schedule, labels = learner.schedule, int(learner.counts["labels"])
    if labels >= schedule["scale_at"]:
        schedule["scale_at"] = labels + (1 if labels < LASTING else min(labels, RESCALE_EVERY))
        schedule["patience"] = LASTING
    else:  # rows that no scales suit must not have them refitted over and over
        schedule["patience"] = min(2 * schedule["patience"], MOST_PATIENCE)
    schedule["scaled_at"], schedule["misfits"], schedule["has_novelty"] = labels, 0, False


def _place_kernels(learner: "Learner", coordinates: Floats) -> None:
    """The kernels are narrow along the coordinates that the local model has found to matter."""
    basis, count = learner.model["basis"], len(coordinates)
    matters = np.exp(learner.model["local"]["settings"][:count] / 2)
    basis["metric"][:count] = matters / matters.sum()
    chosen = (np.arange(layout.BASIS_CENTRES) * GOLDEN % 1 * coordinates.shape[1]).astype(int)
    basis["centres"][:, :count] = coordinates[:, chosen].T
