"""How often the two-sample test finds a change among 20 columns, beside a boosted classifier."""

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.common import arguments, print_table
from stream_dre.ratio import two_sample_test

COLUMNS = 20


def draw(rng, rows):
    """Gaussian columns, and last a category."""
    frame = pd.DataFrame(rng.normal(size=(rows, COLUMNS - 1))).add_prefix("x")
    return frame.assign(kind=rng.choice(list("abc"), rows, p=[0.5, 0.4, 0.1]))


def mixed(cause, noise, correlation):
    return correlation * cause + np.sqrt(1 - correlation**2) * noise


CHANGES = {
    "none": lambda f, rng: f,
    "a correlation from 0 to 0.7": lambda f, rng: f.assign(x1=mixed(f.x0, f.x1, 0.7)),
    "a correlation from 0 to 0.35": lambda f, rng: f.assign(x1=mixed(f.x0, f.x1, 0.35)),
    "one column follows another's square": lambda f, rng: f.assign(
        x1=np.sort(f.x1)[mixed((f.x0**2 - 1) / 2**0.5, f.x1, 0.6).argsort().argsort()]
    ),
    "one column follows the category": lambda f, rng: f.assign(
        x1=mixed(np.where(f.kind == "a", 1, -1), f.x1, 0.4)
    ),
    "a mean by 0.4": lambda f, rng: f.assign(x0=f.x0 + 0.4),
    "every mean by 0.12": lambda f, rng: f.iloc[:, :-1].add(0.12).assign(kind=f.kind),
    "a spread by 1.4": lambda f, rng: f.assign(x0=1.4 * f.x0),
    "a new value in 10% of rows": lambda f, rng: f.assign(
        kind=f.kind.mask(rng.random(len(f)) < 0.1, "d")
    ),
    "10% of a column missing": lambda f, rng: f.assign(x0=f.x0.mask(rng.random(len(f)) < 0.1)),
}


def boosted(one, other):
    """Train on every other row, and rank-test the scores of the rest."""
    rows = pd.concat([one, other]).astype({"kind": "category"})
    is_other = np.arange(len(rows)) >= len(one)
    model = HistGradientBoostingClassifier(random_state=0).fit(rows[::2], is_other[::2])
    scores, truth = model.decision_function(rows[1::2]), is_other[1::2]
    return mannwhitneyu(scores[truth], scores[~truth], alternative="greater").pvalue


def main():
    runs, rows = 8 if arguments(__doc__).parse_args().quick else 20, 600
    table = []
    for name, change in CHANGES.items():
        rng = np.random.default_rng(0)
        pairs = [(draw(rng, rows), change(draw(rng, rows), rng)) for _ in range(runs)]
        ours = sum(two_sample_test(*pair).p_value <= 0.05 for pair in pairs)
        table.append([name, ours, sum(boosted(*pair) <= 0.05 for pair in pairs)])
    title = f"Runs of {runs} found at 0.05, with {rows} + {rows} rows"
    print_table(title, ["Change", "two_sample_test", "Boosted classifier"], table)


if __name__ == "__main__":
    main()
