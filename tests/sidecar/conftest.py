import contextlib
import os

import pytest

from stream_dre.sidecar import Settings, Sidecar
from tests.sidecar.harness import Broker, Client


@pytest.fixture(scope="session")
def serve():
    """`with serve(**settings) as client` runs a sidecar in this process."""

    @contextlib.contextmanager
    def running(**settings):
        with Sidecar(Settings(**{"port": 0, "events": os.devnull, **settings})) as sidecar:
            yield Client(sidecar.url, settings.get("token"))

    return running


@pytest.fixture
def client(serve):
    with serve() as running:
        yield running


@pytest.fixture
def broker(program, tmp_path):
    with Broker(program("mosquitto"), tmp_path) as running:
        yield running


@pytest.fixture(autouse=True)
def every_notice(monkeypatch):
    """A test must not find its warning withheld because an earlier one gave the same."""
    monkeypatch.setattr("stream_dre.sidecar.notices._last", {})
