"""Simple ways to page, each giving the rows at which it would."""

import numpy as np
import pandas as pd
from river import drift

from benchmarks.labelled import Page, spans


def _pages(flags):
    return [Page(first) for first, _ in spans(np.asarray(flags))]


def trailing_range(stream):
    """Any channel more than 5% outside its range over the last 2,016 rows."""
    table = pd.DataFrame(stream.rows)
    past = table.shift().rolling(2016, min_periods=32)
    low, high = past.min(), past.max()
    slack = 0.05 * (high - low)
    return _pages(((table < low - slack) | (table > high + slack)).any(axis=1))


def grafana_bands(stream):
    """The adaptive strategy of grafana/promql-anomaly-detection, on each channel."""
    index = pd.to_datetime(np.maximum.accumulate(stream.times), unit="s")
    table = pd.DataFrame(stream.rows, index).where(lambda values: values > 0)
    hour = table.rolling("1h")
    mean, deviation = hour.mean().shift(), hour.std(ddof=0).shift()  # rules lag by a step
    usual_deviation = deviation.where(deviation > 0.5 * mean).rolling("26h").mean()
    reach = np.fmax(2 * usual_deviation.to_numpy(), 0.5 * mean.to_numpy())
    low, high = mean.to_numpy() - reach, mean.to_numpy() + reach
    for hours in (23.5, 167.5):
        then = index.searchsorted(index - pd.Timedelta(hours=hours), "right") - 1
        centre = np.where(then[:, None] >= 0, mean.to_numpy()[then], np.nan)
        reach = 2 * deviation.to_numpy()[then]
        low, high = np.fmin(low, centre - reach), np.fmax(high, centre + reach)
    outside = ((table < low) | (table > high)).astype(float)
    return _pages(outside.rolling("5min").min().any(axis=1))


def adwin(stream):
    flags = np.zeros(len(stream.rows), bool)
    for column in stream.rows.T:
        detector = drift.ADWIN()
        for row, value in enumerate(column.tolist()):
            if value == value:
                detector.update(value)
                flags[row] |= detector.drift_detected
    return _pages(flags)


def blind_timer(stream):
    return list(map(Page, range(300, len(stream.rows), 300)))


PEERS = {
    "trailing range": trailing_range,
    "Grafana's bands": grafana_bands,
    "ADWIN": adwin,
    "blind timer": blind_timer,
}
