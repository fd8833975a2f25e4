"""Turn a DataFrame of readings into a DataFrame of events."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as sql

from stream_dre._durations import WEEK
from stream_dre._stream import MAX_CHANNELS, check_number
from stream_dre.monitor import Monitor
from stream_dre.report.events import TIME_FIELDS
from stream_dre.spark.listener import OBSERVATION
from stream_dre.spark.worker import COUNTS, RANK, TIME, Worker

_CENTURY = 5200 * WEEK
# A key holds weeks of learning, so it outlasts a plant's holiday.
_EXPIRE_AFTER = 5 * WEEK
_EVENT = (
    "stream string, event string, row bigint, time double, started_row bigint, "
    "started_time double, size double, shares array<double>, channels array<string>, score double, "
    "incident bigint, severity double, "
    "readings map<string, struct<value double, expected double, low double, high double>>, "
    "why array<string>, rarity double, summary string, "
    "how string, ended_row bigint, ended_time double, "
    "counts map<string, bigint>, alerts string"
)


def watch(
    rows: DataFrame,
    key: str,
    time: str,
    *,
    channels: Sequence[str] | None = None,
    expire_after: float | None = None,
    name: str = "spark",
    summaries: bool = False,
    **settings: Any,
) -> DataFrame:
    """The incidents, changes and outliers of each key's rows, taken in time order.

    Parameters
    ----------
    rows
        A streaming DataFrame, or a static one to backfill.
    key, time
        The column that names a row's stream, and the one that orders its rows.
    channels
        The columns to watch. By default, all other numeric and boolean columns.
    expire_after
        Seconds without a row after which a key's state is dropped; `math.inf` is never. The
        default is five weeks, but never with a fixed reference, which could not be learnt again.
    name
        The `stream` label under which `totals` counts this query.
    summaries
        Also give a `summary` event with `counts` for each key in each micro-batch.
    settings
        `Monitor`'s parameters.
    """
    monitor = Monitor(**settings)
    if expire_after is None:
        expire_after = math.inf if monitor.reference == "fixed" else _EXPIRE_AFTER
    if expire_after != math.inf:
        check_number("expire_after", expire_after, 1, _CENTURY)
    kinds = {field.name: field.dataType for field in rows.schema}
    inputs = _choose_inputs(kinds, key, time, channels, monitor.target)
    watched = (*inputs, *([] if monitor.target is None else [str(monitor.target)]))
    is_number = isinstance(kinds[time], types.NumericType)
    worker = Worker(settings, watched, expire_after != math.inf, times_are_numbers=is_number)

    seconds, as_time = time_conversions(time, kinds[time])
    readings = [_column(channel).try_cast("double") for channel in watched]
    # Rows of one time stay as they came, except that a bare label follows its row.
    rank = sql.coalesce(*readings[: len(inputs)]).isNull().cast("double")
    stream = _column(key).cast("string").alias("stream")
    arrival = sql.unix_millis(sql.current_timestamp()).cast("double")
    numbers = sql.array(seconds, rank, arrival, *readings).alias("numbers")

    if rows.isStreaming:
        found = _observe(_parse(_run_stateful(rows, stream, numbers, worker, expire_after)), name)
    else:
        table = rows.select(stream, numbers).repartition("stream")
        table = table.sortWithinPartitions("stream", table["numbers"][TIME], table["numbers"][RANK])
        found = _parse(table.mapInArrow(worker.backfill, "json string"))
    found = found.withColumns({field: as_time(found[field]) for field in TIME_FIELDS})
    if summaries:
        return found.drop("alerts")
    return found.where(found["event"] != "summary").drop("counts", "alerts")


def _parse(texts: DataFrame) -> DataFrame:
    return texts.select(sql.from_json("json", _EVENT).alias("fields")).select("fields.*")


def _run_stateful(
    rows: DataFrame, stream: Column, numbers: Column, worker: Worker, expire_after: float
) -> DataFrame:
    # Keys expire by a watermark on the arrival. One on the sensors' clocks would let one wrong
    # clock drop the rows of all keys, and processing-time timeouts never let a query come to rest.
    table = rows.select(stream, sql.current_timestamp().alias("arrival"), numbers)
    if worker.expires:
        if any("spark.watermarkDelayMs" in field.metadata for field in rows.schema):
            raise ValueError(
                "idle keys expire by a watermark, and Spark allows no second one on these rows: "
                "remove yours, or pass expire_after=math.inf"
            )
        table = table.withWatermark("arrival", f"{math.ceil(expire_after)} seconds")
    return table.groupBy("stream").applyInPandasWithState(
        worker.resume,
        "json string",
        "checkpoint binary",
        "append",
        "EventTimeTimeout" if worker.expires else "NoTimeout",
    )


def _observe(found: DataFrame, name: str) -> DataFrame:
    sums = [sql.sum(found["counts"][count]).alias(count) for count in COUNTS]
    return found.observe(OBSERVATION + name, *sums, sql.collect_list("alerts").alias("alerts"))


def _choose_inputs(
    kinds: dict[str, types.DataType],
    key: str,
    time: str,
    channels: Sequence[str] | None,
    target: Any,
) -> list[str]:
    if isinstance(channels, str):
        channels = [channels]
    numeric = (types.NumericType, types.BooleanType)
    measured = [*(channels or ()), *([] if target is None else [target])]
    for column in (key, time, *measured):
        if column not in kinds:
            raise ValueError(f"there is no column {column!r}; there are {list(kinds)}")
    for column in measured:
        if not isinstance(kinds[column], (*numeric, types.StringType)):
            raise ValueError(f"the column {column!r} holds {kinds[column]}, not numbers")
    if channels is None:
        others = [column for column in kinds if column not in (key, time)]
        channels = [column for column in others if isinstance(kinds[column], numeric)]
    inputs = [column for column in dict.fromkeys(channels) if column != target]
    if not inputs:
        raise ValueError("there is no numeric column to watch: cast some, or name them in channels")
    if len(inputs) >= MAX_CHANNELS:
        raise ValueError(f"a stream has under {MAX_CHANNELS} channels; these are {len(inputs)}")
    return inputs


def time_conversions(name: str, kind: types.DataType) -> tuple[Column, Callable[[Column], Column]]:
    """The time column as a number, and the way back."""
    column = _column(name)
    if isinstance(kind, types.NumericType):
        return column.cast("double"), lambda number: number
    if isinstance(kind, types.TimestampNTZType | types.DateType):
        # timestamp_diff would go through the session's zone, and its daylight saving.
        epoch = sql.lit("1970-01-01").cast("timestamp_ntz")
        return (
            (column.cast("timestamp_ntz") - epoch).cast("decimal(20, 6)").cast("double"),
            lambda seconds: epoch + sql.make_dt_interval(secs=seconds.try_cast("decimal(18, 6)")),
        )
    if isinstance(kind, types.TimestampType | types.StringType):
        return (
            sql.unix_micros(column.try_cast("timestamp")) / 1e6,
            lambda seconds: sql.timestamp_micros(sql.round(seconds * 1e6).try_cast("long")),
        )
    raise ValueError(f"the time column {name!r} holds {kind}, not times or numbers")


def _column(name: str) -> Column:
    return sql.col("`" + name.replace("`", "``") + "`")
