import json
import lzma
import math
import os
import time
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from stream_dre import Monitor
from stream_dre.fleet import Situations
from stream_dre.metrics import Collector
from tests.fleet.hosts import FAULT, outage
from tests.metrics.scraping import scrape
from tests.monitor import checkpoint_sample as sample
from tests.monitor.streams import NAMES, START, stepped
from tests.monitor.test_waveforms import wave
from tests.performance.streams import records, requests
from tests.spark import session

if os.environ.get("CI") != "true":
    pytest.importorskip("pyspark")

from pyspark.errors import StreamingQueryException
from pyspark.sql import functions as sql

from stream_dre.spark import group, totals, watch
from stream_dre.spark.worker import Worker

pytestmark = [pytest.mark.spark, pytest.mark.xdist_group("spark")]

SCHEMA = "pump string, at timestamp, flow double, pressure double, temperature double"
ROWS = 2600


@pytest.fixture(scope="module")
def spark(program, tmp_path_factory):
    program("java")
    engine = session.start(
        tmp_path_factory.mktemp("spark"),
        **{
            "spark.sql.session.timeZone": "America/New_York",
            "spark.sql.execution.arrow.maxRecordsPerBatch": 700,
            "spark.sql.adaptive.enabled": "false",
            # A test is over before the JVM's second compiler would pay off.
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        },
    )
    yield engine
    engine.stop()


@pytest.fixture(scope="module")
def fleet():
    frames = []
    for number in range(6):
        values, times = stepped(ROWS, step_at=2000 + 90 * number, seed=number)
        values[1500:1600, 0] += 70 * (number == 1)
        values[2500:, 2] -= 70 * (number == 2)
        at = pd.to_datetime(times + 0.25, unit="s", utc=True).as_unit("us")
        frames.append(pd.DataFrame(values, columns=NAMES).assign(pump=f"p{number}", at=at))
    return pd.concat(frames)


def bad_rows(fleet):
    """A key with a wild clock, no readings and absurd ones, and rows with no key or no time."""
    bad = fleet[fleet["pump"] == "p0"].iloc[:10].assign(pump="bad")
    bad.loc[0, "at"] = pd.Timestamp("2200-01-01", tz="UTC")
    bad.loc[1, "at"] = pd.NaT
    bad.loc[2, "pump"] = None
    bad.loc[3, list(NAMES)] = np.nan
    bad.loc[4, list(NAMES)] = np.inf, 1e308, 1e12
    return pd.concat([bad, bad.loc[[5]]])


def in_one_process(fleet, **settings):
    found = []
    for pump, rows in fleet.groupby("pump"):
        report = Monitor(**settings).update_many(rows[list(NAMES)], times=rows["at"])
        found += [{"stream": pump} | event.to_dict(float) for event in report.events]
    assert {event["event"] for event in found} >= {"incident", "change", "outlier"}
    return in_order(map(without_nulls, found))


def in_order(events):
    return sorted(events, key=lambda e: (e["stream"], e["row"], e["event"], e.get("incident")))


def collect(events):
    times = {name: sql.col(name).cast("double") for name in events.columns if name.endswith("time")}
    rows = [row.asDict(True) for row in events.withColumns(times).drop("partition").collect()]
    return in_order(map(without_nulls, rows))


def without_nulls(event):
    return {name: cell for name, cell in event.items() if cell is not None}


def drop_file(folder, rows):
    (folder / "in").mkdir(exist_ok=True)
    shuffled = rows.sample(frac=1, random_state=0)
    shuffled.to_parquet(folder / "in" / f"{time.time_ns()}.parquet", index=False)


def start_query(spark, folder, trigger, **options):
    rows = spark.readStream.schema(SCHEMA).parquet(str(folder / "in"))
    writer = watch(rows, "pump", "at", **options).writeStream.trigger(**trigger)
    writer = writer.option("checkpointLocation", str(folder / "state"))
    return writer.format("parquet").start(str(folder / "out"))


def run_query(spark, folder, **options):
    query = start_query(spark, folder, {"availableNow": True}, **options)
    assert query.awaitTermination(240)
    return query


def test_a_backfill_gives_a_single_processs_events(spark, fleet, tmp_path):
    drop_file(tmp_path, pd.concat([fleet, bad_rows(fleet)]))
    found = watch(spark.read.parquet(str(tmp_path / "in")), "pump", "at", summaries=True)
    found = found.withColumn("partition", sql.spark_partition_id()).cache()
    expected = in_one_process(fleet)
    assert collect(found.where("event != 'summary'")) == expected
    assert {event["event"] for event in expected} == {"incident", "resolved", "change", "outlier"}

    summaries = found.where("event = 'summary'").collect()
    assert len({summary.partition for summary in summaries}) == 2
    counts = {s.stream: {name: n for name, n in s.counts.items() if n} for s in summaries}
    assert counts["bad"] == {"samples": 7, "malformed": 1, "no_reading": 1, "duplicate": 1}
    assert counts[None] == {"malformed": 1}
    assert counts["p3"]["samples"] == ROWS


def test_a_machines_settings_reach_each_key(spark, fleet):
    rows = fleet[fleet["pump"].isin(["p1", "p3"])].copy()
    rows["at"] = pd.to_datetime(START + 60 * rows.index, unit="s", utc=True).as_unit("us")
    rows["temperature"] += np.maximum(rows.index - 1000, 0) / 50
    rules = {"temperature": {"high": 60}}
    settings = {"inputs": ["flow"], "baseline": 800, "warn_before": "1d", "rules": rules}
    found = watch(spark.createDataFrame(rows), "pump", "at", **settings)
    expected = in_one_process(rows, **settings)
    assert collect(found) == expected
    for name in ("inputs", "baseline", "warn_before"):
        others = {key: value for key, value in settings.items() if key != name}
        assert in_one_process(rows, **others) != expected, name


def test_a_restarted_query_neither_loses_nor_repeats_an_event(spark, fleet, tmp_path):
    collector = Collector(tallies := totals(spark))
    drop_file(tmp_path, pd.concat([fleet[fleet.index < 2095], bad_rows(fleet)]))
    query = start_query(spark, tmp_path, {"processingTime": "0 seconds"}, name="plant")
    query.processAllAvailable()
    query.stop()

    # A crash between a batch's output and its commit makes Spark run that batch again.
    drop_file(tmp_path, fleet[(fleet.index >= 2090) & (fleet.index < 2300)])
    query = run_query(spark, tmp_path, name="plant")
    redone = next(p.batchId for p in query.recentProgress if p.numInputRows)
    lost = {"state/commits": redone, "state/offsets": redone + 1, "out/_spark_metadata": redone + 1}
    for log, first_lost in lost.items():
        for batch in range(first_lost, query.lastProgress.batchId + 1):
            for path in (tmp_path / log).glob(f"*{batch}*"):
                path.unlink()
    drop_file(tmp_path, fleet[fleet.index >= 2300])
    run_query(spark, tmp_path, name="plant")

    sent = pd.concat([fleet[fleet.index < 2095], fleet[fleet.index >= 2090]])
    expected = in_one_process(sent)
    assert collect(spark.read.parquet(str(tmp_path / "out"))) == expected

    deadline = time.monotonic() + 60
    while (found := scrape(collector)).get(("samples_total", "plant")) != 6 * ROWS + 7:
        assert time.monotonic() < deadline, found
        time.sleep(0.1)
    assert found["changes_total", "plant"] == sum(event["event"] == "change" for event in expected)
    pages = [f"{e['stream']}: {e['summary']}" for e in expected if e["event"] == "incident"]
    alerts = tallies["plant"].alerts
    assert sorted(alert.summary for alert in alerts) == sorted(pages)
    assert tallies["plant"].incidents == len(pages)
    still_open = [alert.summary[:2] for alert in alerts if not alert.resolved_at]
    assert "p2" in still_open
    assert len(still_open) == len(pages) - sum(e["event"] == "resolved" for e in expected)
    assert found["rejected_total", "plant", "duplicate"] == 6 * 5 + 1
    assert found["fleet_rejected_total", "malformed"] == 2
    assert found["last_change_timestamp_seconds", "plant"] > 0

    drop_file(tmp_path, fleet.iloc[-1:])
    with pytest.raises(StreamingQueryException, match="'p5'.*method was 'ulsif' and is now"):
        run_query(spark, tmp_path, method="kliep")
    run_query(spark, tmp_path, page_interval="7d", rules={"flow": {"high": 200}})


def test_a_waveforms_shapes_outlast_a_restart(spark, tmp_path):
    at = pd.to_datetime(START + np.arange(4000) / 1000, unit="s", utc=True).as_unit("us")
    rows = pd.DataFrame(dict.fromkeys(NAMES, wave("A2500", "B1500"))).assign(pump="p", at=at)
    rules = {name: {"kind": "waveform"} for name in NAMES}
    for part in rows[:2900], rows[2900:]:
        drop_file(tmp_path, part)
        run_query(spark, tmp_path, rules=rules)
    found = collect(spark.read.parquet(str(tmp_path / "out")).where("event = 'incident'"))
    events = Monitor(rules=rules).update_many(rows[list(NAMES)], times=rows["at"]).events
    expected = [(event.row, event.summary) for event in events if event.kind == "incident"]
    assert [(event["row"], event["summary"]) for event in found] == expected != []


def test_an_idle_key_expires(spark, fleet, tmp_path):
    first = fleet[(fleet.index < 5) & (fleet["pump"] < "p2")]
    drop_file(tmp_path, first)
    query = run_query(spark, tmp_path, expire_after=1)
    assert query.lastProgress.stateOperators[0].numRowsTotal == 2
    time.sleep(1.1)
    drop_file(tmp_path, first[first["pump"] == "p0"])
    query = run_query(spark, tmp_path, expire_after=1)
    assert query.lastProgress.stateOperators[0].numRowsTotal == 1


@pytest.mark.parametrize(
    ("at", "expected"),
    [
        ("1700000000000 + id * 1000", 1000 * (START + 2000)),
        (
            "timestamp_ntz '2024-03-10 02:00:00' + make_dt_interval(0, 0, 0, id)",
            "2024-03-10 02:33:20",
        ),
        ("concat(cast(timestamp_seconds(1700000000 + id) as string), 'Z')", "2023-11-14 17:46:40"),
    ],
)
def test_other_types_of_time_key_and_reading(spark, at, expected):
    text = "cast(if(id = 2000, 1000, sin(id * id)) as string)"
    rows = spark.range(2001).selectExpr(
        "7 as unit", f"{at} as at", f"if(id = 5, 'n/a', {text}) as `a.b`", "sin(id * id) as lab"
    )
    found = watch(rows, "unit", "at", channels=["a.b"], target="lab", expire_after=math.inf)
    if not isinstance(expected, float):
        in_utc = sql.to_utc_timestamp("time", "America/New_York") if "Z" in at else sql.col("time")
        found = found.withColumn("time", in_utc.cast("string"))
    (event,) = found.where("row = 2000 and event = 'outlier'").collect()
    assert (event.stream, event.time, event.channels) == ("7", expected, ["a.b"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"key": "pmup"}, "no column 'pmup'"),
        ({"channels": ["at"]}, "not numbers"),
        ({"channels": []}, "no numeric column"),
        ({"target": "lab"}, "no column 'lab'"),
        ({"method": "adwin"}, "method"),
        ({"expire_after": 0}, "expire_after"),
    ],
)
def test_a_wrong_argument_is_named_before_anything_runs(spark, arguments, message):
    with pytest.raises(ValueError, match=message):
        watch(spark.createDataFrame([], SCHEMA), **{"key": "pump", "time": "at"} | arguments)


def test_a_watermark_of_the_users_own_is_named(spark, tmp_path):
    rows = spark.readStream.schema(SCHEMA).parquet(str(tmp_path)).withWatermark("at", "1 hour")
    with pytest.raises(ValueError, match="pass expire_after=math.inf"):
        watch(rows, "pump", "at")
    assert watch(rows, "pump", "at", expire_after=math.inf).isStreaming


def test_a_keys_state_of_format_1_goes_on():
    table, times = sample.stream()
    state = Mock(hasTimedOut=False, exists=True, get=[lzma.decompress(sample.path(1).read_bytes())])
    settings = {"false_alarm_interval": 50_000, "target": "lab", "label_wait": 100}
    numbers = np.c_[times, np.zeros((len(times), 2)), table][sample.SAVED_ROWS - 10 :]
    frame = pd.DataFrame({"numbers": list(numbers)})
    worker = Worker(settings, sample.NAMES, False, False)
    (found,) = worker.resume(("p",), [frame], state)
    *events, summary = map(json.loads, found["json"])
    assert [e["channels"][0] for e in events if e["event"] == "change"] == ["pressure"]
    assert (summary["counts"]["samples"], summary["counts"]["duplicate"]) == (300, 10)

    (state.get,) = state.update.call_args.args
    (found,) = worker.resume(("p",), [frame], state)
    assert json.loads(found["json"].item())["counts"]["duplicate"] == 310
    state.get = [state.get[0][:-100]]
    with pytest.raises((OSError, ValueError), match="the state of 'p' cannot be used"):
        next(worker.resume(("p",), [frame], state))


def test_the_events_of_an_outage_are_one_situation(spark):
    fleet = outage(hosts=3)
    rows = pd.concat(fleet, names=["host", "at"]).reset_index()
    rows["at"] = pd.to_datetime(rows["at"], unit="s", utc=True)
    page, end = group(watch(spark.createDataFrame(rows), "host", "at"), Situations(), len(fleet))
    alone = Monitor().update_many(fleet["store"], times=fleet["store"].index).events
    [paged_time] = [event.time for event in alone if event.kind == "incident"]
    assert paged_time in fleet["store"].index[FAULT : FAULT + 2]
    assert (page.kind, page.time) == ("situation", paged_time)
    assert (end.kind, end.streams[0], len(end.streams)) == ("situation_ended", "store", 4)


def test_a_models_text_labels_are_joined_by_their_key(spark):
    frame = requests()
    rows = spark.createDataFrame([row | {"model": "a"} for row in records(frame)])
    settings = {"target": "y", "label_key": "id", "summaries": True}
    *events, summary = watch(rows, "model", "time", prediction="p", **settings).collect()
    assert [event.channels for event in events if event.event == "incident"] == [["x0"]]
    monitor = Monitor(target="y", prediction="p", key="id")
    monitor.update_many(frame.drop(columns="time"), times=frame["time"])
    assert summary.performance["f1"].asDict() == pytest.approx(
        monitor.performance()["f1"], abs=0.01
    )
    *_, summary = watch(rows, "model", "time", **settings).collect()
    assert summary.counts["malformed"] == 2000
