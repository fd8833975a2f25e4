"""How pages are matched to tickets, and that they are a real run's."""

import json

import numpy as np
import pandas as pd
import pytest

from stream_dre import Monitor, backtest
from stream_dre.backtest.matching import judge
from stream_dre.backtest.tickets import Ticket, Tickets
from stream_dre.backtest.trial import Page, Pages
from stream_dre.report.words import Clock
from tests.cli.running import bearing, run, scan

HOUR, START = 3600.0, 1.7e9


def ticket(start, end=None, *streams):
    return Ticket(START + HOUR * start, end and START + HOUR * end, streams, "", start)


def stream(name, *hours, step=60.0, **others):
    """Each page is its hour, or that and the hour at which its incident was resolved."""

    def pages(hours):
        return [Page(*(START + HOUR * np.resize(each, 2))) for each in hours]

    at = {"30d": pages(hours)} | {name[1:]: pages(own) for name, own in others.items()}
    return name, Pages(at, START, START + 1000 * HOUR, [START, START + step])


def card_of(tickets, *streams):
    return judge(Tickets(tickets, [], True), streams, "30d", Clock())


@pytest.mark.parametrize(
    ("page", "delay"),
    [
        (99.5, -0.5),
        (98.5, None),
        ((90, 100.5), -10),
        ((70, 100.5), None),
        (104.5, 4.5),
        (105.5, None),
    ],
)
def test_a_page_hits_within_an_hour_of_a_ticket_or_while_its_incident_is_open(page, delay):
    score = card_of([ticket(100, 104)], stream("a", page)).scores["30d"]
    assert score.delays == (delay and HOUR * delay,)
    assert (score.hits, score.misses, score.needless) == ((1, 0, 0) if delay else (0, 1, 1))


def test_further_pages_in_a_ticket_are_not_needless_and_a_slow_stream_gets_three_rows():
    score = card_of([ticket(100)], stream("a", 110, 160, 180, step=24 * HOUR)).scores["30d"]
    assert (score.delays, score.pages, score.needless) == ((10 * HOUR,), 3, 1)


def test_a_ticket_takes_only_the_pages_of_the_streams_that_it_names():
    tickets = [
        ticket(10, None, "DB1"),
        ticket(20, None, "web-*"),
        ticket(30),
        ticket(40, None, "x"),
    ]
    card = card_of(tickets, stream('up{instance="db1:9100"}', 10, 20), stream("web-1", 30))
    assert (card.scores["30d"].delays, card.scores["30d"].needless) == ((0, None, 0), 1)
    assert card.missed == [(tickets[1], ("web-1",), ())]
    assert card.left_out == tickets[3:]
    assert "1 ticket (line 40) named no known stream" in card.notes[0]


def test_names_are_ignored_when_none_is_a_streams():
    card = card_of([ticket(10, None, "Checkout")], stream("cpu", 10))
    assert card.scores["30d"].hits == 1
    assert "No ticket names a known stream" in card.notes[0]


def test_tickets_outside_the_data_are_no_misses():
    card = card_of([ticket(-5), ticket(2000)], stream("a", 10))
    assert (card.tickets, card.missed, card.recommended) == ([], [], None)
    assert "2 tickets (lines -5, 2000) lay outside the data" in str(card)


def test_the_best_interval_is_recommended_and_of_equals_the_nearest():
    tickets = [ticket(10), ticket(20)]
    card = card_of(tickets, stream("a", 10, _1d=[10, 20], _7d=[10, 20], _1h=[10, 20, 50]))
    assert (card.recommended, card.scores["30d"].f1) == ("7d", pytest.approx(2 / 3))
    assert card.missed[0].paged_at == ("1d", "7d", "1h")
    assert card_of(tickets, stream("a", 10, _7d=[20])).recommended == "30d"


def test_each_intervals_pages_are_those_of_a_run_at_it():
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-05-01", periods=20_000, freq="5min", tz="Asia/Tokyo")
    frame = pd.DataFrame({"load": rng.normal(50, 1, len(times))}, times)
    starts = np.arange(5000, 19_000, 700)
    for start, size in zip(starts, np.geomspace(2, 20, len(starts)), strict=True):
        frame.iloc[start : start + 6] += size
    known = pd.DataFrame({"start": times[starts].tz_localize(None)})
    card = backtest.score(frame, known, page_interval="2w")
    assert list(card.scores) == ["1d", "7d", "2w", "30d", "90d", "1y"]
    assert card.scores["1d"].hits > card.scores["1y"].hits
    for interval, score in card.scores.items():
        events = Monitor(page_interval=interval).update_many(frame).events
        pages = [event.time for event in events if event.kind in ("incident", "worsened")]
        hits = zip(card.tickets, score.delays, strict=True)
        assert score.pages == len(pages)
        assert {each.start + delay for each, delay in hits if delay is not None} <= set(pages)


@pytest.fixture
def known(tmp_path):
    """The bearing is hot from 22:40 on the seventh."""
    rows = ["2024-05-07 23:00,north,Hot", "2024-05-09 12:00,north,<b>Noise</b>"]
    (tmp_path / "known.csv").write_text("\n".join(["start,stream,title", *rows]))
    return tmp_path / "known.csv"


def test_files_a_long_table_and_python_agree(tmp_path, known):
    frames = {"north": bearing(), "south": bearing()}
    for name, frame in frames.items():
        frame.to_csv(tmp_path / f"{name}.csv")
    pd.concat(frames, names=["site"]).to_csv(tmp_path / "long.csv")
    files = scan(tmp_path / "north.csv", tmp_path / "south.csv", "--known", known, "--jobs", 2)
    long = scan(tmp_path / "long.csv", "--stream-column", "site", "--known", known)
    result = backtest.score(frames, known).to_dict()
    assert files[-1]["known"] == long[-1]["known"]
    assert files[-1]["known"]["scores"] == json.loads(json.dumps(result["scores"]))
    (score,) = [each for each in result["scores"] if each["page_interval"] == "30d"]
    assert (score["hits"], score["misses"]) == (1, 1)
    assert score["needless"] >= 1 and -1200 <= score["median_delay"] < 0
    assert [miss["start"] for miss in long[-1]["known"]["missed"]] == ["2024-05-09T12:00:00"]


def test_the_text_and_the_report_show_the_miss(tmp_path, known):
    bearing().to_csv(tmp_path / "north.csv")
    report = tmp_path / "r.html"
    status, out, _ = run("scan", tmp_path / "north.csv", "--known", known, "--report", report)
    assert status == 0
    assert "Missed at 30d: 2024-05-09 12:00:00, north: <b>Noise</b>" in out
    page = report.read_text()
    assert "<h3>&lt;b&gt;Noise&lt;/b&gt;</h3>" in page
    assert "Thu 9 May 2024, 00:05:00 to Thu 9 May 2024, 18:00:00" in page


def test_rows_without_times_are_refused(tmp_path, known):
    bearing().to_csv(tmp_path / "north.csv", index=False)
    status, _, err = run("scan", tmp_path / "north.csv", "--known", known)
    assert status == 2 and "the rows have no times" in err
    with pytest.raises(ValueError, match="DatetimeIndex"):
        backtest.score(bearing().reset_index(), known)
