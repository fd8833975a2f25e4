"""Rows a second, and time for each key, on a local Spark with two workers."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.common import arguments, print_table
from stream_dre import Monitor
from stream_dre.spark import watch
from tests.spark import session

CHANNELS = [f"c{i}" for i in range(8)]
SCHEMA = "key long, time double, " + ", ".join(f"{name} double" for name in CHANNELS)
ROCKSDB = "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"
OPTIONS = {
    "spark.driver.memory": "4g",
    "spark.sql.streaming.stateStore.providerClass": ROCKSDB,
    "spark.sql.streaming.noDataMicroBatches.enabled": "false",
}


def write_rows(folder, keys, first, count):
    """`count` rows for each key, interleaved."""
    values = np.random.default_rng(first).normal(size=(keys * count, len(CHANNELS)))
    times = np.arange(first, first + count, dtype=float).repeat(keys)
    frame = pd.DataFrame(values, columns=CHANNELS).assign(key=np.tile(range(keys), count))
    folder.mkdir(parents=True, exist_ok=True)
    frame.assign(time=times).to_parquet(folder / f"{first}.parquet", index=False)


def one_process(rows=200_000):
    values = np.random.default_rng(0).normal(size=(rows, len(CHANNELS)))
    monitor = Monitor()
    monitor.update_many(values[:3000], CHANNELS)
    start = time.perf_counter()
    monitor.update_many(values, CHANNELS)
    return rows / (time.perf_counter() - start)


def backfill(spark, folder, keys, count):
    write_rows(folder, keys, 0, count)
    writer = watch(spark.read.parquet(str(folder)), "key", "time").write.format("noop")
    start = time.perf_counter()
    writer.mode("overwrite").save()
    return keys * count / (time.perf_counter() - start)


def processor_seconds():
    """Of the JVM and its Python workers."""
    return sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


def streaming(spark, folder, keys, counts):
    """A micro-batch for each count, after one that fills the keys' windows and three more."""
    (folder / "in").mkdir(parents=True)
    rows = spark.readStream.schema(SCHEMA).parquet(str(folder / "in"))
    writer = watch(rows, "key", "time").writeStream.format("noop")
    query = writer.option("checkpointLocation", str(folder / "state")).start()
    first, table = 0, []
    for count in (2500, 10, 10, 10, *counts):
        write_rows(folder / "next", keys, first, count)
        start, used = time.perf_counter(), processor_seconds()
        (folder / "next" / f"{first}.parquet").rename(folder / "in" / f"{first}.parquet")
        query.processAllAvailable()
        seconds, used = time.perf_counter() - start, processor_seconds() - used
        table.append([keys, count, keys * count / seconds, 2e3 * seconds / keys, 1e3 * used / keys])
        first += count
    query.stop()
    return table[-len(counts) :]


def main():
    keys = 100 if arguments(__doc__).parse_args().quick else 500
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        spark = session.start(folder, partitions=4, **OPTIONS)
        alone = one_process()
        backfill(spark, folder / "warm-up", 8, 3000)
        rates = [["One Monitor, one core", alone]]
        rates += [["Backfill, two cores", backfill(spark, folder / "static", keys // 10, 30_000)]]
        print_table("Spark backfill, 8 channels", ["", "Rows a second"], rates)
        print_table(
            "Spark streaming, 8 channels, two cores, RocksDB",
            [
                "Keys",
                "Rows a key in a batch",
                "Rows a second",
                "Core ms a key",
                "Processor ms a key",
            ],
            streaming(spark, folder / "streaming", keys, (10, 60, 600)),
        )
        spark.stop()


if __name__ == "__main__":
    main()
