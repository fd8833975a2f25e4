"""Seeded streams for the monitor's tests."""

import numpy as np

START = 1_700_000_000.0
NAMES = ("flow", "pressure", "temperature")


def stepped(rows=2600, step_at=2200, seed=0):
    """Noise in which the pressure rises, with a row each second."""
    values = np.random.default_rng(seed).normal(size=(rows, 3))
    values[step_at:, 1] += 3
    return values, START + np.arange(rows)


def untidy(seed):
    """A stepped stream with copies, late and empty rows, gaps, a late channel and late labels."""
    rng = np.random.default_rng(seed)
    values, times = stepped(seed=seed)
    times[1500:] += 40
    times[1800:] -= 5000
    labels = values[:, 0] - values[:, 2]
    values[:50, 2] = np.nan
    values[rng.random(values.shape) < 0.01] = np.nan
    values[1000, 0] = 50
    rows = [[np.nan] * 5]
    for i, (cells, time) in enumerate(zip(values, times, strict=True)):
        back, luck = max(0, i - rng.integers(1, 30)), rng.random()
        rows.append([*cells, labels[i] if luck < 0.3 else np.nan, time])
        if luck > 0.98:
            rows.append([*values[back], labels[back], times[back]])
        elif luck > 0.96:
            rows.append([*rng.normal(size=3), np.nan, times[back] - 0.5])
        elif luck > 0.94:
            rows.append([np.nan] * 5)
        elif luck > 0.8:
            rows.append([np.nan] * 3 + [labels[back], times[back] + 0.2])
    table = np.array(rows)
    return table[:, :4], table[:, 4]


def changes(events):
    return [event for event in events if event.kind == "change"]
