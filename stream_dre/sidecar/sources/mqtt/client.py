"""paho's client, with messages read and acknowledged many at a time.

paho spends four system calls and several objects on each message, which is more than watching its
row costs. Here only PUBLISH and PUBACK bypass it: all other packets are still its own.
"""

from collections.abc import Iterable
from typing import Any

from paho.mqtt import client as paho

# The first byte of the packet, the topic, the packet id (empty under QoS 0), and the payload.
Message = tuple[int, bytes, bytes, bytes]
RETAIN, DUPLICATE = 0x01, 0x08

_QOS = 0x06
_READ_BYTES = 1 << 18


class BulkClient(paho.Client):
    """Subscribe with QoS 1 at most, and call `receive` in place of `loop_read`."""

    def connect(self, *arguments: Any, **options: Any) -> paho.MQTTErrorCode:
        self._unread = bytearray()
        self._needed = 2
        # What paho is to read next: a packet, or None for the end of the connection.
        self._for_paho: bytes | None = b""
        return super().connect(*arguments, **options)

    def receive(self, messages: list[Message]) -> tuple[paho.MQTTErrorCode, int]:
        """Add the messages that have come. Return any failure, and how many bytes were read."""
        try:
            data = super()._sock_recv(_READ_BYTES)
        except BlockingIOError:
            return paho.MQTT_ERR_SUCCESS, 0
        except OSError:
            data = b""
        if not data:
            return self._hand_over(None), 0
        self._unread += data
        if len(self._unread) < self._needed:
            return paho.MQTT_ERR_SUCCESS, len(data)
        try:
            return self._take_packets(bytes(self._unread), messages), len(data)
        except IndexError:
            return paho.MQTT_ERR_PROTOCOL, len(data)

    def acknowledge(self, messages: Iterable[Message]) -> None:
        header = bytes([paho.PUBACK, 2])
        if ids := [packet_id for _, _, packet_id, _ in messages if packet_id]:
            self._packet_queue(paho.PUBACK, header + header.join(ids), 0, 1)

    def _take_packets(self, data: bytes, messages: list[Message]) -> paho.MQTTErrorCode:
        has_properties = self.protocol == paho.MQTTv5
        start, failure = 0, paho.MQTT_ERR_SUCCESS
        while not failure:
            try:
                at, end = _span(data, start + 1)
            except IndexError:
                end = len(data) + 1
            if end > len(data):
                self._needed = end - start
                break
            if (first := data[start]) & 0xF0 == paho.PUBLISH:
                topic_end = at + 2 + (data[at] << 8 | data[at + 1])
                id_end = payload = topic_end + 2 if first & _QOS else topic_end
                if has_properties:
                    payload = _span(data, id_end)[1]
                if payload > end:
                    return paho.MQTT_ERR_PROTOCOL
                topic, packet_id = data[at + 2 : topic_end], data[topic_end:id_end]
                messages.append((first, topic, packet_id, data[payload:end]))
            else:
                failure = self._hand_over(data[start:end])
            start = end
        del self._unread[:start]
        return failure

    def _hand_over(self, packet: bytes | None) -> paho.MQTTErrorCode:
        self._for_paho = packet
        return self.loop_read()

    def _sock_recv(self, bufsize: int) -> bytes:
        if self._for_paho is None:
            return b""
        if not self._for_paho:
            raise BlockingIOError
        piece, self._for_paho = self._for_paho[:bufsize], self._for_paho[bufsize:]
        return piece


def _span(data: bytes, at: int) -> tuple[int, int]:
    """The start and end of a field whose length stands at `at`, seven bits to a byte."""
    length = data[at]
    if length < 0x80:
        return at + 1, at + 1 + length
    length &= 0x7F
    for size in (1, 2, 3):
        length |= (data[at + size] & 0x7F) << 7 * size
        if data[at + size] < 0x80:
            break
    return at + size + 1, at + size + 1 + length
