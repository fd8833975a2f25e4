"""Watch a fleet whose readings come through Kafka, and write its events to another topic.

Not run: the project's tests run `watch` on Spark with files, but not Spark's Kafka connector.

    spark-submit --packages org.apache.spark:spark-sql-kafka-0-10_2.13:SPARK_VERSION \\
        kafka.py BROKER:9092 CHECKPOINT_FOLDER

A message is JSON: {"pump": "p7", "at": "2025-06-01T08:00:00Z", "flow": 12.1, "pressure": 3.9}
"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

from stream_dre import metrics
from stream_dre.spark import totals, watch

READING = "pump string, at timestamp, flow double, pressure double"
STATE_STORE = "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"

if len(sys.argv) != 3:
    sys.exit(__doc__)
brokers, checkpoints = sys.argv[1:]

spark = SparkSession.builder.config(
    "spark.sql.streaming.stateStore.providerClass", STATE_STORE
).getOrCreate()
metrics.serve(totals(spark))

messages = (
    spark.readStream.format("kafka")
    .option("kafka.bootstrap.servers", brokers)
    .option("subscribe", "readings")
    .option("maxOffsetsPerTrigger", 10_000_000)
    .load()
)
# A message that is not such JSON becomes a row of nulls, which is counted as malformed.
readings = messages.select(sql.from_json(messages.value.cast("string"), READING).alias("reading"))
events = watch(readings.select("reading.*"), key="pump", time="at", name="pumps")

(
    events.select(events.stream.alias("key"), sql.to_json(sql.struct("*")).alias("value"))
    .writeStream.format("kafka")
    .option("kafka.bootstrap.servers", brokers)
    .option("topic", "events")
    .option("checkpointLocation", checkpoints)
    .trigger(processingTime="1 minute")
    .start()
    .awaitTermination()
)
