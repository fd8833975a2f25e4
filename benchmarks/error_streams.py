"""ChangeDetector on a classifier's errors: alone beside ADWIN, and inside river's classifiers."""

import itertools

import numpy as np
from river import drift, forest, tree
from river.datasets import synth

from benchmarks.change_peers import adwin, ours
from benchmarks.common import arguments, print_table
from stream_dre import ChangeDetector

# The error rate before and after, the row of the change, and the rows that follow it.
MOVES = [
    (0.1, 0.5, 60, 1000),
    (0.1, 0.9, 100, 1000),
    (0.1, 0.5, 200, 1000),
    (0.2, 0.4, 300, 2000),
    (0.5, 0.1, 300, 1000),
    (0, 0.1, 500, 2000),
    (0.03, 0.08, 2000, 4000),
    (0.001, 0.02, 3000, 4000),
    (0.2, 0.25, 2000, 8000),
    (0.2, 0.23, 10_000, 10_000),
]
CONCEPTS = {
    "Sine": lambda n, seed: synth.Sine(classification_function=n % 4, seed=seed),
    "STAGGER": lambda n, seed: synth.STAGGER(classification_function=n % 3, seed=seed),
    "SEA": lambda n, seed: synth.SEA(variant=n % 4, noise=0.1, seed=seed),
    "Agrawal": lambda n, seed: synth.Agrawal(classification_function=n % 5, seed=seed),
}
MODELS = {
    "DriftRetraining": lambda make: drift.DriftRetrainingClassifier(
        tree.HoeffdingTreeClassifier(), make()
    ),
    "HoeffdingAdaptiveTree": lambda make: tree.HoeffdingAdaptiveTreeClassifier(
        drift_detector=make(), seed=0
    ),
    "ARF": lambda make: forest.ARFClassifier(
        n_models=5, drift_detector=make(), warning_detector=make(1000), seed=0
    ),
}


def errors(seed, before, after, at, rest):
    return np.random.default_rng(seed).random(at + rest) < np.repeat([before, after], [at, rest])


def mean_delay(alarms, move, runs):
    """A miss costs all the rows that follow."""
    *_, at, rest = move
    found = (alarms(errors(seed, *move)[:, None]) for seed in range(runs))
    return float(np.mean([next((a - at + 1 for a in each if a >= at), rest) for each in found]))


def drifting(concept, apart, rows):
    parts = (concept(n, seed=n).take(apart) for n in range(rows // apart))
    return list(itertools.chain.from_iterable(parts))


def accuracy(model, stream):
    hits = 0
    for x, y in stream:
        hits += model.predict_one(x) == y
        model.learn_one(x, y)
    return hits / len(stream)


def main():
    quick = arguments(__doc__).parse_args().quick
    table = [
        [f"{move[0]} to {move[1]} at row {move[2]:,}"]
        + [mean_delay(alarms, move, 10 if quick else 60) for alarms in (ours(), adwin)]
        for move in MOVES
    ]
    print_table("Mean delay in rows", ["Error rate", "uLSIF", "ADWIN"], table)

    makers = lambda interval=100_000: ChangeDetector(false_alarm_interval=interval), lambda *_: None
    table = []
    for (name, model), apart in itertools.product(MODELS.items(), (300, 1000, 3000)):
        streams = [drifting(each, apart, 3000 if quick else 9000) for each in CONCEPTS.values()]
        scores = np.array([[accuracy(model(make), each) for each in streams] for make in makers])
        cells = [f"{mine:.3f} / {other:.3f}" for mine, other in [*scores.T, scores.mean(axis=1)]]
        table.append([name, apart, *cells])
    header = ["Model", "Rows between drifts", *CONCEPTS, "Mean"]
    print_table("Accuracy with ChangeDetector / with river's default detectors", header, table)


if __name__ == "__main__":
    main()
