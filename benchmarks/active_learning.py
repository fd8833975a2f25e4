"""Designs for a quadratic model, when the truth has a cubic part that the model lacks."""

import numpy as np
from scipy.stats import norm

from benchmarks.common import arguments, print_table
from stream_dre import shift

COUNT, NOISE = 100, 0.3
MISFITS = (0.0, 0.005, 0.05)
TEST = norm(0.2, 0.4)
CANDIDATES = [norm(0.2, 0.4 * spread) for spread in np.arange(0.8, 2.55, 0.1)]
NODES, MASSES = np.polynomial.hermite_e.hermegauss(3)  # exact for a quadratic's squared error


def truth(x, misfit):
    z = (x - 0.2) / 0.4
    return 1 - x + x**2 + misfit * (z**3 - 3 * z) / np.sqrt(6)


def error_of(model):
    """The test error, without the noise and the misfit that no quadratic can remove."""
    points = 0.2 + 0.4 * NODES
    return np.average((model.predict(points) - truth(points, 0)) ** 2, weights=MASSES)


def one_run(seed):
    """For each misfit, each design's error."""
    rng = np.random.default_rng(seed)
    common = {"count": COUNT, "basis": "quadratic", "random_state": rng}
    pool = TEST.rvs(1000, random_state=rng)
    designs = {
        "ALICE": shift.alice_design(CANDIDATES, TEST, **common),
        "Q-optimal": shift.q_optimal_design(CANDIDATES, TEST, **common),
        "passive": shift.q_optimal_design([TEST], TEST, **common),
        "Wiens": shift.wiens_design(TEST, **common),
        "pool, ALICE": shift.choose_from_pool(pool, **common),
        "pool, Q-optimal": shift.choose_from_pool(pool, method="q_optimal", **common),
    }
    errors = []
    for misfit in MISFITS:

        def label(X, misfit=misfit):
            return truth(X[:, 0], misfit) + rng.normal(0, NOISE, len(X))

        models = {name: design.fit(label(design.inputs)) for name, design in designs.items()}
        models["two-stage"] = shift.two_stage_design(label, CANDIDATES, TEST, **common).fit()
        errors.append({name: error_of(model) for name, model in models.items()})
    return errors


def results(runs):
    """For each misfit, each design's mean error times 1,000."""
    by_misfit = zip(*(one_run(seed) for seed in range(runs)), strict=True)
    return {
        misfit: {name: 1000 * float(np.mean([run[name] for run in errors])) for name in errors[0]}
        for misfit, errors in zip(MISFITS, by_misfit, strict=True)
    }


def main():
    runs = 100 if arguments(__doc__).parse_args().quick else 1000
    table = results(runs)
    rows = [[misfit, *errors.values()] for misfit, errors in table.items()]
    print_table(f"Error × 1000, {runs} runs", ["misfit", *table[0.0]], rows)


if __name__ == "__main__":
    main()
