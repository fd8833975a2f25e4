"""Feature selection by least-squares mutual information (Suzuki and others, 2009)."""

import itertools
from typing import Any, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.information.product_basis import CENTRES, SELECTION_ROWS, WIDTHS, draw_rows, take
from stream_dre.information.variables import LEAST_ROWS, normal_scores, read_variable
from stream_dre.ratio.basis import Rows, gaussian, squared_distances
from stream_dre.ratio.estimator import Supervised
from stream_dre.ratio.inputs import check_limit, check_paired, read_table, require_target
from stream_dre.ratio.least_squares import UNPENALISED, leave_one_out
from stream_dre.ratio.permutation import joint_bases
from stream_dre.ratio.selection import RIDGES

MAX_COLUMNS = 1000
MOST_COLUMNS_FOR_PAIRS = 50
FINALISTS = 3  # the additions that a rough estimate passes on to the full one
# An addition must gain what the best of so many noise columns would, and this share of the rest.
LEAST_GAIN = 0.02


class FeatureSelector(SelectorMixin, Supervised):
    """Adds, one at a time, the columns that together say most about y.

    By default it stops when no column, nor any pair among up to 50, adds more than chance; or set
    `count`. `selected_` has their positions in the order found, and `information_` the left-out
    squared-loss mutual information so far. It looks at 2,000 rows of at most 1,000 columns.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 6))
    >>> FeatureSelector().fit(X, X[:, 1] * X[:, 4] > 0).selected_.tolist()
    [1, 4]
    """

    def __init__(self, count: int | None = None, *, random_state: Any = 0) -> None:
        self.count = count
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        rows, names = read_table("X", X, least=LEAST_ROWS, flat=False)
        require_target(y)
        pair = [rows, read_variable("y", y)]
        check_paired(X=rows, y=pair[1])
        check_limit("FeatureSelector", rows.shape[1], MAX_COLUMNS, "columns")
        if self.count is not None:
            check_number("count", self.count, 1, rows.shape[1], whole=True)
        self._start_fit()
        rng = np.random.default_rng(self.random_state)
        rows, target = take(pair, draw_rows(pair, SELECTION_ROWS, rng))
        self._search(normal_scores(rows), target, rng)
        return self._finish_fit(rows.shape[1], names)

    def _search(self, rows: Floats, target: Floats, rng: np.random.Generator) -> None:
        features = joint_bases(target, CENTRES, rng)[0](target)
        centres = draw_rows([rows], CENTRES, rng)
        chosen: list[int] = []
        gained = [0.0]

        def best(size: int) -> tuple[float, float, tuple[int, ...]]:
            """The gain beyond chance, the information, and the columns, of the best addition."""
            free = [column for column in range(rows.shape[1]) if column not in chosen]
            options = {added: [*chosen, *added] for added in itertools.combinations(free, size)}
            rough = {
                added: _information(rows[:, columns], features, centres[::2], WIDTHS[1:2])
                for added, columns in options.items()
            }
            information, added = max(
                (_information(rows[:, options[added]], features, centres, WIDTHS[:-1]), added)
                for added in sorted(options, key=lambda added: -rough[added])[:FINALISTS]
            )
            chance = (2 + 2 * np.log(len(options))) / len(rows) + LEAST_GAIN * gained[-1]
            return information - gained[-1] - chance, information, added

        while room := (self.count or rows.shape[1]) - len(chosen):
            found = best(1)
            # Columns that only matter together show nothing one at a time.
            if found[0] <= 0 and room > 1 and rows.shape[1] <= MOST_COLUMNS_FOR_PAIRS:
                found = together if (together := best(2))[0] > 0 else found
            if found[0] <= 0 and self.count is None:
                break
            chosen += found[2]
            gained += [found[1]] * len(found[2])
        self.selected_, self.information_ = np.array(chosen, np.intp), np.array(gained[1:])

    def _get_support_mask(self) -> Rows:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selected_)

    def transform(self, X: Any) -> Floats:
        return self._read(X)[:, self.get_support()]


def _information(rows: Floats, target: Floats, centres: Rows, widths: Floats) -> float:
    """The leave-one-out estimate, given the target's whitened features.

    The basis is every product of a kernel on the rows and one of those features. That makes the
    fit a ridge regression, and it loses less to each added column than one product a centre does.
    """
    distances = squared_distances(rows, rows[centres]) / (2 * rows.shape[1] - 1)
    shares = np.full(len(rows), 1 / len(rows))
    least = total = np.sum(target**2)
    for width in widths:
        kernels = gaussian(distances, width)
        features = np.column_stack(
            [kernels - kernels.mean(axis=0), np.full(len(rows), UNPENALISED)]
        )
        for fit in leave_one_out(features, shares, target / len(rows), RIDGES[2::2]):
            least = min(least, np.sum((fit.left_out - target) ** 2))
    return float(total - least) / (2 * len(rows))
