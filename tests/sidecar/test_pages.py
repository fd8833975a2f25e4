"""The sidecar's pages, over HTTP and in a real browser."""

import base64
import re
import time
from html import unescape

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from stream_dre.report.html import incident_path, stream_path
from stream_dre.sidecar import Settings, Sidecar
from tests.cli.running import bearing
from tests.sidecar.harness import Client

pytestmark = [pytest.mark.servers, pytest.mark.xdist_group("pages")]

NOW = time.time()
TOKEN = "a-long-secret-token"
ODD_NAME = """<img src=x onerror="alert('&')">/../#?%41"""
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


def rows(start=0, stop=2050):
    """Rows of which the hot bearing's, from 2000 to 2099, are about the present."""
    frame = bearing()[start:stop].rename(columns={"bearing": "<b>bearing"})
    frame.index = NOW + 300.0 * (np.arange(start, stop) - 2050)
    return frame.to_csv(index_label="time").encode()


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program("chromium"), args=OFFLINE)


@pytest.fixture
def sidecar():
    with Sidecar(Settings(port=0, token=TOKEN)) as running:
        yield running


@pytest.fixture
def page(browser, sidecar):
    """A phone's browser. Its pages may log no error, and load nothing from elsewhere."""
    context = browser.new_context(
        viewport={"width": 360, "height": 740},
        base_url=sidecar.url,
        http_credentials={"username": "anyone", "password": TOKEN},
    )
    faults = []
    context.on("request", lambda each: each.url.startswith(sidecar.url) or faults.append(each.url))
    context.on("weberror", faults.append)
    context.on("console", lambda each: "Policy" in each.text and faults.append(each.text))
    opened = context.new_page()
    opened.clock.install()
    yield opened
    context.close()
    assert not faults


def press(page, name):
    """Reach a control by the keyboard alone, and press it."""
    for _ in range(30):
        page.keyboard.press("Tab")
        if name in page.evaluate(
            "document.activeElement.matches('a, button') ? document.activeElement.textContent : ''"
        ):
            with page.expect_navigation():
                page.keyboard.press("Enter")
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            return
    pytest.fail(f"the keyboard does not reach {name!r}")


def test_a_page_is_answered_by_keyboard_on_a_phone(sidecar, page):
    sidecar.post(ODD_NAME, rows())
    page.goto("/")
    press(page, "<b>bearing rose to")
    expect(page.locator(".lead")).to_contain_text(f"Still open {ODD_NAME}")
    assert page.locator("img, b").count() == 0
    line, band = (page.locator(f"path.{kind}").first.bounding_box() for kind in ("line", "band"))
    assert line["width"] > 250 and line["y"] + 50 < band["y"]

    press(page, "This was real")
    expect(page.locator("main")).to_contain_text("Marked as real")
    press(page, "This was normal")
    expect(page.locator(".lead")).to_contain_text("Accepted")
    press(page, "Start maintenance")
    expect(page.locator("main")).to_contain_text("The stream is in maintenance")
    press(page, "End maintenance")
    press(page, ODD_NAME)
    expect(page.locator(".lead")).to_have_text("Normal")
    press(page, "flow")
    expect(page.locator("path.line")).to_have_count(1)


def test_a_broken_limit_is_changed_rather_than_called_normal(sidecar, page):
    client, channel = Client(sidecar.url, TOKEN), "<b>bearing"
    sidecar.post("pump", rows(stop=2000))
    client.send("PATCH", "/v1/streams/pump", {"rules": {channel: {"low": 0, "high": 90}}})
    sidecar.post("pump", rows(2000, 2030))
    page.goto(incident_path("pump", 1))
    expect(page.locator("h1")).to_contain_text("above its limit of 90")
    expect(page.get_by_text("This was normal")).to_have_count(0)

    page.get_by_label(f"The high limit of {channel}").fill("110.5")
    page.get_by_role("heading", level=1).click()
    page.clock.fast_forward(60_000)  # a refresh keeps what was typed
    press(page, "Change the limit")
    rules = client.get("/v1/settings/pump")["settings"]["rules"]
    assert rules == {channel: {"low": 0, "high": 110.5}}
    sidecar.post("pump", rows(2030, 2050))
    page.reload()
    press(page, "This was normal")
    sidecar.post("pump", rows(2050, 2100))
    assert client.get("/v1/incidents")["open"] == []


def test_a_page_refreshes_in_place_and_says_when_it_cannot(sidecar, page):
    page.goto("/")
    expect(page.locator("pre").first).to_contain_text(f"curl {sidecar.url}/v1/streams/pump -H")
    sidecar.post("pump", rows())
    page.clock.fast_forward(5000)
    expect(page.locator("h1")).to_have_text("1 open incident")

    page.goto(incident_path("pump", 1))
    page.select_option("#duration", "4h")
    page.focus("#real")
    sidecar.post("pump", rows(2050, 2051).replace(b",9", b",19", 1))
    page.clock.fast_forward(5000)
    expect(page.locator("dd").first).to_contain_text(re.compile(r"19\d"))
    expect(page.locator("#duration")).to_have_value("4h")
    sidecar.post("pump", rows(2051, 2300))
    page.clock.fast_forward(5000)
    expect(page.locator(".lead")).to_contain_text("Recovered")
    expect(page.locator("#real")).to_be_focused()

    page.context.set_offline(True)
    page.clock.fast_forward(5000)
    expect(page.locator("#stale")).to_contain_text("The sidecar does not answer")


def test_pages_need_the_token_and_another_site_cannot_press_their_buttons(sidecar):
    sidecar.post("pump", rows())
    client, allowed = Client(sidecar.url), {"Authorization": f"Bearer {TOKEN}"}
    for path in ("", "streams", stream_path("pump"), incident_path("pump", 1)):
        assert [client.request("GET", f"/{path}", None, h)[0] for h in ({}, allowed)] == [401, 200]

    def post(body="stream=pump&number=1&action=normal", **headers):
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return client.request("POST", "/act", body, form | headers)[0]

    basic = {"Authorization": "Basic " + base64.b64encode(f"x:{TOKEN}".encode()).decode()}
    assert (post(), post(**basic, Origin="http://localhost:1")) == (401, 403)
    assert post("stream=pump&action=maintain&for=never", **allowed) == 400
    assert post("stream=oven&number=1&action=real", **allowed) == 404
    assert "Still open" in client.request("GET", "/", None, allowed)[1]
    assert post(**basic, Origin=sidecar.url) == 303


def test_an_incidents_picture_outlives_a_restart(tmp_path):
    def lines(sidecar):
        return re.findall(r' d="(M[^"]+)"', Client(sidecar.url).get("/" + incident_path("pump", 1)))

    with Sidecar(Settings(port=0, state_dir=tmp_path)) as sidecar:
        sidecar.post("pump", rows(stop=3000))
        before = lines(sidecar)
    with Sidecar(Settings(port=0, state_dir=tmp_path)) as sidecar:
        assert lines(sidecar) == before and len(before) == 2


def test_streams_are_searched_and_paged_with_those_in_trouble_first():
    with Sidecar(Settings(port=0, stream_column="unit")) as sidecar:
        client = Client(sidecar.url)
        client.post(None, [{"unit": f"Oven {n:03}", "heat": 1.5} for n in range(120)])
        client.post("pump", rows())

        def names(query):
            return [
                unescape(name)
                for name in re.findall(
                    r'href="stream\?[^>]*>([^<]*)', client.get(f"/streams?{query}")
                )
            ]

        assert names("") + names("start=100") == ["pump", *(f"Oven {n:03}" for n in range(120))]
        assert names("q=119+oven") == ["Oven 119"]
        assert "Oven 001" in client.get("/" + stream_path("Oven 001"))
        for path, status in (("incident?stream=pump&number=9", 404), ("streams?start=x", 400)):
            assert client.request("GET", f"/{path}")[0] == status
