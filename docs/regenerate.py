"""Rewrite the output that the manual shows, and redraw its pictures: `make docs-output`.

It needs the `test` extra, and chromium on the PATH.
"""

import contextlib
import os
import shutil
import tempfile
import time
from pathlib import Path

import pandas as pd
import requests
from playwright.sync_api import sync_playwright

from docs.outputs import PAGES, with_fresh_output
from stream_dre import Monitor
from stream_dre.cli.demo import water_flow_file
from stream_dre.sidecar import Settings, Sidecar

FOLDER = Path(__file__).parent / "images"
# The rows around the first of the drops that the data's makers know of, and one within it.
FIRST, DURING, LAST = 40, 104, 200
LINES_OF_FLEET = 6437  # that the walk sends to the sidecar
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


def draw_incident(flow):
    monitor = Monitor(timezone="Europe/Rome")
    monitor.units["flow"] = "l/s"
    monitor.update_many(flow[:FIRST])
    report = monitor.update_many(flow[FIRST:LAST])
    (incident,) = report.incidents
    report.plot("incident.png", incident.summary)


def photograph(sidecar, name, height):
    """Photograph the web page that the first open item on the sidecar's home page links to."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1000, "height": height})
        page.goto(sidecar.url)
        page.click("li.open a")
        page.wait_for_selector(".plot .xtick")
        page.screenshot(path=name)


def photograph_incident(flow):
    """The rows are moved in time, so that the drop is going on."""
    flow = flow[:DURING]
    seconds = (flow.index - flow.index[-1]).total_seconds() + int(time.time())
    body = flow.map("{} l/s".format).set_index(seconds).to_csv(index_label="time")
    with Sidecar(Settings(port=0, events=os.devnull)) as sidecar:
        sidecar.post("water-main", body.encode())
        photograph(sidecar, "incident-page.png", height=820)


def photograph_situation():
    """It follows the fleet's walk, whose code has written the two files."""
    body = b"".join(Path("fleet.csv").read_bytes().splitlines(keepends=True)[:LINES_OF_FLEET])
    settings = Settings(port=0, events=os.devnull, stream_column="host", calls="calls.csv")
    with Sidecar(settings) as sidecar:
        requests.post(f"{sidecar.url}/v1/streams", body).raise_for_status()
        photograph(sidecar, "situation-page.png", height=1360)


def keep_shown_pictures():
    """Copy those that a page shows from the working folder."""
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    for picture in Path().glob("*.png"):
        if f"images/{picture.name})" in manual:
            shutil.copy(picture, FOLDER)


if __name__ == "__main__":
    frame = pd.read_csv(water_flow_file(), header=0, names=["time", "flow"], index_col="time")
    frame.index = pd.to_datetime(frame.index, utc=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for page in PAGES:
            page.write_text(with_fresh_output(page), "utf-8")
        draw_incident(frame)
        photograph_incident(frame)
        photograph_situation()
        keep_shown_pictures()
