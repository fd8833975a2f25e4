import json

import numpy as np
import pytest

from stream_dre.readers import InputError, MessageReader, ReadOptions, parse
from stream_dre.readers.prometheus.answers import read_answer, series_name
from tests.readers.reading import Read, streams_of

RNG = np.random.default_rng(0)
FLOW, HEAT = RNG.normal(50, 1, 40).round(2).tolist(), RNG.normal(20, 1, 40).round(2).tolist()
BOTH = {"flow": {"flow": FLOW}, "heat": {"heat": HEAT}}
READINGS = [
    (1_700_000_000 + 60 * row + int(RNG.integers(50)), tag, values[row])
    for tag, values in (("flow", FLOW), ("heat", HEAT))
    for row in range(40)
]
ORDERS = {
    "by tag": READINGS,
    "by time": sorted(READINGS),
    "shared times": sorted((time - (time - 20) % 60, *rest) for time, *rest in READINGS),
}


def text(header, rows):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("live", [{}, {"step": 17, "whole": False}])
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    "header", ["time,tag,value", "DateTime,TagName,Value", "ts,entity_id,state"]
)
def test_a_long_table_is_a_stream_for_each_tag(header, order, live):
    read = Read(text(header, ORDERS[order]), **live)
    assert streams_of(read.batches) == BOTH
    assert not read.rejected and not read.blanked


@pytest.mark.parametrize("order", ORDERS)
def test_series_are_found_under_any_names(order):
    read = Read(text("Zeit,Messstelle,x", ORDERS[order]))
    assert streams_of(read.batches) == {"flow": {"x": FLOW}, "heat": {"x": HEAT}}
    assert "'Messstelle'" in read.interpreter.notes[0]


@pytest.mark.parametrize("step", [None, 17])
@pytest.mark.parametrize("spelling", ["FLOW", "Flow.", "\uff46low"])
@pytest.mark.parametrize("order", ORDERS)
def test_another_spelling_of_a_tag_joins_its_stream(order, spelling, step):
    rows = [(t, spelling if x in FLOW[30:35] else tag, x) for t, tag, x in ORDERS[order]]
    read = Read(text("time,tag,value", rows), step=step)
    assert streams_of(read.batches) == BOTH
    assert read.interpreter.notes == [f"{spelling!r} was read as another spelling of 'flow'."]


@pytest.mark.parametrize("step", [None, 17])
@pytest.mark.parametrize("order", ["by tag", "shared times"])
def test_two_sensors_whose_tags_differ_in_case_stay_apart(order, step):
    rows = [(t, {"flow": "CO", "heat": "Co"}[tag], x) for t, tag, x in ORDERS[order]]
    read = Read(text("time,tag,value", rows), step=step)
    assert streams_of(read.batches) == {"CO": {"CO": FLOW}, "Co": {"Co": HEAT}}
    assert "watched apart" in read.interpreter.notes[0]


def test_a_live_tag_in_another_case_is_logged(caplog):
    reader = MessageReader()
    reader.read(b'{"tag": "level", "value": 1.5}', stream="tank")
    parsed = reader.read(b'{"tag": "LEVEL", "value": 2.5}', stream="tank")
    assert streams_of(parsed.batches) == {"tank/LEVEL": {"LEVEL": [2.5]}}
    assert "'tank/LEVEL' and 'tank/level' are spelt almost alike" in caplog.text


def test_series_at_close_levels_are_found_by_their_turns():
    rows = [(n, "ab"[n % 2], x + 2 * (n % 2)) for n, x in enumerate(FLOW)]
    assert set(Read(text("time,probe,x", rows)).batch.streams) == {"a", "b"}


@pytest.mark.parametrize(
    "words",
    [RNG.choice(["DE", "FR"], 80).tolist(), ["running"] * 40 + ["idle"] * 40],
    ids=["category", "state"],
)
def test_a_category_or_a_state_is_no_tag(words):
    read = Read(text("time,kind,value", zip(range(80), words, FLOW + HEAT, strict=True)))
    assert (read.batch.streams, read.texts) == (None, {"kind": words})


def test_each_tag_has_its_own_unit_or_text():
    rows = [("wait", "400 ms"), ("heat", "21.5 °C"), ("sun", "up"), ("door", "on")]
    rows += [("wait", "2.4 s"), ("heat", "unavailable"), ("sun", "down"), ("door", "off")]
    for options in {}, {"stream_column": "entity_id"}:
        read = Read(text("entity_id,state", rows), **options)
        found = {stream: list(*each.values()) for stream, each in streams_of(read.batches).items()}
        assert found == {
            "wait": [400, 2400], "heat": [21.5, None], "sun": ["up", "down"], "door": [1, 0]
        }  # fmt: skip
        assert not read.rejected and not read.blanked


def test_a_column_of_units_and_a_column_of_places():
    rows = [("a", "load", 900, "W"), ("b", "load", 5, "%"), ("a", "load", 1.2, "kW")]
    read = Read(text("site,tag,value,unit", rows))
    assert streams_of(read.batches) == {"a/load": {"load": [900, 1200]}, "b/load": {"load": [5]}}
    assert [batch.units for batch in read.batches] == [{"load": "W"}, {"load": "%"}]


def test_tags_are_chosen_as_columns_are():
    long = text("time,tag,value", READINGS)
    assert streams_of(Read(long, columns=["FLOW"]).batches) == {"flow": {"flow": FLOW}}
    assert streams_of(Read(long, exclude=["flow"]).batches) == {"heat": {"heat": HEAT}}
    assert Read(long, exclude=["tag"]).columns == {"value": FLOW + HEAT}


def test_two_senders_keep_their_tags_apart():
    reader = MessageReader()
    for source, stream in ("north", "north/flow"), ("south", "south/flow"), ("a/flow", "a/flow"):
        parsed = reader.read(b'{"name": "flow", "value": 1.5}', stream=source)
        assert streams_of(parsed.batches) == {stream: {"flow": [1.5]}}


def test_annotated_csv_with_tables_of_different_columns():
    read = Read(
        "#datatype,string,long,dateTime:RFC3339,double,string,string,string\n"
        ",result,table,_time,_value,_field,_measurement,cell\n"
        ",,0,2024-03-04T00:00:00Z,1.5,flow,pump,a\n"
        ",,1,2024-03-04T00:00:00Z,2.5,flow,pump,b\n\n"
        "#datatype,string,long,dateTime:RFC3339,string,string,string\n"
        ",result,table,_time,_value,_field,_measurement\n"
        ",,2,2024-03-04T00:00:00Z,full,level,tank\n"
    )
    assert streams_of(read.batches) == {
        "pump/a/flow": {"flow": [1.5]},
        "pump/b/flow": {"flow": [2.5]},
        "tank/level": {"level": ["full"]},
    }


def answer(kind, result):
    return {"status": "success", "data": {"resultType": kind, "result": result}}


@pytest.mark.parametrize("indent", [None, 1])
def test_an_answer_of_prometheus_is_read_whatever_its_size(indent):
    points = [[1_700_000_000 + n, str(n % 7 / 4)] for n in range(11_000)]
    result = [{"metric": {"__name__": "up", "pod": f"p{n}"}, "values": points} for n in range(5)]
    body = json.dumps(answer("matrix", result), indent=indent)
    assert len(body) > 1 << 20
    found = streams_of(Read(body, step=100_000).batches)
    assert found == {f'up{{pod="p{n}"}}': {"up": [float(v) for _, v in points]} for n in range(5)}


def test_vectors_scalars_and_refusals():
    (series,) = read_answer(answer("vector", [{"metric": {"a": 'x"\n'}, "value": [5, "+Inf"]}]))
    assert (series_name(series.labels), series.values[0]) == (r'{a="x\"\n"}', np.inf)
    assert read_answer(answer("scalar", [5, "2"]))[0].values.tolist() == [2]
    for document, message in [
        ({"status": "error", "errorType": "bad_data", "error": "parse error"}, "parse error"),
        (answer("vector", [{"metric": {}, "histogram": [5, {}]}]), "native histograms"),
        (answer("matrix", [{"values": 3}]), "usual form"),
    ]:
        with pytest.raises(InputError, match=message):
            parse(json.dumps(document).encode())


@pytest.mark.parametrize(
    "body",
    [
        b"# HELP load1 The load.\n# TYPE load1 gauge\nload1 0.5\n",
        b'requests_total{code="200",path="/a b"} 1027 1395066363000\nup 1\n',
        b'cpu{mode="idle"} 5\n',
        b"load1 0.5\nmemory_bytes 1.2e+09\n",
    ],
)
def test_the_text_format_is_refused_by_name(body):
    with pytest.raises(InputError, match="Prometheus's text format"):
        parse(body)


SYSTEM = (
    'system,host=a load1=0.5,n_cpus=4i {0}\nsystem,host=a n_users=2u {0}\n'
    'system,host=a uptime=99i {0}\nsystem,host=a uptime_format="1 day,  4:10" {0}\n'
)  # fmt: skip


def test_points_with_one_series_and_time_are_one_row():
    body = "".join(SYSTEM.format(f"{1_700_000_000 + n}000000000") for n in range(2000))
    read = Read(body)
    assert read.columns == {"load1": [0.5] * 2000, "n_cpus": [4] * 2000, "n_users": [2] * 2000}
    assert not (read.rejected or read.blanked or read.texts)


def test_a_point_with_no_reading_is_no_fault():
    for line in SYSTEM.format(1_700_000_000).splitlines()[2:]:
        assert (parse(line.encode()).rows, parse(line.encode()).rejected) == (0, {})
    (batch,) = parse(b'unit,name=a state="failed"').batches
    assert batch.extras == [{"state": "failed"}]


@pytest.mark.parametrize("lines", [1, 3])
def test_escapes_and_long_series(lines):
    body = b"disk\\ io,pod=%b Free\\ Space=1.5,b\\=c=2 1700000000\n" % (b"x" * 900) * lines
    expected = {"Free Space": [1.5] * lines, "b=c": [2] * lines}
    assert streams_of(parse(body).batches) == {"disk io,pod=" + "x" * 900: expected}


def test_a_batch_of_telegrafs_json_may_pass_the_limit_on_lines():
    metrics = [
        {"fields": {key: 0.5}, "name": "m", "tags": {"host": "a" * 99}, "timestamp": 17e8 + n}
        for n in range(4000)
        for key in "ab"
    ]
    body = json.dumps({"metrics": metrics}).encode()
    (batch,) = parse(body, "json").batches
    assert len(body) > 1 << 20 and batch.values.tolist() == [[0.5, 0.5]] * 4000


def test_a_stated_unit_of_time_is_not_guessed():
    (batch,) = parse(b"m a=1 472222", None, ReadOptions(time_unit="h")).batches
    assert batch.times.tolist() == [pytest.approx(472222 * 3600)]


def table(rows_to_a_stamp=1, **columns):
    lines = zip(*columns.values(), strict=True)
    return f"time,{','.join(columns)}\n" + "".join(
        f"{1_700_000_000 + 60 * (row // rows_to_a_stamp)},{','.join(map(str, cells))}\n"
        for row, cells in enumerate(lines)
    )


A, B, C = np.random.default_rng(1).normal(50, 1, (3, 900)).round(3)
PICKS = np.random.default_rng(2).integers(0, 300, 900)
NOT_SERIES = {
    "a status": table(value=A, status=np.where(PICKS % 2, "ok", "warn")),
    "an operator": table(flow=A, heat=B, value=C, name=np.where(PICKS % 2, "ann", "bo")),
    "a lot": table(flow=A, heat=B, tag=[f"lot{row // 100}" for row in range(900)]),
    "advice": table(price=A, volume=B, signal=np.where(PICKS % 2, "buy", "sell")),
    "a signal's strength": table(signal=-40 - PICKS % 30, value=A),
    "a raw reading": table(sensor=PICKS + B, value=A),
    "a measurement": table(measurement=[50, *A[1:]], value=B),
    "customers under a coarse clock": table(3, amount=A, customer_id=PICKS),
}


@pytest.mark.parametrize("kind", NOT_SERIES)
def test_wide_rows_stay_one_stream(kind):
    batch = Read(NOT_SERIES[kind]).batch
    assert (batch.streams, len(batch)) == (None, 900)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (table(sensor=PICKS % 5, value=A), 5),
        (table(sensor=np.arange(900) % 100, value=A), 100),
        (table(sensor=PICKS % 100, value=A), 100),
        (table(900, name=[f"point {row}" for row in range(900)], value=A), 900),
        (table(name=np.where(PICKS % 2, "a", "b"), value=A, min=B, max=C), 2),
    ],
    ids=["few numbers", "in turns", "at random", "one round of many", "with extremes"],
)
def test_tags_may_be_numbers_or_many(text, count):
    assert len(set(Read(text).batch.streams)) == count


def test_nested_tags_keep_series_of_one_metric_apart():
    points = [{"metric": "cpu", "value": 5, "tags": {"host": host}} for host in "ab"]
    assert Read(json.dumps(points)).batch.streams == ["a/cpu", "b/cpu"]
