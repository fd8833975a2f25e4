import numpy as np
import pytest

from stream_dre.readers import InputError, ReadOptions
from tests.readers.reading import Read, epoch

NOISE = np.random.default_rng(0).normal(size=60).round(3).tolist()
ROWS = np.arange(60)
TIMES = 1_700_000_000 + 60 * ROWS


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join([",".join(columns), *(",".join(map(str, row)) for row in rows)]) + "\n"


@pytest.mark.parametrize(
    ("name", "cells", "why"),
    [
        ("k", ROWS + 17, "row counter"),
        ("RECORD", ROWS // 3, "row counter"),
        ("t", ROWS * 0.25, "time"),
        ("hours_run", (ROWS / 60).round(3), "time"),
        ("elapsed (s)", ROWS**2, "time"),
        ("received", ["2024-01-31T10:00"] * 60, "time"),
        ("sensor_id", [17] * 60, "identifier"),
        ("is_anomaly", ROWS // 50, "labels"),
        ("ATT_FLAG", [-999] * 50 + [1] * 10, "label or quality mark"),
        ("Validity", ROWS // 50, "label or quality mark"),
        ("Quality", ["Good", "Bad"] * 30, "label or quality mark"),
        ("x_qc", ROWS % 3, "label or quality mark"),
        ("last_seen", TIMES // 600 * 600, "time"),
        ("UptimeSec", ROWS**2, "time"),
        ("spare", [""] * 60, "empty"),
    ],
)
def test_what_is_no_sensor_is_left_out_unless_chosen(name, cells, why):
    text = table(time=TIMES, x=NOISE, **{name: cells})
    read = Read(text)
    assert list(read.columns) == ["x"]
    assert read.left_out == {"time": "time", name: why}
    if why in ("row counter", "identifier", "labels") or name == "Validity":
        assert list(Read(text, columns=[name]).columns) == [name]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("T", NOISE),
        ("NO", NOISE),
        ("min", NOISE),
        ("anomaly", NOISE),
        ("Id", NOISE),
        ("quality", ROWS * 7 % 23),
        ("air_quality", ROWS // 50),
        ("validity", NOISE),
        ("time (ms)", np.abs(NOISE)),
        ("response_time", NOISE),
        ("offset", 1e9 + np.array(NOISE)),
        ("total", np.cumsum(np.abs(NOISE))),
        ("ramp", ROWS * 0.37),
        ("valve", ROWS // 50),
        ("stuck", [0] * 60),
        ("slow", ["ERR"] * 55 + NOISE[:5]),
    ],
)
def test_sensors_that_resemble_something_else_are_kept(name, cells):
    assert list(Read(table(time=TIMES, x=NOISE, **{name: cells})).columns) == ["x", name]


def test_a_flag_with_no_reading_beside_it_is_the_reading():
    assert list(Read(table(time=TIMES, alarm_flag=ROWS // 50)).columns) == ["alarm_flag"]


def test_a_column_that_starts_empty_becomes_a_channel():
    read = Read(table(x=NOISE, y=[""] * 58 + [1, 2]), step=20)
    assert read.columns["y"] == [None] * 58 + [1, 2]


@pytest.mark.parametrize("live", [{}, {"step": 9, "whole": False}])
def test_calendar_columns_with_no_header_make_the_time(live):
    lines = [f" 2016 32 2 1 0 {n} {n / 60:.3f} {x} 0\n" for n, x in enumerate(NOISE)]
    read = Read(" Alamosa\n 37.70 105.92 2317 m version 1\n" + "".join(lines), **live)
    assert read.columns == {"column 8": NOISE, "column 9": [0] * 60}
    assert read.times[5] == epoch("2016-02-01 00:05")


def test_named_calendar_columns_make_the_time():
    read = Read("Year,Month,Day,Hour,x\n2024,2,29,13,0.5\n")
    assert (read.columns, read.times) == ({"x": [0.5]}, [epoch("2024-02-29 13:00")])


def test_columns_are_chosen_and_excluded_by_pattern():
    text = "time,Temp A,Temp B,flow [l/s],y\n1,2,3,4,5\n"
    assert list(Read(text, columns=["temp*"], target="Y").columns) == ["Temp A", "Temp B", "Y"]
    assert list(Read(text, exclude=["temp ?", "FLOW [l/s]"]).columns) == ["y"]
    assert Read(text, time_column="y").times == [5]
    assert Read(text, exclude=["time"]).times is None
    with pytest.raises(InputError, match="no column 'Tmp A'; did you mean 'Temp A'"):
        Read(text, columns=["Tmp A"])


def test_a_column_names_the_stream():
    read = Read("unit,x\n7,1.5\n8,2.5\n,9\n7,3.5\n", stream_column="unit")
    streams = {name: part.values.ravel().tolist() for name, part in read.batch.by_stream()}
    assert streams == {"7": [1.5, 3.5], "8": [2.5]}
    assert read.rejected == {"no_stream": 1}


def test_streams_that_share_their_times_are_told_apart():
    pumps = ["a", "b"] * 30
    read = Read(table(time=TIMES[ROWS // 2], k=ROWS // 2, state=["ok"] * 60, pump=pumps, x=NOISE))
    assert (read.batch.streams, list(read.columns)) == (pumps, ["x"])
    assert Read(table(time=TIMES, pump=pumps, x=NOISE)).batch.streams is None


def test_missing_value_codes_are_blanked_and_counted():
    text = "a,b\n1,-9999.9\n-200,2\n-7999,-99\n"
    read = Read(text)
    assert read.columns == {"a": [1, None, None], "b": [None, 2, -99]}
    assert read.blanked == {("missing_code", "a"): 2, ("missing_code", "b"): 1}
    assert Read(text, missing=[-99]).columns == {"a": [1, -200, -7999], "b": [-9999.9, 2, None]}
    assert not Read(text, missing=[]).blanked


@pytest.mark.parametrize("step", [None, 3])
def test_a_code_among_readings_like_it_is_a_reading(step):
    read = Read("a\n-198\n-200\n-9999\n-203\n", step=step, whole=False)
    assert read.columns == {"a": [-198, -200, None, -203]}


@pytest.mark.parametrize(
    "bad",
    [
        {"columns": "a"},
        {"missing": ["x"]},
        {"date_order": "ydm"},
        {"time_format": "dd/MM/yyyy"},
        {"time_format": "%H:%M"},
        {"time_format": "%Y-%m-%d %Q"},
        {"decimal": ";"},
        {"encoding": "hex"},
        {"encoding": "nonsense"},
    ],
)
def test_a_bad_option_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        ReadOptions(**bad)
