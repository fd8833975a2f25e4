"""Rules that are set over HTTP merge with the configured ones, and outlast a restart."""

import contextlib
import shutil

import pytest

from stream_dre.sidecar.storage.record import Record
from stream_dre.sidecar.storage.store import Store
from tests.sidecar.harness import readings

pytestmark = pytest.mark.servers

HEAT, FLOW = {"high": 80, "least_size": 1}, {"low": -50}
CONFIGURED = {"heat": HEAT, "flow": FLOW}
ROWS = readings(600, channels=["heat", "flow"])


def patch(client, rules):
    return client.send("PATCH", "/v1/streams/pump", {"rules": rules})


def rules_of(client):
    return client.get("/v1/settings/pump")["settings"]["rules"]


@pytest.mark.parametrize(
    ("patches", "heat"),
    [
        ([{"heat": {"low": 2}}], HEAT | {"low": 2}),
        ([{"heat": {"low": 2}}, {"heat": {"high": 9}}], HEAT | {"low": 2, "high": 9}),
        ([{"heat": {"low": 2}}, {"heat": {"low": None}}], HEAT),
        ([{"heat": {"high": None}}, {"heat": {"low": 90}}], {"least_size": 1, "low": 90}),
        ([{"heat": {"low": 2, "high": None}}, {"heat": None}], HEAT),
        ([{"heat": dict.fromkeys(HEAT)}], None),
        ([{"heat": dict.fromkeys(HEAT)}, None], HEAT),
        ([{"other": {"low": 2}}, {"other": None}], HEAT),
    ],
)
def test_patches_merge_key_by_key_through_a_stop_and_a_crash(serve, tmp_path, patches, heat):
    expected = {"flow": FLOW} | ({"heat": heat} if heat else {})
    with serve(state_dir=tmp_path / "stopped", rules=CONFIGURED, save_after=100) as client:
        client.post("pump", ROWS[:5])
        assert {patch(client, rules)[0] for rules in patches} == {200}
        assert rules_of(client) == expected
        shutil.copytree(tmp_path / "stopped", tmp_path / "crashed")
    for folder in ("stopped", "crashed"):
        with serve(state_dir=tmp_path / folder, rules=CONFIGURED) as client:
            assert rules_of(client) == expected


def test_the_configured_high_still_pages_once_a_low_is_set(serve):
    with serve(rules={"heat": {"high": 5}}) as client:
        client.post("pump", ROWS[:5])
        patch(client, {"heat": {"low": -50}})
        client.post("pump", ROWS[5:20] + [row | {"heat": row["heat"] + 9} for row in ROWS[20:30]])
        assert [page["channels"] for page in client.pages("pump")] == [["heat"]]


def test_a_patch_that_contradicts_the_configured_rule_is_refused(serve):
    with serve(rules=CONFIGURED) as client:
        client.post("pump", ROWS[:5])
        status, answer = patch(client, {"heat": {"low": 90}})
        assert status == 400 and "low above its high" in answer["error"]
        assert rules_of(client) == CONFIGURED


def test_a_file_that_comes_to_contradict_a_patch_does_not_stop_the_start(serve, tmp_path, caplog):
    with serve(state_dir=tmp_path) as client:
        client.post("pump", ROWS[:5])
        patch(client, {"heat": {"low": 90}})
    with serve(state_dir=tmp_path, rules=CONFIGURED) as client:
        assert rules_of(client) == {"heat": {"low": 90}, "flow": FLOW}
    assert "low above its high" in caplog.text


def test_a_null_in_a_format_2_log_still_gives_the_rule_back_to_the_file(serve, tmp_path):
    opened = {"pump": {"rules": CONFIGURED}}
    records = [
        Record(commands=[("pump", "configure", {"rules": {"heat": rule}})], opened=opened, number=n)
        for n, rule in enumerate([{"ignore": True}, None], start=1)
    ]
    with contextlib.closing(Store(tmp_path)) as store:
        store.append((record.number, record.to_bytes()) for record in records)
    with serve(state_dir=tmp_path, rules=CONFIGURED) as client:
        assert rules_of(client) == CONFIGURED
