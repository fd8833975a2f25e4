"""Which incidents are exported for the alert, and for how long."""

import numpy as np
import pytest

from stream_dre import Monitor, checkpoint
from stream_dre.metrics import Collector
from tests.metrics.scraping import scrape

DAY = 86_400


class Pump:
    """A stream whose rows are a tenth of a second apart, and arrive `lag` seconds late."""

    def __init__(self, clock, lag=0.0):
        self._clock, self._lag, self._rng = clock, lag, np.random.default_rng(0)
        self.monitor = Monitor()
        self.send(2000)

    def send(self, rows, bearing=0.0, flow=0.0):
        self._clock[0] += rows / 10
        times = self._clock[0] - (self._lag or 0) + np.arange(-rows, 0) / 10
        values = self._rng.normal((bearing, flow), size=(rows, 2))
        self.monitor.update_many(values, ("bearing", "flow"), None if self._lag is None else times)


def alerting(collector):
    """Whether each exported incident alerts, by its labels."""
    return {key[1:]: value > 0 for key, value in scrape(collector).items() if "severity" in key[0]}


@pytest.mark.parametrize("lag", [0.0, None])
def test_an_incident_keeps_its_labels_until_a_zero_ends_it(clock, lag):
    pump = Pump(clock, lag)
    streams = {"pump": pump.monitor}
    collector = Collector(streams, max_streams=0, link=lambda name, number: f"/{name}/{number}")
    assert alerting(collector) == {}
    pump.send(30, bearing=50)
    (first,) = alerting(collector)
    assert first == ("pump", "bearing", "1", pump.monitor.tally.alerts[0].summary, "/pump/1", "")

    pump.send(1000, bearing=90)
    streams["pump"] = pump.monitor = checkpoint.loads(checkpoint.dumps(pump.monitor))
    assert alerting(collector) == {first: True}
    assert scrape(collector)["incident_open", "pump"] == 1
    pump.send(1000, bearing=90, flow=-60)
    assert list(alerting(collector).values()) == [True, True]

    pump.send(1000)
    assert list(alerting(collector).values()) == [False, False]
    clock[0] += 3600
    assert alerting(collector) == {}


def test_an_incident_that_worsens_raises_a_second_alert_and_both_end_with_it(clock):
    pump = Pump(clock)
    collector = Collector({"pump": pump.monitor})
    pump.send(300, bearing=15)
    pump.send(1000, bearing=200)
    first, second = alerting(collector).items()
    assert (first[0][-1], first[1], second[0][-1], second[1]) == ("", True, "1", True)
    assert second[0][3].startswith(("bearing rose to 19", "bearing rose to 20"))
    pump.send(1000)
    assert list(alerting(collector).values()) == [False, False]


def test_a_short_incident_between_two_scrapes_alerts_for_a_minute(clock):
    pump = Pump(clock)
    pump.send(30, bearing=50)
    pump.send(300)
    collector = Collector(pump.monitor)
    assert not pump.monitor.open_incidents and list(alerting(collector).values()) == [True]
    clock[0] += 31
    assert list(alerting(collector).values()) == [False]


def test_history_alerts_only_for_an_incident_that_it_leaves_open(clock):
    monitor, rng = Monitor(), np.random.default_rng(0)
    collector = Collector(monitor)
    values = rng.normal(size=4000) + 50 * np.isin(np.arange(4000) // 100, (20, 21, 22, 39))
    times = clock[0] - 9 * DAY + 60 * np.arange(4000)
    for part in np.split(np.arange(4000), 80):
        clock[0] += 10
        monitor.update_many(values[part], times=times[part])
        assert not any(alerting(collector).values())
    clock[0] += 20
    assert [labels[2] for labels, alerts in alerting(collector).items() if alerts] == ["2"]
    assert not any(alerting(Collector(monitor, catching_up=lambda name: True)).values())


def test_a_sensor_with_a_wrong_clock_alerts_too(clock):
    pump = Pump(clock, lag=5 * 3600)
    for _ in range(30):
        pump.send(10, bearing=50)
    assert list(alerting(Collector(pump.monitor)).values()) == [True]


@pytest.mark.parametrize("successors", [{}, {"pump": Monitor()}], ids=["deleted", "relearnt"])
def test_the_alert_of_a_stream_that_is_dropped_ends(clock, successors):
    pump = Pump(clock)
    pump.send(30, bearing=50)
    streams = {"pump": pump.monitor}
    collector = Collector(lambda: streams)
    (labels,) = alerting(collector)
    streams = successors
    assert alerting(collector) == {labels: False}
    clock[0] += 3600
    assert alerting(collector) == {}
