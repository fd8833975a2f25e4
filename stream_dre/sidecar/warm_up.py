"""Compiles the kernels before the first row, which would otherwise hold up all the rest.

Run as a program, it compiles those of every setting.
"""

import numpy as np

from stream_dre import checkpoint
from stream_dre.monitor import Monitor
from stream_dre.sidecar.settings import Settings


def compile_kernels(settings: Settings) -> None:
    names, rows = ("a", "b", "y"), np.random.default_rng(0).normal(size=(1000, 3))
    rows[-100:] += 50
    # With a gap, and a column of text.
    times = np.arange(1000.0) + 100 * (np.arange(1000) > 500)
    extras = [{"kind": "ab"[int(row[0] > 0)]} for row in rows]
    tables = [settings.of_stream(name, "detection") for name in [None, *settings.streams]]
    for has_target in {"target" in each for each in tables}:
        monitor = Monitor(target="y" if has_target else None)
        for part in (slice(1), slice(1, None)):
            monitor.update_many(rows[part], names, times[part], extras=extras[part])
        monitor.status()
        monitor.accept()
        checkpoint.loads(checkpoint.dumps(monitor))
    rules = [rule for each in tables for rule in each.get("rules", {}).values()]
    if any(rule.get("kind") == "waveform" for rule in rules):
        Monitor(rules={"a": {"kind": "waveform"}}).update_many(np.tile(rows, (3, 1)), names)
    if any("prediction" in each for each in tables):
        monitor = Monitor(target="y", prediction="b")
        monitor.update_many(rows, names)
        monitor.performance()


if __name__ == "__main__":
    other = {"target": "y", "prediction": "b", "rules": {"a": {"kind": "waveform"}}}
    compile_kernels(Settings(streams={"other": other}))
