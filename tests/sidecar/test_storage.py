import asyncio
import contextlib
import re
import shutil
import socket
import sqlite3
import sys
import threading
from pathlib import Path

import pytest

from stream_dre import Monitor, checkpoint
from stream_dre.sidecar import Settings, Sidecar
from stream_dre.sidecar.history import parts
from stream_dre.sidecar.storage.journal import Journal
from stream_dre.sidecar.storage.seeding import seed
from stream_dre.sidecar.storage.store import StorageError, Store
from tests.fleet.receivers import webhook
from tests.sidecar.harness import Served, free_port, json_lines, readings, wait_until

pytestmark = pytest.mark.servers

ROWS = readings(1500, step_at=1000)


def query(folder, statement):
    with contextlib.closing(sqlite3.connect(folder / "state.sqlite")) as db, db:
        return db.execute(statement).fetchall()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def saved(serve, tmp_path):
    with serve(state_dir=tmp_path / "state") as client:
        client.post("pump", ROWS)
        client.post("fan", ROWS[:10])
    return tmp_path / "state"


@pytest.fixture
def crashed(serve, saved, tmp_path):
    """A folder with checkpoints, and three records that are only in the log."""
    with serve(state_dir=saved) as client:
        for row in ROWS[10:13]:
            client.post("fan", [row])
        return Path(shutil.copytree(saved, tmp_path / "crashed"))


def assert_refused_untouched(serve, folder, message, **settings):
    before = contents(folder)
    refusal = pytest.raises((ValueError, StorageError), match=re.escape(message))
    with refusal, serve(state_dir=folder, **settings):
        pass
    assert contents(folder) == before


def test_a_stop_leaves_checkpoints_and_no_log(serve, saved):
    assert query(saved, "SELECT count(*) FROM log") == [(0,)]
    with serve(state_dir=saved) as client:
        assert (client.rows("pump"), client.rows("fan")) == (1500, 10)
        assert client.events("event=change")[0]["stream"] == "pump"


def test_the_log_is_dropped_while_rows_keep_coming(serve, tmp_path):
    body = json_lines([{f"c{i}": i for i in range(8)}] * 1000)
    with serve(state_dir=tmp_path / "state", save_after=0) as client:
        for _ in range(20):
            client.post("pump", body)

        def log_is_short():
            copy = Path(shutil.copytree(tmp_path / "state", tmp_path / "copy"))
            with contextlib.suppress(sqlite3.DatabaseError):
                if query(copy, "SELECT count(*) FROM log")[0][0] < 20:
                    return True
            shutil.rmtree(copy)

        wait_until(log_is_short)


@pytest.fixture
def format_1(tmp_path):
    """What release 0.1 left at a crash.

    `fixed`, `soft` and `fan` have checkpoints and later rows in the log. `pump` and the two `cpu`
    streams are in the log only. The log also deletes one stream, and expires another.
    """
    shutil.unpack_archive(Path(__file__).with_name("state-format-1.zip"), tmp_path / "state")
    streams = {"fixed": {"reference": "fixed"}, "soft": {"target": "y"}}
    return {"state_dir": tmp_path / "state", "streams": streams}


def test_a_format_1_folder_opens_whole(serve, format_1):
    rows = {"cpu,host=a": 1, "cpu,host=b": 1, "fan": 20, "fixed": 1500, "pump": 1500, "soft": 400}
    for _ in range(2):
        with serve(**format_1) as client:
            assert {name: client.rows(name) for name in client.streams()} == rows
            assert client.state("fan")["rejected"] == {"malformed": 1}
            assert client.state("soft")["model"]["labels"] == 400
            assert [event["id"] for event in client.events()] == list(range(1, 27))
            assert client.events("event=change")[0]["stream"] == "pump"
            assert client.metric("expired_streams_total") == 1
            assert client.post("pump", b"1", {"Idempotency-Key": "last"})[1]["repeated"]
    assert query(format_1["state_dir"], "PRAGMA user_version") == [(4,)]


def test_the_streams_of_a_format_1_folder_go_on_with_what_they_learnt(serve, format_1):
    worn = readings(2500, 4, channels=["wear"])[1500:]
    with serve(**format_1) as client:
        assert not client.state("fixed")["warming_up"]
        client.post("fixed", [row | {"wear": row["wear"] + 0.5} for row in worn])
        assert client.events("stream=fixed&event=change")
        client.post("soft", [{"time": 1_700_000_400, "x": 1.0}])
        assert client.state("soft")["model"]["prediction"] == pytest.approx(13, abs=0.1)
        assert client.post("fan", readings(20, channels=["rpm"]))[1]["accepted"] <= 10


def test_a_format_2_folder_opens_with_its_log_and_its_open_incident(serve, tmp_path):
    """What release 0.2 left at a crash: the last 100 rows of `pump`, and `door`, are in the log."""
    shutil.unpack_archive(Path(__file__).with_name("state-format-2.zip"), tmp_path / "state")
    with serve(state_dir=tmp_path / "state") as client:
        assert {name: client.rows(name) for name in client.streams()} == {"door": 1, "pump": 1200}
        assert [page["started_row"] for page in client.events("event=incident")] == [1000]
        [situation] = client.get("/v1/situations")["open"]
        assert (situation["streams"], situation["pages"]) == (["pump"], 1)
        client.post("pump", readings(1400, channels=["bearing"])[1200:])
        assert [end["how"] for end in client.events("event=resolved")] == ["recovered"]
        assert not client.get("/v1/situations")["open"]


def test_a_format_3_folder_opens_with_its_situation_and_its_waiting_page(serve, tmp_path):
    """What a crash left in an outage of a store and two hosts, whose page was not delivered."""
    shutil.unpack_archive(Path(__file__).with_name("state-format-3.zip"), tmp_path / "state")
    with webhook() as hook, serve(state_dir=tmp_path / "state", notify=[hook.url]) as client:
        assert client.streams() == ["store", "web-0", "web-1"]
        [situation] = client.get("/v1/situations")["open"]
        assert (situation["streams"], situation["pages"]) == (["store", "web-0", "web-1"], 1)
        wait_until(lambda: hook.messages)
        assert hook.messages[0]["message"].startswith("store p99_ms rose to")


def test_a_format_4_folder_opens_with_its_history(serve, tmp_path):
    """What a crash left: 200 rows of `pump` are in its history, and 100 more in the log."""
    shutil.unpack_archive(Path(__file__).with_name("state-format-4.zip"), tmp_path / "state")
    with serve(state_dir=tmp_path / "state") as client:
        assert client.rows("pump") == 300
    stored = query(tmp_path / "state", "SELECT data FROM history")
    assert sum(len(parts.loads(data)) for (data,) in stored) == 300


def test_a_refused_start_leaves_a_folder_in_format_1(serve, format_1):
    with pytest.raises(ValueError, match="--relearn"), serve(state_dir=format_1["state_dir"]):
        pass
    assert query(format_1["state_dir"], "PRAGMA user_version") == [(1,)]


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        ("UPDATE checkpoints SET checkpoint = substr(checkpoint, 1, 999)", "checkpoint is damaged"),
        (
            "UPDATE checkpoints SET checkpoint = "
            "CAST(substr(checkpoint, 1, 8) || x'63000000' || substr(checkpoint, 13) AS BLOB)",
            "from a newer release",
        ),
        ("PRAGMA user_version = 5", "written by a newer stream-dre"),
        ("PRAGMA application_id = 7", "belongs to another program"),
        ("UPDATE log SET record = substr(record, 1, 40)", "its checksum does not match"),
        ("DELETE FROM log WHERE number = 4", "record 4 of its log is missing"),
        ("UPDATE notes SET checksum = 0", "is damaged"),
        ("INSERT INTO items VALUES ('situation 99', 'sums', '{')", "a situation cannot be read"),
        ("DROP TABLE events", "is damaged"),
    ],
)
def test_damaged_or_newer_state_is_refused_and_left_alone(serve, crashed, harm, message):
    query(crashed, harm)
    assert_refused_untouched(serve, crashed, message)


@pytest.mark.parametrize("keep", [0, 1, 50, 40_000])
def test_a_truncated_file_is_refused_and_left_alone(serve, saved, keep):
    path = saved / "state.sqlite"
    path.write_bytes(path.read_bytes()[:keep])
    assert_refused_untouched(serve, saved, "is damaged")


def test_a_log_without_its_database_is_refused_and_left_alone(serve, crashed):
    (crashed / "state.sqlite").unlink()
    assert_refused_untouched(serve, crashed, "empty or missing")


def test_a_crash_while_the_folder_is_first_made_is_no_damage(serve, tmp_path):
    (tmp_path / "state.new").touch()
    (tmp_path / "state.sqlite").touch()
    with serve(state_dir=tmp_path) as client:
        assert client.post("pump", b"1")[0] == 200
    assert list(contents(tmp_path)) == ["state.sqlite"]


def test_writes_reach_the_drive_itself(tmp_path):
    with contextlib.closing(Store(tmp_path)) as store:
        settings = [
            store._db.execute(f"PRAGMA {name}").fetchone() for name in ("synchronous", "fullfsync")
        ]
    assert settings == [(2,), (1,)]


def test_changed_settings_are_refused_until_relearning_is_asked_for(serve, saved):
    changed = {"streams": {"pump": {"period": 24}}}
    assert_refused_untouched(serve, saved, "period was None and is now 24", **changed)
    with serve(state_dir=saved, relearn=True, **changed) as client:
        client.post("pump", ROWS[:5])
    with serve(state_dir=saved, **changed) as client:
        assert (client.rows("pump"), client.rows("fan")) == (5, 10)


def test_a_stream_that_is_only_in_the_log_keeps_its_settings(serve, tmp_path):
    with serve(state_dir=tmp_path / "state", period=24) as client:
        client.post("pump", ROWS[:5])
        shutil.copytree(tmp_path / "state", tmp_path / "crashed")
    with pytest.raises(ValueError, match="period was 24"), serve(state_dir=tmp_path / "crashed"):
        pass


def test_a_second_process_on_the_folder_is_refused(serve, saved):
    with serve(state_dir=saved) as client:
        second = Served("--state-dir", saved)
        assert second.wait() == 2
        assert second.log == [
            f"stream-dre: error: the state folder {saved} is in use by another process\n"
        ]
        assert client.post("fan", ROWS[10:11])[0] == 200


def test_a_taken_port_is_named(serve, saved):
    before = contents(saved)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refusal = pytest.raises(OSError, match=f"port {port} is already in use")
        with refusal, serve(state_dir=saved, port=port):
            pass
    assert contents(saved) == before


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    refusal = pytest.raises(StorageError, match="cannot make the state folder")
    with refusal, Sidecar(Settings(port=0, state_dir=tmp_path / "file" / "state")):
        pass


def test_sqlites_full_disk_is_explained(tmp_path):
    with contextlib.closing(Store(tmp_path)) as store:
        store.append([(1, b"first")])
        store._db.execute("PRAGMA max_page_count = 12")
        with pytest.raises(StorageError, match="is full"):
            store.append([(2, bytes(1_000_000))])
        assert list(store.log()) == [(1, b"first")]


@pytest.mark.skipif(sys.platform != "linux", reason="changes another process's limits")
def test_a_full_disk_holds_input_back_until_there_is_room(serve, broker, tmp_path):
    import resource

    def limit_files(size):
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with Served("--state-dir", tmp_path / "state", "--mqtt", broker.url) as served:
        served.wait_for_log("subscribed")
        served.post("pump", ROWS[:100])
        limit_files(1)
        broker.publish([("fan", row) for row in ROWS[:30]])
        status, answer = served.post("pump", ROWS[100:200])
        assert status == 507 and "disk full" in answer["error"]
        assert (served.metric("storage_failing"), served.rows("pump")) == (1, 100)

        limit_files(resource.RLIM_INFINITY)
        assert served.post("pump", ROWS[100:200]) == (200, {"accepted": 100, "rejected": 0})
        wait_until(lambda: served.rows("fan") == 30 and served.metric("storage_failing") == 0)

        limit_files(1)
        assert served.stop() == 2
        assert "disk full" in served.log[-1]
    with serve(state_dir=tmp_path / "state") as client:
        assert (client.rows("pump"), client.rows("fan")) == (200, 30)


def test_a_reader_waits_for_the_events_that_are_being_stored(serve, tmp_path, monkeypatch):
    save_events, is_saving = Journal.save_events, threading.Event()

    async def save_slowly(*arguments):
        is_saving.set()
        await asyncio.sleep(0.3)
        await save_events(*arguments)

    monkeypatch.setattr(Journal, "save_events", save_slowly)
    with serve(state_dir=tmp_path) as client:
        sender = threading.Thread(target=client.post, args=("pump", ROWS))
        sender.start()
        assert is_saving.wait(60) and client.events("event=change")
        sender.join()


def test_in_memory_it_writes_no_file(tmp_path):
    env = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)}
    with Served("--in-memory", "--port", free_port(), cwd=tmp_path, env=env) as served:
        assert served.post("pump", ROWS)[0] == 200
        assert served.stop() == 0
    assert contents(tmp_path) == {}


@pytest.mark.skipif(sys.platform == "win32", reason="moves the user's state folder")
def test_state_is_kept_by_default_in_one_folder_for_each_port(serve, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    port, other = free_port(), free_port()
    for each, rows in ((port, 1), (port, 2), (other, 1), (0, 1), (0, 1)):
        with serve(port=each) as client:
            client.post("pump", b"1")
            assert client.rows("pump") == rows
    assert {path.name for path in (tmp_path / "stream-dre").iterdir()} == {str(port), str(other)}


@pytest.mark.skipif(sys.platform == "win32", reason="moves the user's state folder")
def test_with_no_writable_folder_it_says_so_and_runs(serve, monkeypatch, tmp_path, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    with serve(port=free_port()) as client:
        assert client.post("pump", b"1")[0] == 200
    assert "cannot make the state folder" in caplog.text and "in memory only" in caplog.text


def test_a_scans_streams_are_served_and_never_replace_served_ones(serve, saved):
    scanned = Monitor()
    for count in (1, 2):
        scanned.update({"flow": 1.5})
        seed(saved, {"boiler": checkpoint.dumps(scanned)}, {"source": {"cursor": count}})
    with serve(state_dir=saved) as client:
        client.post("boiler", [{"flow": 2.5}])
        assert (client.rows("boiler"), client.rows("pump")) == (3, 1500)
        with pytest.raises(StorageError, match="in use"):
            seed(saved, {})
    with pytest.raises(ValueError, match="already holds"):
        seed(saved, {"boiler": checkpoint.dumps(scanned)})
    with contextlib.closing(Store(saved)) as store:
        assert store.note("receipts", {})["source"] == {"cursor": 2}
