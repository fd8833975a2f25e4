"""Reading a real VictoriaMetrics, whose errors and latest points differ from Prometheus's."""

import time

import numpy as np
import pytest

from stream_dre.readers.prometheus.client import Refused
from stream_dre.readers.prometheus.queries import Query
from tests.prometheus.servers import streams_of, victoria_metrics

pytestmark = [pytest.mark.servers, pytest.mark.xdist_group("victoria-metrics")]


@pytest.fixture(scope="module")
def server(program, tmp_path_factory):
    """It answers for 500 points at most. `clock` is its own time, until ten minutes from now."""
    times = time.time() // 1 + np.arange(-3000, 600)
    scraped = np.delete(times[times % 10 == 0], [100, 101, 102])
    series = {'clock{service.name="cart"}': (times, times), "idle_total": (scraped, 0 * scraped)}
    program, folder = program("victoria-metrics"), tmp_path_factory.mktemp("victoria")
    with victoria_metrics(program, folder, series, "-search.maxPointsPerTimeseries=500") as url:
        yield url, scraped


@pytest.mark.parametrize("query", ["clock", "clock > 0", "sum(clock)"])
def test_windows_shrink_to_its_limit_and_the_latest_points_are_no_copies(server, query):
    before = time.time()
    (rows,) = streams_of(server[0], Query.of(query, "1s", "40m")).values()
    times, values = rows.T
    assert set(np.diff(times)) == {1}
    assert times[0] < time.time() - 2390 and times[-1] > before - 40
    assert values.tolist() == times.tolist()


def test_only_scrapes_that_happened_are_rows(server):
    url, scraped = server
    times = streams_of(url, Query.of("idle_total", "10s", "1h"))["idle_total"][:, 0]
    assert len(times) > 280
    assert times.tolist() == scraped[: len(times)].tolist()


@pytest.mark.parametrize(
    ("query", "words"),
    [("rate(clock", "unexpected token"), (f"{'f' * 300}(clock)", "unknown func")],
)
def test_a_wrong_query_is_refused_with_its_cause(server, query, words):
    with pytest.raises(Refused, match=words):
        streams_of(server[0], Query.of(query, "1m", "1h"))
