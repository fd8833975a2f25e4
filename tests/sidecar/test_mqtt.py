import re
import shutil
import subprocess
import time

import pytest
import trustme

from stream_dre.sidecar.sources.mqtt.subscriber import Subscriber
from tests.sidecar.harness import Broker, readings, wait_until

pytestmark = pytest.mark.servers


def subscribed(client):
    return wait_until(lambda: client.metric("mqtt_connected"))


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_each_topic_is_a_stream(serve, broker, version):
    broker.publish([("plant/old/heat", "20.5")], retain=True)
    settings = {"topic": ["plant/+/heat", "plant/pump"], "mqtt_version": version, "max_body": 1000}
    with serve(mqtt=broker.url, **settings) as client:
        subscribed(client)
        broker.publish([("plant/hall/heat", "21.5"), ("office/heat", "19")], qos=0)
        broker.publish([("plant/hall/heat", "21.7")], qos=2)
        bad = [("plant/yard/heat", text) for text in (b"no sensor", b"\xff\x00", b"1" * 1001, b"")]
        good = [("plant/pump", row) for row in readings(600, step_at=500)]
        broker.publish(good[:300] + bad + good[300:])
        wait_until(lambda: client.rows("plant/pump") == 600)

        assert client.streams() == ["plant/hall/heat", "plant/pump"]
        assert client.metric("samples_total", stream="plant/hall/heat") == 2
        assert client.metric("refused_total") == 3
        assert client.metric("rejected_total", stream="plant/pump") == 0
        assert client.events("event=change")[0]["stream"] == "plant/pump"


def test_messages_are_read_as_bodies_are(serve, broker):
    point = {"name": "mem", "tags": {"host": "b"}, "fields": {"free": 5}, "timestamp": 17 * 10**8}
    messages = [("plug/POWER", "ON"), ("plug/LWT", "Online"), ("plug/rssi", "-70")]
    messages += [("telegraf", "cpu,host=a idle=97.5"), ("telegraf", point)]
    messages += [("shop", {"price": 2.5, "country": "DE"})] * 3
    messages += [("wait", "400 ms"), ("wait", "2.4 s")]
    with serve(mqtt=broker.url) as client:
        subscribed(client)
        broker.publish(messages)
        wait_until(lambda: client.rows("wait") == 2)
        assert client.streams() == ["cpu,host=a", "mem,host=b", "plug/POWER", "shop", "wait"]
        assert client.metric("reading", stream="wait") == 2400
        assert not client.metric("rejected_total") and not client.metric("refused_total")


def test_a_pattern_joins_topics_into_rows_through_a_restart(serve, broker, tmp_path):
    topic = ["plant/{stream}/{channel}"]
    settings = {"mqtt": broker.url, "topic": topic, "state_dir": tmp_path / "state"}
    messages = [
        (f"plant/{stream}/{channel}", payload)
        for row in readings(600, step_at=500)
        for stream in ("pump", "fan")
        for channel, payload in [
            ("flow", f"{row['flow']} l/s"),
            ("speed", {"value": row["speed" if stream == "pump" else "level"]}),
            ("state", "running"),
            ("linkquality", "99"),
        ]
    ]
    with serve(**settings) as client:
        subscribed(client)
        broker.publish(messages[:801])
        wait_until(lambda: client.rows("fan") == 100)
    broker.publish(messages[801:])
    with serve(**settings) as client:
        wait_until(lambda: client.rows("fan") >= 600)
        state = client.state("pump")
        assert (state["channels"], state["rejected"]) == (["flow", "speed"], {})
        assert state["rows"] in (600, 601)  # The stop may come after the pause that ends a row.
        changes = wait_until(lambda: client.events("event=change"), 10)
        assert [(each["stream"], each["channels"]) for each in changes] == [("pump", ["speed"])]


def test_a_slow_disk_is_no_pause_in_a_row(serve, broker, monkeypatch):
    deliver, stored = Subscriber.deliver, []

    def slowly(self, record):
        deliver(self, record)
        if record.receipts.get("mqtt rows") and not stored:
            time.sleep(0.6)
        stored.extend(record.receipts.get("mqtt rows", ()))

    gather = Subscriber._gather

    def after_a_miss(self, *arguments):
        """The broker has not yet answered the acknowledgements."""
        if len(stored) == 1:
            stored.append("missed")
            return 0
        if stored[-1:] == ["missed"]:
            stored.append("sent")
            broker.publish([("plant/pump/heat", "20")])
        return gather(self, *arguments)

    monkeypatch.setattr(Subscriber, "deliver", slowly)
    monkeypatch.setattr(Subscriber, "_gather", after_a_miss)
    with serve(mqtt=broker.url, topic=["plant/{stream}/{channel}"]) as client:
        subscribed(client)
        broker.publish([("plant/pump/flow", "3")])
        wait_until(lambda: client.rows("pump"))
        state = client.state("pump")
        assert (state["rows"], state["channels"]) == (1, ["flow", "heat"])


def sessions(broker):
    """The client ids that the broker would keep over its own restart."""
    broker.stop()
    stored = (broker.folder / "mosquitto.db").read_bytes()
    broker.start()
    return set(re.findall(rb"sdre[0-9a-f]{16}", stored))


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_starts_with_no_state_leave_no_orphaned_session(serve, broker, tmp_path, version):
    broker.folder, state = tmp_path, tmp_path / "state"
    with serve(mqtt=broker.url, mqtt_version=version, in_memory=True) as client:
        subscribed(client)
    assert not sessions(broker)
    for _ in range(2):
        with serve(mqtt=broker.url, mqtt_version=version, state_dir=state) as client:
            subscribed(client)
        shutil.rmtree(state)
    assert len(sessions(broker)) == 1


def test_it_waits_for_the_broker_and_subscribes_again_after_a_restart(serve, broker, tmp_path):
    broker.stop()
    with serve(mqtt=broker.url) as client:
        for count in (1, 2):
            wait_until(lambda: client.metric("mqtt_connected") == 0)
            (tmp_path / "mosquitto.db").unlink()
            broker.start()
            subscribed(client)
            broker.publish([("heat", "20")])
            wait_until(lambda count=count: client.rows("heat") == count)
            broker.stop()


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_messages_wait_at_the_broker_and_old_topics_are_dropped(serve, broker, tmp_path, version):
    settings = {"mqtt": broker.url, "state_dir": tmp_path / "state", "mqtt_version": version}
    with serve(topic=["a", "b"], **settings) as client:
        subscribed(client)
    broker.publish([("a", "1.5")] * 50)
    with serve(topic=["a"], **settings) as client:
        subscribed(client)
        broker.publish([("b", "1"), ("a", "2")])
        wait_until(lambda: client.rows("a") == 51)
        assert client.streams() == ["a"]


def test_credentials(serve, program, tmp_path, caplog):
    passwords = tmp_path / "passwords"
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", passwords, "ada", "s3@cret"], check=True
    )
    with Broker(program("mosquitto"), tmp_path, f"password_file {passwords}") as broker:
        with serve(mqtt=broker.url, mqtt_username="ada", mqtt_password="s3-wrong") as client:
            wait_until(lambda: "Not authorized" in caplog.text)
            assert client.metric("mqtt_connected") == 0
        with serve(mqtt=broker.url, mqtt_username="ada", mqtt_password="s3@cret") as client:
            subscribed(client)
            broker.publish([("heat", "20")], auth={"username": "ada", "password": "s3@cret"})
            wait_until(lambda: client.rows("heat"))
        with serve(mqtt=f"mqtt://ada:s3%40cret@127.0.0.1:{broker.port}") as client:
            subscribed(client)
    assert "s3-wrong" not in caplog.text and "cret" not in caplog.text


def test_tls_checks_the_broker_and_shows_a_client_certificate(serve, program, tmp_path, caplog):
    authority = trustme.CA()
    ca, server, own = (str(tmp_path / f"{name}.pem") for name in ("ca", "server", "own"))
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(server)
    authority.issue_cert("sidecar").private_key_and_cert_chain_pem.write_to_path(own)
    lines = [f"cafile {ca}", f"certfile {server}", f"keyfile {server}", "require_certificate true"]
    with Broker(program("mosquitto"), tmp_path, *lines, "allow_anonymous true") as broker:
        url = f"mqtts://127.0.0.1:{broker.port}"
        with serve(mqtt=url, mqtt_cert=own):
            wait_until(lambda: "certificate verify failed" in caplog.text)
        with serve(mqtt=url, mqtt_ca=ca, mqtt_cert=own) as client:
            subscribed(client)
            broker.publish([("heat", "20")] * 100, tls={"ca_certs": ca, "certfile": own})
            wait_until(lambda: client.rows("heat") == 100)
