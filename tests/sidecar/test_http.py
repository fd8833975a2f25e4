import gzip
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from stream_dre import Monitor
from tests.sidecar.harness import json_lines, readings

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
    client.post("pump", ROWS[:9])
    assert client.post("pump", ROWS[8:9]) == (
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


def test_a_stream_may_have_its_own_time_format(serve):
    with serve(streams={"pump": {"time_format": "%j of %Y at %H"}}) as client:
        client.post("pump", [{"time": "032 of 2024 at 07", "flow": 1.5}])
        assert client.state("pump")["last_time"] == "2024-02-01T07:00:00Z"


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


def test_bad_input_alone_starts_no_stream(serve):
    with serve(max_body=1000) as client:
        assert client.post("a", b"{oops")[0] == 400
        assert client.post("b", b"\0" * 99)[0] == 400
        assert client.post("c", b"1\n" * 501)[0] == 413
        assert client.streams() == []
        assert client.metric("refused_total") == 3


def test_text_and_units_reach_the_monitor_and_the_log(serve, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        {"latency": f"{400 + 10 * rng.normal():.1f} ms", "zone": "ab"[rng.integers(2)]}
        for _ in range(2000)
    ]
    rows[1700:] = [row | {"zone": "c"} for row in rows[1700:]]
    faulty = [{"latency": f"{2.4 + rng.normal() / 99:.3f} s"} for _ in range(50)]
    with serve(state_dir=tmp_path / "state", save_after=100) as client:
        client.post("shop", rows)
        shutil.copytree(tmp_path / "state", tmp_path / "crashed")
    with serve(state_dir=tmp_path / "crashed") as client:
        assert client.state("shop")["changes"] == 1
        client.post("shop", faulty)
        (incident,) = client.pages("shop")
        assert incident["readings"]["latency"]["value"] == pytest.approx(2400, rel=0.05)
        assert " ms" in incident["summary"]
        assert client.events("event=change")[0]["channels"] == ["zone"]


def test_a_single_row_with_no_reading_is_not_called_accepted(client):
    answers = [client.post("pump", [{"flow": flow}])[1] for flow in (1.5, 2.5, None)]
    assert [answer["accepted"] for answer in answers] == [1, 1, 0]


def test_many_clients_of_single_rows_get_exact_answers_and_the_same_state(serve, tmp_path):
    rows = ROWS[980:1040]

    def send(name):
        answers = [client.post(name, [row])[1] for row in [*rows, rows[-1], rows[3]]]
        return [answer["accepted"] for answer in answers]

    with serve(state_dir=tmp_path) as client, ThreadPoolExecutor(6) as pool:
        for name in "abcdefz":
            client.post(name, ROWS[:980])
        client.post("z", [*rows, rows[-1], rows[3]])
        assert list(pool.map(send, "abcdef")) == [[1] * 60 + [0, 0]] * 6
        for name in "abcdef":
            assert client.state(name) | {"stream": "z"} == client.state("z")


@pytest.mark.parametrize("name", ['a"b\\c{d}', "../../etc/x", "Pumpe Süd 水", "%s %d", "x'; --"])
def test_names_stay_text(serve, tmp_path, name):
    for _ in range(2):
        with serve(state_dir=tmp_path / "state") as client:
            assert client.post(name, [{name + " 2": 1.5}])[0] == 200
            samples = client.metric("samples_total", stream=name)
    assert samples == 2
    assert [path.name for path in tmp_path.rglob("*")] == ["state", "state.sqlite"]


@pytest.mark.parametrize("name", ["two\nlines", "\x1b[2J", "x" * 1025])
def test_unprintable_and_long_names_are_refused(serve, caplog, name):
    with serve(stream_column="unit") as client:
        assert client.post(name, b"1")[0] in (400, 404)
        client.post(None, [{"unit": "fine", "x": 1}, {"unit": name, "x": 1}])
        assert all(each.isprintable() and len(each) <= 1024 for each in client.streams())
        assert client.rows("fine") == 1
    assert all(message.isprintable() for message in caplog.messages)


def test_a_fleets_rows_show_as_soon_as_they_are_acknowledged(client):
    for count in (1, 2, 3):
        client.post(None, b"".join(b"unit%d flow=1.5\n" % unit for unit in range(50)))
        assert client.rows("unit49") == count


def test_a_fault_in_one_stream_harms_no_other(serve, monkeypatch):
    update = Monitor.update_many

    def faulty(self, values, channels, *rest, **more):
        return 1 / 0 if "curse" in channels else update(self, values, channels, *rest, **more)

    monkeypatch.setattr(Monitor, "update_many", faulty)
    with serve() as client:
        assert client.post("bad", [{"curse": 1}])[0] == 400
        assert client.post("good", [{"flow": 1}])[0] == 200
