"""Extrapolating a sinc with a straight line: how well each criterion chooses the flattening."""

import numpy as np

from benchmarks.common import arguments, print_table
from stream_dre import shift

FLATTENINGS = np.linspace(0, 1, 11)
NOISE = 0.25
CRITERIA = ("IWCV", "IWSIC", "IWAIC", "plain CV")


def true_weights(x):
    return 2 * np.exp(2 * (x - 1) ** 2 - 8 * (x - 2) ** 2)


def draw(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(1, 0.5, 150)
    return x, np.sinc(x) + rng.normal(0, NOISE, 150), rng.normal(2, 0.25, 1000)


def line_learner(flattening):
    """The same fit as ImportanceWeightedLeastSquares, without its checks: there are 220,000."""

    def learn(x, y, _):
        weights = true_weights(x) ** flattening
        centre, level = weights @ x / weights.sum(), weights @ y / weights.sum()
        slope = weights @ ((x - centre) * y) / (weights @ (x - centre) ** 2)
        return lambda points: level + slope * (points - centre)

    return learn


def error_of(model, x_test):
    return np.mean((model.predict(x_test) - np.sinc(x_test)) ** 2) + NOISE**2


def curves(seed):
    """At each flattening: the test error, and each criterion's value."""
    x, y, x_test = draw(seed)
    weights = true_weights(x)
    return np.transpose(
        [
            [
                error_of(shift.ImportanceWeightedLeastSquares(power).fit(x, y, weights), x_test),
                shift.iwcv(line_learner(power), x, y, weights),
                shift.iwsic(x, y, weights, X_test=x_test, flattening=power),
                shift.iwaic(x, y, weights, flattening=power),
                shift.iwcv(line_learner(power), x, y, np.ones(len(x))),
            ]
            for power in FLATTENINGS
        ]
    )


def results(runs):
    """The mean test error of each way to choose, and the best fixed flattening."""
    errors, *criteria = np.stack([curves(seed) for seed in range(runs)], axis=1)
    chosen = {
        name: float(errors[np.arange(runs), values.argmin(axis=1)].mean())
        for name, values in zip(CRITERIA, criteria, strict=True)
    }
    chosen["best in hindsight"] = float(errors.min(axis=1).mean())
    return chosen, float(FLATTENINGS[errors.mean(axis=0).argmin()])


def main():
    runs = 100 if arguments(__doc__).parse_args().quick else 1000
    chosen, best_fixed = results(runs)
    chosen["the defaults, weights estimated"] = float(
        np.mean(
            [
                error_of(shift.ImportanceWeightedLeastSquares().fit(x, y, X_test=x_test), x_test)
                for x, y, x_test in map(draw, range(runs))
            ]
        )
    )
    print_table(f"Sinc, {runs} runs", ["flattening chosen by", "test error"], chosen.items())
    print(f"\nThe best fixed flattening is {best_fixed:.1f}.")


if __name__ == "__main__":
    main()
