import gzip
import json
import shutil
import subprocess

import pytest

from tests.sidecar.harness import Served, json_lines, readings, wait_until

pytestmark = pytest.mark.servers


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_a_pipe_is_read_to_its_end_and_its_events_are_printed():
    served = Served("--stdin", "--exit-at-end", "--stream", "pump")
    served.process.stdin.write(json_lines(readings(1500, step_at=1000)).rstrip())
    served.process.stdin.close()
    assert served.wait() == 0
    changes = [event for event in map(json.loads, served.output) if event["event"] == "change"]
    assert changes[0]["stream"] == "pump" and 1000 <= changes[0]["row"] < 1100
    assert "in memory only" in "".join(served.log)


def test_telegraf_lines_are_served_as_they_come_and_sigterm_drains_them(serve, tmp_path):
    with Served("--stdin", "--state-dir", tmp_path) as served:
        pipe = served.process.stdin
        pipe.write(b"cpu,host=a idle=97.5,user=2i 1700000000000000000\n")
        pipe.flush()
        wait_until(lambda: served.rows("cpu,host=a"))
        pipe.write(b"what?\n" + b"".join(b"mem free=%d\n" % i for i in range(2000)))
        pipe.flush()
        assert served.stop() == 0
    with serve(state_dir=tmp_path) as client:
        assert client.state("cpu,host=a")["channels"] == ["idle", "user"]
        assert client.rows("mem") == 2000
        assert client.metric("refused_total") == 1


def test_metrics_outlast_the_input_and_unread_events_stop_nothing(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_bytes(json_lines(readings(20_000)))
    with path.open("rb") as rows, subprocess.Popen(["sleep", "300"], stdin=subprocess.PIPE) as idle:
        try:
            with Served(
                "--stdin", "--false-flag-rate", 0.1, stdin=rows, stdout=idle.stdin
            ) as served:
                served.wait_for_log("standard input has ended")
                assert served.metric("samples_total", stream="stdin") == 20_000
                # Far more than a pipe holds.
                assert served.metric("outliers_total") > 1000
                assert served.post("other", b"1")[0] == 200
        finally:
            idle.kill()


def test_a_file_is_followed_through_half_lines_rotation_and_truncation(serve, tmp_path):
    path = tmp_path / "pump.csv"
    with serve(follow=[str(path)]) as client:
        append(path, b"flow;level\n1,5;2\n2,5;")
        wait_until(lambda: client.rows("pump") == 1)
        append(path, b"3\n")
        wait_until(lambda: client.rows("pump") == 2)

        old = path.rename(tmp_path / "pump.csv.1")
        append(old, b"4,5;5")
        append(path, b"level,flow\n1,2\n3,4\n5,6\n")
        wait_until(lambda: client.rows("pump") == 6)

        path.write_bytes(b"flow,level\n7,8\n8,9\n9,1\n1,3\n")
        wait_until(lambda: client.rows("pump") == 10)
        state = client.state("pump")
        assert (state["channels"], state["rejected"]) == (["flow", "level"], {})


def test_a_file_rotated_while_the_sidecar_was_down_is_finished_first(serve, tmp_path):
    path, rows = tmp_path / "pump.jsonl", readings(30)
    settings = {"follow": [str(path)], "state_dir": tmp_path / "state"}
    append(path, json_lines(rows[:10]))
    with serve(**settings) as client:
        wait_until(lambda: client.rows("pump") == 10)
    append(path, json_lines(rows[10:20]))
    path.rename(tmp_path / "old")
    append(path, json_lines(rows[20:]))
    with serve(**settings) as client:
        wait_until(lambda: client.state("pump")["samples"] == 30)
        assert client.rows("pump") == 30


def rotate(path, truncate=False, pack=False):
    """As logrotate does it, packing a file at its second turn."""
    for number in (3, 2, 1):
        for ending in ("", ".gz"):
            if (old := path.with_name(f"{path.name}.{number}{ending}")).exists():
                old.rename(path.with_name(f"{path.name}.{number + 1}{ending}"))
    if pack and (old := path.with_name(f"{path.name}.2")).exists():
        path.with_name(f"{old.name}.gz").write_bytes(gzip.compress(old.read_bytes()))
        shutil.copystat(old, f"{old}.gz")
        old.unlink()
    if truncate:
        shutil.copyfile(path, f"{path}.1")
        path.write_bytes(b"")
    else:
        path.rename(f"{path}.1")


def csv_rows(start, stop):
    return b"".join(b"%d,%.1f\n" % (1_700_000_000 + n, n * n % 7) for n in range(start, stop))


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("how", [{}, {"truncate": True}, {"pack": True}], ids=str)
def test_three_rotations_lose_no_row_and_no_header(serve, tmp_path, how, stopped):
    path = tmp_path / "pump.csv"
    settings = {"follow": [str(path)], "state_dir": tmp_path / "state"}

    def write_and_rotate():
        for start in (10, 20, 30):
            append(path, csv_rows(start, start + 10))
            rotate(path, **how)
        append(path, csv_rows(40, 42))
        append(tmp_path / "pump-2.csv", csv_rows(50, 60))

    append(path, b"time,flow\n" + csv_rows(0, 10))
    with serve(**settings) as client:
        wait_until(lambda: client.rows("pump") == 10)
        if not stopped:
            write_and_rotate()
            wait_until(lambda: client.rows("pump") == 42)
    if stopped:
        write_and_rotate()
    append(path, csv_rows(42, 43))
    with serve(**settings) as client:
        wait_until(lambda: client.rows("pump") == 43, 10)
        state = client.state("pump")
        assert (state["channels"], state["rejected"], state["out_of_order"]) == (["flow"], {}, 0)


def test_a_packed_file_that_is_cut_short_is_counted(serve, tmp_path, caplog):
    path = tmp_path / "pump.csv"
    settings = {"follow": [str(path)], "state_dir": tmp_path / "state"}
    append(path, b"time,flow\n" + csv_rows(0, 10))
    with serve(**settings) as client:
        wait_until(lambda: client.rows("pump") == 10)
    path.rename(f"{path}.2")
    append(tmp_path / "pump.csv.1.gz", gzip.compress(csv_rows(10, 20))[:-12])
    append(path, csv_rows(20, 30))
    with serve(**settings) as client:
        wait_until(lambda: client.rows("pump") == 20)
        assert client.state("pump")["rejected"] == {"malformed": 1}
    assert "pump.csv.1.gz cannot be read" in caplog.text


def test_an_endless_line_or_an_unreadable_file_harms_nothing_else(serve, tmp_path, caplog):
    long, wrong = tmp_path / "long.csv", tmp_path / "wrong.csv"
    append(long, b"flow,level\n1,2\n" + b"7" * 4_000_000 + b"\n3,4\n")
    append(wrong, b"flow,level\n1,2\n")
    with serve(follow=[str(long), str(wrong)], streams={"wrong": {"time_column": "flo"}}) as client:
        wait_until(lambda: client.rows("long") == 2 and client.metric("refused_total") == 2)
        assert client.state("long")["rejected"] == {"too_large": 1}
    assert "did you mean 'flow'" in caplog.text
