import re

import pytest

from stream_dre.sidecar import Settings, Sidecar
from tests.cli.running import run
from tests.sidecar.harness import Client


def test_the_demo_finds_the_long_drop_and_draws_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, _ = run("demo")
    assert status == 0 and "1,268 rows" in out
    assert any(865 <= int(row) <= 890 for row in re.findall(r"paged at row (\d+)", out))
    assert "CHANGE" not in out and "outlier at" not in out
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.servers
def test_the_demo_feeds_a_running_sidecar(monkeypatch):
    streams = {"simulated-pump": {"target": "target"}}
    with Sidecar(Settings(port=0, token="a-long-secret-token", streams=streams)) as sidecar:
        status, _, err = run("demo", "--serve", sidecar.url, "--seconds", 0)
        assert status == 2 and "STREAM_DRE_TOKEN" in err

        monkeypatch.setenv("STREAM_DRE_TOKEN", "a-long-secret-token")
        monkeypatch.setenv("STREAM_DRE_PORT", sidecar.url.rpartition(":")[2])
        assert run("demo", "--serve", "--rate", 2000, "--seconds", 0.2)[0] == 0
        headers = {"Authorization": "Bearer a-long-secret-token"}
        _, pump = Client(sidecar.url).request("GET", "/v1/streams/simulated-pump", None, headers)
    assert pump["incidents"] >= 1 and pump["model"]["labels"] > 300 and not pump["rejected"]


@pytest.mark.servers
def test_the_demo_starts_a_sidecar_if_none_runs_and_soon_has_an_incident(monkeypatch):
    monkeypatch.setenv("STREAM_DRE_PORT", "0")
    status, out, err = run("demo", "--serve", "--rate", 50, "--seconds", 1.5)
    assert status == 0 and "Open http://127.0.0.1:" in err
    assert '"water-main"' in out and "vibration rose to" in out
