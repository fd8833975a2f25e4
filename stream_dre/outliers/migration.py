"""Opens the state that release 0.1 stored."""

import numpy as np

from stream_dre._stream import State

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
    return lasting | {"scorer": scorer}
