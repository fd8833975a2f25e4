"""No client may stop the others: by size, by cost, by memory or by slowness."""

import contextlib
import gc
import gzip
import http.client
import shutil
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from stream_dre import Monitor
from stream_dre.sidecar import Settings, Sidecar
from stream_dre.sidecar.storage.record import Record
from stream_dre.sidecar.streams import capacity
from stream_dre.sidecar.web import bodies, connections, intake
from tests.sidecar.harness import Client, free_port, readings, wait_until

pytestmark = pytest.mark.servers

HALF_A_REQUEST = b"POST /v1/streams/slow HTTP/1.1\r\nHost: localhost\r\n"


def points(streams, channels):
    fields = ",".join(f"c{i}={i}.5" for i in range(channels))
    return "".join(f"s{unit} {fields}\n" for unit in range(streams)).encode()


def test_limits_refuse_only_the_offender(serve):
    with serve(max_body=100_000, max_streams=3) as client:
        client.post("big", b"1")
        assert client.post("big", b"1\n" * 50_001)[0] == 413
        swollen = gzip.compress(b"1\n" * 5_000_000)
        assert client.post("big", swollen, {"Content-Encoding": "gzip"})[0] == 413
        assert client.request("POST", "/v1/streams/big", iter([b"1\n" * 30_000] * 2))[0] == 413
        assert client.post("big", b'{"a":' * 5000 + b"1" + b"}" * 5000)[0] == 400
        assert (client.rows("big"), client.metric("rejected_total", stream="big")) == (1, 4)
        assert [client.post(name, b"1")[0] for name in "abca"] == [200, 200, 429, 200]
        assert client.metric("refused_total") == 1
        assert client.metric("refused_total", reason="too_many_streams") == 1


@pytest.mark.parametrize("limit", [{"max_channels": 3}, {"max_memory": Monitor.nbytes_for(4)}])
def test_channels_that_do_not_fit_are_left_out_and_their_rows_are_watched(serve, limit):
    with serve(**limit) as client:
        assert client.post("pump", [{"a": 1.5, "b": 2.5, "c": 3.5}])[0] == 200
        status, answer = client.post("pump", [{"a": 1.1, "d": 2.1, "e": 3.1, "f": 4.1}])
        assert (status, answer["accepted"]) == (200, 1)
        assert "3 cells were left out" in answer["problems"][0]
        assert client.state("pump")["channels"] == ["a", "b", "c"]


def test_streams_past_the_memory_budget_are_refused(serve):
    budget = 3 * Monitor.nbytes_for(64) + 1000
    with serve(max_memory=budget) as client:
        status, answer = client.post(None, points(10, 64))
        assert (status, answer["accepted"], answer["reasons"]) == (200, 3, {"no_memory": 7})
        status, answer = client.post("late", b"1")
        assert status == 429 and "max_memory" in answer["error"]
        assert client.metric("memory_used_bytes") <= client.metric("memory_budget_bytes") == budget
        client.request("DELETE", "/v1/streams/s0")
        assert client.post("late", b"1")[0] == 200


@pytest.mark.parametrize("width", [1, 8, 200])
def test_the_budget_counts_what_streams_really_take(serve, width):
    count = 20 if width < 100 else 3
    with serve() as client:
        client.post("first", [{f"c{i}": i + 0.5 for i in range(width)}])
        before = client.metric("memory_used_bytes")
        tracemalloc.start()
        client.post(None, points(count, width))
        taken = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert 0.7 < (client.metric("memory_used_bytes") - before) / taken < 1.5


def test_rows_and_deleted_streams_are_freed_without_a_garbage_collection(serve):
    rows = readings(300)

    def held():
        return sum(type(each) in (Record, Monitor) for each in gc.get_objects())

    with serve(streams={"soft*": {"target": "flow"}}) as client:
        gc.collect()
        gc.disable()
        try:
            before = held()
            for name in [f"{kind}{n}" for kind in ("plain", "soft") for n in range(5)]:
                client.post(name, rows)
                client.post(name, b"{oops")
                client.send("PATCH", f"/v1/streams/{name}", {"page_interval": "7d"})
                client.request("DELETE", f"/v1/streams/{name}")
            assert held() - before < 5
        finally:
            gc.enable()


def test_a_restart_with_less_memory_replays_everything_and_keeps_within_it(serve, tmp_path):
    names = [f"pump-{unit}" for unit in range(5)]
    with serve(state_dir=tmp_path / "state", save_after=100) as client:
        for unit, name in enumerate(names):
            client.post(name, readings(400, unit, step_at=350))
        states, events = list(map(client.state, names)), client.events()
        each = client.metric("memory_used_bytes") / 5
        shutil.copytree(tmp_path / "state", tmp_path / "crashed")
    for budget, held in ((2.5, 2), (1.5, 1), (9, 5)):
        with serve(state_dir=tmp_path / "crashed", max_memory=int(budget * each)) as client:
            assert len(client.streams()) == held
            assert client.events() == events
            for name, state in zip(names, states, strict=True):
                assert client.state(name) | {"silent_since": 0} == state | {"silent_since": 0}


def test_with_little_memory_the_largest_body_is_smaller(serve, monkeypatch):
    monkeypatch.setattr("stream_dre.sidecar.service.default_max_memory", lambda: 480_000)
    with serve() as client:
        status, answer = client.post("pump", b"1\n" * 5001)
        assert status == 413 and "10,000 bytes" in answer["error"]
        assert (
            client.post("pump", gzip.compress(b"1\n" * 5000), {"Content-Encoding": "gzip"})[0]
            == 200
        )


@pytest.mark.skipif(sys.platform == "win32", reason="control groups are Linux's")
def test_the_default_budget_sees_the_limits_of_a_container_or_a_service(tmp_path):
    files = {
        "proc/self/cgroup": "4:memory:/docker/abc\n1:cpu:/\n0::/plant.slice/dre.service\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "3000\n",
        "sys/fs/cgroup/plant.slice/dre.service/memory.max": "max\n",
        "sys/fs/cgroup/plant.slice/memory.max": "2000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(capacity._cgroup_limits(tmp_path)) == [3000, 2000]


def test_a_long_request_delays_only_its_own_stream(serve, monkeypatch, tmp_path):
    update, begun, may_hurry = Monitor.update_many, threading.Event(), threading.Event()

    def slow(self, values, channels, *rest, **more):
        if "slow" in channels:
            begun.set()
            may_hurry.wait(0.05)
        return update(self, values, channels, *rest, **more)

    monkeypatch.setattr(Monitor, "update_many", slow)
    monkeypatch.setattr("stream_dre.sidecar.streams.fleet._SLICE_CELLS", 8)
    rows = readings(2000, channels=["slow"])
    with serve(state_dir=tmp_path, save_after=0) as client, ThreadPoolExecutor(2) as pool:
        long = pool.submit(client.post, "long", rows[:-1])
        begun.wait(60)
        next_row = pool.submit(client.post, "long", rows[-1:])
        assert client.post("short", readings(1))[1]["accepted"] == client.rows("short") == 1
        assert not long.done() and not next_row.done()
        may_hurry.set()
        assert (long.result()[1]["accepted"], next_row.result()[1]["accepted"]) == (1999, 1)
        assert client.state("long")["out_of_order"] == 0


def test_rows_of_one_key_each_do_not_make_a_wide_stream(client):
    keys = np.random.default_rng(0).integers(1000, size=5000)
    assert client.post("words", [{f"k{key}": 1} for key in keys])[1]["accepted"] == 5000
    assert len(client.state("words")["channels"]) <= 32


def is_closed(connection):
    with contextlib.suppress(ConnectionResetError):
        while connection.recv(1 << 16):
            pass
    return True


def test_half_sent_headers_time_out_but_an_idle_connection_stays(serve, monkeypatch):
    monkeypatch.setattr(connections, "HEADER_SECONDS", 0.3)
    probe = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with serve() as client, contextlib.ExitStack() as stack:
        idle, mute, first, second = (stack.enter_context(client.connect()) for _ in range(4))
        for connection in (idle, second):
            connection.sendall(probe)
            assert b"200 OK" in connection.recv(999)
        first.sendall(HALF_A_REQUEST)
        second.sendall(HALF_A_REQUEST)
        assert all(map(is_closed, (mute, first, second)))
        idle.sendall(probe)
        assert b"200 OK" in idle.recv(999)


@pytest.mark.parametrize("sent", [HALF_A_REQUEST, HALF_A_REQUEST + b"Content-Length: 9\r\n\r\n1"])
def test_at_the_limit_of_connections_the_stalled_ones_make_room(serve, monkeypatch, sent):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 40)
    monkeypatch.setattr(connections, "HEADER_SECONDS", 1000)
    with serve() as client, contextlib.ExitStack() as stack:
        stalled = []
        for _ in range(60):
            stalled.append(stack.enter_context(client.connect()))
            stalled[-1].sendall(sent)
            assert client.request("GET", "/healthz")[0] == 200
        assert client.post("pump", b"1")[0] == 200
        assert is_closed(stalled[0])


def test_a_body_that_stalls_gets_408(serve, monkeypatch):
    monkeypatch.setattr(bodies, "STALL_SECONDS", 0.1)
    with serve() as client, client.connect() as connection:
        connection.sendall(HALF_A_REQUEST + b"Content-Length: 9\r\n\r\n1")
        assert b" 408 " in connection.recv(999)


def test_an_oversized_body_is_refused_before_it_is_sent(client):
    connection = http.client.HTTPConnection(client.url.removeprefix("http://"), timeout=30)
    connection.request("POST", "/v1/streams/big", None, {"Content-Length": str(10**10)})
    assert connection.getresponse().status == 413
    connection.close()


def test_a_body_that_is_cut_off_is_not_watched(client):
    client.post("cut", b"1")
    with client.connect() as sender:
        sender.sendall(
            b"POST /v1/streams/cut HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n1\n2"
        )
        time.sleep(0.1)
    wait_until(lambda: client.metric("rejected_total", stream="cut"))
    assert client.rows("cut") == 1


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
