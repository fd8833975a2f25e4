"""Opens the state that release 0.1 stored."""

from typing import Any

import numpy as np

from stream_dre._stream import State
from stream_dre.outliers.kernels.state import LANDMARKS, allocate

# Its centres were spread evenly over the ordinary rows, so they are no fair sample of them. So few
# leave the tail of the calibration wide until the stream's own rows outnumber them.
CENTRES_KEPT = 64


def from_format_1(state: State) -> State:
    """The old centres become the inliers, from which the ratio is fitted again."""
    model = state["model"]
    lasting = {name: value for name, value in state.items() if name != "model"}
    if not model:
        return lasting
    core, width = model["core"][0], len(model["channels"])
    centres = np.hstack([tile[:width] for tile in model["centres"]])[:, : core["used"]]
    inliers = np.nan_to_num(centres[:, -CENTRES_KEPT:], posinf=0, neginf=0)
    scorer = {"inliers": inliers, "inlier_count": inliers.shape[1], "seen": int(core["seen"])}
    return lasting | {"scorer": scorer | {"values_seen": _values_seen(model, int(core["seen"]))}}


def _values_seen(model: State, rows: int) -> Any:
    """The novelty rule's memory, which release 0.1 held in the readings' own units."""
    values_seen = allocate(len(model["channels"])).values_seen
    for seen, channel, tracks in zip(values_seen, model["channels"], model["tracks"], strict=False):
        if not tracks[0]["high"] > tracks[0]["low"]:
            continue
        seen["origin"], seen["average"] = channel["origin"], channel["average"]
        seen["unit"], seen["count"] = 1, rows
        for track, old in zip((seen["readings"], seen["averages"]), tracks, strict=True):
            landmarks = np.sort(old["landmarks"][: old["marked"]])
            track["landmarks"] = landmarks[np.linspace(0, len(landmarks) - 1, LANDMARKS, dtype=int)]
            track["marked"], track["low"], track["high"] = LANDMARKS, old["low"], old["high"]
    return values_seen
