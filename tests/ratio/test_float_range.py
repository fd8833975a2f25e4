"""At any scale a batch tool gives the same result or a clear error. It never gives nonsense."""

import numpy as np
import pytest

from stream_dre import conditional, information, ratio, shift

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ROWS = 60
WEIGHTS = np.linspace(0.5, 2, ROWS)


def fitted_ratio(model):
    return lambda X, other, y: model.fit(X, other).ratio(other)


def signs(values):
    return values > np.median(values)


def unit(values):
    return values / np.abs(values).max() if np.any(values) else values


TOOLS = {
    **{
        repr(model): fitted_ratio(model)
        for model in [
            ratio.ULSIF(),
            ratio.KLIEP(centres=10),
            ratio.LogLinearKLIEP(centres=10),
            ratio.LogisticRatio(centres=10),
            ratio.BregmanRatio(centres=10, width=1),
            ratio.GaussianMixtureKLIEP(components=1),
            ratio.PPCAMixtureKLIEP(components=1),
            ratio.KMM(),
            ratio.KernelDensityRatio(),
            ratio.D3(dimensions=1),
        ]
    },
    "two_sample_test": lambda X, other, y: [
        c.divergence for c in ratio.two_sample_test(X, other, permutations=19).columns
    ],
    "outlier_scores": lambda X, other, y: ratio.outlier_scores(X, other),
    "explain_change": lambda X, other, y: ratio.explain_change(X, other).directions,
    "mutual_information": lambda X, other, y: information.mutual_information(X[:30], y[:30]),
    "squared_information": lambda X, other, y: information.squared_mutual_information(X, y),
    "independence_test": lambda X, other, y: (
        information.independence_test(X, y, block=1, permutations=19).p_value
    ),
    "causal_direction": lambda X, other, y: (
        information.causal_direction(X[:, 0], y).forward_p_value
    ),
    "FeatureSelector": lambda X, other, y: information.FeatureSelector(1).fit(X, y).information_,
    "SufficientReduction": lambda X, other, y: (
        information.SufficientReduction(1).fit(X, y).transform(other) ** 2
    ),
    "IndependentComponents": lambda X, other, y: (
        information.IndependentComponents().fit_transform(X) ** 2
    ),
    "ConditionalDensity": lambda X, other, y: unit(
        conditional.ConditionalDensity(centres=10).fit(X, y).predict(other)
    ),
    "ProbabilisticClassifier": lambda X, other, y: (
        conditional.ProbabilisticClassifier().fit(X, signs(y)).predict_proba(other)
    ),
    "MultiTask": lambda X, other, y: (
        conditional.MultiTask().fit(X, signs(y), signs(WEIGHTS)).predict_proba(other, True)
    ),
    "ImportanceWeightedLeastSquares": lambda X, other, y: unit(
        shift.ImportanceWeightedLeastSquares(basis="cubic").fit(X, y, WEIGHTS).predict(other)
    ),
    "ImportanceWeightedClassifier": lambda X, other, y: (
        shift.ImportanceWeightedClassifier(0.5).fit(X, signs(y), WEIGHTS).predict_proba(other)
    ),
    "class_priors": lambda X, other, y: list(shift.class_priors(X, signs(y), other).values()),
    "choose_from_pool": lambda X, other, y: shift.choose_from_pool(X, 10).weights,
}


@pytest.fixture(params=TOOLS)
def tool(request):
    return TOOLS[request.param]


def sample(seed=0):
    rng = np.random.default_rng(seed)
    X, other = rng.normal(size=(2, ROWS, 2))
    return X, other * [0.5, 1] + [0.7, 0], X[:, 0] ** 2 + rng.normal(0, 0.3, ROWS)


def test_units_change_nothing(tool):
    X, other, y = sample()
    expected = tool(X, other, y)
    for *scales, scale in 2.0 ** np.array([[-996, -996, -996], [490, -996, 490]]):
        found = tool(X * scales, other * scales, y * scale)
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_extreme_cells_give_finite_results_or_an_error_that_names_them(tool, seed):
    X, other, y = sample(seed)
    rng = np.random.default_rng(seed)
    if seed == 0:
        X, other, y = X * 1e-320, other * 1e-320, y * 1e-320
    elif seed == 1:
        X[:, 1], other[:, 1] = 0, 0
        X[3, 1], other[4, 1] = 5e-324, 1
    elif seed == 2:
        X, other = (rows * 10.0 ** rng.uniform(-323, 149, rows.shape) for rows in (X, other))
    else:
        extremes = [5e-324, 1e149, -1e149] if seed == 3 else [np.nan, np.inf, -1e308]
        for cells in X, other, y:
            cells.flat[rng.choice(ROWS, 3, replace=False)] = extremes
    try:
        found = tool(X, other, y)
    except ValueError as error:
        assert any(words in str(error) for words in ("must be finite", "rescale", "too far"))
    else:
        assert np.isfinite(found).all()


@pytest.mark.parametrize("scale", [1e-300, 1e140])
def test_weights_and_a_users_features_may_have_any_size(scale):
    X, _, y = sample()

    def predictions(size):
        model = shift.ImportanceWeightedLeastSquares(basis=lambda rows: rows * [size, 1])
        return model.fit(X, y, WEIGHTS * size).predict(X)

    np.testing.assert_allclose(predictions(scale), predictions(1))
    with pytest.raises(ValueError, match="standardize=True"):
        ratio.ULSIF(standardize=False).fit(X * scale, X * scale)
