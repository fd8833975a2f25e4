"""What an operator sees and does over HTTP. After each step the sidecar crashes and restarts."""

import contextlib
import itertools
import shutil
import time
from datetime import UTC, datetime

import pytest

from tests.sidecar.harness import readings, wait_until

pytestmark = pytest.mark.servers

QUIET = 2000


class Pump:
    def __init__(self, serve, folder, **settings):
        self.settings = settings
        self._serve, self._folders = serve, (folder / str(n) for n in itertools.count())
        self._folder = next(self._folders)
        self._rows = iter(readings(9000, channels=["flow", "bearing"]))

    def rows(self, count, bearing=0.0, **more):
        rows = itertools.islice(self._rows, count)
        return [row | {"bearing": row["bearing"] + bearing} | more for row in rows]

    @contextlib.contextmanager
    def life(self, crashes=True, **settings):
        """A copy of the open folder is what kill -9 would leave."""
        self.settings |= settings
        with self._serve(state_dir=self._folder, save_after=100, **self.settings) as client:
            yield client
            if crashes:
                self._folder = shutil.copytree(self._folder, next(self._folders))


@pytest.fixture
def pump(serve, tmp_path):
    pump = Pump(serve, tmp_path)
    with pump.life(crashes=False) as client:
        client.post("pump", pump.rows(QUIET))
    return pump


def life_of(client):
    return [event.get("how", "paged") for event in client.pages("pump")]


def test_an_incident_is_one_page_and_stays_open_until_it_ends(pump):
    with pump.life() as client:
        client.post("pump", pump.rows(100, bearing=70))
    with pump.life() as client:
        client.post("pump", pump.rows(100, bearing=70))
        (page,) = client.pages("pump")
        assert (page["channels"], page["started_row"]) == (["bearing"], QUIET)
        (listed,) = client.get("/v1/incidents")["open"]
        assert listed["stream"] == "pump" and listed["summary"].startswith("bearing rose to")
        assert listed["readings"] != page["readings"]
        assert client.metric("incident_open", stream="pump") == 1
        client.post("pump", pump.rows(500))
    with pump.life() as client:
        assert life_of(client) == ["paged", "recovered"]
        incidents = client.get("/v1/incidents?stream=pump")
        assert incidents == client.get("/v1/incidents")
        assert (incidents["open"], incidents["resolved"][0]["how"]) == ([], "recovered")


def test_an_incident_that_worsens_pages_again_and_is_listed_once(pump):
    with pump.life() as client:
        client.post("pump", pump.rows(200, bearing=12))
    with pump.life() as client:
        client.post("pump", pump.rows(100, bearing=200))
    with pump.life() as client:
        first, second = (e for e in client.get("/v1/events")["events"] if "incident" in e)
        assert (first["event"], second["event"], second["incident"]) == ("incident", "worsened", 1)
        (listed,) = client.get("/v1/incidents")["open"]
        assert listed["severity"] >= second["severity"] > 3 > first["severity"]
        assert client.metric("incidents_total", stream="pump") == 1


@pytest.mark.parametrize(
    ("verdict", "life"),
    [("normal", ["paged", "accepted"]), ("real", ["paged", "recovered", "paged"])],
)
def test_a_verdict_decides_whether_the_like_pages_again(pump, verdict, life):
    with pump.life() as client:
        client.post("pump", pump.rows(100, bearing=70))
        assert client.send("POST", "/v1/incidents/pump/1", {"verdict": verdict})[0] == 200
    with pump.life() as client:
        client.post("pump", pump.rows(1000) + pump.rows(100, bearing=70))
        assert life_of(client) == life
        assert client.get("/v1/incidents")["resolved"][0]["verdict"] == verdict


def test_a_machine_that_comes_back_wrong_from_maintenance_pages_then(pump):
    with pump.life() as client:
        answer = client.send("POST", "/v1/maintenance/pu*", {"for": "5m"})
        assert answer == (200, {"streams": ["pump"], "done": "maintain"})
    with pump.life() as client:
        client.post("pump", pump.rows(400, bearing=70))
        (page,) = client.pages("pump")
        assert QUIET + 300 <= page["row"] < QUIET + 330


def test_maintenance_can_be_ended_early(pump):
    with pump.life() as client:
        client.send("POST", "/v1/maintenance/pump", {"for": "1d"})
        client.post("pump", pump.rows(100, bearing=70))
        assert client.request("DELETE", "/v1/maintenance/pump")[0] == 200
        assert life_of(client) == []
    with pump.life() as client:
        client.post("pump", pump.rows(100, bearing=70))
        assert life_of(client) == ["paged"]


def test_a_live_streams_maintenance_runs_from_now_even_if_no_rows_come(client):
    now = time.time()
    client.post("pump", [{"time": now - 1, "flow": 1.5}])
    client.send("POST", "/v1/maintenance/pump", {"for": "1h"})
    client.post("pump", [{"time": now + 3700, "flow": 2.5}])
    assert not client.state("pump")["in_maintenance"]


@pytest.mark.parametrize("wrong_row", [19, 10])
def test_a_stamp_far_ahead_does_not_move_maintenance(client, wrong_row):
    now = time.time()
    stamps = [now - 20 + row + 72_000 * (row == wrong_row) for row in range(20)]
    client.post("pump", [{"time": stamp, "flow": stamp % 7} for stamp in stamps])
    client.send("POST", "/v1/maintenance/pump", {"for": "1h"})
    for later, is_maintained in ((1, True), (3500, True), (3700, False)):
        client.post("pump", [{"time": now + later, "flow": 2.5}])
        assert client.state("pump")["in_maintenance"] == is_maintained


def test_a_schedule_is_read_in_the_streams_time_zone(pump):
    # The next row is at 22:46:40 UTC.
    with pump.life(maintenance=["23:40-23:50"], timezone="Europe/Berlin") as client:
        client.post("pump", pump.rows(300, bearing=70))
        (page,) = client.pages("pump")
        assert page["time"].startswith("2023-11-14T22:50")


def test_a_time_zone_set_over_http_is_that_of_the_stamps_too(pump):
    def last_time(local):
        client.post("pump", [{"time": local, "flow": 0.5}])
        return client.state("pump")["last_time"]

    with pump.life() as client:
        client.send("PATCH", "/v1/streams/pump", {"timezone": "Europe/Berlin"})
        assert last_time("2023-11-14 23:46:40") == "2023-11-14T22:46:40Z"
    with pump.life() as client:
        assert last_time("2023-11-14 23:46:41") == "2023-11-14T22:46:41Z"


@pytest.mark.parametrize("how", ["declared", "scheduled"])
def test_rows_without_times_follow_the_wall_clock(serve, tmp_path, how):
    pump = Pump(serve, tmp_path)
    ends = [datetime.fromtimestamp(time.time() + s, UTC) for s in (-600, 600)]
    with pump.life(crashes=False) as client:
        client.post("pump", pump.rows(QUIET, time=None))
        if how == "declared":
            client.send("POST", "/v1/maintenance/pump", {"for": "10m"})
        else:
            client.send(
                "PATCH", "/v1/streams/pump", {"maintenance": ["{:%H:%M}-{:%H:%M}".format(*ends)]}
            )
    with pump.life() as client:
        client.post("pump", pump.rows(1500, bearing=70, time=None))
        assert life_of(client) == []
        client.request("DELETE", "/v1/maintenance/pump")
        client.send("PATCH", "/v1/streams/pump", {"maintenance": None})
        client.post("pump", pump.rows(50, bearing=70, time=None))
        assert life_of(client) == ["paged"]


def test_changed_intervals_lose_nothing_and_need_no_relearning(pump):
    with pump.life() as client:
        client.post("pump", pump.rows(10))
        before = client.state("pump")
    changed = {"page_interval": "2d", "false_alarm_interval": 5000, "false_flag_rate": 0.01}
    for _ in range(2):
        with pump.life(**changed) as client:
            assert changed.items() <= client.get("/v1/settings/pump")["settings"].items()
            after = client.state("pump")
            for key in ("samples", "history_seconds", "warming_up"):
                assert after[key] == before[key]


@pytest.mark.parametrize("crashes", [True, False])
def test_what_is_set_over_http_beats_the_settings_until_it_is_unset(pump, crashes):
    def rules():
        return client.get("/v1/settings/pump")["settings"]["rules"]

    configured = {"bearing": {"high": 500}, "flow": {"low": -500}}
    with pump.life(crashes, rules=configured) as client:
        changes = {"rules": {"bearing": {"ignore": True}}}
        assert client.send("PATCH", "/v1/streams/pump", changes)[0] == 200
    with pump.life(crashes) as client:
        assert rules() == configured | {"bearing": {"high": 500, "ignore": True}}
        client.post("pump", pump.rows(100, bearing=70))
        assert life_of(client) == []
        client.send("PATCH", "/v1/streams/pump", {"rules": {"bearing": None}})
    with pump.life() as client:
        assert rules() == configured


@pytest.mark.parametrize(
    ("method", "path", "fields", "status", "words"),
    [
        ("POST", "/v1/incidents/pump/1", {"verdict": "real"}, 404, "no incident 1"),
        ("POST", "/v1/incidents/pump/1", {"verdict": "fine"}, 400, "normal or real"),
        ("POST", "/v1/incidents/pump/1", ["real"], 400, "such as"),
        ("POST", "/v1/maintenance/pump", {"for": "long"}, 400, "duration"),
        ("POST", "/v1/maintenance/fan*", {"for": "1h"}, 404, "no stream"),
        ("PATCH", "/v1/streams/pump", {"page_intervall": "1d"}, 400, "did you mean"),
        ("PATCH", "/v1/streams/pump", {"method": "kliep"}, 400, "cannot be changed"),
        ("PATCH", "/v1/streams/pump", {"rules": {"flow": {"low": "x"}}}, 400, "low"),
        ("PATCH", "/v1/streams/pump", {"rules": [1]}, 400, "rules must be"),
        ("PATCH", "/v1/streams/pump", {"timezone": "Mars"}, 400, "timezone"),
    ],
)
def test_a_wrong_command_is_explained(client, method, path, fields, status, words):
    client.post("pump", b"1")
    answer = client.send(method, path, fields)
    assert answer[0] == status and words in answer[1]["error"]
    assert client.get("/v1/settings/pump")["set_over_http"] == {}


def test_incidents_that_ended_in_old_history_raise_no_alert(pump):
    with pump.life() as client:
        client.post("pump", pump.rows(100, bearing=70) + pump.rows(500))
        assert life_of(client) == ["paged", "recovered"]
        assert client.metric("incident_open", stream="pump") == 0
        assert client.metric("incident_severity") is None


def test_a_stream_with_an_open_incident_stays_until_that_is_ended(pump):
    with pump.life() as client:
        client.post("pump", pump.rows(100, bearing=70))
    with pump.life(expire_after=0.1) as client:
        client.post("fan", b"1")
        wait_until(lambda: client.streams() == ["pump"])
        client.request("POST", "/v1/streams/pump/accept")
        wait_until(lambda: client.streams() == [])
        assert life_of(client) == ["paged", "accepted"]


def test_deleting_a_stream_resolves_its_incident(pump):
    with pump.life() as client:
        client.post("pump", pump.rows(100, bearing=70))
        client.request("DELETE", "/v1/streams/pump")
    with pump.life() as client:
        assert (client.streams(), life_of(client)) == ([], ["paged", "accepted"])
