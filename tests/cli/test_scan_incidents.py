"""A scan as the trial before going live: its incidents, its report and the state that it leaves."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from benchmarks import wear
from stream_dre.sidecar import Settings, Sidecar
from tests.cli.running import bearing, of_kind, run, saved, scan
from tests.sidecar.harness import Client, Served, json_lines


@pytest.fixture
def path(tmp_path):
    return saved(bearing().reset_index(), tmp_path / "pump.csv")


def test_text_leads_with_incidents_and_only_counts_the_rest(path):
    lines = run("scan", path)[1].splitlines()
    assert re.fullmatch(r"INCIDENT 1: bearing rose to 9\d\S*; usually 5\S+ to 6\S+", lines[0])
    assert lines[1].startswith("  paged at row 200") and "recovered at row 21" in lines[2]
    assert lines[3] == "3,000 rows: 1 incident."
    assert re.match(r"That is 0.67 pages a week, over 10 days. .* learnt 7\d%", lines[4])
    assert "1 at 30d" in lines[5] and lines[6].endswith("which --all lists.")
    assert not any("CHANGE" in line for line in lines) and "CHANGE" in run("scan", path, "--all")[1]


def test_an_incident_that_worsens_is_shown_and_counted_as_a_page(path):
    frame = bearing()
    frame.iloc[1950:2000, frame.columns.get_loc("bearing")] += 6
    saved(frame.reset_index(), path)
    lines = run("scan", path)[1].splitlines()
    assert lines[2].startswith("WORSENED 1: bearing rose to 9")
    assert "it lasted 12 hours" in lines[4]
    assert lines[5] == "3,000 rows: 1 incident, 1 page for worsening."
    *events, summary = scan(path)
    (worse,), (end,) = of_kind("worsened", events), of_kind("resolved", events)
    assert end["severity"] >= worse["severity"] and summary["pages_at"]["30d"] == 2
    assert end["ended_time"] == frame.index[2099].isoformat()


def test_json_has_each_incident_its_end_and_the_rate_of_pages(path):
    *events, summary = scan(path)
    (incident,), (end,) = of_kind("incident", events), of_kind("resolved", events)
    assert incident["started_time"] == bearing().index[incident["started_row"]].isoformat()
    assert (incident["channels"], end["how"]) == (["bearing"], "recovered")
    assert (summary["incidents"], summary["open_incidents"]) == (1, 0)
    assert summary["pages_per_week"] == pytest.approx(7 * 288 / 2999)
    both = scan(path, path, "--jobs", 1)[-1]
    assert both["pages_per_week"] == 2 * summary["pages_per_week"]
    assert both["pages_at"] == {name: 2 * pages for name, pages in summary["pages_at"].items()}


@pytest.mark.parametrize(
    "flags",
    [
        ["--rules", "bearing.ignore=true"],
        ["--maintenance", "2024-05-07T22:00/2024-05-08T09:00"],
        ["--maintenance", "2024-05-08T07:00/2024-05-08T18:00", "--timezone", "Asia/Tokyo"],
    ],
)
def test_the_sidecars_flags_apply(path, flags):
    frame = bearing().tz_localize("UTC").reset_index()
    assert scan(saved(frame, path), "--period", "1d", *flags)[-1]["incidents"] == 0


def test_the_sidecars_file_applies_to_the_stream_that_it_names(path, tmp_path):
    config = tmp_path / "sidecar.toml"
    config.write_text('host = "0.0.0.0"\n[streams."pu*"]\nexclude = ["bearing"]\n')
    assert scan(path, "--config", config)[-1]["channels"] == ["flow"]
    assert scan(path, "--config", config, "--stream", "oven")[-1]["incidents"] == 1


def test_units_are_shown_and_identifiers_are_listed_as_left_out(path):
    frame = bearing().reset_index()
    frame["bearing"] = frame.bearing.map("{} °C".format)
    frame["order"] = [f"A-{n:x}-z" for n in np.random.default_rng(0).integers(1 << 40, size=3000)]
    frame["shift"] = np.random.default_rng(0).choice(["early", "late"], 3000)
    out = run("scan", saved(frame, path))[1]
    assert "each value occurs in: shift" in out and "shift (" not in out
    assert re.search(r"bearing rose to \S+ °C", out) and "order (identifiers or free text)" in out


def test_sparse_keys_are_not_said_to_be_left_out(tmp_path):
    keys = np.random.default_rng(0).zipf(1.2, (500, 10)) % 20_000
    path = tmp_path / "words.jsonl"
    path.write_bytes(json_lines({f"w{key}": 1 for key in row} for row in keys.tolist()))
    out = run("scan", path)[1]
    assert "each sparse key occurs" in out and "Left out" not in out


def test_a_stretch_that_was_not_read_never_passes_as_quiet(path):
    frame = bearing().reset_index().astype({"bearing": object})
    frame.loc[2000:2099, "bearing"] = "#OVER"
    out = run("scan", saved(frame, path))[1]
    assert "NOT ALL READ" in out and "#OVER" in out and "in what was read" in out
    (stretch,) = scan(path)[-1]["unread"]
    assert (stretch["column"], stretch["cells"]) == ("bearing", 100)


def test_a_report_lists_a_bias_in_the_labels(path, tmp_path):
    frame = bearing(2000).reset_index()
    frame["lab"] = (2 * frame.flow + np.sin(frame.index)) * np.where(frame.index < 1700, 1, 1.3)
    scan(saved(frame, path), "--target", "lab", "--report", tmp_path / "report.html")
    assert "<h3>lab keeps above" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.servers
def test_a_sidecar_carries_on_from_a_scan(tmp_path):
    frame = bearing().reset_index()
    scan(saved(frame[:2500], tmp_path / "old.csv"), "--stream", "pump", "--state-dir", tmp_path)
    with Sidecar(Settings(port=0, state_dir=tmp_path)) as sidecar:
        client = Client(sidecar.url)
        assert (client.rows("pump"), client.metric("incident_severity")) == (2500, None)
        client.post("pump", frame[2500:2520].assign(flow=0).to_csv(index=False).encode())
        (incident,) = client.events("event=incident")
        assert (incident["incident"], incident["channels"]) == (2, ["flow"])
        status, out, err = run("scan", tmp_path / "old.csv", "--state-dir", tmp_path)
        assert (status, out) == (2, "") and "in use" in err


@pytest.mark.servers
def test_the_command_to_carry_on_keeps_a_limit_and_a_sidecar_without_it_says_so(path, tmp_path):
    flags = "--rules", "flow.low=1", "--maintenance", "Sun 22:00-04:00"
    _, _, err = run("scan", path, *flags, "--state-dir", tmp_path / "my state")
    _, command, *arguments = shlex.split(err.rpartition("Carry on with: ")[2])
    assert (command, arguments) == ("serve", ["--state-dir", str(tmp_path / "my state"), *flags])
    with Served(*arguments) as served:
        assert served.get("/v1/settings/pump")["settings"]["rules"] == {"flow": {"low": 1}}
    with Served(*arguments[:2]) as served:
        served.wait_for_log(r"rules of stream 'pump' was \{'flow': .* and is now None")


def test_a_long_files_learning_meets_the_rows_posted_to_its_stream(tmp_path):
    long = bearing(300).reset_index().melt("time", var_name="tag").sort_values("time")
    scan(saved(long[:500], tmp_path / "old.csv"), "--stream", "pump", "--state-dir", tmp_path / "s")
    with Sidecar(Settings(port=0, state_dir=tmp_path / "s")) as sidecar:
        client = Client(sidecar.url)
        client.post("pump", long[500:].to_csv(index=False).encode())
        rows = {stream: client.rows(stream) for stream in client.streams()}
    assert rows == {"pump/bearing": 300, "pump/flow": 300}


def test_a_rule_for_no_channel_is_pointed_out(path):
    notes = scan(path, "--rules", "Bearing.high=80,flow.low=1")[-1]["notes"]
    assert notes == ["The rule for 'Bearing' did nothing: no channel has that name."]


@pytest.mark.parametrize("is_long", [False, True])
def test_a_shuffled_file_gives_the_incidents_of_the_ordered_one(tmp_path, is_long):
    frame = bearing().reset_index()
    frame = frame.melt("time", var_name="tag") if is_long else frame
    ordered = scan(saved(frame, tmp_path / "ordered.csv"))
    shuffled = scan(saved(frame.sample(frac=1, random_state=0), tmp_path / "shuffled.csv"))
    assert of_kind("incident", shuffled) == of_kind("incident", ordered) != []


def test_a_machines_settings_are_flags_and_its_climb_is_drawn(tmp_path):
    rows, times = wear.compressor(np.random.default_rng(0), "hot bearing")
    frame = pd.DataFrame(rows, columns=wear.COMPRESSOR).assign(time=times)[: 92 * 144].round(2)
    frame["silt"] = np.random.default_rng(0).normal(np.linspace(0, 95, len(frame)), 0.3).round(2)
    flags = "--inputs", "ambient,load,wind", "--rules", "silt.high=100", "--warn-before", "7d"
    path, report = saved(frame, tmp_path / "compressor.csv"), tmp_path / "report.html"
    records = scan(path, *flags, "--report", report)
    hot, silted = (each["summary"] for each in of_kind("incident", records)[-2:])
    assert "silt reaches 100 in about 7 days" in hot + silted and "bearing is" in hot + silted
    assert records[-1]["notes"] == ["The input 'wind' did nothing: no channel has that name."]
    assert "projection" in report.read_text("utf-8")
    frozen = scan(path, "--columns", "silt", "--baseline", "4320")
    assert of_kind("incident", frozen)[-1]["row"] > 4320
