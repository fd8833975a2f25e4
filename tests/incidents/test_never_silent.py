"""A real fault pages, whatever came before it. Each case runs at two rates and in two units."""

import functools

import numpy as np
import pytest

from stream_dre import Monitor
from stream_dre._durations import DAY, HOUR, MINUTE, WEEK
from tests.incidents.plant import HEALTHY, MONDAY, Plant, exactly, kinds

YEAR_2000 = 946_684_800.0


@pytest.fixture(params=[(60, 1.0), (60, 1e-3), (300, 1.0), (300, 1e4)], ids=str)
def new(request):
    return functools.partial(Plant, *request.param)


@pytest.fixture
def plant(new):
    return new()


def nightly_job(times):
    return 20 + 50 * ((times - MONDAY - 2 * HOUR) % DAY < 20 * MINUTE)


def working_hours(times):
    since = times - MONDAY
    return 5 + 100 * ((since % WEEK < 5 * DAY) & (abs(since % DAY - 13 * HOUR) < 5 * HOUR))


class TestRecurringFaults:
    def test_an_outage_does_not_excuse_that_hour_a_week_later(self, plant):
        assert plant.fault(45 * MINUTE, then=WEEK, bearing=600)
        assert plant.fault(45 * MINUTE, bearing=300)

    def test_nor_does_a_mild_fault(self, plant):
        assert plant.fault(45 * MINUTE, then=WEEK, bearing=70)
        assert plant.monitor.bands()["bearing"].high < 63 * plant.scale

    def test_a_daily_fault_pages_daily_says_so_and_widens_no_band(self, plant):
        for day in range(40):
            [page] = plant.fault(30 * MINUTE, bearing=600)
            assert page.summary.endswith(f"like incident {page.incident - 1}") == (day > 0)
            assert page.readings["bearing"].high < 63 * plant.scale

    @pytest.mark.parametrize("first", [4, 5, 10, 20])
    def test_spikes_that_grow_cannot_stretch_the_range_ahead_of_them(self, plant, first):
        for size in first * 1.12 ** np.arange(34):
            pages = plant.fault(20 * MINUTE, then=2 * DAY, bearing=60 + size)
            assert pages or size < 15, size

    @pytest.mark.parametrize("step", [15 * MINUTE, HOUR])
    def test_nor_can_those_of_a_single_reading(self, step):
        plant = Plant(step, 1)
        for size in 5 * 1.12 ** np.arange(34):
            assert plant.fault(step, then=2 * DAY, bearing=60 + size) or size < 15, size

    def test_a_daily_outage_in_working_hours_pages_daily(self, new):
        plant = new({"requests": (working_hours, 1)}, history=4 * WEEK + 10 * HOUR)
        for day in range(35):
            assert day % 7 >= 5 or plant.fault(30 * MINUTE, requests=exactly(0)), day
            assert day % 7 < 5 or not plant.run(DAY)

    def test_severe_faults_do_not_dull_a_mild_one(self, plant):
        for _ in range(3):
            assert plant.fault(2 * HOUR, then=8 * HOUR, flow=300)
        assert plant.fault(30 * MINUTE, bearing=64.5)

    def test_a_new_mild_habit_is_learnt(self, plant):
        pages = [plant.fault(20 * MINUTE, bearing=66) for _ in range(14)]
        assert pages[0] and not any(pages[4:])


class TestOpenIncidents:
    def test_a_mild_incident_pages_again_when_it_becomes_severe(self, plant):
        [first] = plant.run(2 * HOUR, bearing=66)
        [page] = plant.run(2 * HOUR, bearing=200)
        assert (page.kind, page.incident) == ("worsened", first.incident)
        assert page.to_dict().keys() == first.to_dict().keys()
        assert first.severity < 3 < page.severity and page.started_row == first.started_row
        assert page.readings["bearing"].value == pytest.approx(200 * plant.scale, rel=0.02)

    def test_it_pages_again_when_it_breaks_a_limit(self, new):
        plant = new(rules={"bearing": {"high": 110}})
        assert kinds(plant.run(2 * HOUR, bearing=100)) == ["incident"]
        [page] = plant.run(2 * HOUR, bearing=126)
        assert page.kind == "worsened" and "above its limit" in page.summary

    def test_a_page_that_is_due_just_after_another_waits_and_is_not_lost(self, plant):
        [first] = plant.run(5 * MINUTE, bearing=70)
        [page] = plant.run(HOUR, bearing=200)
        assert page.time - first.time == 15 * MINUTE

    @pytest.mark.parametrize("flow", [20, 100])
    def test_a_further_channel_pages_and_is_named(self, plant, flow):
        assert plant.run(HOUR, flow=flow)
        [page] = plant.run(HOUR, flow=flow, bearing=120)
        assert page.channels[0] == "bearing" and page.summary.startswith("bearing rose")

    def test_a_mild_fault_is_not_hidden_by_a_severe_one_that_waits(self, plant):
        assert plant.run(2 * DAY, flow=100)
        [page] = plant.run(HOUR, flow=100, bearing=66)
        assert (page.kind, page.channels) == ("incident", ("bearing",))

    def test_its_words_follow_it_and_its_end_tells_of_the_worst(self, plant):
        plant.run(HOUR, bearing=66)
        for level in (200, 90):
            plant.run(HOUR, bearing=level)
            [incident] = plant.monitor.open_incidents
            now = plant.monitor.bands()["bearing"].value
            assert incident.readings["bearing"].value == now
            assert plant.monitor.status()["open_incidents"][0]["summary"] == incident.summary
        back = plant.time
        plant.run(DAY)
        [end] = [event for event in plant.events if event.kind == "resolved"]
        assert end.severity == incident.severity > 25
        assert abs(end.ended_time - back) <= 3 * plant.step < end.time - back
        worst = plant.monitor.incidents[-1].readings["bearing"].value
        assert worst == pytest.approx(200 * plant.scale, rel=0.02)


class TestWhatStaysOpen:
    @pytest.mark.parametrize("reading", [60.1, np.nan], ids=["frozen", "absent"])
    def test_a_dead_sensor_stays_open_and_pages_again(self, plant, reading):
        for _ in range(3):
            assert kinds(plant.run(3 * DAY, bearing=exactly(reading))) == ["incident"]
            assert plant.monitor.open_incidents
            assert plant.run(2 * DAY) == []
        assert plant.endings == ["recovered"] * 3

    def test_so_does_a_counter_that_stops(self, new):
        plant = new({"requests_total": (0, 0)}, history=0)
        plant.monitor = monitor = Monitor()
        rates = plant.rng.normal(10, 1, round(43 * DAY / plant.step))
        days = np.arange(len(rates)) * plant.step / DAY
        rates[(days > 28) & ((days - 28) % 5 < 3)] = 0
        events = monitor.update_many(
            plant.scale * rates.cumsum()[:, None], ["requests_total"], MONDAY + days * DAY
        ).events
        found = [(e.kind, round(days[e.row])) for e in events if e.incident]
        assert found == [
            (kind, day + later)
            for day in (28, 33, 38)
            for kind, later in (("incident", 0), ("resolved", 3))
        ]

    @pytest.mark.parametrize(("step", "scale"), [(HOUR, 1), (HOUR / 2, 1e-3)])
    def test_a_severe_shift_in_a_short_history(self, step, scale):
        plant = Plant(step, scale, history=10 * DAY)
        assert kinds(plant.run(6 * WEEK, bearing=95)) == ["incident"]
        assert plant.endings == []

    def test_a_mild_shift_settles_but_a_drift_does_not(self, new):
        shifted, drifting = new(), new()
        assert shifted.run(3 * WEEK, bearing=66) and shifted.endings == ["settled"]
        start, rng = drifting.time, np.random.default_rng(1)
        pages = drifting.run(
            3 * WEEK, bearing=lambda times: rng.normal(64 + (times - start) / DAY, 0.5)
        )
        assert kinds(pages) == ["incident", "worsened"] and drifting.endings == []

    def test_a_queue_that_starts_to_grow_is_no_counter(self, new):
        plant = new(HEALTHY | {"queue": (0, 0)})
        start = plant.time
        pages = plant.run(3 * DAY, queue=lambda times: (times - start) / 3)
        assert pages[0].summary.startswith("queue rose") and plant.endings == []
        assert plant.monitor.bands()["queue"].high == 0


class TestLimits:
    @pytest.mark.parametrize("flat_for", [0, 4 * WEEK])
    def test_a_disk_that_only_rises_pages_at_its_limit(self, new, flat_for):
        plant = new({"disk": (50, 0)}, {"disk": {"high": 90}}, history=flat_for)
        start = plant.time
        pages = plant.run(5 * DAY, disk=lambda times: 50 + 10 * (times - start) / DAY)
        [page] = [page for page in pages if "its limit" in page.summary]
        assert 0 < page.time - start - 4 * DAY <= plant.step
        assert page.summary.startswith("disk rose to")

    @pytest.mark.parametrize(("name", "rule"), [("sent_total", {}), ("sent", {"kind": "counter"})])
    def test_a_declared_counter_has_its_rate_limited(self, new, name, rule):
        plant = new({name: (lambda times: times - MONDAY, 0)}, {name: rule | {"high": 2}}, DAY)
        start = plant.time
        page = plant.run(HOUR, **{name: lambda times: start - MONDAY + 3 * (times - start)})[0]
        assert page.summary.startswith(f"the rate of {name} rose") and "limit" in page.summary

    def test_no_verdict_lifts_a_limit(self, new):
        plant = new(rules={"bearing": {"high": 110}})
        plant.run(HOUR, bearing=126)
        assert plant.monitor.open_incidents[0].limits == {"bearing": "high"}
        plant.mark_latest("normal")
        assert "its limit" in plant.run(HOUR, bearing=126)[0].summary


class TestVerdicts:
    @pytest.mark.parametrize(("history", "level"), [(4 * WEEK, 64), (4 * WEEK, 80), (3 * DAY, 80)])
    def test_a_real_fault_pages_every_time(self, new, history, level):
        plant = new(history=history)
        assert plant.fault(30 * MINUTE, bearing=level)
        number = plant.mark_latest("real")
        for _ in range(12):
            [page] = plant.fault(30 * MINUTE, bearing=level)
            assert page.summary.endswith(f"like incident {number}, marked real")

    def test_real_beats_a_habit_that_has_been_learnt(self, new):
        plant = new(history=3 * DAY)
        nights = [plant.fault(30 * MINUTE, bearing=80) for _ in range(20)]
        assert not any(nights[5:])
        plant.monitor.mark(nights[0][0].incident, "real")
        assert all(plant.fault(30 * MINUTE, bearing=80) for _ in range(3))

    def test_normal_covers_its_like_and_not_the_way_there(self, plant):
        for level, verdict in ((80, "real"), (120, "normal"), (0, "normal")):
            assert plant.fault(HOUR, bearing=level)
            plant.mark_latest(verdict)
        for _ in range(5):
            assert not plant.fault(2 * HOUR, bearing=120) and not plant.fault(HOUR, bearing=0)
        for level in (80, 100, 30, 150):
            assert plant.fault(HOUR, bearing=level), level

    def test_a_stop_that_was_called_normal_may_stand_at_zero_and_pass_other_values(self, plant):
        plant.run(10 * MINUTE, bearing=exactly(0))
        plant.mark_latest("normal")
        assert not plant.fault(5 * HOUR, bearing=exactly(0))
        assert not plant.run(plant.step, bearing=30) + plant.run(DAY, bearing=exactly(0))
        assert not plant.fault(plant.step, bearing=30)
        assert plant.fault(5 * HOUR, bearing=exactly(60.1))

    def test_real_beats_normal(self, plant):
        for verdict in ("real", "normal"):
            plant.fault(HOUR, bearing=80)
            plant.mark_latest(verdict)
        assert plant.fault(HOUR, bearing=80)

    def test_a_short_dropout_that_was_normal_does_not_excuse_a_dead_sensor(self, plant):
        assert plant.fault(2 * HOUR, flow=exactly(np.nan))
        plant.mark_latest("normal")
        assert not plant.fault(2 * HOUR, flow=exactly(np.nan))
        assert plant.run(DAY, flow=exactly(np.nan))

    @pytest.mark.parametrize("reading", [60.1, 0, np.nan])
    def test_a_dead_sensor_that_was_accepted_is_quiet_until_it_dies_again(self, plant, reading):
        plant.run(DAY, bearing=exactly(reading))
        plant.monitor.accept()
        assert plant.run(5 * WEEK, bearing=exactly(reading)) + plant.run(DAY) == []
        assert plant.run(DAY, bearing=exactly(reading))

    @pytest.mark.parametrize("level", [66, 95])
    def test_a_normal_dip_does_not_make_a_later_acceptance_last(self, plant, level):
        plant.fault(HOUR, bearing=40)
        plant.mark_latest("normal")
        plant.run(2 * DAY, bearing=level)
        plant.monitor.accept()
        assert plant.run(DAY, bearing=level) + plant.run(6 * WEEK) == []
        assert plant.fault(HOUR, bearing=level) and not plant.fault(HOUR, bearing=40)

    @pytest.mark.parametrize(("later", "rise"), [(6 * DAY, 50), (2 * WEEK, 20)])
    def test_a_large_step_that_was_accepted_does_not_hide_the_next_fault(self, plant, later, rise):
        plant.run(2 * HOUR, bearing=300)
        plant.monitor.accept()
        assert plant.run(later, bearing=300) == []
        assert plant.run(HOUR, bearing=300 + rise)

    def test_a_level_that_was_called_normal_becomes_the_range_if_it_stays(self, plant):
        plant.run(HOUR, bearing=95)
        plant.mark_latest("normal")
        assert plant.run(6 * WEEK, bearing=95) == []
        assert plant.monitor.bands()["bearing"].low > 92 * plant.scale

    def test_correcting_one_verdict_changes_no_other(self, plant):
        numbers = {}
        for level in (40, 90, 120):
            plant.fault(HOUR, bearing=level)
            numbers[level] = plant.mark_latest("normal")
        plant.monitor.mark(numbers[90], "real")
        assert [bool(plant.fault(HOUR, bearing=level)) for level in numbers] == [False, True, False]
        plant.monitor.mark(numbers[90], "normal")
        assert not plant.fault(HOUR, bearing=90)

    @pytest.mark.parametrize("later", [DAY, 3 * WEEK])
    def test_a_settled_incident_that_is_marked_real_pages_and_stays_open(self, plant, later):
        plant.run(1.5 * DAY + later, bearing=66)
        assert plant.endings == ["settled"]
        plant.mark_latest("real")
        assert kinds(plant.run(WEEK, bearing=66)) == ["incident"]
        assert plant.monitor.open_incidents

    def test_a_verdict_outlasts_many_later_incidents(self, plant):
        plant.fault(HOUR, bearing=40)
        number = plant.mark_latest("normal")
        assert all(plant.fault(10 * MINUTE, then=6 * HOUR, flow=500) for _ in range(40))
        assert not plant.fault(HOUR, bearing=40)
        plant.monitor.mark(number, "real")
        assert plant.fault(HOUR, bearing=40)


class TestMaintenance:
    @pytest.mark.parametrize("level", [66, 120])
    def test_another_channel_that_comes_back_wrong_pages(self, plant, level):
        plant.run(20 * MINUTE, flow=100)
        plant.monitor.maintain("30m")
        assert plant.run(30 * MINUTE, flow=100, bearing=0) == []
        [page] = plant.run(HOUR, flow=100, bearing=level)
        assert page.channels[0] == "bearing"

    def test_it_does_not_return_when_the_clock_falls_back(self, plant):
        plant.monitor.maintain("1h")
        plant.run(2 * HOUR)
        plant.time = YEAR_2000
        assert plant.run(HOUR) == [] and not plant.monitor.in_maintenance
        assert plant.run(HOUR, bearing=120)

    @pytest.mark.parametrize("jump", [20 * HOUR, YEAR_2000 - MONDAY], ids=["one ahead", "set back"])
    @pytest.mark.parametrize("at", [-1, 0, 3])
    def test_it_lasts_as_long_as_was_asked_whatever_the_stamps(self, plant, jump, at):
        pages = []
        for row in range(-2, round(2 * HOUR / plant.step)):
            if row == 0:
                plant.monitor.maintain("1h")
            plant.time += jump * (row == at) - jump * (row == at + 1 and jump > 0)
            pages += [row] * len(plant.run(plant.step, bearing=60 if row < 0 else 120))
        assert abs(pages[0] - HOUR / plant.step) <= 2

    def test_it_has_a_start(self, plant):
        plant.monitor.maintain("1h", start=plant.time + DAY)
        assert not plant.monitor.in_maintenance
        assert plant.fault(HOUR, bearing=120) and not plant.fault(HOUR, bearing=120)
        assert plant.fault(HOUR, bearing=120)


class TestWhatHasStopped:
    @pytest.mark.parametrize(("step", "scale"), [(DAY, 1), (DAY, 1e-6), (DAY / 2, 1)])
    @pytest.mark.parametrize("days", [28, 200])
    def test_a_daily_count_that_is_zero(self, step, scale, days):
        counts = np.random.default_rng(0).uniform(18_000, 120_000, round((days + 60) * DAY / step))
        zeros = [round((days + later) * DAY / step) for later in (0, 15, 30, 45)]
        counts[zeros] = 0
        times = MONDAY + step * np.arange(len(counts))
        events = Monitor().update_many(scale * counts, times=times).events
        assert [event.row for event in events if event.kind == "incident"] == zeros

    def test_a_nightly_job_that_stops_running(self, new):
        plant = new({"load": (nightly_job, 1.5)})
        for _ in range(3):
            start = plant.time
            [page] = plant.run(WEEK, load=20)
            assert "missed its daily peak" in page.summary and page.time - start < 6 * HOUR
            assert plant.monitor.open_incidents and plant.run(3 * DAY) == []
        assert plant.endings == ["recovered"] * 3

    def test_a_job_that_has_moved_is_learnt_at_its_new_time(self, new):
        plant = new({"load": (nightly_job, 1.5)})
        rng = np.random.default_rng(1)

        def later(times):
            return rng.normal(nightly_job(times - 6 * HOUR), 1.5)

        assert plant.run(WEEK, load=later) and not plant.run(2 * WEEK, load=later)

    def test_a_job_that_ran_while_nobody_watched_is_not_missed(self, new):
        plant = new({"load": (nightly_job, 1.5)}, history=4 * WEEK + 110 * MINUTE)
        plant.monitor.maintain("40m")
        assert plant.run(DAY) == []
        plant.time += 40 * MINUTE
        assert plant.run(DAY) == []


class TestTime:
    @pytest.mark.parametrize("scale", [1, 1e-3])
    @pytest.mark.parametrize(("before", "after"), [(60, 5), (2, 600), (300, 60), (60, 600)])
    def test_another_sampling_rate_is_no_fault(self, before, after, scale):
        def pump(times):
            return 10 * ((times - MONDAY) % (187 * MINUTE) < HOUR)

        def polled_each_minute(times):
            return 60 + np.sin(times // 60 * 1e3)

        plant = Plant(
            before, scale, {"pump": (pump, 0.1), "slow": (polled_each_minute, 0)}, None, 4 * DAY
        )
        plant.step = after
        assert plant.run(2 * DAY) == []
        if after <= MINUTE:  # slower rows cannot show that it switches at once
            [page] = plant.run(8 * HOUR, pump=10)
            assert "pump has stayed high for 2 hours" in page.summary

    @pytest.mark.parametrize("pause", [21 * DAY, 52 * WEEK])
    def test_habits_outlast_a_pause(self, new, pause):
        plant = new({"requests": (working_hours, 1)}, history=4 * WEEK + 9 * HOUR)
        plant.time += pause + 12 * HOUR
        assert plant.run(15 * HOUR) == [] and plant.monitor.learnt.share == 1
        assert plant.monitor.bands()["requests"].low > 90 * plant.scale
        assert plant.run(HOUR, requests=20)


class TestRules:
    @pytest.mark.parametrize(("rule", "level"), [({}, 120), ({"high": 62}, 65), ({}, np.nan)])
    def test_a_fault_must_last_for_so_long(self, new, rule, level):
        plant = new(rules={"bearing": rule | {"for": "3h"}})
        for _ in range(4):
            assert not plant.fault(170 * MINUTE, bearing=level)
        start = plant.time
        [page] = plant.run(4 * HOUR, bearing=level)
        assert abs(page.time - start - 3 * HOUR) <= plant.step
        assert abs(page.started_time - start) <= plant.step

    @pytest.mark.parametrize("step", [60, 600])
    @pytest.mark.parametrize(
        ("name", "rule"),
        [("vane", {"kind": "angle"}), ("wind_direction", {}), ("Wind Dir (°)", {})],
    )
    def test_a_wind_that_crosses_north_is_no_fault(self, step, name, rule):
        plant = Plant(step, 1, {name: (340, 4)}, {name: rule})
        start, rng = plant.time, np.random.default_rng(1)

        def veering(times):
            return rng.normal(340 + 20 * np.minimum((times - start) / (4 * WEEK), 1), 4) % 360

        # The veering itself may page mildly, but a leap from 360 to 0 would be ten ranges.
        assert all(page.severity < 0.5 for page in plant.run(5 * WEEK, **{name: veering}))
        page = plant.run(HOUR, **{name: 120})[0]
        assert " to 1" in page.summary and "usually 3" in page.summary

    def test_a_gauge_that_only_rises_is_watched_by_its_value(self, new):
        plant = new({"level_total": (lambda times: times - MONDAY, 0)}, history=DAY)
        assert plant.monitor.bands()["level_total"].value == pytest.approx(plant.scale)
        plant.monitor.configure(rules={"level_total": {"kind": "gauge"}})
        plant.run(DAY)
        assert plant.monitor.bands()["level_total"].value > DAY * plant.scale
