import json
import signal
import subprocess
import threading

import numpy as np
import pandas as pd
import pytest

from stream_dre import Monitor
from stream_dre.cli.scanning import console, runs
from stream_dre.cli.scanning.bursts import Bursts
from tests.cli.running import COMMAND, STEP, of_kind, pump, run, saved, scan


@pytest.fixture
def path(tmp_path):
    return saved(pump().assign(anomaly=np.arange(1000) // STEP), tmp_path / "pump.csv")


def test_json_has_the_change_the_outlier_and_last_the_summary(path):
    *events, summary = scan(path)
    (change,) = of_kind("change", events)
    assert STEP <= change["row"] < STEP + 30 and abs(change["started_row"] - STEP) <= 5
    assert change["channels"][0] == "pressure"
    assert change["time"] == pump().time[change["row"]].isoformat()
    assert {e["row"]: e["channels"][0] for e in of_kind("outlier", events)}[400] == "flow"
    assert (summary["event"], summary["rows"], summary["rejected"]) == ("summary", 1000, 0)
    assert summary["channels"] == ["flow", "pressure", "heat"]
    assert summary["left_out"] == {"time": "time", "anomaly": "labels"}


def test_events_are_those_of_a_monitor_with_the_same_settings(path):
    monitor = Monitor(method="ulsif", false_alarm_interval=1000, false_flag_rate=0.02)
    expected = monitor.update_many(pump().set_index("time")).events
    *events, _ = scan(path, "--false-alarm-interval", 1000, "--false-flag-rate", 0.02)
    assert [(e["event"], e["row"]) for e in events] == [(e.kind, e.row) for e in expected]
    assert [e["score"] for e in events if "score" in e] == [
        e.score for e in expected if e.incident is None
    ]


def test_text_says_what_happened_and_what_was_not_used(tmp_path):
    frame = pump().rename(columns={"heat": "heat\x1b[2J"})
    frame.loc[5, "flow"] = -9999
    path = saved(frame, tmp_path / "pump.csv")
    path.write_text(path.read_text() + "cut off\n")
    status, out, _ = run("scan", path, "--all")
    assert status == 0 and "\x1b" not in out
    for words in (
        "CHANGE at row 7",
        "  began at row ",
        "  moved: pressure",
        "outlier at row 400 (2024-05-01 00:06:40): flow",
        "Watched 3 channels: flow, pressure, heat",
        "Left out: time (time)",
        "Missing-value codes, read as missing: 1 in flow",
        "Rejected 1 row: 1 malformed\n  line 1002: expected 4 cells but found 1",
    ):
        assert words in out


def test_text_accounts_for_every_outlier_and_lists_all_that_stand_out():
    rows = [*range(0, 3000, 100), 5000, 6000, 6001, 6002, 6003]
    records = [{"event": "outlier", "row": row, "score": 9 if row == 5000 else 3.5} for row in rows]
    bursts = Bursts(threshold=3)
    *shown, more, _ = [s for r in [*records, {"event": "summary"}] for s in bursts.thin(r)]
    assert [record["row"] for record in shown] == [*range(0, 2000, 100), 5000, 6000]
    assert (more["count"], more["row"], bursts.unlisted) == (3, 6003, 10)


def test_rows_out_of_order_are_watched_and_copies_are_counted(tmp_path):
    frame = pump().iloc[[*range(500), 499, 100, *range(500, 1000)]]
    frame.iloc[501, 1] = 0.5
    path = saved(frame, tmp_path / "pump.csv")
    summary = scan(path)[-1]
    assert (summary["rows"], summary["rejected_by_reason"]) == (1002, {"duplicate": 1})
    assert "--stream-column" in summary["notes"][0]
    assert scan(path, "--exclude", "time")[-1]["rejected"] == 0


def test_a_time_format_reads_what_nothing_else_would(path, tmp_path):
    frame = pump()
    odd = saved(
        frame.assign(time=frame.time.dt.strftime("%j of %Y at %S%M%H")), tmp_path / "odd.csv"
    )
    flag = "--time-format", "%j of %Y at %S%M%H"
    assert scan(odd, *flag)[:-1] == scan(path)[:-1] != scan(odd)[:-1]
    assert run("compare", odd, odd, *flag)[0] == 0


def test_live_input_reports_at_once_and_sums_up_on_ctrl_c(path):
    expected = scan(path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "scan", "--json"], **pipes) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.daemon = True
        watchdog.start()
        process.stdin.write(path.read_text())
        process.stdin.flush()
        assert [json.loads(process.stdout.readline()) for _ in expected[:-1]] == expected[:-1]
        process.send_signal(signal.SIGINT)
        assert json.loads(process.stdout.readline())["changes"] == 1
        assert process.wait() == 130
    watchdog.cancel()


def test_a_target_is_predicted_for_unlabelled_rows(tmp_path):
    frame = pump()
    truth = 2 * frame.heat + 1
    path = saved(frame.assign(Yield=truth.where(frame.index % 4 == 2)), tmp_path / "lab.csv")
    records = scan(path, "--target", "yield", "--predictions")
    predictions = of_kind("prediction", records)
    assert [p["row"] for p in predictions] == [row for row in range(2, 1000) if row % 4 != 2]
    assert np.median([abs(p["value"] - truth[p["row"]]) for p in predictions]) < 0.1
    assert all(p["low"] < p["value"] < p["high"] for p in predictions[-100:])
    (model,) = records[-1]["models"]
    assert model["labels"] == 250 and model["error"] < model["last_label_error"] / 2
    assert records[-1]["left_out"]["Yield"] == "the target"
    assert "Predicted yield from 250 labels" in run("scan", path, "--target", "yield")[1]


def test_a_change_is_explained_by_the_rows_around_it(path):
    (explanation,) = of_kind("explanation", records := scan(path, "--explain"))
    assert explanation["row"] == of_kind("change", records)[0]["row"]
    assert explanation["channels"][0] == "pressure"
    assert all(STEP <= row < 1000 for row in explanation["typical_rows"])
    assert "About the change at row" in run("scan", path, "--explain")[1]


@pytest.fixture
def fleet(tmp_path):
    frames = [pump(seed).assign(unit=f"../unit {seed}") for seed in range(4)]
    return saved(pd.concat(frames).sort_values("time", kind="stable"), tmp_path / "fleet.csv")


def test_each_stream_has_the_events_of_a_file_of_its_own(fleet, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "_CELLS_GATHERED", 1000)
    *events, summary = scan(fleet, "--stream-column", "unit", "--jobs", 3)
    assert [*events, summary] == scan(fleet, "--stream-column", "unit", "--jobs", 1)
    assert (summary["rows"], summary["streams"]) == (4000, 4)
    for seed in range(4):
        name = f"../unit {seed}"
        alone = scan(saved(pump(seed), tmp_path / "alone.csv"))[:-1]
        assert [e for e in events if e["stream"] == name] == [e | {"stream": name} for e in alone]


def test_too_many_streams_are_refused(fleet):
    status, _, err = run("scan", fleet, "--max-streams", 3)
    assert status == 2 and "more than 3 streams" in err


def test_stream_names_cannot_move_a_picture(fleet, tmp_path):
    fleet.write_text("".join(x for x in fleet.read_text().splitlines(True) if x[-2] not in "23"))
    scan(fleet, "--plot", tmp_path / "p.png")
    assert sorted(p.name for p in tmp_path.glob("*.png")) == ["p-_unit_0.png", "p-_unit_1.png"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_bad_file_stops_no_other(path, tmp_path, jobs):
    other = saved(pump(1), tmp_path / "other.csv")
    status, out, err = run("scan", "--json", "--jobs", jobs, path, tmp_path / "absent", other)
    *records, last = map(json.loads, out.splitlines())
    assert records == [r | {"file": str(file)} for file in (path, other) for r in scan(file)]
    assert (status, last["rows"], last["files"]) == (2, 2000, 2)
    assert "absent: No such file" in err


def test_a_long_scan_shows_its_progress(path, monkeypatch):
    assert "% read" not in run("scan", path)[2]
    monkeypatch.setattr(console, "SECONDS_BEFORE_PROGRESS", 0)
    assert "100% read, 1,000 rows" in run("scan", path)[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "flw"], "did you mean 'flow'"),
        (["--false-alarm-interval", 0], "false_alarm_interval"),
        (["--plot", "absent/p.png"], "no folder absent"),
        (["--plot", "p.txt"], "must end in .png"),
        (["--report", "pump.csv"], "must end in .html"),
        (["--page-interval", "often"], "must be a duration"),
        (["--timezone", "Mars/Olympus"], "Mars/Olympus"),
        (["--jobs", 0], "'--jobs': 0 is not in the range x>=1"),
        (["--time-format", "%H"], "time_format must give the year"),
        (["--predictions"], "needs a --target"),
        (["--missing", "x"], "--missing must be a number, not 'x'"),
        (["--columns", "flow", "--target", "flow"], "no column but the target"),
    ],
)
def test_a_mistake_is_named(path, arguments, message):
    status, out, err = run("scan", path, *arguments)
    assert (status, out) == (2, "") and message in err
