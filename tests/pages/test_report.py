"""The page that `scan --report` writes."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from stream_dre.report.chart import READING
from tests.cli.running import run
from tests.pages import browsing
from tests.pages.browsing import drawn, noise, plot, shown_range

pytestmark = browsing.MARKS

ODD = "<img src=x></script>'"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Of 25 tags, all but the last have two short incidents. That one has one, which goes on."""
    folder, tags = tmp_path_factory.mktemp("report"), []
    for number in range(25):
        frame = noise(1500, **{ODD: 50}).assign(tag=f"tag-{number}")
        if number < 24:
            frame.iloc[800, 0] += 60 + number
            frame.iloc[1200:1210, 0] -= 40
        else:
            frame.iloc[1000:, 0] += 399
        tags.append(frame)
    pd.concat(tags).sort_index(kind="stable").to_csv(folder / "tags.csv")

    wide = noise(2500, **{f"c{number:02}": 50 for number in range(30)})
    wide.iloc[1500:2300, :20] += [25, 24, 23] + [12] * 17
    wide.iloc[1833, 0] = 190
    wide.assign(tag="wide").to_csv(folder / "wide.csv")
    (folder / "empty.csv").touch()
    files = [folder / name for name in ("tags.csv", "wide.csv", "empty.csv")]
    options = "--stream-column", "tag", "--jobs", 1, "--report", folder / "report.html"
    assert run("scan", *files, *options)[0] == 2
    return (folder / "report.html").as_uri()


def test_it_opens_with_every_incident_worst_first_and_sorts_them(report, page):
    page.goto(report)
    rows = page.locator("#incidents tbody tr")
    total = int(re.search(r"(\d+) incidents", page.locator("main > p").first.text_content())[1])
    assert rows.count() == total > 40
    expect(rows.first).to_contain_text(re.compile(r"tag-24 .* rose to 4\d\d.*Still open", re.S))
    expect(page.locator("section h2").first).to_have_text("tags.csv: tag-24")
    expect(page.locator("main")).to_contain_text("an incident has its severity when it paged")
    spike = rows.filter(has_text="tag-3 ").filter(has_text="rose")
    expect(spike.locator("td").last).to_have_text("1 row")

    def severities():
        return [float(text) for text in rows.locator("td:nth-child(3)").all_text_contents()]

    assert severities()[1:] == sorted(severities()[1:], reverse=True)
    for _ in range(2):
        page.get_by_role("button", name="Severity at worst").click()
    assert severities() == sorted(severities())
    page.get_by_role("button", name="Lasted").click()
    expect(rows.nth(1)).to_contain_text("wide")

    rows.first.get_by_role("link").click()
    expect(page.locator("#incident-1")).to_be_in_viewport()
    panel = plot(page, "close-up-1")
    assert max(drawn(panel, READING)[1]) > 449
    browsing.assert_fits_a_phone(page)
    start, end = shown_range(panel)
    page.locator("#close-up-1").get_by_label("Later").click()
    assert shown_range(panel)[0] == start + (end - start) / 2


def test_it_keeps_peaks_names_every_channel_and_tells_what_was_not_read(report, page):
    page.goto(report)
    expect(page.locator(".notice")).to_have_text(re.compile(r"Not read: .*empty.csv: there are no"))
    article = page.locator("article", has_text="and 17 more")
    named = re.findall(r"c\d\d", article.get_by_text("Its channels:").text_content())
    assert sorted(named) == [f"c{number:02}" for number in range(20)]
    figure = article.locator("figure")
    number = figure.locator("strong").all_text_contents().index("c00") + 1
    assert max(drawn(plot(page, figure.get_attribute("id"), number), READING)[1]) == 190
    expect(page.locator("#close-up-1 strong")).to_have_text(ODD)
    assert page.locator("img").count() == 0


def test_it_says_that_a_model_is_degraded(tmp_path, page):
    frame = noise(700, x=0, lab=0)
    frame.iloc[-150:, 1] += np.random.default_rng(1).normal(0, 25, 150)
    frame.to_csv(tmp_path / "lab.csv")
    run("scan", tmp_path / "lab.csv", "--target", "lab", "--report", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".notice")).to_contain_text("lab.csv: The model of lab is degraded")
