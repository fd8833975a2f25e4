"""Requests as Telegraf's influxdb, influxdb_v2 and http outputs make them."""

import base64
import gzip
import json

import pytest

from tests.sidecar.harness import Client

pytestmark = pytest.mark.servers

V1, V2 = "/write?db=telegraf", "/api/v2/write?org=plant&bucket=telegraf"
POINT = b"cpu,host=a usage_idle=97.5,usage_user=1.5 1700000000000000000\n"
PLAIN = {"Content-Type": "text/plain; charset=utf-8"}


@pytest.mark.parametrize(
    ("path", "authorization"),
    [
        (V1, "Basic " + base64.b64encode(b"telegraf:sesame").decode()),
        (V1, "Token telegraf:sesame"),
        (V1 + "&u=telegraf&p=sesame", ""),
        (V2, "Token sesame"),
    ],
)
def test_a_chunked_gzipped_batch_gets_204(serve, path, authorization):
    headers = PLAIN | {"Content-Encoding": "gzip", "Authorization": authorization}
    with serve(token="sesame") as owner:
        telegraf, body = Client(owner.url), gzip.compress(POINT)
        assert telegraf.request("POST", path, iter([body[:9], body[9:]]), headers) == (204, "")
        assert owner.state("cpu,host=a")["samples"] == 1


@pytest.mark.parametrize(
    ("precision", "stamp", "time"),
    [
        ("n", 1_700_000_000 * 10**9, "2023-11-14T22:13:20Z"),
        ("u", 1_700_000_000 * 10**6, "2023-11-14T22:13:20Z"),
        ("ms", 60_000, "1970-01-01T00:01:00Z"),
        ("s", 1_700_000_000, "2023-11-14T22:13:20Z"),
        ("m", 28_333_333, "2023-11-14T22:13:00Z"),
        ("h", 472_222, "2023-11-14T22:00:00Z"),
    ],
)
def test_precision_gives_the_unit_of_the_stamps(client, precision, stamp, time):
    assert client.request("POST", f"{V1}&precision={precision}", f"m x=1 {stamp}")[0] == 204
    assert client.state("m")["last_time"] == time


def test_failures_are_worded_for_both_versions_and_none_is_retried_for_ever(serve):
    with serve(max_streams=1) as client:
        status, answer = client.request("POST", V1, POINT + b"broken line\n")
        assert status == 400 and answer["error"].startswith("partial write")
        assert client.rows("cpu,host=a") == 1
        status, answer = client.request("POST", V2, b"mem used=1\n")
        assert (status, answer["code"]) == (422, "invalid") and "max_streams" in answer["message"]
        assert client.request("POST", V2 + "&precision=d", POINT)[0] == 400


def test_the_database_is_created_and_the_server_answers_pings(client):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    created = client.request("POST", "/query", "q=CREATE+DATABASE+%22telegraf%22", form)
    assert created == (200, {"results": [{"statement_id": 0}]})
    assert client.request("GET", "/query?q=SELECT+1")[0] == 400
    assert client.request("GET", "/ping")[0] == 204
    assert client.get("/health")["status"] == "pass"


def test_the_system_input_is_one_row_and_no_fault(client):
    body = (
        b"system,host=a load1=0.4,load5=0.3,n_cpus=4i 1700000000000000000\n"
        b"system,host=a uptime=86400i 1700000000000000000\n"
        b'system,host=a uptime_format="1 day,  0:00" 1700000000000000000\n'
    )
    assert client.request("POST", V2, body)[0] == 204
    assert (client.rows("system,host=a"), client.metric("rejected_total")) == (1, 0)


@pytest.mark.parametrize("filler", ["x", "ü"])
def test_long_series_names_stay_whole_and_apart(client, filler):
    names = [f"docker,label={filler * 1000},zone={zone}" for zone in "ab"]
    assert client.request("POST", V2, "".join(f"{n} used=1\n" for n in names).encode())[0] == 204
    assert client.streams() == names
    assert client.rows(names[0]) == 1


def test_a_json_batch_may_be_as_large_as_any_body(client):
    tags = {"host": "h" * 500}
    points = [
        {"fields": {"used": i / 7}, "name": "mem", "tags": tags, "timestamp": 1_700_000_000 + i}
        for i in range(4000)
    ]
    body = json.dumps({"metrics": points}).encode()
    assert len(body) > 2 << 20
    assert client.post(None, body) == (200, {"accepted": 4000, "rejected": 0})
