import gzip
import http.client
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from stream_dre import Monitor
from stream_dre.sidecar import Settings, Sidecar, intake
from tests.sidecar.harness import Client, free_port, json_lines, readings, wait_until

pytestmark = pytest.mark.servers

ROWS = readings(1500, step_at=1000)
CSV = "\n".join([",".join(ROWS[0]), *(",".join(map(str, row.values())) for row in ROWS)]).encode()


def test_every_format_gives_the_librarys_events_and_state(client):
    monitor = Monitor()
    events = [
        event.to_dict()
        for row in ROWS
        for event in monitor.update({k: v for k, v in row.items() if k != "time"}, row["time"])
    ]
    assert any(event["event"] == "change" for event in events)
    bodies = {
        "lines": (json_lines(ROWS), {"Content-Type": "application/x-ndjson"}),
        "array": (json.dumps(ROWS).encode(), {"Content-Type": "application/json"}),
        "csv": (CSV, {"Content-Type": "text/csv"}),
        "curl": (CSV, {"Content-Type": "application/x-www-form-urlencoded"}),
        "gzip": (gzip.compress(CSV), {"Content-Encoding": "gzip"}),
    }
    for name, (body, headers) in bodies.items():
        assert client.post(name, body, headers) == (200, {"accepted": 1500, "rejected": 0})
        assert client.state(name) == {"stream": name, **monitor.status()}
        served = client.events(f"stream={name}")
        assert [
            {key: event[key] for key in event.keys() - {"id", "stream"}} for event in served
        ] == events
        assert client.metric("samples_total", stream=name) == 1500
        assert client.metric("changes_total", stream=name) == monitor.tally.changes


def test_events_are_paged_by_id(client):
    client.post("pump", ROWS)
    everything = client.events()
    assert len(everything) > 2
    assert client.events("after=1&limit=1") == everything[1:2]
    assert client.events("limit=1") == everything[-1:]
    assert {event["event"] for event in client.events("event=change")} == {"change"}
    assert client.request("GET", "/v1/events?after=x")[0] == 400
    assert "'since'" in client.request("GET", "/v1/events?since=1")[1]["error"]


def test_bad_lines_and_cells_are_counted_and_the_rest_is_watched(client):
    body = json_lines(ROWS[:5]) + b"{oops\n" + json_lines([ROWS[4], ROWS[5] | {"flow": -9999}])
    status, answer = client.post("pump", body)
    assert (status, answer["accepted"], answer["rejected"]) == (200, 6, 2)
    assert answer["reasons"] == {"malformed": 1, "duplicate": 1}
    assert answer["problems"][0].startswith("line 6")
    assert client.metric("rejected_total", stream="pump", reason="malformed") == 1
    assert client.metric("blanked_cells_total", stream="pump", reason="missing_code") == 1


def test_a_body_with_no_usable_row_is_an_error_but_a_copy_is_not(client):
    status, answer = client.post("pump", b"{oops")
    assert status == 400 and "line 1" in answer["error"]
    client.post("pump", ROWS[:1])
    assert client.post("pump", ROWS[:1]) == (
        200,
        {"accepted": 0, "rejected": 1, "reasons": {"duplicate": 1}},
    )
    assert client.post("pump", b"x", {"Content-Type": "multipart/form-data"})[0] == 415
    assert client.post("pump", b"not gzip", {"Content-Encoding": "gzip"})[0] == 400


def test_a_repeated_idempotency_key_is_not_counted_again(client):
    for stream in ("a", "a", "b"):
        assert client.post(stream, b"1\n2\n", {"Idempotency-Key": "first"})[0] == 200
    assert (client.rows("a"), client.rows("b")) == (2, 2)


def test_a_late_label_joins_its_row(serve):
    with serve(streams={"soft": {"target": "speed"}}) as client:
        client.post("soft", [row | {"speed": None} for row in ROWS[:50]])
        labels = [{"time": row["time"], "speed": row["speed"]} for row in ROWS[:20]]
        assert client.post("soft", labels) == (200, {"accepted": 20, "rejected": 0})
        assert client.state("soft")["model"]["labels"] == 20


def test_rows_can_name_their_streams(serve):
    with serve(stream_column="unit", streams={"b": {"exclude": ["lev*"]}}) as client:
        rows = [row | {"unit": unit} for row in ROWS[:10] for unit in "ab"]
        assert client.post(None, rows) == (200, {"accepted": 20, "rejected": 0})
        assert client.state("a")["channels"] == ["flow", "level", "speed"]
        assert client.state("b")["channels"] == ["flow", "speed"]
        assert client.post(None, ROWS[:1])[0] == 400
        assert client.post("c", ROWS[:1]) == (200, {"accepted": 1, "rejected": 0})


def test_a_mistyped_column_shows_in_the_answer(serve):
    with serve(columns=["flw"]) as client:
        status, answer = client.post("pump", b'{"flow": 1.5}')
        assert status == 400 and "flw" in answer["error"]


def test_line_protocol_names_its_streams(client):
    assert client.post(None, b"cpu,host=a idle=9.5\ncpu,host=b idle=7\n")[0] == 200
    assert client.streams() == ["cpu,host=a", "cpu,host=b"]
    status, answer = client.post(None, ROWS[:2])
    assert status == 400 and "name no stream" in answer["error"]


def test_delete_forgets_a_stream_and_accept_needs_one(client):
    client.post("hall/pump", ROWS[:100])
    assert client.request("POST", "/v1/streams/hall/pump/accept")[0] == 200
    assert client.request("POST", "/v1/streams/hall/pump/accept", b"1.5")[0] == 400
    assert client.request("DELETE", "/v1/streams/hall/pump")[0] == 200
    assert client.streams() == []
    assert client.request("POST", "/v1/streams/hall/pump/accept")[0] == 404


def test_accept_reaches_the_monitor(client):
    client.post("pump", ROWS[:1003])
    client.request("POST", "/v1/streams/pump/accept")
    client.post("pump", ROWS[1003:])
    client.post("unaccepted", ROWS)
    assert client.state("pump")["change_score"] != client.state("unaccepted")["change_score"]


def test_dead_streams_expire_and_live_ones_stay(serve):
    with serve(expire_after=0.3, streams={"kept": {"expire_after": 0}}) as client:
        client.post("dead", b"1")
        client.post("kept", b"1")
        wait_until(lambda: client.post("live", b"1") and "dead" not in client.streams())
        assert "kept" in client.streams()
        assert client.metric("samples_total", stream="dead") is None
        assert client.metric("expired_streams_total") >= 1
        assert client.events("stream=dead")[0]["event"] == "expired"


@pytest.mark.parametrize("name", ['a"b\\c{d}', "../../etc/x", "Pumpe Süd 水", "%s %d", "x'; --"])
def test_names_stay_text(serve, tmp_path, name):
    for _ in range(2):
        with serve(state_dir=tmp_path / "state") as client:
            assert client.post(name, [{name + " 2": 1.5}])[0] == 200
            samples = client.metric("samples_total", stream=name)
    assert samples == 2
    assert [path.name for path in tmp_path.rglob("*")] == ["state", "state.sqlite"]


@pytest.mark.parametrize("name", ["two\nlines", "\x1b[2J", "x" * 257])
def test_unprintable_and_long_names_are_refused(serve, caplog, name):
    with serve(stream_column="unit") as client:
        assert client.post(name, b"1")[0] in (400, 404)
        client.post(None, [{"unit": "fine", "x": 1}, {"unit": name, "x": 1}])
        assert all(each.isprintable() and len(each) <= 256 for each in client.streams())
        assert client.rows("fine") == 1
    assert all(message.isprintable() for message in caplog.messages)


def test_limits_refuse_only_the_offender(serve):
    with serve(max_body=100_000, max_streams=3) as client:
        assert client.post("big", b"1\n" * 50_001)[0] == 413
        bomb = gzip.compress(b"1\n" * 5_000_000)
        assert client.post("big", bomb, {"Content-Encoding": "gzip"})[0] == 413
        assert client.request("POST", "/v1/streams/big", iter([b"1\n" * 30_000] * 2))[0] == 413
        assert client.post("big", b'{"a":' * 5000 + b"1" + b"}" * 5000)[0] == 400
        assert client.post("big", [{f"c{i}": 1 for i in range(5000)}])[0] == 400
        assert (client.rows("big"), client.metric("rejected_total", stream="big")) == (0, 5)
        assert [client.post(name, b"1")[0] for name in "abca"] == [200, 200, 429, 200]
        assert client.metric("refused_total", reason="too_many_streams") == 1


def test_a_stream_cannot_grow_past_its_channels(serve):
    with serve(max_channels=3) as client:
        assert client.post("pump", [{"a": 1, "b": 2, "c": 3}])[0] == 200
        status, answer = client.post("pump", [{"a": 1, "d": 2}])
        assert status == 400 and "max_channels" in answer["error"]
        assert client.post("pump", [{"a": 2}])[0] == 200


def test_a_fleets_rows_show_as_soon_as_they_are_acknowledged(client):
    for count in (1, 2, 3):
        client.post(None, b"".join(b"unit%d flow=1.5\n" % unit for unit in range(50)))
        assert client.rows("unit49") == count


def test_an_oversized_body_is_refused_before_it_is_sent(client):
    connection = http.client.HTTPConnection(client.url.removeprefix("http://"), timeout=30)
    connection.request("POST", "/v1/streams/big", None, {"Content-Length": str(10**10)})
    assert connection.getresponse().status == 413
    connection.close()


def test_a_body_that_is_cut_off_is_not_watched(client):
    with socket.create_connection(("127.0.0.1", int(client.url.rpartition(":")[2]))) as sender:
        sender.sendall(
            b"POST /v1/streams/cut HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n1\n2"
        )
        time.sleep(0.1)
    wait_until(lambda: client.metric("rejected_total", stream="cut"))
    assert client.rows("cut") == 0


def test_a_fault_in_one_stream_harms_no_other(serve, monkeypatch):
    update = Monitor.update_many

    def faulty(self, values, channels, *rest):
        return 1 / 0 if "curse" in channels else update(self, values, channels, *rest)

    monkeypatch.setattr(Monitor, "update_many", faulty)
    with serve() as client:
        assert client.post("bad", [{"curse": 1}])[0] == 400
        assert client.post("good", [{"flow": 1}])[0] == 200


@pytest.mark.parametrize(
    ("body", "most"),
    [(b"1\n", 3), (b"1" + b" " * 999_998 + b"\n", 1024)],
    ids=["requests", "bytes"],
)
def test_overload_pushes_back_while_it_is_not_yet_ready(monkeypatch, body, most):
    release = threading.Event()
    monkeypatch.setattr("stream_dre.sidecar.service.compile_kernels", lambda _: release.wait(60))
    monkeypatch.setattr(intake, "_MOST_REQUESTS", most)
    sidecar = Sidecar(Settings(port=free_port(), max_body=1 << 20))
    with ThreadPoolExecutor(9) as pool:
        pool.submit(sidecar.__enter__)
        try:
            client = Client(wait_until(lambda: sidecar.url))
            posts = [pool.submit(client.post, "pump", body) for _ in range(8)]
            wait_until(lambda: sum(post.done() for post in posts) >= 4)
            assert client.request("GET", "/healthz")[0] == 200
            assert client.request("GET", "/readyz")[0] == 503
            wait_until(lambda: client.metric("backlog_rows") > 0)
            release.set()
            statuses = [post.result()[0] for post in posts]
            assert set(statuses) == {200, 503}
            assert client.rows("pump") == statuses.count(200)
            assert client.metric("refused_total", reason="overloaded") == statuses.count(503)
            assert client.request("GET", "/readyz")[0] == 200
            assert client.post("pump", body)[0] == 200
        finally:
            release.set()
            sidecar.__exit__()


def test_a_token_guards_every_write_and_no_read(serve):
    with serve(token="sesame") as client:
        assert client.post("pump", b"1", {"Authorization": "Bearer sesame"})[0] == 200
        for headers in ({}, {"Authorization": "Bearer sésame"}, {"Authorization": "sesame"}):
            assert client.post("pump", b"1", headers)[0] == 401
            assert client.post(None, b"cpu idle=1", headers)[0] == 401
            assert client.request("POST", "/v1/streams/pump/accept", None, headers)[0] == 401
            assert client.request("DELETE", "/v1/streams/pump", None, headers)[0] == 401
        assert client.rows("pump") == 1
        assert client.metric("refused_total", reason="unauthorized") == 12


def test_a_web_page_cannot_write_without_a_token(client):
    assert client.post("pump", b"1", {"Origin": "http://localhost:8000"})[0] == 403
    assert client.streams() == []
