import contextlib
import re
import shutil
import socket
import sqlite3
import sys
from pathlib import Path

import pytest

from stream_dre.sidecar import Settings, Sidecar
from stream_dre.sidecar.store import StorageError, Store
from tests.sidecar.harness import Served, json_lines, readings, wait_until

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


def test_a_format_1_folder_still_opens(serve, tmp_path):
    """The sample is from a crash. `fan` has a checkpoint, and all rows are in the log."""
    shutil.unpack_archive(Path(__file__).with_name("state-format-1.zip"), tmp_path)
    with serve(state_dir=tmp_path) as client:
        assert (client.rows("fan"), client.rows("pump")) == (20, 1500)
        assert client.state("fan")["rejected"] == {"malformed": 1}
        assert client.events("event=change")[0]["stream"] == "pump"
        assert client.post("pump", b"1", {"Idempotency-Key": "last"})[1]["repeated"]


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        ("UPDATE checkpoints SET checkpoint = substr(checkpoint, 1, 999)", "checkpoint is damaged"),
        (
            "UPDATE checkpoints SET checkpoint = "
            "CAST(substr(checkpoint, 1, 8) || x'63000000' || substr(checkpoint, 13) AS BLOB)",
            "from a newer release",
        ),
        ("PRAGMA user_version = 2", "written by a newer stream-dre"),
        ("PRAGMA application_id = 7", "belongs to another program"),
        ("UPDATE log SET record = substr(record, 1, 40)", "its checksum does not match"),
        ("DELETE FROM log WHERE number = 4", "record 4 of its log is missing"),
        ("UPDATE notes SET checksum = 0", "is damaged"),
        ("DROP TABLE events", "is damaged"),
    ],
)
def test_damaged_or_newer_state_is_refused_and_left_alone(serve, crashed, harm, message):
    query(crashed, harm)
    assert_refused_untouched(serve, crashed, message)


@pytest.mark.parametrize("keep", [50, 40_000])
def test_a_truncated_file_is_refused_and_left_alone(serve, saved, keep):
    path = saved / "state.sqlite"
    path.write_bytes(path.read_bytes()[:keep])
    assert_refused_untouched(serve, saved, "is damaged")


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
        store._db.execute("PRAGMA max_page_count = 8")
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


def test_without_a_state_folder_it_writes_no_file(tmp_path):
    env = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    with Served(cwd=tmp_path, env=env) as served:
        assert served.post("pump", ROWS)[0] == 200
        assert served.stop() == 0
    assert contents(tmp_path) == {}
