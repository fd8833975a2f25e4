"""`scan` and `serve` on a real Prometheus, with backfilled history and a node exporter."""

import json
import time
from urllib.request import urlopen

import numpy as np
import pytest

from stream_dre.cli import main
from stream_dre.readers.prometheus.queries import Query
from tests.grafana.files import FOLDER
from tests.prometheus.servers import backfill, job, node_exporter, prometheus, streams_of
from tests.sidecar.harness import Served, free_port, wait_until

pytestmark = [pytest.mark.servers, pytest.mark.xdist_group("prometheus")]

STEP, POINTS, FAULT = 30, 12_000, slice(11_500, 11_560)
LOAD = 'node_load1{instance="a:9100",job="node"}'
BYTES = 'node_network_receive_bytes_total{device="eth0",instance="a:9100",job="node"}'


@pytest.fixture(scope="module")
def past(program, tmp_path_factory):
    """A server whose history is longer than one answer may be, and that history's times."""
    folder, rng = tmp_path_factory.mktemp("past"), np.random.default_rng(0)
    times = STEP * (time.time() // STEP - 20 - np.arange(POINTS)[::-1])
    load, rises = rng.normal(2, 0.1, POINTS), rng.normal(3000, 100, POINTS).round()
    load[FAULT] += 6
    rises[FAULT] *= 5
    totals = rises.cumsum()
    totals[9000:] -= totals[8999]  # a reboot
    ratios = np.where(np.arange(POINTS) % 100, 0.5, np.nan)
    ratios[1] = np.inf
    scraped = np.delete(times, [100, 101, 102, 103])
    series = {
        LOAD: (times, load),
        BYTES: (times, totals),
        'node_load1{instance="gone:9100",job="node"}': (times[:500], load[:500]),
        'hit_ratio{path="a \\"b\\", {c}"}': (times, ratios),
        "ticks_total": (scraped, scraped - times[0]),
        "idle_total": (scraped, 0 * scraped),
    }
    backfill(program("promtool"), folder, series)
    with prometheus(program("prometheus"), folder, "--query.max-samples=30000") as address:
        yield f"http://{address}", times


def scan(capsys, *arguments):
    status = main(["scan", "--json", "--jobs", "1", *map(str, arguments)])
    out, err = capsys.readouterr()
    assert status == 0, err
    *events, summary = map(json.loads, out.splitlines())
    return [event for event in events if event["event"] == "incident"], summary


def test_every_point_is_read_once_past_the_limits_on_points_and_samples(past):
    url, times = past
    streams = streams_of(url, Query.of('{__name__=~"node_.+|hit_ratio"}', "30s", "5d"))
    assert len(streams) == 4
    assert streams[LOAD][:, 0].tolist() == times.tolist()
    assert len(streams['node_load1{instance="gone:9100",job="node"}']) == 500
    ratios = streams['hit_ratio{path="a \\"b\\", {c}"}'][:POINTS, 1]
    assert np.isnan(ratios).sum() == POINTS // 100 + 1


def test_missed_scrapes_do_not_stop_a_counter(past):
    streams = streams_of(past[0], Query.of('{__name__=~"(ticks|idle)_total"}', "30s", "5d"))
    times, totals = streams["ticks_total"].T
    assert set(np.diff(totals) / np.diff(times)) == {1}
    assert streams["idle_total"][:, 0].tolist() == times.tolist()


def test_scan_pages_for_the_fault_in_a_gauge_and_in_a_counter_that_was_reset(past, capsys):
    url, times = past
    query = '{__name__=~"node_.+", instance="a:9100"}'
    flags = "--prometheus", url, "--query", query, "--since", "5d", "--step", "30s"
    incidents, summary = scan(capsys, *flags)
    assert sorted(event["stream"] for event in incidents) == [LOAD, BYTES]
    assert all(0 <= event["row"] - FAULT.start < 10 for event in incidents)
    rate = next(e for e in incidents if e["stream"] == BYTES)["readings"]
    assert rate["node_network_receive_bytes_total"]["expected"] == pytest.approx(100, rel=0.1)
    assert (summary["streams"], summary["rejected"]) == (2, 0)


def test_queries_in_a_file_are_grouped_into_one_stream_and_one_page(past, capsys, tmp_path):
    (tmp_path / "c.toml").write_text(
        f"""prometheus = "{past[0]}"
        step = "30s"
        since = "2d"
        group_by = ["job", "instance"]
        [[queries]]
        query = 'node_load1{{instance="a:9100"}}'
        [[queries]]
        query = "sum by (job, instance) (irate(node_network_receive_bytes_total[1m]))"
        name = "traffic"
        """
    )
    (incident,), summary = scan(capsys, "--config", tmp_path / "c.toml")
    assert incident["stream"] == '{instance="a:9100",job="node"}'
    assert sorted(incident["channels"]) == sorted(summary["channels"]) == ["node_load1", "traffic"]


def test_a_wrong_query_stops_scan_and_serve_with_its_cause(past, capsys):
    flags = ["--prometheus", past[0].replace("//", "//me:s3cret@"), "--query", "rate(node_load1"]
    assert main(["scan", *flags]) == 2
    with Served(*flags) as served:
        assert served.wait() == 2
    for text in capsys.readouterr().err, "".join(served.log):
        assert "parse error" in text
        assert "s3cret" not in text


def test_serve_goes_on_from_a_scan_with_no_copy_and_old_incidents_page_nobody(
    past, capsys, tmp_path
):
    flags = "--prometheus", past[0], "--query", LOAD, "--step", "30s", "--state-dir", tmp_path
    _, summary = scan(capsys, *flags, "--since", "1d")
    with Served(*flags, "--since", "2d") as served:
        wait_until(lambda: served.metric("prometheus_lag_seconds") == 0)
        assert served.rows(LOAD) == summary["rows"]
        assert served.metric("incidents_total") == 1
        assert not served.metric("incident_open")


def test_a_node_exporters_fault_fires_the_alert_after_a_crash_and_an_outage(program, tmp_path):
    def publish(value):
        (tmp_path / "next").write_text(f'bearing_celsius{{team="pumps"}} {value}\n')
        (tmp_path / "next").replace(tmp_path / "pump.prom")

    def firing():
        with urlopen(f"http://{address}/api/v1/alerts") as answer:
            alerts = json.load(answer)["data"]["alerts"]
        return [
            a
            for a in alerts
            if (a["labels"]["alertname"], a["state"]) == ("StreamDreIncident", "firing")
        ]

    publish(60)
    address, port = f"127.0.0.1:{free_port()}", free_port()
    with node_exporter(program("prometheus-node-exporter"), tmp_path) as host:
        bearing = f'bearing_celsius{{instance="{host}",job="node",team="pumps"}}'
        # Prometheus takes no live sample that is older than the end of a block.
        times = time.time() // 1 - np.arange(2000)[::-1] - 1
        values = np.random.default_rng(0).normal(60, 0.5, 2000).round()
        backfill(program("promtool"), tmp_path, {bearing: (times, values)})
        settings = {
            "scrape_configs": [job("node", host), job("stream-dre", f"127.0.0.1:{port}")],
            "rule_files": [str(FOLDER / "prometheus-rules.yml")],
        }
        flags = [
            *("--prometheus", f"http://{address}", "--step", "1s", "--since", "1h"),
            *("--query", "bearing_celsius", "--port", port, "--state-dir", tmp_path / "state"),
        ]
        with Served(*flags) as served:
            served.wait_for_log("cannot reach")
            assert served.metric("prometheus_connected") == 0
            with prometheus(program("prometheus"), tmp_path, address=address, **settings):
                wait_until(lambda: served.rows(bearing) > 2002)
                served.kill()
                with Served(*flags) as again:
                    wait_until(lambda: again.metric("prometheus_lag_seconds") == 0)
                    assert not firing()
                    publish(95)
                    (alert,) = wait_until(firing)
                    (page,) = [e for e in again.events() if e["event"] == "incident"]
                (held,) = streams_of(
                    f"http://{address}", Query.of("bearing_celsius", "1s", "1h")
                ).values()
    labels = {"stream": bearing, "instance": host, "job": "node", "team": "pumps"}
    assert labels.items() <= alert["labels"].items()
    assert "95" in json.dumps(alert["annotations"])
    # A row lost or read twice would have moved the fault's number.
    assert page["started_row"] == np.argmax(held[:, 1] == 95)
