"""Sharing rows across tasks or domains by ratio weights (Bickel and others, 2008)."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from stream_dre._numerics.records import Floats
from stream_dre.conditional.classifier import ProbabilisticClassifier
from stream_dre.ratio.basis import Rows
from stream_dre.ratio.estimator import Estimator
from stream_dre.ratio.inputs import (
    check_paired,
    holds_labels,
    read_labels,
    read_table,
    require_target,
)


def task_weights(X: Any, y: Any, tasks: Any, *, random_state: Any = 0) -> dict[Any, Floats]:
    """For each task, weights that make all the rows look like a sample of that task.

    A weight is p(x, y | task) / p(x, y), which equals p(task | x, y) / p(task). With `y=None` the
    weights match the inputs alone, for domains that differ only in them. Each set has mean 1.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x, tasks = rng.normal(size=600), np.repeat(["a", "like a", "unlike a"], 200)
    >>> y = np.where(tasks == "unlike a", x + 4, x) + rng.normal(0, 0.3, 600)
    >>> (task_weights(x, y, tasks)["a"].reshape(3, 200).mean(axis=1) > 1).tolist()
    [True, True, False]
    """
    rows, (names, codes) = read_table("X", X, least=2).rows, read_labels("tasks", tasks)
    check_paired(X=rows, tasks=codes)
    if y is not None:
        outputs = _read_outputs(y)
        check_paired(X=rows, y=outputs)
        rows = np.hstack([rows, outputs])
    chances = (
        ProbabilisticClassifier(random_state=random_state).fit(rows, codes).predict_proba(rows)
    )
    return dict(zip(names.tolist(), (chances / chances.mean(axis=0)).T, strict=True))


def _read_outputs(y: Any) -> Floats:
    if not holds_labels(y):
        return read_table("y", y).rows
    classes, codes = read_labels("y", y)
    return np.eye(len(classes))[codes]


class MultiTask(Estimator):
    """One model a task, each fitted to every task's rows under its `task_weights`.

    `estimator` is anything whose `fit` takes `sample_weight`, by default
    `ProbabilisticClassifier()`. The fitted copies are in `estimators_`, by task.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x, tasks = rng.normal(size=400), np.repeat(["a", "b"], 200)
    >>> model = MultiTask().fit(x, (x > 0) == (tasks == "a"), tasks)
    >>> model.predict([1.0, 1.0], ["a", "b"]).tolist()
    [True, False]
    """

    def __init__(self, estimator: Any = None, *, random_state: Any = 0) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def fit(self, X: Any, y: Any, tasks: Any) -> Self:
        rows, names = read_table("X", X)
        require_target(y)
        weights = task_weights(rows, y, tasks, random_state=self.random_state)
        self._start_fit()
        template = self.estimator
        if template is None:
            template = ProbabilisticClassifier(random_state=self.random_state)
        self.estimators_ = {
            task: clone(template, safe=False).fit(rows, y, sample_weight=own)
            for task, own in weights.items()
        }
        return self._finish_fit(rows.shape[1], names)

    def predict(self, X: Any, tasks: Any) -> Rows:
        """Each row's prediction by its task's model. `tasks` is one task, or one a row."""
        return self._apply("predict", X, tasks)

    def predict_proba(self, X: Any, tasks: Any) -> Floats:
        return self._apply("predict_proba", X, tasks)

    def _apply(self, method: str, X: Any, tasks: Any) -> Rows:
        rows = self._read(X)
        names, codes = read_labels("tasks", tasks if np.ndim(tasks) else [tasks] * len(rows))
        check_paired(X=rows, tasks=codes)
        results = []
        for code, task in enumerate(names.tolist()):
            if task not in self.estimators_:
                raise ValueError(f"the task {task!r} was not among those fitted")
            results.append(getattr(self.estimators_[task], method)(rows[codes == code]))
        return np.concatenate(results)[np.argsort(np.argsort(codes, kind="stable"))]
