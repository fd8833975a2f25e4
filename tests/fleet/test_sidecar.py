import contextlib
import shutil
import sqlite3
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from stream_dre.monitor import tally
from stream_dre.sidecar.streams import expiry, replicas
from tests.fleet.hosts import FAULT, STEP, as_csv, healthy, live_outage, with_odd_member
from tests.grafana import servers
from tests.prometheus.servers import matrix, scripted
from tests.sidecar.harness import Served, wait_until

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
WEB = [f"web-{number}" for number in range(4)]


def alerts(client):
    families = text_string_to_metric_families(client.get("/metrics"))
    samples = [sample for family in families for sample in family.samples]
    return [each for each in samples if each.name == "stream_dre_incident_severity"]


def situations(client, state="open"):
    return client.get("/v1/situations")[state]


def test_an_outage_is_one_alert_and_leads_the_pages(serve):
    with serve(stream_column="host") as client:
        client.post(None, as_csv(live_outage(), slice(FAULT + 4)))
        [situation], [alert] = situations(client), alerts(client)
        assert situation["streams"][0] == alert.labels["stream"] == "store"
        assert client.metric("incident_open") == 6 and client.metric("open_situations") == 1
        home = client.get("/")
        assert home.index("then 5 of web-*") < home.index("6 open incidents")
        assert "store" in client.get(alert.labels["url"])
        assert 'href="situation?number=1"' in client.get("/incident?stream=store&number=1")
        assert "web-4" in client.get("/situation?number=1")
        assert client.request("GET", "/situation?number=2")[0] == 404


def test_an_incident_under_the_budget_is_shown_and_does_not_alert(serve):
    fleet = healthy(WEB, FAULT + 2, time.time() - STEP * (FAULT + 1))
    fleet["web-1"].iloc[FAULT:, 0] += 25
    with serve(stream_column="host", fleet_page_interval="1000y") as client:
        client.post(None, as_csv(fleet))
        assert [(each["streams"], each["pages"]) for each in situations(client)] == [(["web-1"], 0)]
        assert not alerts(client) and client.metric("open_situations", paged="false") == 1
        assert "Under the budget" in client.get("/")


def test_a_verdict_and_maintenance_hold_for_all_of_a_situation(serve):
    with serve(stream_column="host") as client:
        client.post(None, as_csv(live_outage(), slice(FAULT + 4)))
        assert client.send("POST", "/v1/situations/1", {"verdict": "fine"})[0] == 400
        assert client.send("POST", "/v1/situations/7", {"verdict": "real"})[0] == 404
        client.send("POST", "/v1/situations/1", {"verdict": "real"})
        assert [each["verdict"] for each in client.get("/v1/incidents")["open"]] == ["real"] * 6
        client.send("POST", "/v1/situations/1/maintenance", {"for": "2h"})
        assert client.metric("in_maintenance") == 6
        client.request("POST", "/act-on-situation", "number=1&action=end_maintenance", FORM)
        assert client.metric("in_maintenance") == 0
        assert client.request("POST", "/act-on-situation", "number=1&action=normal", FORM)[0] == 303
        assert not situations(client) and len(client.events("event=situation_ended")) == 1


def test_a_situation_lasts_through_a_kill_and_pages_once(tmp_path):
    fleet, flags = live_outage(), ("--state-dir", tmp_path, "--stream-column", "host")
    with Served(*flags) as sidecar:
        sidecar.post(None, as_csv(fleet, slice(FAULT + 1)))
        sidecar.post(None, as_csv(fleet, slice(FAULT + 1, FAULT + 4)))
        before = situations(sidecar), alerts(sidecar)
    with Served(*flags) as sidecar:
        assert (situations(sidecar), alerts(sidecar)) == before and len(before[1]) == 1
        sidecar.post(None, as_csv(fleet, slice(FAULT + 4, None)))
        kinds = [event["event"] for event in sidecar.events() if event["stream"] is None]
        assert kinds == ["situation", "situation_ended"]


def test_ended_situations_leave_the_state_folder(serve, tmp_path):
    with serve(state_dir=tmp_path, rules={"x": {"high": 1}}) as client:
        client.post(
            "a", [{"time": 1e9 + 600 * row, "x": 2 * (row % 40 == 0)} for row in range(1600)]
        )
        assert len(client.events("event=incident")) > 30 and len(situations(client, "ended")) == 20
    with contextlib.closing(sqlite3.connect(tmp_path / "state.sqlite")) as database:
        owners = database.execute("SELECT DISTINCT owner FROM items WHERE owner LIKE 'situation%'")
        assert len(owners.fetchall()) == 20


def test_a_new_member_starts_from_its_group_even_after_a_kill(tmp_path):
    flags = "--state-dir", tmp_path, "--stream-column", "host", "--peers", "web-*"
    old, new = healthy(WEB), healthy(["web-new", "other"], 1010)
    with Served(*flags) as sidecar:
        sidecar.post(None, as_csv(old))
        sidecar.post(
            None, as_csv({name: 3 * rows for name, rows in new.items()}, slice(1000, None))
        )
        before = sidecar.state("web-new")
        assert before["samples"] == 10 and before["history_seconds"] > 1000 * STEP
        assert [each["streams"] for each in situations(sidecar)] == [["web-new"]]
    with Served(*flags) as sidecar:
        assert sidecar.state("web-new") == before


def test_a_departure_is_a_situation_that_lasts_through_a_restart(serve, tmp_path):
    fleet = with_odd_member(WEB)
    settings = {"state_dir": tmp_path, "stream_column": "host", "peers": ["web-*"]}
    for rows, still_open in (slice(1000), 1), (slice(1000, 1050), 1), (slice(1050, None), 0):
        with serve(**settings, page_interval="100y") as client:
            client.post(None, as_csv(fleet, rows))
            assert len(situations(client)) == still_open
            assert "its peers read" in client.get("/situation?number=1")
            assert len(client.events("event=situation")) == 1


def test_a_member_that_leaves_is_retired_but_a_silent_group_is_not(serve, monkeypatch):
    monkeypatch.setattr(tally, "LEAST_SILENCE", 0.5)
    monkeypatch.setattr(expiry, "_LONGEST_PAUSE", 0.05)
    monkeypatch.setattr(replicas, "GRACE_SECONDS", 0.2)
    fleet = healthy(WEB, rows=4000)
    fleet["web-0"].iloc[FAULT:, 0] += 900
    with serve(stream_column="host", peers=["web-*"]) as client:
        client.post(None, as_csv(fleet, slice(FAULT + 10)))
        assert situations(client)
        time.sleep(1.5)
        assert client.streams() == WEB
        del fleet["web-0"]
        for row in range(FAULT + 10, 4000):
            client.post(None, as_csv(fleet, slice(row, row + 1)))
            if client.streams() != WEB:
                break
        assert client.streams() == WEB[1:] and not situations(client)


@pytest.mark.servers
def test_an_outage_is_one_notification_through_alertmanager(serve, program, tmp_path):
    manager_program = shutil.which("alertmanager") or program("prometheus-alertmanager")
    with contextlib.ExitStack() as stack:
        client = stack.enter_context(serve(stream_column="host", token="sesame"))
        webhook, pages = stack.enter_context(servers.pager())
        manager = stack.enter_context(servers.alertmanager(manager_program, tmp_path, webhook))
        target = [client.url.removeprefix("http://")]
        address = stack.enter_context(
            servers.prometheus(program("prometheus"), tmp_path, target, manager)
        )
        client.post(None, as_csv(live_outage(hosts=30), slice(FAULT + 4)))
        wait_until(lambda: pages)
        wait_until(lambda: servers.query(address, "count_over_time(ALERTS[1m]) > 2"))
        [page] = pages
        assert page["annotations"]["summary"].startswith("store: p99_ms rose to")


def test_calls_come_from_a_query(serve):
    def answer(form):
        edges = [{"client": "web-*", "server": "cache"}] * (form["query"] == "edges")
        return matrix(form, *edges)

    with scripted(answer) as (url, requests):
        asked = {"prometheus": url, "query": ["up"], "since": "1h", "calls": "edges"}
        with serve(stream_column="host", **asked) as client:
            wait_until(lambda: any(each["query"] == "edges" for each in requests))
            client.post(None, as_csv(live_outage(), slice(FAULT)))
            client.post(None, as_csv(live_outage(), slice(FAULT, FAULT + 4)))
            assert [len(each["streams"]) for each in situations(client)] == [5, 1]
