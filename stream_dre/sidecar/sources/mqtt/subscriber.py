"""The connection to an MQTT broker."""

import hashlib
import logging
import math
import secrets
import selectors
import socket
import ssl
import time
import uuid
from pathlib import Path
from selectors import BaseSelector
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt import client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.notices import notice
from stream_dre.sidecar.settings import Settings
from stream_dre.sidecar.sources.mqtt.messages import MessageRows
from stream_dre.sidecar.sources.mqtt.topics import Topics
from stream_dre.sidecar.sources.source import Source
from stream_dre.sidecar.storage.receipts import RECEIPTS_KEPT
from stream_dre.sidecar.storage.record import Record

log = logging.getLogger(__name__)

_PORTS = {"mqtt": 1883, "tcp": 1883, "mqtts": 8883, "ssl": 8883}
# No more messages are unacknowledged than have receipts, so every one sent again is recognised.
# A wide window also lets a burst past the broker's queue, which drops what it cannot hold.
_IN_FLIGHT = RECEIPTS_KEPT
_GROUP_MESSAGES, _GROUP_BYTES = 1000, 1 << 20
# A write to disk costs as much as a hundred messages, so a message waits this long for others.
_GATHER_SECONDS = 0.05
_WINDOW_CHECK_SECONDS = 2.0
_POLL_SECONDS = 0.1
_KEEP_ALIVE = 30
_LONGEST_RETRY = 8.0
# How long the broker keeps messages for a sidecar that is away: one that can come back for them
# after a restart, and one that has only lost its connection.
_SESSION_SECONDS = {True: 7 * 86_400, False: 300}


class Subscriber(Source):
    """One thread reads messages, waits until they are stored, and only then acknowledges them."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher)
        self._is_subscribed = False
        settings = self._settings = dispatcher.settings
        url = str(settings.mqtt)
        self._url = urlsplit(url if "://" in url else f"mqtt://{url}")
        if self._url.scheme not in _PORTS or not self._url.hostname or self._url.path.strip("/"):
            raise ValueError("mqtt must look like mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")
        self._tls = _tls_context(settings, required=_PORTS[self._url.scheme] == 8883)
        self._port = self._url.port or (8883 if self._tls else 1883)
        self._address = f"{self._url.hostname}:{self._port}"
        self._topics = Topics(settings.topic or ["#"])
        self._is_version_5 = settings.mqtt_version == "5"
        self._retry = 0.0
        self._old_topics: list[str] = []
        self._window, self._window_holds_until = 0, -math.inf

    @property
    def _can_return(self) -> bool:
        """Whether the next run will know this run's session."""
        return bool(self.dispatcher.keeps_state or self._settings.mqtt_client_id)

    def figures(self) -> dict[str, float]:
        return {"mqtt_connected": self._is_subscribed}

    def read(self) -> None:
        client, rows = self._client(), MessageRows(self.dispatcher, self._topics)
        while not self.stopping.wait(self._retry):
            self._retry = min(2 * self._retry or 0.25, _LONGEST_RETRY)
            try:
                self._connect(client)
            except OSError as error:
                notice("mqtt connect", "cannot reach the broker at %s: %s", self._address, error)
                continue
            try:
                # Not select(), which fails on a descriptor over 1,023.
                with selectors.DefaultSelector() as selector:
                    selector.register(client.socket(), selectors.EVENT_READ)  # type: ignore[arg-type]
                    self._listen(client, selector, rows)
            finally:
                self._disconnect(client)
                self._is_subscribed = False

    def _client_id(self) -> str:
        """The broker keeps a session under this id, so it must outlive the process."""
        settings, filters = self._settings, self._topics.filters
        if not self._can_return:
            return f"sdre{secrets.token_hex(8)}"
        before = self.dispatcher.receipts.get("mqtt session", "last") or {}
        # Made from what outlasts the state, so that a fresh start takes up the earlier session.
        folder = settings.state_dir and Path(settings.state_dir).resolve()
        where = socket.gethostname(), uuid.getnode(), str(folder or settings.port), filters
        made = "sdre" + hashlib.blake2b(ascii(where).encode(), digest_size=8).hexdigest()
        client_id = settings.mqtt_client_id or before.get("id") or made
        self._old_topics = [each for each in before.get("topics", []) if each not in filters]
        session = {"id": client_id, "topics": filters + self._old_topics}
        if session != before:
            self.deliver(Record(receipts={"mqtt session": {"last": session}}))
        return client_id

    def _client(self) -> paho.Client:
        settings = self._settings
        client = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            self._client_id(),
            protocol=paho.MQTTv5 if self._is_version_5 else paho.MQTTv311,
            # Under 3.1.1 a lasting session never ends.
            clean_session=None if self._is_version_5 else not self._can_return,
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
        client.on_message = lambda _, messages, message: messages.append(message)
        return client

    def _connect(self, client: paho.Client) -> None:
        options: dict[str, Any] = {}
        if self._is_version_5:
            properties = Properties(PacketTypes.CONNECT)
            properties.SessionExpiryInterval = _SESSION_SECONDS[self._can_return]
            properties.ReceiveMaximum = _IN_FLIGHT
            options = {"clean_start": False, "properties": properties}
        client.connect(str(self._url.hostname), self._port, _KEEP_ALIVE, **options)

    def _disconnect(self, client: paho.Client) -> None:
        properties = None
        if self._is_version_5 and self.stopping.is_set() and not self._can_return:
            properties = Properties(PacketTypes.DISCONNECT)
            properties.SessionExpiryInterval = 0
        if client.socket():
            client.disconnect(properties=properties)

    def _listen(self, client: paho.Client, selector: BaseSelector, rows: MessageRows) -> None:
        # Only silence while we listen is a pause, so this clock stands while we connect or store.
        now = 0.0
        rows.joiner.resume(now)
        failure = paho.MQTT_ERR_SUCCESS
        while not failure and not self.stopping.is_set():
            messages: list[paho.MQTTMessage] = []
            client.user_data_set(messages)
            started, was_connected = time.monotonic(), client.is_connected()
            failure = self._gather(client, selector, messages) or client.loop_misc()
            now += time.monotonic() - started if was_connected else 0.0
            if messages or rows.joiner.next_due <= now:
                self.deliver(rows.record(messages, now))
                for message in messages:
                    failure = failure or client.ack(message.mid, message.qos)
        if failure:
            cause = paho.error_string(failure)
            notice("mqtt lost", "no connection to the broker at %s: %s", self._address, cause)

    def _gather(
        self, client: paho.Client, selector: BaseSelector, messages: list[paho.MQTTMessage]
    ) -> paho.MQTTErrorCode:
        """Read messages for a moment, but not once the broker is waiting for its answers."""
        if client.want_write() and (failure := client.loop_write()):
            return failure
        selector.select(_POLL_SECONDS)
        started, size = time.monotonic(), 0
        while (count := len(messages)) < _GROUP_MESSAGES and size < _GROUP_BYTES:
            # Each call reads one packet at most, and does not wait for it.
            if (failure := client.loop_read()) or not messages:
                return failure
            if len(messages) > count:
                size += len(messages[-1].payload)
                continue
            now = time.monotonic()
            if 0 < self._window <= len(messages) and now < self._window_holds_until:
                break
            if (waited := now - started) >= _GATHER_SECONDS:
                # The broker sends at least so many unanswered. If it sent no more, it may not.
                self._window = max(self._window, sum(message.qos > 0 for message in messages))
                self._window_holds_until = now + _WINDOW_CHECK_SECONDS
                break
            # Longer each time, so that a trickle does not wake the thread for every message.
            time.sleep(min(waited, _GATHER_SECONDS - waited))
        return paho.MQTT_ERR_SUCCESS

    def _on_connect(self, client: paho.Client, _: Any, flags: Any, reason: Any, *rest: Any) -> None:
        if reason.is_failure:
            hint = "; try --mqtt-version 3.1.1" if "version" in str(reason) else ""
            notice("mqtt refused", "the broker at %s refuses: %s%s", self._address, reason, hint)
            return
        if self._old_topics:
            client.unsubscribe(self._old_topics)
        client.subscribe([(topic, 1) for topic in self._topics.filters])

    def _on_subscribe(self, client: Any, _: Any, mid: int, reasons: list[Any], *rest: Any) -> None:
        for topic, reason in zip(self._topics.filters, reasons, strict=False):
            if reason.is_failure:
                log.error("the broker refuses the topic %r: %s", topic, reason)
            else:
                log.info("subscribed to %r at %s", topic, self._address)
        self._is_subscribed = not any(reason.is_failure for reason in reasons)
        self._retry = 0.25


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
