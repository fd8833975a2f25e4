import shutil

import pytest

from tests.sidecar.harness import readings, wait_until

pytestmark = pytest.mark.servers

ROWS = readings(1500, step_at=1000)


@pytest.fixture
def silent(serve, tmp_path):
    """What a crash leaves after `pump` has expired."""
    with serve(state_dir=tmp_path / "state", expire_after=0.1) as client:
        client.post("pump", ROWS[:900])
        wait_until(lambda: client.events("event=expired"))
        assert client.metric("memory_used_bytes") == 0
        return shutil.copytree(tmp_path / "state", tmp_path / "crashed")


def test_silent_streams_leave_memory_and_live_ones_stay(serve):
    with serve(expire_after=0.3, streams={"kept": {"expire_after": 0}}) as client:
        client.post("dead", b"1")
        client.post("kept", b"1")
        wait_until(lambda: client.post("live", b"1") and "dead" not in client.streams())
        assert "kept" in client.streams()
        assert client.metric("samples_total", stream="dead") is None
        assert client.metric("expired_streams_total") >= 1
        assert client.events("stream=dead")[0]["event"] == "expired"


def test_a_silent_stream_goes_on_where_it_stopped(serve, silent, tmp_path):
    with serve(state_dir=silent, page_interval="7d") as client:
        assert client.get("/v1/streams") == {"streams": [], "silent": ["pump"]}
        assert client.state("pump").keys() >= {"silent_since", "rows"}
        client.post("pump", ROWS[900:])
        client.post("unbroken", ROWS)
        expected = client.state("unbroken") | {"stream": "pump"}
        assert client.state("pump") == expected
        assert client.get("/v1/settings/pump")["settings"]["page_interval"] == "7d"
        shutil.copytree(silent, tmp_path / "again")
    for folder in (silent, tmp_path / "again"):
        with serve(state_dir=folder) as client:
            assert (client.streams(), client.rows("pump")) == (["pump", "unbroken"], 1500)


def test_a_silent_stream_that_finds_no_room_keeps_its_state(serve, silent):
    with serve(state_dir=silent, max_streams=1) as client:
        client.post("other", b"1")
        assert client.post("pump", ROWS[900:])[0] == 429
        assert client.post("pump", b"{oops")[0] == 400
        assert client.request("POST", "/v1/streams/pump/accept")[0] == 429
    with serve(state_dir=silent) as client:
        assert client.rows("pump") == 900


@pytest.mark.parametrize("how", ["delete", "forget_after", "relearn"])
def test_a_silent_stream_can_be_forgotten(serve, silent, how):
    settings = {
        "forget_after": {"expire_after": 0.1, "forget_after": 0.1},
        "relearn": {"relearn": True, "period": 24},
    }
    with serve(state_dir=silent, **settings.get(how, {})) as client:
        if how == "delete":
            assert client.request("DELETE", "/v1/streams/pump")[0] == 200
        wait_until(lambda: not client.state("pump"))
    with serve(state_dir=silent) as client:
        client.post("pump", ROWS[:1])
        assert client.rows("pump") == 1
