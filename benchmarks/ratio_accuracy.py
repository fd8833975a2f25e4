"""The batch ratio estimators' error on ratios that are known, beside densratio's."""

import warnings

import numpy as np
from scipy import stats

from benchmarks.common import arguments, print_table
from stream_dre import ratio


class Densratio:
    """densratio's uLSIF with its default search."""

    def fit(self, numerator, denominator):
        from densratio import densratio

        np.random.seed(0)  # noqa: NPY002 (it draws its centres from the global generator)
        with warnings.catch_warnings(action="ignore"):
            self.ratio = densratio(numerator, denominator, verbose=False).compute_density_ratio
        return self


def gaussian_fits(model, mean, spread, lengths, runs):
    """The estimated and true ratio of N(mean, spread²) to N(0, I), at the denominator's rows."""
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        top = rng.normal(mean, spread, (lengths[0], len(mean)))
        bottom = rng.normal(size=(lengths[1], len(mean)))
        logs = stats.norm.logpdf(bottom, mean, spread) - stats.norm.logpdf(bottom)
        turn = np.linalg.qr(rng.normal(size=(len(mean),) * 2))[0]
        yield model.fit(top @ turn, bottom @ turn).ratio(bottom @ turn), np.exp(logs.sum(axis=1))


def over_constant(fits):
    """The squared error as a share of that of the constant ratio 1."""
    errors = np.mean([[(found - truth) ** 2, (1 - truth) ** 2] for found, truth in fits], (0, 2))
    return float(errors[0] / errors[1])


def growing_dimension_error(model, columns, runs):
    fits = gaussian_fits(model, np.eye(columns)[0], 1, (1000, 100), runs)
    return over_constant([ratios / max(ratios.mean(), 1e-300) for ratios in fit] for fit in fits)


def hidden_subspace_error(model, columns, runs):
    """One direction is narrower and shifted. The others are noise."""
    first = np.eye(columns)[0]
    return over_constant(gaussian_fits(model, 0.3 * first, 1 - 0.6 * first, (500, 500), runs))


def outlier_aucs(path):
    """Half of the inliers, 1,000 at most, are the clean sample. Up to 5,000 others are scored."""
    from sklearn.metrics import roc_auc_score

    table = np.random.default_rng(0).permutation(np.loadtxt(path, delimiter=",", skiprows=1))
    inliers = np.flatnonzero(table[:, -1] == 0)
    clean = inliers[: min(1000, len(inliers) // 2)]
    others = np.delete(table, clean, axis=0)[:5000]
    for method in "ulsif", "kliep":
        scores = ratio.outlier_scores(table[clean, :-1], others[:, :-1], method=method)
        yield float(roc_auc_score(others[:, -1], scores))


def main():
    args = arguments(__doc__).parse_args()
    runs = 3 if args.quick else 20
    names = ["ULSIF", "KLIEP", "LogisticRatio", "KernelDensityRatio"]
    models = {name: getattr(ratio, name)() for name in names} | {"densratio": Densratio()}
    sizes = [1, 2, 5, 10, 20]
    header = ["Columns", *sizes]
    rows = ([n, *(growing_dimension_error(m, d, runs) for d in sizes)] for n, m in models.items())
    print_table(f"Growing dimension: error over a constant's, {runs} runs", header, rows)

    searches = ["lfda", "gradient", "natural_gradient", "givens", "subspace_rotation"]
    models = {"ULSIF": ratio.ULSIF()} | {f"D3, {s}": ratio.D3(search=s) for s in searches}
    runs = runs // 4 + 1
    rows = ([n, *(hidden_subspace_error(m, d, runs) for d in sizes)] for n, m in models.items())
    print_table(f"Noise dimensions: error over a constant's, {runs} runs", header, rows)

    problems = {
        "mean + 0.5 (1)": ([0.5], 1),
        "mean + 0.5 in one (5)": ([0.5, 0, 0, 0, 0], 1),
        "sd / 4 (1)": ([0], 0.25),
        "sd × 1.2 (1)": ([0], 1.2),
        "mean + 0.3, sd / 2 (2)": ([0.3, 0.3], 0.5),
        "sd × 0.7 (5)": ([0] * 5, 0.7),
    }
    peers = ratio.ULSIF(), Densratio()
    rows = (
        [name, *(over_constant(gaussian_fits(m, *law, (1000, 1000), runs)) for m in peers)]
        for name, law in problems.items()
    )
    title = f"1,000 + 1,000 rows: error over a constant's, {runs} runs"
    print_table(title, ["Numerator (columns)", "ULSIF", "densratio"], rows)

    if args.data:
        paths = sorted((args.data / "outlier").iterdir())
        rows = [[path.name.split(".")[0], *outlier_aucs(path)] for path in paths]
        rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0).tolist()])
        print_table("Batch outlier scores: ROC AUC", ["Table", "ulsif", "kliep"], rows)


if __name__ == "__main__":
    main()
