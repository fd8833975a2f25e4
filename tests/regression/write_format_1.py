"""Run with release 0.1 on the path, this writes the sample that test_stored_state.py opens."""

import lzma
import pickle
from pathlib import Path

import numpy as np

import stream_dre
from stream_dre import checkpoint

SAMPLE = Path(__file__).with_name("format-1.pickle.xz")
NAMES, LABELLED, ROWS = ("flow", "heat"), 160, 200


def stream():
    X = np.random.default_rng(0).integers(0, 20, (ROWS, 2)).astype(float)
    return [dict(zip(NAMES, x, strict=True)) for x in X.tolist()], 100 + X @ [2.0, -1.0]


if __name__ == "__main__":
    rows, y = stream()
    models = [stream_dre.ForgettingRegressor(), stream_dre.AdaptiveRegressor(history=64, window=20)]
    monitor = stream_dre.Monitor(target="lab", label_wait=30)
    for t, x in enumerate(rows):
        monitor.update(x | {"lab": y[t] if t < LABELLED else None}, 1.7e9 + t)
        for model in models:
            model.learn_one(x, y[t])
    monitor.label(y[180], row=180)
    SAMPLE.write_bytes(lzma.compress(pickle.dumps((models, checkpoint.dumps(monitor)))))
