"""Cutting chunks of bytes into whole lines, in bounded memory."""

import numpy as np

from stream_dre.readers.batch import Parsed
from stream_dre.readers.formats.documents import size_limit
from stream_dre.readers.limits import MAX_LINE_BYTES


class Lines:
    """Gathers chunks into blocks of lines that each end in a line feed.

    A line past the limit is counted and left blank, so that later lines keep their numbers.
    """

    def __init__(self) -> None:
        self.count = 0
        self._partial = bytearray()
        self._overflowing = False
        self._after_return = False

    def feed(self, chunk: bytes, out: Parsed, final: bool = False) -> bytes:
        """The lines that this chunk completes. The chunk is no longer than the limit on lines."""
        if chunk:
            if self._after_return:
                chunk = chunk.removeprefix(b"\n")
            self._after_return = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = _without_returns(chunk)
        if final and not chunk.endswith(b"\n") and (chunk or self._partial):
            chunk += b"\n"
        first_end = chunk.find(b"\n")
        reach = len(self._partial) + (len(chunk) if first_end < 0 else first_end)
        if reach > MAX_LINE_BYTES and not self._overflowing:
            limit = size_limit(self._partial[:4096].decode(errors="replace"))
            if reach > limit:
                out.reject("line_too_long", self.count + 1, f"longer than {limit:,} bytes")
                self._overflowing = True
                self._partial.clear()
        if first_end < 0:
            if not self._overflowing:
                self._partial += chunk
            return b""
        start = first_end if self._overflowing else 0
        end = chunk.rfind(b"\n") + 1
        block = b"".join([self._partial, memoryview(chunk)[start:end]])
        self._partial = bytearray(chunk[end:])
        self._overflowing = False
        self.count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        return block


def _without_returns(chunk: bytes) -> bytes:
    """Each kind of line end as a line feed."""
    codes = np.frombuffer(chunk, np.uint8)
    # Replacing one byte is several times as fast as replacing a pair.
    if not ((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))).any():
        return chunk.replace(b"\r", b"") + b"\n" * chunk.endswith(b"\r")
    return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
