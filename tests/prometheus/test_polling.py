"""The sidecar's poller against a scripted server, and its settings."""

import time

import pytest

from stream_dre.cli import main
from stream_dre.sidecar import Settings, Sidecar
from stream_dre.sidecar.sources.prometheus import connect
from tests.cli.running import settings_of
from tests.prometheus.servers import matrix, scripted
from tests.sidecar.harness import Client, wait_until

STREAM = 'flow{site="north"}'


def test_it_catches_up_from_its_cursor_and_outlasts_refusals_in_silence(tmp_path, caplog):
    clock = {"now": 60 * (time.time() // 60) - 86_400 + 30, "status": 200}

    def answer(form):
        date = {"Date": time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(clock["now"]))}
        body = matrix(form, {"__name__": "flow", "site": "north"})
        return clock["status"], body if clock["status"] == 200 else "no, s3cret", date

    with scripted(answer) as (url, _):

        def start(since):
            source = {"prometheus": url, "prometheus_token": "s3cret", "query": ["flow"]}
            return Sidecar(Settings(port=0, state_dir=tmp_path, since=since, **source))

        with start("25h") as sidecar:
            client = Client(sidecar.url)
            before = wait_until(lambda: client.rows(STREAM))
        # Ten hours pass, which is more than the history now asked for.
        clock.update(now=clock["now"] + 600 * 60, status=401)
        with start("5m") as sidecar:
            client = Client(sidecar.url)
            wait_until(lambda: "check the credentials" in caplog.text)
            assert client.metric("prometheus_connected") == 0
            clock["status"] = 200
            wait_until(
                lambda: client.rows(STREAM) > before and client.metric("prometheus_connected")
            )
            state = client.state(STREAM)
            assert client.metric("samples_total", site="north") == before + 600
            shown = [client.get(path) for path in ("/", "/v1", "/metrics", "/v1/streams")]
    assert (state["gaps"], state["out_of_order"], sum(state["rejected"].values())) == (0, 0, 0)
    assert "s3cret" not in f"{shown} {caplog.text} {sidecar.settings}"


def test_series_that_ended_in_the_history_page_nobody_until_they_return(tmp_path, monkeypatch):
    monkeypatch.setattr("stream_dre.metrics.paging.HISTORY_SECONDS", 0)
    clock = {"now": 60 * (time.time() // 60) - 86_400 + 30}
    ends = {"gone": clock["now"] - 7200, "north": clock["now"] + 600}

    def answer(form):
        date = {"Date": time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(clock["now"]))}
        body = matrix(form, *({"__name__": "flow", "site": site} for site in ends))
        for series, end in zip(body["data"]["result"], ends.values(), strict=True):
            # Each is over its limit from 20 minutes before its end.
            times = [at for at, _ in series["values"] if at <= end]
            series["values"] = [[at, str(at % 7 + 100 * (at > end - 1200))] for at in times]
        return 200, body, date

    def alerting(sidecar, rows):
        client = Client(sidecar.url)
        wait_until(lambda: client.metric("fleet_samples_total") == rows)
        wait_until(lambda: client.metric("incident_severity", site="north"))
        names = "incident_severity", "silent_after_timestamp_seconds"
        return {site: [bool(client.metric(name, site=site)) for name in names] for site in ends}

    with scripted(answer) as (url, _):
        source = {"prometheus": url, "query": ["flow"], "rules": {"flow": {"high": 50}}}
        settings = Settings(port=0, state_dir=tmp_path, since="28h", **source)
        with Sidecar(settings) as sidecar:
            client = Client(sidecar.url)
            wait_until(lambda: client.metric("incident_open", site="gone"))
            rows = client.metric("fleet_samples_total")
            assert alerting(sidecar, rows) == {"gone": [False, False], "north": [True, True]}
        # A series that ends while the sidecar is down was live, so it still alerts.
        clock["now"] += 3600
        with Sidecar(settings) as sidecar:
            assert alerting(sidecar, rows + 10) == {"gone": [False, False], "north": [True, True]}
        with Sidecar(settings.model_copy(update={"expire_after": 0.2})) as sidecar:
            client = Client(sidecar.url)
            wait_until(lambda: client.metric("expired_streams_total") == 1)
            assert client.metric("incident_open", site="north")
        ends["gone"] = clock["now"] = clock["now"] + 60
        with Sidecar(settings) as sidecar:
            assert alerting(sidecar, rows + 11) == {"gone": [True, True], "north": [True, True]}


def test_a_query_flag_is_kept_whole_and_replaces_the_files(tmp_path):
    path = tmp_path / "c.toml"
    path.write_text(
        'prometheus = "http://127.0.0.1:1"\nstep = 30\n[[queries]]\nquery = "a"\nstep = "5m"'
    )

    def queries(*flags):
        settings = settings_of("--config", str(path), *flags)
        return [(query.query, query.step) for query in connect(settings)[1]]

    assert queries() == [("a", 300)]
    assert queries("--query", 'b{x="1",y="2"}', "--query", "c") == [
        ('b{x="1",y="2"}', 30),
        ("c", 30),
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"queries": []}, "need each other"),
        ({"queries": {"query": "a"}}, r"heading \[\[queries"),
        ({"queries": [{"qeury": "a"}]}, "did you mean 'query'"),
        ({"queries": [{"name": "a"}]}, "lacks its expression"),
        ({"queries": [{"query": "a", "group_by": "job"}]}, "group_by must be a list"),
    ],
)
def test_bad_settings_are_named(settings, words):
    with pytest.raises(ValueError, match=words):
        Settings(prometheus="http://127.0.0.1:1", **settings)


def test_headers_come_from_flags_or_a_variables_lines_and_stay_secret(monkeypatch):
    flags = "--prometheus-header", "A: s3cret, too", "--prometheus-header", "B: 2"
    settings = settings_of(*flags)
    assert settings.prometheus_header == ["A: s3cret, too", "B: 2"]
    with pytest.raises(ValueError, match="must be a list") as caught:
        Settings(prometheus_header="A: s3cret")
    assert "s3cret" not in f"{settings} {caught.value}"
    monkeypatch.setenv("STREAM_DRE_PROMETHEUS_HEADER", "X-Scope-OrgID: shop\nB: 2")
    with scripted(lambda form: matrix(form, {"__name__": "flow"})) as (url, requests):
        assert main(["scan", "--prometheus", url, "--query", "flow", "--since", "1h"]) == 0
    assert {(r["headers"]["X-Scope-OrgID"], r["headers"]["B"]) for r in requests} == {("shop", "2")}


def test_scan_takes_a_token_from_the_environment_and_refuses_its_flags_for_files(
    monkeypatch, capsys
):
    monkeypatch.setenv("STREAM_DRE_PROMETHEUS_TOKEN", "s3cret")
    with scripted(lambda form: matrix(form, {"__name__": "flow"})) as (url, requests):
        assert main(["scan", "--prometheus", url, "--query", "flow", "--since", "1h"]) == 0
    assert requests[0]["headers"]["Authorization"] == "Bearer s3cret"
    assert main(["scan", "pump.csv", "--since", "1d"]) == 2
    assert "--since is for Prometheus" in capsys.readouterr().err
