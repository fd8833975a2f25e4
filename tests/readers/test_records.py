import json

import pytest

from stream_dre.readers import ReadOptions, parse
from tests.readers.reading import Read, columns_of, streams_of

RECORDS = [{"time": 1_700_000_000 + n, "a": n * n / 4, "b": -3 * n} for n in range(60)]
COLUMNS = {key: [record[key] for record in RECORDS] for key in ("time", "a", "b")}
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
SPELLINGS = {
    "lines": LINES,
    "blank lines": "\r\n" + LINES.replace("\n", "\r\n\r\n"),
    "utf-16": LINES.encode("utf-16"),
    "array": json.dumps(RECORDS),
    "fenced array": f"```json\n{json.dumps(RECORDS)}\n```",
    "fenced columns": f"```json\n{json.dumps(COLUMNS)}\n```",
    "indented array": json.dumps(RECORDS, indent=2),
    "array on each line": json.dumps(RECORDS[:9]) + "\n" + json.dumps(RECORDS[9:]),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "envelope": json.dumps({"count": 60, "data": RECORDS}),
    "indented envelope": json.dumps({"site": "north", "readings": RECORDS}, indent=1),
    "columns": json.dumps(COLUMNS),
    "numbers as text": json.dumps([{k: str(v) for k, v in r.items()} for r in RECORDS]),
    "keys reordered": LINES[: LINES.index("\n") + 1]
    + "".join(json.dumps(record, sort_keys=True) + "\n" for record in RECORDS[1:]),
}


@pytest.mark.parametrize("step", [None, 7])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_rows(spelling, step):
    read = Read(SPELLINGS[spelling], step=step)
    assert read.columns == {"a": COLUMNS["a"], "b": COLUMNS["b"]}
    assert read.times == COLUMNS["time"]
    assert not read.rejected and not read.blanked


@pytest.mark.parametrize("format", [None, "json", "jsonl"])
@pytest.mark.parametrize(
    ("body", "columns"),
    [
        ('{"a": 1, "on": true, "note": "x", "seq": 7}', {"a": [1], "on": [1]}),
        ('{"a": {"b": 1, "c": [2, 3]}}', {"a.b": [1], "a.c.0": [2], "a.c.1": [3]}),
        ('[{"a": 1}, {"b": 2}, {"a": null}]', {"a": [1, None, None], "b": [None, 2, None]}),
        ('{"a": NaN, "b": 1}\n{"a": 2, "b": Infinity}', {"a": [None, 2], "b": [1, None]}),
        ('{"a": 1}\n{"a": 1' + "0" * 5000 + "}", {"a": [1, None]}),
        ("[[1, 2], [3, 4]]", {"column 1": [1, 3], "column 2": [2, 4]}),
        ("[1, 2]\n[3, 4]\n", {"column 1": [1, 3], "column 2": [2, 4]}),
        ("21.5", {"value": [21.5]}),
    ],
)
def test_bodies(body, columns, format):
    (batch,) = parse(body.encode(), format).batches
    assert columns_of(batch) == columns


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b'{"a": 1', "malformed"),
        (b"\xff\x00garbage", "malformed"),
        (b"{}", "no_numbers"),
        (b'"text"', "no_numbers"),
    ],
)
@pytest.mark.parametrize("at", [0, 55])
def test_a_bad_line_is_counted_and_harms_no_other(bad, reason, at):
    lines = LINES.encode().splitlines()
    read = Read(b"\n".join([*lines[:at], bad, *lines[at:]]), step=64)
    assert (read.columns["a"], read.rejected) == (COLUMNS["a"], {reason: 1})
    assert read.problems[0].startswith(f"line {at + 1}: ")


@pytest.mark.parametrize("step", [None, 9])
def test_an_array_goes_on_after_a_broken_element(step):
    read = Read(json.dumps(RECORDS, indent=1).replace('"b": -30\n', '"b": oops\n'), step=step)
    assert read.columns["a"] == COLUMNS["a"][:10] + COLUMNS["a"][11:]
    assert read.rejected == {"malformed": 1}


def test_an_element_in_another_encoding_is_rejected_with_the_fix():
    read = Read('[{"é": 1},\n'.encode() + '{"é": 2},\n'.encode("latin-1") + '{"é": 3}]'.encode())
    assert (read.columns, read.rejected) == ({"é": [1, 3]}, {"malformed": 1})
    assert "--encoding" in read.problems[0]


def test_a_no_break_space_does_not_end_a_tag():
    assert parse("m,site=a\u00a0b x=1".encode()).batches[0].streams == ["m,site=a b"]


def test_a_key_names_the_stream():
    body = b'{"id": "p", "a": 1}\n{"id": 2, "b": 5}\n{"a": 9}\n{"id": "p", "a": 3}\n'
    parsed = parse(body, options=ReadOptions(stream_column="id"))
    assert streams_of(parsed.batches) == {"p": {"a": [1, 3]}, "2": {"b": [5]}}
    assert parsed.rejected == {"no_stream": 1}


LINE_PROTOCOL = (
    b"# from telegraf\n"
    b'pump,site=a\\ b,line=1 flow=1.5,rpm=900i,on=t,note="x, y=2" 1700000000000000000\n'
    b"tank level=3 1700000000500000000\n"
    b"pump,site= flow=\n"
    b"pump,line=1,site=a\\ b flow=2.5,rpm=901i,on=f\n"
)


def test_each_series_of_line_protocol_is_a_stream():
    parsed = parse(LINE_PROTOCOL)
    assert streams_of(parsed.batches) == {
        "pump,line=1,site=a b": {
            "flow": [1.5, 2.5],
            "rpm": [900, 901],
            "on": [1, 0],
            "note": ["x, y=2", None],
        },
        "tank": {"level": [3]},
    }
    assert parsed.batches[1].times.tolist() == [1_700_000_000.5]
    assert parsed.rejected == {"malformed": 1}


def test_a_tag_can_name_the_stream():
    parsed = parse(LINE_PROTOCOL, "influx", ReadOptions(stream_column="site"))
    streams = streams_of(parsed.batches)
    assert set(streams) == {"a b", "tank"}
    assert set(streams["a b"]) == {"flow", "rpm", "on", "note"}


def test_telegrafs_json_is_read_like_its_line_protocol():
    metric = {
        "name": "cpu",
        "tags": {"host": "a"},
        "fields": {"load": 0.5},
        "timestamp": 17 * 10**8,
    }
    (batch,) = parse(json.dumps({"metrics": [metric]}).encode()).batches
    assert (batch.streams, columns_of(batch)) == (["cpu,host=a"], {"load": [0.5]})
    assert batch.times.tolist() == [1.7e9]
