"""The fitted ratio: its kernel, its words, and how well it pages on small generated streams."""

import dataclasses
import itertools

import numpy as np
import pytest

from benchmarks import fit_ratio, machines, training_streams
from stream_dre._durations import DAY
from stream_dre._numerics.records import dtype_of
from stream_dre.conditioning.kernels.memory.signals import JUMP, RESIDUAL, SIGNALS
from stream_dre.incidents.kernels import peaks, ratio
from stream_dre.incidents.model import NAMES, shipped
from tests.incidents.watching import MONDAY, Watched, plant

# On seeds that it was not fitted to, the shipped ratio has an F1 of 0.855, and 2 needless pages.
LEAST_F1, MOST_NEEDLESS = 0.85, 4


def plain_ratio(model, features):
    curves = [
        [np.interp(value, np.linspace(*model.ends[name], ratio.KNOTS), kind) for kind in kinds]
        for (name, kinds), value in zip(model.heights.items(), features, strict=True)
    ]
    return np.exp(model.intercepts + np.sum(curves, axis=0)).sum()


def test_the_score_is_the_fitted_ratio_over_the_one_that_pages():
    rows, model = plant(3001), shipped()
    rows[-1, 0] += 4
    watched = Watched(60)
    last = watched.describe(rows, MONDAY + 60.0 * np.arange(3001))[-1]
    assert (last["row"], last["channel"]) == (3000, 0)
    share = plain_ratio(model, last["features"]) / np.exp(model.level)
    assert watched.score == pytest.approx(share**0.25)


def test_the_curves_agree_with_plain_interpolation_inside_and_beyond_their_knots():
    curves = shipped().curves.view(np.recarray)[0]
    for features in np.random.default_rng(0).uniform(-1, 5, (20, len(NAMES))):
        assert ratio.evaluate(curves, features) == pytest.approx(plain_ratio(shipped(), features))


def test_the_peaks_agree_with_those_of_whole_blocks():
    blocks, resolution = 3 * peaks.STRETCH // peaks.BLOCK, 0.1
    signals = np.random.default_rng(0).exponential(size=(blocks * peaks.BLOCK, SIGNALS))
    kept = np.zeros(1, dtype_of(peaks.Peaks)).view(np.recarray)[0]
    for row in signals:
        peaks.add(kept, row, row[0], resolution, True)
    columns = signals[:, [JUMP, JUMP + 1, RESIDUAL, RESIDUAL + 1, 0]]
    highest = columns.reshape(blocks, peaks.BLOCK, -1).max(axis=1)
    fading = (1 - 1 / peaks.RECENT_BLOCKS) ** np.arange(blocks - 1)[::-1, None]
    assert kept.usual == pytest.approx(np.exp(np.log(highest[:, :4] + resolution).mean(axis=0)))
    assert kept.recent == pytest.approx((highest[:-1] * fading).max(axis=0))
    assert kept.straying.typical == pytest.approx(signals[:, 0].reshape(3, -1).max(axis=1).mean())


@pytest.mark.parametrize(
    ("step", "rise", "words"),
    [(60, 6, "it jumped further than it does on other days"), (1, 1.5, "its average has moved")],
)
def test_a_page_says_which_features_decided_it(step, rise, words):
    rows = plant(6000)
    rows[5000:, 0] += rise
    page = Watched(step).feed(rows).pages[0]
    assert words in page.why and page.rarity >= 30 * DAY


def test_a_page_by_rule_says_so_and_has_no_rarity():
    [page] = Watched(60, rules={"flow": {"high": 30}}).feed(plant(10)).pages
    assert (page.why, page.rarity) == (("it is beyond a limit that was set for it (a rule)",), None)


def test_a_page_needs_a_page_interval_within_its_rarity():
    rows = plant(6000)
    rows[5000, 0] += 6
    [page] = Watched(60).feed(rows).pages
    for share, pages in ((0.95, 1), (1.05, 0)):
        interval = f"{share * page.rarity:.0f}s"
        assert len(Watched(60, page_interval=interval).feed(rows).pages) == pages


@pytest.mark.parametrize("make", training_streams.RESTLESS)
def test_a_restless_stream_pages_at_most_once_in_sixteen_days(make):
    streams = [training_streams.restless(make, seed) for seed in range(5)]
    assert max(fit_ratio.count([stream], shipped()).false for stream in streams) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_one_wild_reading_pages_in_a_streams_first_day(seed):
    rows = plant(820, seed)
    rows[800, 1] += 40
    [page] = Watched(60).feed(rows).pages
    assert (page.row, page.channels[0]) == (800, "flow")


@pytest.fixture(scope="module")
def generated():
    """Restless streams, and healthy machines into which mild faults are put."""
    streams = [training_streams.with_slight_faults(seed) for seed in range(10)]
    for make, seed in itertools.product(training_streams.RESTLESS, range(4)):
        healthy = training_streams.restless(make, seed)
        streams.append(training_streams.with_faults(healthy, np.random.default_rng(seed)))
    kinds = machines.pump_with_three_speeds, machines.server_that_stalls
    return streams + list(training_streams.with_one_fault(kinds, range(5)))


def pages_well(streams, model):
    count = fit_ratio.count(streams, model)
    return count.f1 >= LEAST_F1 and count.false <= MOST_NEEDLESS


def test_paging_on_generated_streams_is_as_good_as_it_was(generated):
    assert pages_well(generated, shipped())


def flattened(*names):
    heights = shipped().heights | {name: np.zeros((ratio.KINDS, ratio.KNOTS)) for name in names}
    return dataclasses.replace(shipped(), heights=heights)


WORSE = {
    "too keen": lambda: dataclasses.replace(shipped(), level=shipped().level - 2),
    "too dull": lambda: dataclasses.replace(shipped(), level=shipped().level + 1),
    "no jumps": lambda: flattened("jump_over_range"),
    "no drift": lambda: flattened("drift"),
    "no other channels": lambda: flattened("company", "company_over_usual"),
    "no relations": lambda: flattened("mean_misfit", "mean_misfit_over_usual"),
}


@pytest.mark.parametrize("name", WORSE)
def test_that_floor_tells_a_worse_ratio_apart(generated, name):
    assert not pages_well(generated, WORSE[name]())
