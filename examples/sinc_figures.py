"""Draws figures 1 and 2 of Masashi Sugiyama's article "Supervised Learning under Covariate Shift".

A straight line is fitted to a sinc. The training inputs lie to the left of the test inputs.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

from stream_dre import shift

TRAINING, TEST, NOISE = norm(1, 0.5), norm(2, 0.25), 0.25
FLATTENINGS = np.linspace(0, 1, 11)
RUNS = 30


def draw(seed):
    rng = np.random.default_rng(seed)
    x, x_test = TRAINING.rvs(150, random_state=rng), TEST.rvs(1000, random_state=rng)
    return x, np.sinc(x) + rng.normal(0, NOISE, 150), TEST.pdf(x) / TRAINING.pdf(x), x_test


def error_of(model, x_test):
    return np.mean((model.predict(x_test) - np.sinc(x_test)) ** 2) + NOISE**2


def draw_fits():
    x, y, weights, x_test = draw(seed=0)
    shown = x_test[:100]
    y_shown = np.sinc(shown) + np.random.default_rng(1).normal(0, NOISE, len(shown))
    grid = np.linspace(-0.5, 3, 200)
    figure = Figure(figsize=(10, 7), layout="constrained")
    densities, *panels = figure.subplots(2, 2, sharex=True).flat
    densities.plot(grid, TRAINING.pdf(grid), label="training")
    densities.plot(grid, TEST.pdf(grid), label="test")
    densities.set_title("(A) Input densities")
    densities.legend()
    for letter, panel, flattening in zip("BCD", panels, (0, 0.5, 1), strict=True):
        model = shift.ImportanceWeightedLeastSquares(flattening).fit(x, y, weights)
        panel.plot(x, y, "o", fillstyle="none", markersize=4, label="training")
        panel.plot(shown, y_shown, "x", markersize=4, label="test")
        panel.plot(grid, np.sinc(grid), "k", label="truth")
        panel.plot(grid, model.predict(grid), "r--", label="fit")
        title = f"({letter}) Flattening {flattening}: test error {error_of(model, x_test):.3f}"
        panel.set(title=title, ylim=(-1, 1.6))
    panels[0].legend()
    figure.supxlabel("x")
    figure.savefig("sinc_figure_1.png")


def estimates(seed, flattening):
    x, y, weights, x_test = draw(seed)
    model = shift.ImportanceWeightedLeastSquares(flattening)

    def weighted_line(X, labels, _):
        return np.poly1d(np.polyfit(X, labels, 1, w=weights[np.isin(x, X)] ** (flattening / 2)))

    # IWSIC leaves out a constant, which only someone who knows the truth can put back.
    constant = np.mean(np.sinc(x_test) ** 2) + NOISE**2
    return [
        error_of(model.fit(x, y, weights), x_test),
        shift.iwcv(weighted_line, x, y, weights),
        shift.iwsic(x, y, weights, X_test=x_test, flattening=flattening) + constant,
        shift.iwaic(x, y, weights, flattening=flattening),
        shift.iwcv(weighted_line, x, y, np.ones(len(x))),
    ]


def draw_estimates():
    values = np.array([[estimates(seed, power) for power in FLATTENINGS] for seed in range(RUNS)])
    titles = ["(A) Test error", "(B) Ten-fold IWCV", "(C) IWSIC", "(D) IWAIC", "(E) Ten-fold CV"]
    figure = Figure(figsize=(7, 11), layout="constrained")
    panels = figure.subplots(5, sharex=True)
    for panel, title, runs in zip(panels, titles, values.transpose(2, 0, 1), strict=True):
        panel.plot(FLATTENINGS, values[..., 0].mean(axis=0), "k--", label="mean test error")
        label = f"mean and deviation of {RUNS} runs"
        panel.errorbar(FLATTENINGS, runs.mean(axis=0), runs.std(axis=0), capsize=3, label=label)
        panel.set_title(title)
    panels[0].legend()
    panels[-1].set_xlabel("flattening")
    figure.savefig("sinc_figure_2.png")


draw_fits()
draw_estimates()
print("Wrote sinc_figure_1.png and sinc_figure_2.png")
