"""Compiles the kernels before the first row, which would otherwise hold up all the rest."""

import numpy as np

from stream_dre.monitor import Monitor
from stream_dre.sidecar.settings import Settings


def compile_kernels(settings: Settings) -> None:
    rows = np.random.default_rng(0).normal(size=(1000, 3))
    rows[-100:] += 5
    tables = [settings.of_stream(name, "detection") for name in [None, *settings.streams]]
    for method, has_target in {(each.get("method", "ulsif"), "target" in each) for each in tables}:
        monitor = Monitor(method=method, target="y" if has_target else None)
        monitor.update_many(rows[:1], ("a", "b", "y"))
        monitor.update_many(rows[1:], ("a", "b", "y"))
        monitor.status()
        monitor.accept()
