import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from stream_dre import conditional, information, shift

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
TRANSFORMERS = [
    information.FeatureSelector(1),
    information.SufficientReduction(1),
    information.IndependentComponents(1),
]


@pytest.mark.parametrize(
    "model",
    [
        *TRANSFORMERS,
        conditional.ProbabilisticClassifier(centres=20),
        shift.ImportanceWeightedClassifier(),
        shift.ImportanceWeightedLeastSquares(),
    ],
    ids=repr,
)
def test_the_estimator_checks_pass(model):
    results = check_estimator(model, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_the_conditional_density_differs_only_in_taking_one_flat_column():
    results = check_estimator(conditional.ConditionalDensity(centres=10), on_fail=None)
    assert [r["check_name"] for r in results if r["status"] == "failed"] == ["check_fit1d"]


@pytest.mark.parametrize("model", TRANSFORMERS, ids=repr)
def test_a_transformer_gives_named_frames_whatever_the_order_of_columns(model):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    model = clone(model).set_output(transform="pandas").fit(X, X.c)
    found = model.transform(X[["c", "a", "b"]])
    assert list(found.columns) == list(model.get_feature_names_out())
    np.testing.assert_allclose(found, model.transform(X))


def test_the_streaming_classes_do_not_load_it_and_the_batch_tools_need_no_pandas():
    script = """
import sys
sys.modules["pandas"] = None
import stream_dre
[getattr(stream_dre, name) for name in stream_dre.__all__ if name[0].isupper()]
assert "sklearn" not in sys.modules
stream_dre.ratio, stream_dre.information
del sys.modules["pandas"]  # scikit-learn takes an entry there for the real module
stream_dre.ratio.ULSIF().fit(["a", "a", "b"], ["b", "b", None]).ratio(["a"])
stream_dre.information.mutual_information(range(20), range(20))
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
