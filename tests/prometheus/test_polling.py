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


def test_scan_takes_a_token_from_the_environment_and_refuses_its_flags_for_files(
    monkeypatch, capsys
):
    monkeypatch.setenv("STREAM_DRE_PROMETHEUS_TOKEN", "s3cret")
    with scripted(lambda form: matrix(form, {"__name__": "flow"})) as (url, requests):
        assert main(["scan", "--prometheus", url, "--query", "flow", "--since", "1h"]) == 0
    assert requests[0]["headers"]["Authorization"] == "Bearer s3cret"
    assert main(["scan", "pump.csv", "--since", "1d"]) == 2
    assert "--since is for Prometheus" in capsys.readouterr().err
