"""A backtest of DataFrames."""

import os
from collections.abc import Mapping
from typing import Any

from stream_dre._times import time_index, zone_name
from stream_dre.backtest.matching import judge
from stream_dre.backtest.scorecard import Scorecard
from stream_dre.backtest.tickets import parse_tickets, read_tickets
from stream_dre.backtest.trial import Trial, intervals_with
from stream_dre.monitor import Monitor
from stream_dre.readers import ReadOptions
from stream_dre.report.words import Clock


def score(data: Any, known: Any, *, date_order: str | None = None, **settings: Any) -> Scorecard:
    """Watch past data at each `page_interval`, and compare the pages with known incidents.

    Parameters
    ----------
    data
        A DataFrame or Series with a DatetimeIndex, or a mapping from streams' names to such.
    known
        The path of a CSV file of tickets, as `scan --known` takes it, or a DataFrame like it.
        Times without a zone are on the first index's clock, or in `timezone` if it has a zone.
    date_order
        "dmy" or "mdy", for tickets whose dates could be read either way.
    settings
        Parameters of `Monitor`.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> times = pd.date_range("2027-01-04", periods=3000, freq="5min")
    >>> bearing = pd.Series(np.random.default_rng(0).normal(60, 0.5, 3000), times)
    >>> bearing["2027-01-12 03:00":"2027-01-12 06:00"] += 35
    >>> card = score(bearing, pd.DataFrame({"start": ["2027-01-12 03:20", "2027-01-13 12:00"]}))
    >>> card.scores["30d"].hits, [miss.ticket.line for miss in card.missed]
    (1, [3])
    """
    frames = dict(data) if isinstance(data, Mapping) else {"default": data}
    if not frames or any(time_index(frame) is None for frame in frames.values()):
        raise ValueError(
            "data must be a DataFrame with a DatetimeIndex, or a mapping of names to such"
        )
    index = next(iter(frames.values())).index
    # A monitor takes an index without a zone as UTC, so tickets beside it must be read alike.
    timezone = index.tz and (settings.get("timezone") or zone_name(index))
    options = ReadOptions(date_order=date_order, timezone=timezone)
    if isinstance(known, str | os.PathLike):
        tickets = read_tickets(known, options)
    elif hasattr(known, "to_csv"):
        tickets = parse_tickets(known.to_csv(index=False), options)
    else:
        raise ValueError(f"known must be a path or a DataFrame, not a {type(known).__name__}")
    interval, streams = Monitor(**settings).page_interval, []
    for name, frame in frames.items():
        trial = Trial(Monitor(**settings), intervals_with(interval))
        trial.update_many(frame.to_frame() if frame.ndim == 1 else frame)
        streams.append((str(name), trial.pages))
    return judge(tickets, streams, interval, Clock(timezone, index.tz is not None))
