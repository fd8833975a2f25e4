"""Group a DataFrame of events in situations, on the driver."""

from collections import defaultdict

import numpy as np
from pyspark.sql import DataFrame

from stream_dre.fleet import SituationEvent, Situations, event_of
from stream_dre.spark.query import time_conversions
from stream_dre.spark.worker import per_second

_FIELDS = "stream", "event", "incident", "row", "channels", "severity", "rarity", "summary"


def group(
    events: DataFrame, situations: Situations, streams: int, step: float = 0.0
) -> list[SituationEvent]:
    """The pages and the ends of situations, with times in seconds since 1970.

    Only incidents' events are brought to the driver.

    Parameters
    ----------
    events
        What `watch` gave for a static DataFrame, or one micro-batch of it in `foreachBatch`.
    situations
        Holds the settings, and the open situations from one call to the next.
    streams, step
        How many keys there are, and the seconds between one key's rows.
    """
    kind = events.schema["time"].dataType
    times = [time_conversions(name, kind)[0].alias(name) for name in ("time", "started_time")]
    found = defaultdict(list)
    for row in events.where(events["incident"].isNotNull()).select(*_FIELDS, *times).collect():
        fields, unit = row.asDict(), per_second(np.array([row["time"]]))
        for name in ("time", "started_time"):
            fields[name] = fields[name] and fields[name] / unit
        found[row["stream"]].append(event_of(fields))
    return situations.update(found, streams, step)
