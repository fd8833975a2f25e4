"""Cutting chunks of text into whole lines, in bounded memory."""

import io

from stream_dre.readers.batch import Parsed
from stream_dre.readers.formats.decoding import UNDECODABLE, is_undecodable
from stream_dre.readers.formats.documents import size_limit
from stream_dre.readers.limits import MAX_LINE_BYTES


class Lines:
    """Gathers chunks into lines, whatever their ends.

    A line that is too long or cannot be decoded is counted and left blank, so that later lines
    keep their numbers.
    """

    def __init__(self) -> None:
        self.count = 0
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._after_return = False
        # The parts of the line that has yet to end, or None once it is too long.
        self._parts: list[str] | None = []
        self._length = 0
        self._limit: int | None = None  # looked up only for a long line

    def feed(self, chunk: str, out: Parsed, final: bool) -> list[str]:
        """The lines that this chunk completes. The chunk is no longer than the limit on lines."""
        # A live line that ends in a return must not wait to see whether a line feed follows.
        text = chunk.removeprefix("\n") if self._after_return else chunk
        self._after_return = chunk.endswith("\r") if chunk else self._after_return
        lines = self._newlines.decode(text, final=True).split("\n")
        if final and (lines[-1] or (len(lines) == 1 and self._length)):
            lines.append("")
        self._extend(lines[0], out)
        if len(lines) == 1:
            return []
        lines[0], rest = "".join(self._parts or ()), lines.pop()
        self._parts, self._length, self._limit = [rest], len(rest), None
        if is_undecodable(lines[0]) or is_undecodable(text):
            for at in [at for at, line in enumerate(lines) if is_undecodable(line)]:
                out.reject(self.count + at + 1, *UNDECODABLE)
                lines[at] = ""
        self.count += len(lines)
        return lines

    def _extend(self, part: str, out: Parsed) -> None:
        if self._parts is None:
            return
        self._parts.append(part)
        self._length += len(part)
        if self._length > MAX_LINE_BYTES:
            self._limit = self._limit or size_limit("".join(self._parts))
            if self._length > self._limit:
                out.reject(self.count + 1, "line_too_long", f"longer than {self._limit:,} bytes")
                self._parts = None
