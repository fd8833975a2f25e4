"""Each piece of the change kernel against a slow, obvious version that builds its own tables."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from stream_dre import ChangeDetector
from stream_dre.change.kernels import limits
from stream_dre.change.occurrences import Gaps
from stream_dre.online.kernels import ulsif
from stream_dre.ratio import LogLinearKLIEP
from stream_dre.ratio.basis import Design
from stream_dre.ratio.solvers import minimise_loss

SCORES = np.linspace(-3, 3, 64)
PROBABILITY = np.diff(stats.norm.cdf([-np.inf, *(SCORES[1:] + SCORES[:-1]) / 2, np.inf]))


def gram_schmidt():
    bell, done = np.exp(-(SCORES**2) / 2), []
    for raw in (np.ones(64), SCORES, SCORES**2, -SCORES * bell, SCORES**2 * bell):
        left = raw - sum(each * (PROBABILITY @ (each * raw)) for each in done)
        done.append(left / np.sqrt(PROBABILITY @ left**2))
    return np.column_stack(done[1:])


FUNCTIONS = gram_schmidt()


def watched(rows, **settings):
    detector = ChangeDetector(false_alarm_interval=1e12, **settings)
    assert not detector.update_many(rows).changes
    return detector


def recent_grades(channel, count):
    clock = channel["history"]["clock"]
    return channel["history"]["grades"][np.arange(clock - count, clock) % 1024]


def open_windows(ticks):
    """The lengths of the windows: for each spacing, the last two odd multiples that have passed."""
    starts = [
        max(range(odd * spacing - 4 * spacing, ticks, 4 * spacing))
        for spacing in 2 ** np.arange(1, 9)
        for odd in (1, 3)
    ]
    return ticks - np.array(starts)


def kliep_by_search(functions, means):
    def loss(theta):
        normaliser = special.logsumexp(functions @ theta, b=PROBABILITY)
        return normaliser - theta @ means

    return -optimize.minimize(loss, np.zeros(len(means))).fun


def test_grades_are_normal_scores_of_ranks():
    values = np.random.default_rng(1).lognormal(size=5000)
    grades = recent_grades(watched(values)._model.arrays["channels"][0], 1000)
    graded = grades < 64
    expected = stats.norm.ppf(stats.rankdata(values) / (len(values) + 1))[-1000:]
    assert graded.mean() > 0.98
    assert np.abs(SCORES[grades[graded]] - expected[graded]).mean() < 0.06


@pytest.mark.nojit
def test_every_window_holds_the_batch_ulsif_solution():
    """Solve uLSIF outright, on the reference density and the rows of each test window."""
    rows = np.random.default_rng(4).standard_normal(1400)
    channel = watched(rows, reference="fixed", window=256)._model.arrays["channels"][0]
    design = np.column_stack([np.ones(64), FUNCTIONS])
    gram = design.T @ (design * PROBABILITY[:, None])
    for lane, length in enumerate(open_windows(1400)):
        test = design[recent_grades(channel, length)] - [0, *channel["reference"]["means"][:4]]
        coefficients = np.linalg.solve(gram, test.mean(axis=0))
        sums = channel["windows"]["sums"][:4, lane]
        assert sums / length == pytest.approx(coefficients[1:], abs=1e-4)


def test_the_closed_form_equals_the_general_solver_on_the_same_basis():
    rng = np.random.default_rng(4)
    rows = np.r_[rng.standard_normal(1300), rng.normal(0.3, 1.2, 100)]
    channel = watched(rows, reference="fixed", window=256)._model.arrays["channels"][0]
    design, products = np.column_stack([np.ones(64), FUNCTIONS]), np.zeros((5, 5))
    for features, probability in zip(design, PROBABILITY, strict=True):
        ulsif.add_row(products, features, probability, 5)
    for lane, length in enumerate(open_windows(1400)):
        means = design[recent_grades(channel, length)].mean(axis=0)
        means[1:] -= channel["reference"]["means"][:4]
        coefficients = np.zeros(5)
        ulsif.solve(products, means, 0.0, 5, np.zeros((5, 5)), coefficients)
        closed_form = channel["windows"]["sums"][:4, lane] / length
        assert closed_form == pytest.approx(coefficients[1:], abs=1e-4)


def test_the_score_is_pearson_divergence_over_its_alarm_level():
    rng = np.random.default_rng(5)
    rows = np.r_[rng.standard_normal(4000), rng.normal(0.7, 1, 60)]
    detector, lengths = watched(rows, reference="fixed"), open_windows(4060)
    divergence = (
        np.array([rows[-length:].mean() - rows[:1900].mean() for length in lengths]) ** 2 / 2
    )
    # For a normal score the level is evidence / length, widened by the reference's error.
    evidence = 1.2 * np.log(0.38 * 1e12 / 0.36) - 2.2
    level = evidence / lengths * (1 + lengths / 1900)
    assert detector.score == pytest.approx((divergence / level).max(), rel=0.12)


@pytest.mark.nojit
def test_an_indicator_scores_by_the_g_statistic():
    ones = np.random.default_rng(3).random(330) < np.repeat([0.2, 0.5], [300, 30])
    ones[::7] = False  # no hint of runs, which would be charged against the score
    tables = [
        [np.bincount(part, minlength=2) for part in (ones[:-length], ones[-length:])]
        for length in open_windows(330)
        if 4 <= length <= 314
    ]
    g = max(stats.chi2_contingency(t, False, "log-likelihood").statistic for t in tables)
    score = watched(ones)._model.arrays["channels"]["indicator"]["score"][0]
    assert score == pytest.approx(g / 2 / np.log(0.38 * 1e12 / 0.55), rel=1e-3)


@pytest.mark.parametrize("reference_rows", [2048, 1 << 23])
def test_a_gap_scores_by_the_same_g_statistic(reference_rows):
    gaps, rng = Gaps(reference_rows, fixed=True), np.random.default_rng(3)
    gaps.widen(np.zeros((1, 1)))
    gaps.test["level"] = 1000
    missing = np.r_[np.arange(reference_rows + 1024) % 4 == 3, rng.random(160) < 0.6]
    gaps.run(np.where(missing, np.nan, 0.0)[:, None])
    reference = [reference_rows * 3 // 4, reference_rows // 4]
    tables = [[reference, np.bincount(missing[-32 * span :])] for span in range(4, 17)]
    g = max(stats.chi2_contingency(t, False, "log-likelihood").statistic for t in tables)
    rounding = 1e-7 * reference_rows  # of single precision, in each row's term
    assert 1000 * gaps.items["score"][0] == pytest.approx(g / 2, rel=1e-3, abs=rounding)


def test_pairs_and_the_group_know_the_correlations():
    rng = np.random.default_rng(7)
    rows = rng.standard_normal((2000, 40)) + rng.standard_normal((2000, 2)) @ rng.normal(
        size=(2, 40)
    )
    model, expected = watched(rows)._model, np.corrcoef(rows.T)
    blocks = iter(model.arrays["pairs"]["slopes"])
    for number in range(1, 40):
        slopes = np.concatenate([next(blocks) for _ in range(0, number, 16)])
        assert slopes[:number] == pytest.approx(expected[number, :number], abs=0.08)
    group = model.stream["group"][0]
    assert group["coupling"] == pytest.approx((expected**2).sum() - 40, rel=0.1)
    assert group["largest_weight"] == pytest.approx(np.linalg.eigvalsh(expected)[-1], rel=0.1)


@pytest.mark.parametrize("function", range(4))
def test_the_tabulated_kliep_solutions_are_optimal(function):
    means, ratios = limits.kliep_curve(function)
    for mean, ratio in zip(means[30:100:9], ratios[30:100:9], strict=True):
        expected = kliep_by_search(FUNCTIONS[:, [function]], np.array([mean]))
        assert ratio * mean**2 == pytest.approx(expected, rel=1e-3, abs=1e-7)


@pytest.mark.parametrize("function", range(4))
def test_the_tabulated_kliep_solutions_equal_the_batch_solvers(function):
    """The denominator's rows are the grades, each as often as its probability says."""
    reference = np.repeat(np.arange(64), np.round(PROBABILITY * 100_000).astype(int))
    window = np.random.default_rng(6).normal(36, 14, 50).clip(0, 63).astype(int)
    design = np.column_stack([FUNCTIONS[:, function], np.ones(64)])
    samples = Design(design[window]), Design(design[reference])
    losses = LogLinearKLIEP()._losses(len(window), len(reference))
    fit, _ = minimise_loss(list(zip(samples, losses, strict=True)), 0.0, np.zeros(2))
    mean = design[window, 0].mean()
    tabulated = np.interp(mean, *limits.kliep_curve(function)) * mean**2
    assert tabulated == pytest.approx((design[window] @ fit).mean(), rel=0.01)


def test_the_kliep_score_is_the_kl_divergence_over_its_alarm_level():
    rng = np.random.default_rng(5)
    rows = np.r_[rng.standard_normal(4000), rng.normal(0, 1.8, 40)]
    model = watched(rows, method="kliep", reference="fixed")._model
    channel, lengths = model.arrays["channels"][0], open_windows(4040)
    means, reference = channel["windows"]["sums"][1] / lengths, channel["reference"]
    divergence = np.array([kliep_by_search(FUNCTIONS[:, [1]], np.array([m])) for m in means])
    inflation = reference["variances"][1] + lengths * reference["error_slope"]
    level = (1.2 * np.log(0.38 * 1e12 / 0.36) - 2.2) * inflation * (lengths + 0.5) / lengths**2
    assert model.score[0] == pytest.approx((divergence / level)[lengths > 3].max(), rel=0.03)
