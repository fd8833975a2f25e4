"""Broken relations, inputs, slow wear and a baseline, as a reliability engineer meets them."""

import datetime

import numpy as np
import pytest

from benchmarks import wear
from stream_dre import Monitor, checkpoint
from tests.incidents.watching import MONDAY, Watched

DAY, FAULT = wear.ROWS_A_DAY, wear.FAULT_DAY * wear.ROWS_A_DAY
INPUTS = ["ambient", "load"]
BEARING, POWER = map(wear.COMPRESSOR.index, ("bearing", "power"))


def compressor(fault=None, seed=0, **build):
    return wear.compressor(np.random.default_rng(seed), fault, **build)[0]


def watch(rows, **settings):
    return Watched(600, wear.COMPRESSOR, **settings).feed(rows)


def pages_from(row, watched):
    return [
        incident for kind, incident in watched.seen if kind != "resolved" and incident.row >= row
    ]


class TestRelations:
    @pytest.mark.parametrize("build", [{}, {"lag": 12.0, "curve": 1.0}], ids=["plain", "curved"])
    @pytest.mark.parametrize("name", wear.FAULTS)
    def test_a_fault_within_the_usual_range_pages_for_its_own_channel(self, name, build):
        fault = wear.FAULTS[name]
        watched = watch(compressor(name, **build)[: FAULT + fault.days * DAY])
        assert pages_from(FAULT, watched)[0].channels[0] == fault.channel
        assert len(pages_from(14 * DAY, watched)) <= 3

    def test_the_sentence_names_the_partners_and_the_band_is_theirs(self):
        watched = Watched(600, wear.COMPRESSOR, inputs=INPUTS)
        watched.units = {"bearing": "°C"}
        [page] = pages_from(FAULT, watched.feed(compressor("hot bearing")[: FAULT + 24]))
        band = page.readings["bearing"]
        assert band.value - band.expected == pytest.approx(4, abs=1) and band.high - band.low < 5
        size, partners = (
            f"{band.value - band.expected:.2g}",
            ("load and ambient", "ambient and load"),
        )
        assert page.summary in [f"bearing is {size} °C above what {p} imply" for p in partners]
        assert "it keeps to one side of what other channels imply" in page.why

    @pytest.mark.parametrize("faulty", range(4))
    def test_one_of_four_like_bearings_does_not_get_the_others_blamed(self, faulty):
        rng = np.random.default_rng(faulty)
        rows = rng.normal(50 + 8 * wear.wander(rng, 40 * DAY, 0.98)[:, None], 0.3, (40 * DAY, 4))
        rows[30 * DAY :, faulty] += np.linspace(0, 60, 10 * DAY)
        pages = pages_from(14 * DAY, Watched(600, "abcd").feed(rows))
        assert pages and {page.channels for page in pages} == {("abcd"[faulty],)}

    def test_fouling_stays_open_while_it_grows(self):
        watched = watch(compressor("fouling")[: FAULT + 40 * DAY])
        [incident] = watched.open_incidents
        assert incident.row < FAULT + 21 * DAY and incident.channels[0] == "power"

    def test_a_step_settles_and_its_new_relation_is_watched(self):
        rows = compressor("hot bearing")
        rows[FAULT + 40 * DAY :, BEARING] += 4
        watched = watch(rows[: FAULT + 41 * DAY])
        first, second = pages_from(FAULT, watched)
        assert watched.find(first.number).how == "settled" and second.row >= FAULT + 40 * DAY

    def test_one_that_has_settled_pages_again_when_it_is_marked_real(self):
        rows = compressor("hot bearing")
        watched = watch(rows[: FAULT + 3 * DAY])
        assert not watched.open_incidents
        watched.mark(watched.pages[-1].number, "real")
        [incident] = watched.feed(rows[FAULT + 3 * DAY : FAULT + 20 * DAY]).open_incidents
        assert incident.summary.endswith("marked real")

    def test_a_relation_that_is_taken_back_does_not_lean_on_a_channel_that_has_started_afresh(self):
        rows = compressor("hot bearing")
        watched = watch(rows[: FAULT + 3 * DAY])
        watched.configure(rules={"ambient": {"kind": "counter"}})
        watched.feed(rows[FAULT + 3 * DAY :][:1]).mark(watched.pages[-1].number, "real")
        assert wear.COMPRESSOR.index("ambient") not in watched._arrays.relations.partners(BEARING)

    @pytest.mark.parametrize(("again", "pages"), [(4, 0), (12, 1), (-4, 1)])
    def test_a_misfit_that_was_called_normal_covers_its_like_alone(self, again, pages):
        rows = compressor()[: FAULT + 4 * DAY]
        rows[FAULT : FAULT + 30, BEARING] += 4
        rows[-DAY:, BEARING] += again
        watched = watch(rows[: FAULT + DAY], inputs=INPUTS)
        watched.mark(watched.pages[-1].number, "normal")
        assert len(pages_from(FAULT + DAY, watched.feed(rows[FAULT + DAY :]))) == pages

    def test_an_ignored_channel_that_fails_gets_no_other_blamed(self):
        rows = compressor()[: FAULT + 2 * DAY]
        rows[FAULT:, -1] += 6
        watched = watch(rows[: FAULT - DAY])
        watched.configure(rules={"discharge": {"ignore": True}})
        assert pages_from(FAULT - DAY, watched.feed(rows[FAULT - DAY :])) == []

    def test_a_stop_for_maintenance_is_no_broken_relation(self):
        rows = compressor(lag=12.0)
        watched = watch(rows[:FAULT], inputs=INPUTS)
        watched.maintain("1h")
        watched.feed(rows[FAULT + 10 * DAY + 70 : FAULT + 11 * DAY])
        assert pages_from(FAULT, watched) == []


class TestInputs:
    def test_a_cold_spell_beyond_all_that_was_fitted_pages_only_without_them(self):
        rows = compressor()[: FAULT + 10 * DAY]
        cold = -25 * np.clip((np.arange(len(rows)) - FAULT) / DAY, 0, 1)
        heater = np.maximum(-10 - rows[:, 0] - cold, 0)
        rows += np.outer(cold, [1, 0, 0.8, 0.8, -0.15, 1]) + np.outer(heater, [0, 0, 0, 1, 0, 0])
        assert pages_from(FAULT, watch(rows)) != []
        assert pages_from(FAULT, watch(rows, inputs=INPUTS)) == []

    @pytest.mark.parametrize(("reading", "words"), [(np.nan, "no reading"), (7.0, "stuck")])
    def test_one_whose_sensor_dies_pages(self, reading, words):
        rows = compressor()[: FAULT + 30]
        rows[FAULT:, 0] = reading
        [incident] = watch(rows, inputs=INPUTS).open_incidents
        assert incident.channels[0] == "ambient" and words in incident.summary

    def test_so_does_one_that_breaks_its_limit(self):
        watched = watch(compressor()[:DAY], inputs=INPUTS, rules={"load": {"high": 20}})
        assert watched.pages[0].limits == {"load": "high"}

    def test_a_relation_to_them_is_never_learnt_away(self):
        rows = compressor()[: FAULT + 20 * DAY]
        for day in range(0, 10, 2):
            rows[FAULT + day * DAY :][:24, POWER] -= 40
        rows[FAULT + 10 * DAY :, POWER] -= 40
        watched = watch(rows, inputs=INPUTS)
        assert len(pages_from(FAULT, watched)) == 6 and len(watched.open_incidents) == 1

    def test_a_fault_stays_open_while_they_go_where_they_seldom_were(self):
        rows = compressor("hot bearing")[: FAULT + 20 * DAY]
        rows += np.outer(np.arange(len(rows)) / DAY / 4, [1, 0, 0.8, 0.8, -0.15, 1])
        pages = pages_from(FAULT, watch(rows, inputs=INPUTS))
        assert [page.channels for page in pages] == [("bearing",)]

    def test_they_can_be_named_later(self):
        rows = compressor("hot bearing")
        watched = watch(rows[: FAULT - DAY])
        watched.configure(inputs=INPUTS)
        [page] = pages_from(FAULT - DAY, watched.feed(rows[FAULT - DAY : FAULT + 24]))
        assert "load" in page.summary and "ambient" in page.summary


class TestDrift:
    @pytest.mark.parametrize(
        "channel",
        [(2000, 30, wear.from_day_30(40)), (60, 0.5, wear.from_day_30(1), 2)],
        ids=["a leak", "a bearing with a daily swing"],
    )
    @pytest.mark.parametrize("seed", range(3))
    def test_a_steady_channel_that_keeps_moving_stays_open(self, channel, seed):
        rows, _ = wear.slow_channel(np.random.default_rng(seed), *channel)
        watched = Watched(300, ["x"]).feed(rows)
        [incident] = watched.open_incidents
        assert 30 * 288 < incident.row < 35 * 288 and len(pages_from(0, watched)) <= 4


def creeping(days, seed=0):
    """It rises by two deviations a month, too slowly to stand out from its last weeks."""
    return np.random.default_rng(seed).normal(60 + np.arange(days * DAY) / DAY / 15)[:, None]


class TestBaseline:
    @pytest.mark.parametrize(
        "baseline",
        ["20d", 20 * DAY, "2024-01-10/2024-01-30", (datetime.date(2024, 1, 10), "2024-01-30")],
    )
    def test_what_would_be_learnt_pages_and_stays_open(self, baseline):
        rows = creeping(120)
        assert Watched(600, ["x"]).feed(rows).pages == []
        [incident] = Watched(600, ["x"], baseline=baseline).feed(rows).open_incidents
        assert incident.row > 20 * DAY

    def test_forty_rows_are_enough_for_an_engine(self):
        rng = np.random.default_rng(0)
        wearing = np.maximum(np.arange(220) - 100, 0)[:, None] ** 2 / 2500
        rows = rng.normal(100 + wearing * rng.uniform(-1, 1, 12))
        assert 100 < Watched(21_600, range(12), baseline=40).feed(rows).pages[0].row < 200

    def test_rows_before_its_dates_are_no_part_of_normal(self):
        rows = np.random.default_rng(0).normal(60, 0.5, (30 * DAY, 1))
        rows[: 5 * DAY] += 5
        rows[-DAY:] += 5
        watched = Watched(600, ["x"], baseline="2024-01-14/2024-01-28").feed(rows)
        assert [incident.row // DAY for incident in watched.open_incidents] == [29]

    def test_a_long_one_keeps_its_oldest_weeks_and_its_habits(self):
        days = np.arange(200 * DAY) / DAY
        usual = 10 * np.sin(2 * np.pi * days / 90) + 20 * (days % 1 > 0.5)
        rows = np.random.default_rng(0).normal(50 + usual)[:, None]
        rows[-DAY + 12 : -DAY + 48] = 80
        pages = pages_from(90 * DAY, Watched(600, ["x"], baseline="90d").feed(rows))
        assert {page.row // DAY for page in pages} == {199}

    def test_accepting_gives_that_channel_a_new_one(self):
        rows = np.random.default_rng(0).normal(60, 0.5, (70 * DAY, 2))
        rows[20 * DAY :, 0] += 3
        rows[60 * DAY :, 0] -= 3
        watched = Watched(600, "ab", baseline="10d").feed(rows[: 30 * DAY])
        assert len(watched.accept()) == 1
        watched.feed(rows[30 * DAY :])
        assert [page.row // DAY for page in watched.pages] == [20, 60] and watched.open_incidents

    def test_accepting_some_channels_leaves_the_others_their_relations(self):
        rows = compressor()[: FAULT + 11 * DAY]
        rows[FAULT:, [BEARING, POWER]] += 100, 2000
        rows[-DAY:, -1] += 8
        watched = watch(rows[: FAULT + DAY], baseline="80d")
        watched.accept()
        assert "imply" in watched.feed(rows[FAULT + DAY :]).open_incidents[-1].summary

    def test_a_relation_stays_as_it_was(self):
        rows = compressor()
        rows[:, POWER] *= 1 + 0.0006 * np.arange(len(rows)) / DAY
        assert pages_from(14 * DAY, watch(rows, inputs=INPUTS)) == []
        [incident] = watch(rows, inputs=INPUTS, baseline="30d").open_incidents
        assert incident.channels == ("power",)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"inputs": "load"}, "inputs must be a list"),
        ({"baseline": 10}, "baseline, in rows"),
        ({"baseline": "a month"}, "baseline must be a duration"),
        ({"baseline": "2027-02-01/2027-01-01"}, "ends before it starts"),
        ({"warn_before": "soon"}, "warn_before must be a duration"),
    ],
)
def test_a_wrong_setting_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Monitor(**settings)


def test_rows_batches_and_restored_state_agree():
    rows = compressor()[: 12 * DAY]
    rows[9 * DAY :, BEARING] += 8
    rows[:, -1] = 0.05 * np.arange(len(rows)) + np.random.default_rng(0).normal(size=len(rows))
    times = MONDAY + 600.0 * np.arange(len(rows))
    settings = {"inputs": INPUTS, "baseline": "8d", "rules": {"discharge": {"high": 100}}}
    whole, broken, events = Monitor(**settings), Monitor(**settings), []
    expected = whole.update_many(rows, wear.COMPRESSOR, times, now=1.0).events
    for number, (row, time) in enumerate(zip(rows, times, strict=True)):
        broken = broken if number % 97 else checkpoint.loads(checkpoint.dumps(broken))
        events += broken.update(dict(zip(wear.COMPRESSOR, row, strict=True)), time, now=1.0)
    assert events == expected and whole.time_left() == broken.time_left() != {}
    assert any("imply" in incident.summary for incident in whole.incidents)
