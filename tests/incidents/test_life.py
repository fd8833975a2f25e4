import copy

import numpy as np
import pytest

from benchmarks import machines
from stream_dre.conditioning.kernels import planes
from tests.incidents.watching import MONDAY, Watched, plant

DAY = 1440


def two_faults():
    rows = plant(32_000)
    rows[10_000:30_000, 0] += 35
    rows[20_000:30_000, 1] -= 15
    return rows


def test_a_separate_fault_pages_again_and_both_stay_open_until_they_end():
    watched = Watched().feed(two_faults())
    bearing, flow = watched.pages
    assert (bearing.channels, bearing.started_row) == (("bearing",), 10_000)
    assert (flow.channels, flow.started_row) == (("flow",), 20_000)
    assert bearing.row < 10_010 and flow.row < 20_020 and bearing.severity > 3 > flow.severity
    value, expected, low, high = bearing.readings["bearing"]
    assert (value, expected, low, high) == pytest.approx((95, 60, 58.2, 61.8), abs=1.5)
    assert bearing.summary == f"bearing rose to {value:.1f}; usually {low:.1f} to {high:.1f}"
    assert flow.summary.startswith("flow fell to 2")
    assert [(end.how, 30_000 < end.resolved_row < 30_100) for end in watched.ends] == [
        ("recovered", True)
    ] * 2
    assert watched.planes[planes.HIGH, 29_999, 0] < 63, "the fault was learnt while it was open"


def test_channels_that_fail_together_are_one_page():
    rows = plant(6000)
    rows[5000:, 0] += 20
    rows[5010:, 1] -= 30
    [page] = Watched().feed(rows).pages
    assert page.channels == ("bearing",)


@pytest.mark.parametrize(("shift", "how"), [(6, "settled"), (35, None)])
def test_a_mild_shift_settles_after_a_day_and_a_severe_one_waits(shift, how):
    rows = plant(24 * DAY)
    rows[3 * DAY :, 0] += shift
    [incident] = Watched(60).feed(rows).incidents
    assert incident.how == how
    assert how is None or DAY <= incident.resolved_row - incident.row < DAY + 5


def test_the_same_fault_pages_each_time_in_a_stream_that_knows_its_week():
    rows = plant(16 * DAY)
    for day in range(8, 16, 2):
        rows[day * DAY + 70 * day :][:200, 0] += 20
    assert len(Watched(60).feed(rows).pages) == 4


def test_a_severe_fault_pages_again_soon_after_its_like():
    rows = plant(400)[:, :1]
    rows[100:114] = rows[220:228] = 20
    assert [page.started_row for page in Watched(3600, "a").feed(rows).pages] == [100, 220]


def test_a_severe_fault_in_a_young_stream_pages_each_time():
    rows = plant(50_000)
    for start in range(10_000, 50_000, 8000):
        rows[start : start + 600, 0] += 35
    assert len(Watched().feed(rows).pages) == 5


def test_a_counter_that_stood_still_through_a_pause_does_not_page():
    totals = np.random.default_rng(0).uniform(4, 6, (6000, 1)).cumsum(axis=0)
    times = MONDAY + 60.0 * (np.arange(6000) + 3 * DAY * (np.arange(6000) > 5000))
    assert Watched(60, "a").feed(totals, times).pages == []


def test_what_does_not_matter_does_not_page():
    rows = plant(6000)
    rows[:, 2] = np.where(np.arange(6000) < 4000, 100, 99)
    rows[3000, 0] = 1e6
    rows[5000:, 1] += 1
    assert Watched().feed(rows).pages == []


def test_a_rare_counter_pages_for_a_flood_but_not_for_one_rise_or_a_restart():
    rises = np.random.default_rng(0).random(14 * DAY) < 0.001
    rises[-30:] = True
    totals = 100.0 + rises.cumsum()
    totals[10 * DAY :] -= totals[10 * DAY]
    [page] = Watched(60, ["errors_total"]).feed(totals[:, None]).pages
    assert page.row >= 14 * DAY - 30 and page.summary.startswith("the rate of errors_total rose")


def test_glitches_in_a_fast_stream_do_not_hide_a_fault():
    rows = plant(20_000)
    rows[100::500, 0] = 999
    rows[19_200:, 0] += 10
    assert [page.started_row for page in Watched().feed(rows).pages] == [19_200]


def server(days):
    """Twelve channels that swing slowly, with a short nightly job in all of them."""
    hours = np.arange(days * 288) / 12
    swings = 10 * np.sin(hours[:, None] * 2 * np.pi / np.linspace(50, 65, 12))
    noise = np.random.default_rng(0).normal(0, 0.2, swings.shape)
    return 50 + swings + noise + 5 * (hours % 24 // 0.25 == 12)[:, None]


def test_many_channels_that_blip_together_page_until_that_is_called_normal():
    rows = server(12)
    rows[9 * 288 + 144 :][:2] -= 2.5
    rows[11 * 288 + 150 :][:2] -= 2.5
    watched = Watched(300, range(12)).feed(rows[: 10 * 288])
    page = watched.pages[-1]
    assert 0 <= page.row - 9 * 288 - 144 < 2 and len(page.channels) > 6
    assert "other channels jumped at the same moment" in page.why
    assert copy.deepcopy(watched).feed(rows[10 * 288 :]).pages[-1].row >= 11 * 288 + 150
    watched.mark(page.number, "normal")
    assert watched.feed(rows[10 * 288 :]).pages[-1] == page


def test_minutes_of_history_are_enough_for_a_gross_fault():
    rows = plant(200)
    rows[120:, 0] += 35
    watched = Watched().feed(rows)
    assert [page.started_row for page in watched.pages] == [120]
    assert watched.learnt.seconds == pytest.approx(199) and watched.learnt.share < 0.001


@pytest.mark.parametrize(
    ("reading", "words"), [(np.nan, "has had no reading"), (40.0, "has been stuck at 40")]
)
def test_a_sensor_that_stops_or_freezes_pages_once(reading, words):
    rows = plant(4 * DAY)
    rows[2 * DAY :, 1] = reading
    [incident] = Watched(60).feed(rows).incidents
    assert incident.summary.startswith(f"flow {words}") and incident.how is None
    assert incident.row < 2 * DAY + 36 and abs(incident.started_row - 2 * DAY) <= 1


@pytest.mark.parametrize("machine", machines.MACHINES + machines.OTHER_KINDS)
def test_habits_do_not_page_and_faults_do(machine):
    run = machine(np.random.default_rng(1), True)
    pages = Watched(names=range(run.rows.shape[1])).feed(run.rows, run.times).pages
    first = next(page.row for page in pages if page.row >= run.learnt)
    assert 0 <= first - run.fault <= run.limit


def test_a_longer_page_interval_pages_less():
    rows = np.random.default_rng(0).standard_t(3, (40_000, 1))
    runs = [Watched(300, "a", page_interval=each).feed(rows) for each in ("1d", "30d", "1y")]
    counts = [len(run.pages) for run in runs]
    assert counts[0] > counts[1] > counts[2]
    guessed = runs[1].pages_at()
    assert guessed["30d"] == counts[1] and 0.5 < guessed["1d"] / counts[0] < 2


def test_rows_batches_and_restored_state_agree():
    rows = two_faults()[9000:21_000]
    whole, pieces = Watched(60).feed(rows), Watched(60)
    for part in np.split(rows, [*range(1, 80), *range(995, 1010), 5000, 11_001]):
        restored = Watched(60)
        restored.load(copy.deepcopy(pieces.dump()))
        restored.taken, restored.seen, restored.scores = pieces.taken, pieces.seen, pieces.scores
        pieces = restored.feed(part)
    assert pieces.scores == whole.scores and pieces.seen == whole.seen != []


def test_state_with_another_layout_keeps_its_memory():
    saved = Watched().feed(plant(3000)).dump()
    channels = saved["memory"]["channels"]
    saved["memory"]["channels"] = channels[
        [name for name in reversed(channels.dtype.names) if name not in ("views", "ranges")]
    ]
    restored = Watched()
    restored.load(saved)
    restored.taken = 3000
    assert [page.started_row for page in restored.feed(plant(20) + [35, 0, 0]).pages] == [3000]
