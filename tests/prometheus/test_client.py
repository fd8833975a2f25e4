"""The client against a scripted server: credentials, TLS, errors and the size of windows."""

import base64
import ssl
import time
import traceback

import numpy as np
import pytest
import trustme

from stream_dre.readers import InputError
from stream_dre.readers.prometheus.client import Refused, Server, TimedOut, Unavailable
from stream_dre.readers.prometheus.history import History, cursors
from stream_dre.readers.prometheus.queries import Query
from tests.prometheus.servers import failure, matrix, scripted
from tests.sidecar.harness import free_port

FLOW = {"__name__": "flow", "site": "north"}
SECRET = "s3cr/et"


def flow(form):
    return matrix(form, FLOW)


def ask(url, query="flow", **options):
    return Server(url, **options).query_range(query, 0, 60, 60)


def read(url, *queries, **options):
    """Each stream's times, and the reader."""
    history, times = History(Server(url, **options), queries), {}
    for piece in history:
        for batch in piece.batches:
            for name, part in batch.by_stream():
                times.setdefault(name, []).extend(part.times)
    return times, history


def test_credentials_are_sent_as_the_api_asks():
    basic = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
    with scripted(flow) as (url, requests):
        ask(url, token=f"{SECRET}\n")
        ask(url, username="me", password=SECRET)
        ask(url.replace("//", "//me:s3cr%2Fet@") + "/prefix/api/v1/")
    assert [r["headers"]["Authorization"] for r in requests] == [f"Bearer {SECRET}", basic, basic]
    assert requests[-1]["path"] == "/prefix/api/v1/query_range"


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        ((401, SECRET, {}), Refused, "check the credentials"),
        ((404, SECRET, {}), Refused, "check the address"),
        ((200, {"hello": SECRET}, {}), Refused, "check the address"),
        ((400, failure("bad_data", f"parse error near {SECRET}"), {}), Refused, "parse error"),
        ((503, failure("timeout", "query timed out"), {}), TimedOut, "timed out"),
        ((422, failure("422", "see `-search.maxQueryDuration`"), {}), TimedOut, "maxQuery"),
        ((503, "Service Unavailable", {}), Unavailable, "503"),
        ((429, "slow down", {}), Unavailable, "429"),
    ],
)
def test_an_error_names_its_cause_and_no_secret(reply, kind, words):
    with scripted(lambda form: reply) as (url, _), pytest.raises(kind, match=words) as caught:
        ask(url.replace("//", "//me:s3cr%2Fet@"))
    assert "s3cr" not in str(caught.value)


@pytest.mark.parametrize(
    "url", ["ftp://me:{}@127.0.0.1", "http://me:{}@127.0.0.1:{}", "http://127.0.0.1:{1}?key={0}"]
)
def test_a_bad_or_dead_address_is_refused_without_its_secret(url):
    with pytest.raises(
        (ValueError, Unavailable), match="must be an address|cannot reach"
    ) as caught:
        ask(url.format(SECRET, free_port()))
    assert "s3cr" not in "".join(traceback.format_exception(caught.value))


def test_a_redirect_is_not_followed():
    with (
        scripted(flow) as (elsewhere, followed),
        scripted(lambda form: (307, "", {"Location": elsewhere})) as (url, _),
        pytest.raises(Refused, match=f"a redirect to {elsewhere}"),
    ):
        ask(url, token=SECRET)
    assert not followed


def test_tls_needs_a_trusted_server_and_can_show_a_certificate(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    ca, cert = str(tmp_path / "ca.pem"), str(tmp_path / "client.pem")
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(cert)
    with scripted(flow, context) as (url, requests):
        with pytest.raises(Refused, match="--prometheus-ca"):
            ask(url, cert=cert)
        with pytest.raises(Unavailable):
            ask(url, ca=ca)
        assert not requests
        assert ask(url, ca=ca, cert=cert)[0][0].labels == FLOW


def test_a_server_that_hangs_is_given_up_on():
    with (
        scripted(lambda form: time.sleep(0.5)) as (url, _),
        pytest.raises(TimedOut, match="0.05 s"),
    ):
        ask(url, timeout=0.05)


def test_a_long_query_is_posted():
    with scripted(flow) as (url, requests):
        ask(url, "flow or " * 10_000 + "flow")
    assert len(requests[0]["query"]) == 80_004


@pytest.mark.parametrize("kind", ["execution", "timeout"])
def test_a_range_too_heavy_for_the_server_is_read_in_shorter_windows(kind):
    def answer(form):
        is_heavy = float(form["end"]) - float(form["start"]) > 200 * 60
        return (422, failure(kind, "too much"), {}) if is_heavy else flow(form)

    with scripted(answer) as (url, _):
        times, history = read(url, Query.of("flow", "1m", "2d"))
    (times,) = times.values()
    assert set(np.diff(times)) == {60}
    assert len(times) >= 2880
    assert not history.account.rejected


def test_times_that_cannot_be_evaluated_are_skipped_and_counted_and_warnings_are_kept():
    broken = 60 * (time.time() // 60 - 500)

    def answer(form):
        if float(form["start"]) <= broken <= float(form["end"]):
            return 422, failure("execution", "many-to-many matching"), {}
        return flow(form) | {"warnings": ["PromQL warning: a bucket is missing"]}

    with scripted(answer) as (url, _):
        times, history = read(url, Query.of("flow", "1m", "1d"))
    (times,), skipped = times.values(), history.account.rejected.total()
    assert 0 < skipped <= 32
    assert len(times) + skipped == (times[-1] - times[0]) / 60 + 1
    assert [note[:16] for note in history.interpreter.notes] == [
        "Prometheus warns",
        "some times are s",
    ]


def partial(form, *labels):
    return matrix(form, *labels) | {"warnings": ["receive series from store: connection refused"]}


def test_a_range_is_read_again_for_as_long_as_no_store_answers():
    stores = []
    with scripted(lambda form: flow(form) if stores else partial(form)) as (url, _):
        (cursor,) = cursors(Server(url), [Query.of("flow", "1m", "1h")], patience=0)
        start = cursor.position
        for _ in range(2):
            with pytest.raises(Unavailable, match="connection refused"):
                cursor.read({})
        stores.append("up")
        (batch,) = cursor.read({})[0].batches
    assert batch.times[0] == start + 60


@pytest.mark.parametrize("mark", [{"warnings": ["a store is down"]}, {"isPartial": True}])
def test_a_scan_reads_a_partial_range_again(mark, monkeypatch):
    monkeypatch.setattr("stream_dre.readers.prometheus.history._SCAN_PAUSE", 0)

    def answer(form):
        is_partial = len(requests) < 6
        return flow(form) | mark if is_partial else matrix(form, FLOW, FLOW | {"site": "south"})

    with scripted(answer) as (url, requests):
        times, history = read(url, Query.of("flow", "1m", "1h"))
    assert times['flow{site="south"}'] == times['flow{site="north"}']
    assert not history.interpreter.notes


def test_a_store_that_stays_down_does_not_stop_the_others(monkeypatch):
    clock = [0]
    monkeypatch.setattr("stream_dre.readers.prometheus.history.time.monotonic", lambda: clock[0])
    with scripted(lambda form: partial(form, FLOW)) as (url, _):
        (cursor,) = cursors(Server(url), [Query.of("flow", "1m", "14d")])
        for clock[0] in 0, 200:
            with pytest.raises(Unavailable, match="in part"):
                cursor.read({})
        clock[0] = 250
        for _ in range(2):
            parsed, warnings = cursor.read({})
            assert parsed.rows > 9000 and "stayed partial" in warnings[-1]


def test_extra_headers_are_sent_and_their_values_never_show():
    headers = [f"X-Scope-OrgID: shop|{SECRET}", f"Authorization:Key {SECRET}2"]
    reply = 400, failure("bad_data", f"no tenant {SECRET}"), {}
    with scripted(lambda form: reply) as (url, requests), pytest.raises(Refused) as caught:
        ask(url, headers=headers)
    assert requests[0]["headers"]["X-Scope-OrgID"] == f"shop|{SECRET}"
    assert requests[0]["headers"]["Authorization"] == f"Key {SECRET}2"
    assert str(caught.value).endswith("no tenant ...")
    for wrong in [SECRET], [f"A: {SECRET}\r\nB: c"], [f"A: {SECRET}é"], headers:
        with pytest.raises(ValueError, match="prometheus_header") as caught:
            Server(url, headers=wrong, token="t")
        assert "s3cr" not in str(caught.value)


def test_a_window_holds_fewer_times_when_there_are_many_series():
    many = [FLOW | {"site": str(number)} for number in range(500)]
    with scripted(lambda form: matrix(form, *many)) as (url, _):
        parsed, _ = cursors(Server(url), [Query.of("flow", "1m", "14d")])[0].read({})
    assert 200_000 < parsed.rows <= 250_000


def test_the_future_is_not_read_when_our_clock_is_ahead():
    behind = time.time() - 3600
    date = {"Date": time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(behind))}
    with scripted(lambda form: (200, flow(form), date)) as (url, _):
        (times,) = read(url, Query.of("flow", "1m", "3h"))[0].values()
    assert behind - 90 < times[-1] < behind


def test_queries_that_overlap_give_no_copy():
    with scripted(flow) as (url, _):
        times, _ = read(url, Query.of("flow", "1m", "1h"), Query.of("flow > 0", "1m", "2h"))
    assert set(np.diff(times['flow{site="north"}'])) == {60}


def test_long_names_are_cut_and_stay_distinct():
    query = Query.of("x", "1m", "1h", group_by=["site"])
    places = {
        query.place({"site": f"{'a' * 900}{n}{'z' * 900}", "path": str(n) * 999}) for n in (1, 2)
    }
    assert len({stream for stream, _ in places}) == 2
    assert all(len(stream) <= 1024 and len(channel) <= 256 for stream, channel in places)


def test_bad_settings_and_an_empty_answer_are_named():
    for step, since, words in (
        ("0.5s", "1d", "whole"),
        ("1s", "100y", "steps"),
        ("1m", "x", "since"),
    ):
        with pytest.raises(ValueError, match=words):
            Query.of("flow", step, since)
    with scripted(matrix) as (url, _):
        with pytest.raises(ValueError, match="need one step"):
            read(url, Query.of("a", "1m", "1h", ["job"]), Query.of("b", "5m", "1h", ["job"]))
        with pytest.raises(InputError, match="has no series"):
            read(url, Query.of("flwo", "1m", "1h"))
