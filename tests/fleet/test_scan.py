import pytest

from stream_dre.fleet import Peers
from tests.cli.running import of_kind, run, scan
from tests.fleet.hosts import START, STEP, as_csv, healthy, outage, with_odd_member

WEB = [f"web-{number}" for number in range(5)]


@pytest.fixture
def scanned(tmp_path):
    def scanned(fleet, *flags):
        (tmp_path / "fleet.csv").write_bytes(as_csv(fleet))
        return scan(tmp_path / "fleet.csv", "--stream-column", "host", "--jobs", 1, *flags)

    return scanned


def deployed(releases, bad=None):
    """Every 1,000 rows the hosts get new names. One release is slow from its first row."""
    fleet = {}
    for release in range(releases):
        names, start = [f"{name}-r{release}" for name in WEB], START + 1000 * STEP * release
        for name, rows in healthy(names, start=start, seed=release).items():
            fleet[name] = rows * [3 if release == bad else 1, 1]
    return fleet


def test_an_outage_is_one_situation(scanned, tmp_path):
    records = scanned(outage())
    assert len(of_kind("incident", records)) == 6
    [page], [end] = of_kind("situation", records), of_kind("situation_ended", records)
    [listed] = records[-1]["situations"]
    assert "2026-01-05T15:00" < listed["time"] == page["time"] < "2026-01-05T15:02"
    assert listed["streams"] == end["streams"] and listed["streams"][0] == "store"
    assert listed["summary"].endswith("; then 5 of web-*")
    _, text, _ = run("scan", tmp_path / "fleet.csv", "--stream-column", "host")
    assert "SITUATION 1: store p99_ms rose to" in text and "in 1 situation." in text


def test_one_stream_has_no_situations_and_several_files_share_theirs(tmp_path):
    for name, rows in outage(hosts=1).items():
        rows.to_csv(tmp_path / f"{name}.csv", index_label="time")
    alone = scan(tmp_path / "store.csv")
    assert "situations" not in alone[-1] and not of_kind("situation", alone)
    [listed] = scan(*tmp_path.iterdir(), "--jobs", 1)[-1]["situations"]
    assert listed["streams"] == ["store", "web-0"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_table_of_calls_keeps_services_apart(scanned, tmp_path, encoding):
    (tmp_path / "calls.csv").write_text("Callee;Caller\ncache;web-*\ndisk;store\n", encoding)
    listed = scanned(outage(), "--calls", tmp_path / "calls.csv")[-1]["situations"]
    assert sorted(sorted(each["streams"]) for each in listed) == [["store"], WEB]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,b\nx,y\n", "needs the columns caller and callee"), ("caller,callee\nx\n", "line 2 lacks")],
)
def test_a_bad_table_of_calls_is_refused(tmp_path, text, message):
    (tmp_path / "calls.csv").write_text(text)
    status, _, error = run("scan", tmp_path / "rows.csv", "--calls", tmp_path / "calls.csv")
    assert status == 2 and message in error


def test_a_bad_deploy_pages_once_and_good_ones_never(scanned):
    assert not scanned(deployed(3, bad=2))[-1]["situations"]
    records = scanned(deployed(4, bad=2), "--peers", "web-*")
    [page], [end] = of_kind("situation", records), of_kind("situation_ended", records)
    assert sorted(end["streams"]) == [f"{name}-r2" for name in WEB]
    assert page["time"].startswith("2026-01-06T09:2")
    assert {each["stream"][-2:] for each in of_kind("incident", records)} == {"r2"}
    assert (records[-1]["rows"], records[-1]["incidents"]) == (20_000, 5)


def test_a_member_that_departs_pages_within_an_hour_and_one_that_was_always_odd_does_not(scanned):
    fleet = with_odd_member(WEB)
    fleet["web-1"] *= 2
    records = scanned(fleet, "--peers", "web-*", "--page-interval", "100y")
    [page], [end] = of_kind("situation", records), of_kind("situation_ended", records)
    assert page["streams"] == ["web-4"] and "its peers read" in page["summary"]
    assert "2026-01-05T15:00" < page["time"] < "2026-01-05T16:00" < end["time"]
    ruled = scanned(fleet, "--peers", "web-*", "--rules", "p99_ms.ignore=true")
    assert not ruled[-1]["situations"]


def test_only_the_pods_of_one_workload_are_peers():
    def group(pod, instance="a"):
        return Peers().group_of(f'cpu{{instance="{instance}",pod="{pod}"}}')

    assert group("cart-7d4b9c8f6-x2x7k") == group("cart-bcdfghjklm-qwrtz", "b") == group("cart-0")
    assert group("cart-0") != group("db-0") and group("a") == group("b")
    assert Peers().group_of('cpu{instance="a"}') is None
