"""Every row that is not a copy is watched, however it is posted."""

import gzip
import zlib
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.sidecar.harness import json_lines, readings

pytestmark = pytest.mark.servers

ROWS = readings(400)
START = ROWS[0]["time"]


def one_stamp_moved(index, seconds):
    return [row | {"time": row["time"] + seconds * (i == index)} for i, row in enumerate(ROWS)]


def through_the_end_of_summer_time():
    start = datetime.fromisoformat("2023-10-28T22:00Z").timestamp()
    local = (datetime.fromtimestamp(start + 60 * i, ZoneInfo("Europe/Berlin")) for i in range(400))
    return [row | {"time": f"{time:%Y-%m-%d %H:%M}"} for row, time in zip(ROWS, local, strict=True)]


CASES = {
    "newest first": ROWS[::-1],
    "two batches swapped": ROWS[:100] + ROWS[200:300] + ROWS[100:200] + ROWS[300:],
    "two senders": [row | {"time": row["time"] - 90 * (i // 10 % 2)} for i, row in enumerate(ROWS)],
    "a first row years ahead": one_stamp_moved(0, 10**8),
    "one stamp a minute ahead": one_stamp_moved(200, 60),
    "the end of summer time": through_the_end_of_summer_time(),
    "a steady value, six rows to a stamp": [
        {"time": START + i // 6, "flow": 5} for i in range(400)
    ],
}


@pytest.fixture(scope="module")
def client(serve):
    with serve() as running:
        yield running


@pytest.mark.parametrize("size", [400, 100, 1])
@pytest.mark.parametrize("case", CASES)
def test_all_400_rows_are_watched(client, case, size):
    name, rows = f"{case} {size}", CASES[case]
    answers = [client.post(name, rows[start : start + size]) for start in range(0, 400, size)]
    assert answers == [(200, {"accepted": size, "rejected": 0})] * (400 // size)
    assert client.state(name)["samples"] == 400


@pytest.mark.parametrize("case", CASES)
def test_a_resend_adds_no_row(client, case):
    client.post(case, CASES[case])
    status, answer = client.post(case, CASES[case])
    assert (status, answer["accepted"], client.state(case)["samples"]) == (200, 0, 400)


def test_a_long_resend_adds_no_row(client):
    rows = readings(5000)
    assert [client.post("long", rows)[1]["accepted"] for _ in range(2)] == [5000, 0]


def test_rows_that_share_a_stamp_are_not_counted_again(client):
    rows = [row | {"time": START + i // 6} for i, row in enumerate(ROWS)]
    assert [client.post("shared", rows)[1]["accepted"] for _ in range(2)] == [400, 0]


def test_a_body_that_is_newest_first_is_watched_in_time_order(client):
    rows = readings(1500, step_at=1000)
    client.post("forward", rows)
    client.post("backward", rows[::-1])
    assert client.state("backward") | {"stream": "forward"} == client.state("forward")


def test_a_true_reading_of_minus_200_is_kept(client):
    client.post("tank", [{"heat": row["flow"] - 198} for row in ROWS])
    assert client.post("tank", [{"heat": -200}]) == (200, {"accepted": 1, "rejected": 0})


def test_a_request_that_was_refused_is_taken_when_it_comes_again(serve):
    key = {"Idempotency-Key": "one"}
    with serve(max_streams=1) as client:
        client.post("first", b"1")
        assert [client.post("second", ROWS, key)[0] for _ in range(2)] == [429, 429]
        client.request("DELETE", "/v1/streams/first")
        assert client.post("second", ROWS, key) == (200, {"accepted": 400, "rejected": 0})
        assert client.post("second", ROWS, key)[1]["repeated"]


@pytest.mark.parametrize("missing", [1, 8, 3000])
@pytest.mark.parametrize(
    ("encoding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_a_cut_body_is_refused_and_its_resend_is_taken(client, encoding, pack, missing):
    name, body = f"{encoding} {missing}", pack(json_lines(ROWS))
    headers = {"Content-Encoding": encoding, "Idempotency-Key": "one"}
    status, answer = client.post(name, body[:-missing], headers)
    assert status == 400 and "cut short" in answer["error"]
    assert client.post(name, body, headers) == (200, {"accepted": 400, "rejected": 0})


def test_every_member_of_a_gzip_body_is_read(client):
    body = gzip.compress(json_lines(ROWS[:100])) + gzip.compress(json_lines(ROWS[100:]))
    assert client.post("members", body, {"Content-Encoding": "gzip"})[1]["accepted"] == 400
