import numpy as np
import pytest

from stream_dre.incidents import check_settings
from tests.incidents.watching import MONDAY, Watched, plant

DAY = 1440


def fault(size=35, length=100, seed=1):
    """A hot bearing, and then a good while of ordinary rows."""
    rows = plant(length + 1500, seed)
    rows[:length, 0] += size
    return rows


@pytest.mark.parametrize("step", [1, 60])
@pytest.mark.parametrize("marked_after", [20, 1000])
def test_the_like_of_a_normal_incident_does_not_page_but_worse_does(marked_after, step):
    watched = Watched(step).feed(plant(8 * DAY)).feed(fault()[:marked_after])
    ended = watched.mark(1, "normal")
    assert [notice.incident.how for notice in ended] == ["accepted"] * (marked_after < 100)
    watched.feed(fault()[marked_after:]).feed(plant(30 * DAY, 2)).feed(fault(seed=3))
    assert len(watched.pages) == 1 and watched.incidents[0].verdict == "normal"
    assert len(watched.feed(fault(90)).feed(fault(-35)).pages) == 3


@pytest.mark.parametrize("is_real", [False, True])
def test_a_young_stream_learns_a_mild_recurring_fault_unless_it_was_real(is_real):
    watched = Watched().feed(plant(3000)).feed(fault(8))
    if is_real:
        watched.mark(1, "real")
    for seed in range(4):
        watched.feed(fault(8, seed=seed + 2))
    assert (len(watched.pages) == 5) == is_real


def test_a_real_incident_does_not_settle():
    watched = Watched(60).feed(plant(3 * DAY)).feed(fault(6)[:100])
    watched.mark(1, "real")
    assert watched.feed(plant(3 * DAY, 2) + [6, 0, 0]).open_incidents[0].number == 1


def test_accepting_takes_the_present_for_normal():
    watched = Watched(60).feed(plant(3 * DAY)).feed(fault()[:50])
    assert [notice.incident.how for notice in watched.accept()] == ["accepted"]
    assert len(watched.feed(plant(30 * DAY, 2) + [35, 0, 0]).pages) == 1
    assert watched.open_incidents == watched.accept() == []


@pytest.mark.parametrize(("comes_back_with", "pages"), [(0, 0), (35, 1)])
def test_maintenance_is_neither_paged_nor_learnt(comes_back_with, pages):
    watched = Watched().feed(plant(3000))
    watched.maintain("50m")
    assert watched.feed(plant(3000, 1) * 0 + [95, 0, 0]).in_maintenance and not watched.pages
    watched.feed(plant(500, 2) + [comes_back_with, 0, 0])
    assert len(watched.pages) == pages and not watched.in_maintenance


@pytest.mark.parametrize(
    ("window", "timezone", "pages"),
    [
        ("02:00-03:00", None, 0),
        ("Thursday 01:30-04:00", None, 0),
        ("Wed 23:00-03:00", None, 0),
        ("Fri 01:30-04:00", None, 1),
        ("03:00-04:00", "Europe/Paris", 0),
        ("02:00-03:00", "Europe/Paris", 1),
        ("2024-01-11T02:00/2024-01-11T03:00", None, 0),
        ("2024-01-11T02:00Z/2024-01-11T03:00Z", "Asia/Tokyo", 0),
    ],
)
def test_scheduled_maintenance(window, timezone, pages):
    rows = plant(4 * DAY)
    rows[3 * DAY + 120 : 3 * DAY + 180] = 0
    assert len(Watched(60, maintenance=[window], timezone=timezone).feed(rows).pages) == pages


@pytest.mark.parametrize(
    ("rule", "pages"),
    [
        ({}, 1),
        ({"direction": "up"}, 1),
        ({"direction": "down"}, 0),
        ({"least_size": 30}, 1),
        ({"least_size": 40}, 0),
        ({"ignore": True}, 0),
    ],
)
def test_rules_for_a_channel(rule, pages):
    assert len(Watched(rules={"bearing": rule}).feed(plant(3000)).feed(fault()).pages) == pages


def test_a_limit_pages_with_no_history_and_never_settles():
    watched = Watched(60, rules={"flow": {"high": 30}})
    watched.units["flow"] = "l/s"
    [incident] = watched.feed(plant(3 * DAY)).open_incidents
    assert incident.row <= 3 and incident.summary.endswith("l/s, above its limit of 30 l/s")
    watched.configure(rules=None)
    assert [end.how for end in watched.feed(plant(100)).ends] == ["recovered"]


def test_a_channel_is_judged_only_while_another_says_running():
    rows = plant(9000)
    rows[:, 2] = np.arange(9000) // 300 % 2
    rows[4200:4500, 0] = 200
    rows[8100:, 0] += 35
    rules = {"bearing": {"only_while": "spare"}}
    pages = Watched(rules=rules).feed(rows).pages
    assert [page.started_row for page in pages] == [8100]


def test_changing_the_interval_loses_nothing():
    changed = Watched(page_interval="1y").feed(plant(3000))
    changed.configure(page_interval="30d")
    assert changed.feed(fault()).seen == Watched().feed(plant(3000)).feed(fault()).seen != []


def test_history_that_is_only_learnt_pages_nobody():
    watched, rows = Watched(), np.vstack([plant(3000), fault()])
    watched.learn(rows, MONDAY - len(rows) + np.arange(len(rows)))
    assert watched.feed(plant(100) * [1, 1, np.nan]).opened == 0
    assert len(watched.feed(fault(-35)).pages) == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"page_interval": "soon"}, "page_interval must be a duration"),
        ({"page_interval": 30}, "a minute or more"),
        ({"timezone": "Mars/Base"}, "timezone must be"),
        ({"maintenance": "02:00-03:00"}, "a list of windows"),
        ({"maintenance": ["at night"]}, "'at night'"),
        ({"maintenance": ["2024-02-02/2024-02-01"]}, "ends before it starts"),
        ({"rules": {"a": {"hihg": 1}}}, "'hihg'"),
        ({"rules": {"a": {"low": 2, "high": 1}}}, "low above its high"),
        ({"rules": {"a": {"ignore": "yes"}}}, "true or false"),
        ({"rules": {"a": 5}}, "must be a table"),
    ],
)
def test_a_wrong_setting_is_named_and_changes_nothing(settings, cause):
    with pytest.raises(ValueError, match=cause):
        check_settings(**settings)
    watched = Watched()
    with pytest.raises(ValueError, match=cause):
        watched.configure(**settings)
    assert watched.page_interval == "30d" and not watched.maintenance and watched.rules is None


def test_an_unknown_incident_or_verdict_is_refused():
    with pytest.raises(ValueError, match="no recent incident numbered 3"):
        Watched().mark(3, "real")
    with pytest.raises(ValueError, match="verdict"):
        Watched().mark(1, "fine")
