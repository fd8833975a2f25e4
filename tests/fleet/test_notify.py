import logging
import time

import pytest

from stream_dre.metrics import paging
from stream_dre.monitor import tally
from stream_dre.sidecar.notify import courier, silences
from stream_dre.sidecar.notify.destinations import Destination
from tests.cli.running import run
from tests.fleet.hosts import FAULT, as_csv, healthy, live_outage, outage
from tests.fleet.receivers import SECRET, mail_server, webhook
from tests.sidecar.harness import Served, wait_until

pytestmark = pytest.mark.servers


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(courier, "GATHER_SECONDS", 0.3)
    for module in (courier, paging):
        monkeypatch.setattr(module, "HISTORY_SECONDS", 0.5)


@pytest.fixture
def hook():
    with webhook() as running:
        yield running


def test_an_outage_is_told_with_its_link_its_picture_and_its_end(serve, hook):
    fleet = live_outage()
    with (
        mail_server() as inbox,
        serve(stream_column="host", notify=[hook.url, inbox.url]) as client,
    ):
        client.post(None, as_csv(fleet, slice(FAULT + 4)))
        wait_until(lambda: hook.messages and inbox.messages)
        client.post(None, as_csv(fleet, slice(FAULT + 4, None)))
        wait_until(lambda: client.metric("notifications_total") == 4)
        wait_until(lambda: not client.metric("notifications_waiting"))
    (page, end), (mail, _) = hook.messages, inbox.messages
    sentence, link = page["message"].splitlines()
    assert sentence.startswith("store p99_ms rose to") and sentence.endswith("then 5 of web-*")
    assert link == f"{client.url}/situation?number=1"
    assert (page["type"], end["type"], end["title"]) == ("failure", "success", page["title"])
    assert end["message"].startswith("Ended: store") and not end["attachments"]
    assert mail["Subject"] == page["title"]
    assert next(mail.iter_attachments()).get_content().startswith(b"\x89PNG")


def test_without_a_state_folder_a_page_is_sent_before_the_sidecar_stops(serve, hook):
    with serve(stream_column="host", notify=[hook.url]) as client:
        client.post(None, as_csv(live_outage(hosts=1), slice(FAULT + 4)))
    assert len(hook.messages) == 1


def test_history_is_told_only_if_it_is_still_open_at_its_end(serve, hook):
    with serve(stream_column="host", notify=[hook.url]) as client:
        client.post(None, as_csv(outage(hosts=1)))
        assert client.events("event=situation_ended")
        client.post(None, as_csv({"late": outage()["store"]}, slice(FAULT + 10)))
        wait_until(lambda: hook.messages)
    assert [each["title"].split()[0] for each in hook.messages] == ["late"]


def test_a_page_is_retried_survives_a_kill_and_shows_no_secret(hook, tmp_path):
    flags, env = (
        ("--state-dir", tmp_path, "--stream-column", "host"),
        {"STREAM_DRE_NOTIFY": hook.url},
    )
    hook.status = 500
    with Served(*flags, env=env) as sidecar:
        sidecar.post(None, as_csv({"store": live_outage()["store"]}, slice(FAULT + 4)))
        wait_until(lambda: sidecar.metric("notification_failures_total") >= 2)
        assert sidecar.metric("notifications_waiting") == 1
        shown = sidecar.get("/metrics") + "".join(sidecar.log + sidecar.output)
    assert "cannot notify destination 1: JSON" in shown and SECRET not in shown
    assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.iterdir())
    hook.status = 200
    with Served(*flags, env=env) as sidecar:
        wait_until(lambda: sidecar.metric("notifications_total"))
    [page] = hook.messages
    assert page["message"].endswith("/incident?stream=store&number=1")


def test_streams_that_stop_together_are_told_once_and_so_is_their_return(serve, hook, monkeypatch):
    for module in (tally, silences):
        monkeypatch.setattr(module, "LEAST_SILENCE", 1.0)
    monkeypatch.setattr(silences, "_GATHER_SECONDS", 0.3)
    monkeypatch.setattr(silences, "_SECONDS_BETWEEN_REVIEWS", 0.0)
    fleet = healthy(["web-1", "web-2", "web-3"], start=time.time())
    with serve(stream_column="host", notify=[hook.url], peers=["web-*"]) as client:
        client.post(None, as_csv(fleet, slice(50)))
        wait_until(lambda: hook.messages)
        client.post(None, as_csv(fleet, slice(50, 100)))
        wait_until(lambda: hook.messages[1:])
    told = [(each["title"], each["type"]) for each in hook.messages[:2]]
    assert told == [("3 of web-* stopped sending", kind) for kind in ("failure", "success")]


def test_a_test_message_tells_what_came_of_each_destination(hook, caplog):
    caplog.set_level(logging.DEBUG, "apprise")
    assert run("serve", "--notify", hook.url, "--test-notify")[:2] == (
        0,
        "Destination 1: JSON: sent\n",
    )
    assert len(hook.messages) == 1
    hook.status = 403
    status, out, error = run("serve", "--notify", hook.url, "--test-notify")
    assert status == 2 and "FAILED: it answered HTTP 403" in out
    status, _, refusal = run("serve", "--notify", f"nothing://{SECRET}", "--test-notify")
    assert status == 2 and "URL number 1 is not one" in refusal
    assert SECRET not in out + error + refusal


def test_an_end_resolves_a_pagerduty_incident():
    """Nothing is sent."""
    assert Destination(1, "pagerduty://key@token")._apprise[0].action == "map"
