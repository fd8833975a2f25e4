"""Rows from an MQTT broker: one stream for each topic."""

import logging
import secrets
import select
import ssl
import zlib
from collections import defaultdict
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt import client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from stream_dre.readers import ReadOptions, parse_messages
from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.notices import notice
from stream_dre.sidecar.receipts import KEPT
from stream_dre.sidecar.record import Record
from stream_dre.sidecar.settings import Settings
from stream_dre.sidecar.source import Source

log = logging.getLogger(__name__)

_PORTS = {"mqtt": 1883, "tcp": 1883, "mqtts": 8883, "ssl": 8883}
# No more messages are unacknowledged than have receipts, so every one sent again is recognised.
# A wide window also lets a burst past the broker's queue, which drops what it cannot hold.
_IN_FLIGHT = KEPT
_BATCH_MESSAGES = 1000
_KEEP_ALIVE = 30
_LONGEST_RETRY = 8.0
# How long the broker keeps messages for a sidecar that is away, if it can come back for them.
_SESSION_SECONDS = {True: 7 * 86_400, False: 3600}


class Subscriber(Source):
    """One thread reads messages, waits until they are stored, and only then acknowledges them."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher)
        self.is_subscribed = False
        settings = self._settings = dispatcher.settings
        url = str(settings.mqtt)
        self._url = urlsplit(url if "://" in url else f"mqtt://{url}")
        if self._url.scheme not in _PORTS or not self._url.hostname or self._url.path.strip("/"):
            raise ValueError("mqtt must look like mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")
        self._tls = _tls_context(settings, required=_PORTS[self._url.scheme] == 8883)
        self._port = self._url.port or (8883 if self._tls else 1883)
        self._address = f"{self._url.hostname}:{self._port}"
        self._topics = list(dict.fromkeys(settings.topic or ["#"]))
        for topic in self._topics:
            _check_filter(topic)
        self._is_version_5 = settings.mqtt_version == "5"
        self._messages: list[paho.MQTTMessage] = []
        self._bytes = 0
        self._retry = 0.0
        self._old_topics: list[str] = []

    def read(self) -> None:
        client = self._client()
        while not self.stopping.wait(self._retry):
            self._retry = min(2 * self._retry or 0.25, _LONGEST_RETRY)
            try:
                self._connect(client)
            except OSError as error:
                notice("mqtt connect", "cannot reach the broker at %s: %s", self._address, error)
                continue
            try:
                self._listen(client)
            finally:
                client.disconnect()
                self.is_subscribed = False

    def _client(self) -> paho.Client:
        settings = self._settings
        # The broker keeps a session under this id, so it must outlive the process.
        before = self.dispatcher.receipts.get("mqtt session", "last") or {}
        client_id = settings.mqtt_client_id or before.get("id") or f"sdre{secrets.token_hex(8)}"
        self._old_topics = [each for each in before.get("topics", []) if each not in self._topics]
        session = {"id": client_id, "topics": self._topics + self._old_topics}
        if session != before:
            self.deliver(Record(receipts={"mqtt session": {"last": session}}))

        client = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            client_id,
            protocol=paho.MQTTv5 if self._is_version_5 else paho.MQTTv311,
            clean_session=None if self._is_version_5 else False,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        username = settings.mqtt_username or unquote(self._url.username or "")
        password = settings.mqtt_password or unquote(self._url.password or "")
        if username or password:
            client.username_pw_set(username, password or None)
        if self._tls:
            client.tls_set_context(self._tls)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        return client

    def _connect(self, client: paho.Client) -> None:
        options: dict[str, Any] = {}
        if self._is_version_5:
            can_return = bool(self._settings.state_dir or self._settings.mqtt_client_id)
            properties = Properties(PacketTypes.CONNECT)
            properties.SessionExpiryInterval = _SESSION_SECONDS[can_return]
            properties.ReceiveMaximum = _IN_FLIGHT
            options = {"clean_start": False, "properties": properties}
        client.connect(str(self._url.hostname), self._port, _KEEP_ALIVE, **options)

    def _listen(self, client: paho.Client) -> None:
        failure = paho.MQTT_ERR_SUCCESS
        while not failure and not self.stopping.is_set():
            failure = client.loop(0.1)
            while not failure and self._has_room() and _has_input(client):
                failure = client.loop_read()
            if self._messages:
                messages, self._messages, self._bytes = self._messages, [], 0
                self.deliver(self._record(messages))
                for message in messages:
                    client.ack(message.mid, message.qos)
        if failure:
            cause = paho.error_string(failure)
            notice("mqtt lost", "no connection to the broker at %s: %s", self._address, cause)

    def _has_room(self) -> bool:
        return len(self._messages) < _BATCH_MESSAGES and self._bytes < 1 << 20

    def _on_connect(self, client: paho.Client, _: Any, flags: Any, reason: Any, *rest: Any) -> None:
        if reason.is_failure:
            hint = "; try --mqtt-version 3.1.1" if "version" in str(reason) else ""
            notice("mqtt refused", "the broker at %s refuses: %s%s", self._address, reason, hint)
            return
        if self._old_topics:
            client.unsubscribe(self._old_topics)
        client.subscribe([(topic, 1) for topic in self._topics])

    def _on_subscribe(self, client: Any, _: Any, mid: int, reasons: list[Any], *rest: Any) -> None:
        for topic, reason in zip(self._topics, reasons, strict=False):
            if reason.is_failure:
                log.error("the broker refuses the topic %r: %s", topic, reason)
            else:
                log.info("subscribed to %r at %s", topic, self._address)
        self.is_subscribed = not any(reason.is_failure for reason in reasons)
        self._retry = 0.25

    def _on_message(self, client: paho.Client, _: Any, message: paho.MQTTMessage) -> None:
        self._messages.append(message)
        self._bytes += len(message.payload)

    def _record(self, messages: list[paho.MQTTMessage]) -> Record:
        receipts: dict[str, int] = {}
        record = Record(receipts={"mqtt": receipts})
        groups: defaultdict[ReadOptions, list[tuple[bytes, str]]] = defaultdict(list)
        for message in messages:
            try:
                topic = message.topic
            except UnicodeDecodeError:
                topic = ""
            payload = bytes(message.payload)
            if message.qos:
                key = str(message.mid)
                receipts[key] = zlib.crc32(payload, zlib.crc32(topic.encode()))
                if message.dup and self.dispatcher.receipts.get("mqtt", key) == receipts[key]:
                    continue
            # A retained message is an old one, which each new subscription is sent again.
            if message.retain or not payload:
                continue
            if len(payload) > self._settings.max_body:
                record.rejected.append((topic, "too_large", 1))
            else:
                groups[self.dispatcher.admission.read_options(topic)].append((payload, topic))
        for options, group in groups.items():
            self._parse(group, options, record)
        return record

    def _parse(self, messages: list[tuple[bytes, str]], options: ReadOptions, into: Record) -> None:
        payloads, topics = zip(*messages, strict=True)
        parsed = parse_messages(payloads, topics, options)
        distinct = list(dict.fromkeys(topics))
        if len(distinct) > 1 and (parsed.rejected or parsed.blanked):
            # Halve the topics until it is known which of them sent the bad messages.
            first = set(distinct[: len(distinct) // 2])
            self._parse([each for each in messages if each[1] in first], options, into)
            self._parse([each for each in messages if each[1] not in first], options, into)
            return
        part = self.dispatcher.admission.record(parsed, distinct[0])
        into.batches += part.batches
        into.rejected += part.rejected
        into.blanked += part.blanked


def _has_input(client: paho.Client) -> bool:
    connection: Any = client.socket()
    if isinstance(connection, ssl.SSLSocket) and connection.pending():
        return True
    return connection is not None and bool(select.select([connection], [], [], 0)[0])


def _check_filter(topic: str) -> None:
    levels = topic.split("/")
    misplaced = (level not in ("+", "#") and {"+", "#"} & set(level) for level in levels)
    if not topic or "#" in levels[:-1] or any(misplaced):
        raise ValueError(f"topic {topic!r}: + stands for one whole level, and # for the last ones")


def _tls_context(settings: Settings, required: bool) -> ssl.SSLContext | None:
    if not (required or settings.mqtt_ca or settings.mqtt_cert):
        return None
    name = "mqtt_ca"
    try:
        context = ssl.create_default_context(cafile=settings.mqtt_ca)
        if settings.mqtt_cert:
            name = "mqtt_cert"
            context.load_cert_chain(settings.mqtt_cert, settings.mqtt_key)
    except OSError as error:
        raise ValueError(f"{name}: cannot load {getattr(settings, name)}: {error}") from None
    return context
