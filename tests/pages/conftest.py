import os

import pytest
from playwright.sync_api import expect, sync_playwright

from stream_dre.sidecar import Settings, Sidecar
from tests.pages.browsing import BASIC, PHONE, TOKEN
from tests.sidecar.harness import Client

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
# The policy refuses one style sheet, Plotly's for maps, and must refuse nothing else.
REPORT_REFUSALS = """addEventListener("securitypolicyviolation", ({effectiveDirective}) => {
    if (effectiveDirective !== "style-src-elem" || window.hasRefused) throw effectiveDirective;
    window.hasRefused = true;
})"""


@pytest.fixture(scope="package")
def browser(program):
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program("chromium"), args=OFFLINE)


@pytest.fixture(scope="package")
def sidecar(tmp_path_factory):
    """Tests share it, so each names its own streams."""
    streams = {"model*": {"target": "lab"}, "berlin*": {"timezone": "Europe/Berlin"}}
    streams["scored*"] = {"target": "y", "prediction": "p"}
    streams["disk*"] = {"rules": {"used": {"high": 100}}}
    streams["press*"] = {"rules": {"force": {"kind": "waveform"}}}
    folder = tmp_path_factory.mktemp("state")
    settings = Settings(port=0, token=TOKEN, events=os.devnull, state_dir=folder, streams=streams)
    with Sidecar(settings) as running:
        yield running


@pytest.fixture
def client(sidecar):
    return Client(sidecar.url, TOKEN)


@pytest.fixture(scope="package")
def tab(browser, sidecar):
    """One for all tests, so that it compiles Plotly once. Its own time zone must not matter."""
    # Playwright's own credentials would turn the cache off.
    headers = {"Authorization": BASIC}
    tab = browser.new_page(
        base_url=sidecar.url, extra_http_headers=headers, timezone_id="Asia/Tokyo"
    )
    tab.add_init_script(REPORT_REFUSALS)
    tab.clock.install()
    expect.set_options(timeout=30_000)
    faults, own = [], ("http://127.0.0.1:", "file:")
    tab.on("request", lambda each: each.url.startswith(own) or faults.append(each.url))
    tab.on("pageerror", lambda error: faults.append(error))
    return tab, faults


@pytest.fixture
def page(tab):
    """A page of a phone's size. It may raise no error, and load nothing from elsewhere."""
    opened, faults = tab
    faults.clear()
    opened.set_viewport_size(PHONE)
    yield opened
    assert not faults
