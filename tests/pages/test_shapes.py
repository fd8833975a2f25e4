"""A waveform's incident, on the sidecar's page and in a scan's report."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from stream_dre.report.chart import BAND, INCIDENT
from stream_dre.report.html import incident_path
from tests.cli.running import run
from tests.monitor.test_waveforms import wave
from tests.pages import browsing
from tests.pages.browsing import NOW, assert_fits_a_phone, csv, drawn, plot

pytestmark = browsing.MARKS


def sine_then_square():
    times = pd.Index(NOW - np.arange(4000)[::-1] / 1000, name="time")
    return pd.DataFrame({"force": wave("A2500", "B1500")}, times)


def assert_both_shapes_are_drawn(page, figure):
    left, right = plot(page, f"{figure}-usual-1"), plot(page, f"{figure}-new-1")
    usual, new = np.abs(drawn(left, BAND)[1]), np.abs(drawn(right, INCIDENT)[1])
    assert np.mean(usual < 0.5) > 0.15 > 0.01 > np.mean(new < 0.5)
    return left.bounding_box(), right.bounding_box()


def test_its_page_draws_the_new_shape_beside_the_usual_one(sidecar, page):
    sidecar.post("press", csv(sine_then_square()))
    page.goto(incident_path("press", 1))
    expect(page.locator("h1")).to_contain_text("force has changed to a new shape")
    expect(page.locator("#accepts")).to_contain_text("force: waves of the shape")
    assert_both_shapes_are_drawn(page, "close-up")
    assert_fits_a_phone(page)
    page.get_by_role("button", name="This was normal").click()
    expect(page.get_by_role("status")).to_contain_text("Marked as normal")


def test_a_scans_report_does_too(page, tmp_path):
    sine_then_square().to_csv(path := tmp_path / "press.csv")
    run("scan", path, "--rules", "force.kind=waveform", "--report", tmp_path / "report.html")
    page.set_viewport_size(browsing.DESKTOP)
    page.goto((tmp_path / "report.html").as_uri())
    left, right = assert_both_shapes_are_drawn(page, "close-up-1")
    assert left["y"] == right["y"] and left["x"] < right["x"]
