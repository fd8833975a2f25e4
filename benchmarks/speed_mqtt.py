"""One row a message by MQTT: the sidecar, with state, beside a handler that only parses."""

import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import arguments, print_table
from benchmarks.sidecar_load import Rows, processor_time, sidecar
from tests.sidecar.harness import Broker

# The same library, with its own loop and acknowledgements. It speaks at each empty message.
HANDLER = """
import sys, orjson
from paho.mqtt import client as paho

def on_message(client, _, message):
    orjson.loads(message.payload) if message.payload else print(flush=True)

protocol = {"5": paho.MQTTv5, "3.1.1": paho.MQTTv311}[sys.argv[2]]
client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=protocol)
client.on_message = on_message
client.on_subscribe = lambda *_: print(flush=True)
client.connect("127.0.0.1", int(sys.argv[1]))
client.subscribe("bare/#", 1)
client.loop_forever()
"""
WARM_UP_ROWS = 300


def publish(broker, messages, rate=None):
    """Send with QoS 1 from packets made beforehand, since a client would be the slowest part."""
    packets = []
    for number, (topic, payload) in enumerate(messages):
        body = struct.pack(f">H{len(topic)}sH", len(topic), topic.encode(), 1 + number % 65_535)
        high, low = divmod(len(body + payload), 128)
        packets.append(bytes([0x32, low | 128, high] if high else [0x32, low]) + body + payload)
    with socket.create_connection(("127.0.0.1", broker.port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connection.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
        answers, step, started = connection.makefile("rb"), 1 if rate else 500, time.perf_counter()
        answers.read(4)
        for at in range(0, len(packets), step):
            time.sleep(max(0, started + at / rate - time.perf_counter()) if rate else 0)
            connection.sendall(b"".join(packets[at : at + step]))
            answers.read(4 * len(packets[at : at + step]))


def measure(broker, version, topics, count, rate, turns):
    """The least microseconds of processor time a message, of the handler and of the sidecar."""
    rows, figures = Rows(), []

    def messages(root, count):
        lines = rows.take(count).splitlines()
        return [(f"{root}/{n % topics}", line) for n, line in enumerate(lines)]

    def to_sidecar(count, rate=None):
        last = served.rows("plant/end")
        publish(broker, [*messages("plant", count), ("plant/end", rows.take(1))], rate)
        served.sent += count + 1
        while served.rows("plant/end") == last:
            time.sleep(0.25)

    command = [sys.executable, "-c", HANDLER, str(broker.port), version]
    options = "--mqtt", broker.url, "--mqtt-version", version, "--topic", "plant/#"
    with subprocess.Popen(command, stdout=subprocess.PIPE) as bare:
        try:
            with sidecar(*options, stores=True) as served:
                served.wait_for_log("subscribed")
                bare.stdout.readline()
                served.timed(lambda: to_sidecar(WARM_UP_ROWS * topics))
                for _ in range(turns):
                    used = processor_time(bare)
                    publish(broker, [*messages("bare", count), ("bare/end", b"")], rate)
                    bare.stdout.readline()
                    used = 1e6 * (processor_time(bare) - used) / count
                    figures.append((used, served.timed(lambda: to_sidecar(count, rate))[1]))
        finally:
            bare.kill()
    return map(min, zip(*figures, strict=True))


if __name__ == "__main__":
    quick = arguments(__doc__).parse_args().quick
    mosquitto = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
    if not mosquitto:
        raise SystemExit("This needs mosquitto.")
    table = []
    with tempfile.TemporaryDirectory() as folder, Broker(mosquitto, Path(folder)) as broker:
        for version in "5", "3.1.1":
            for topics, rate in (1, None), (100, None), (10, 1000):
                count = (5000 if rate else 30_000) * (1 if quick else 2)
                bare, own = measure(broker, version, topics, count, rate, 1 if quick else 3)
                table.append([version, topics, rate or "all it takes", bare, own, own / bare])
    header = ["MQTT", "Topics", "Messages a second", "Handler, µs", "Sidecar, µs", "Ratio"]
    print_table(
        "Processor time a message of 8 channels, QoS 1, Mosquitto's defaults", header, table
    )
