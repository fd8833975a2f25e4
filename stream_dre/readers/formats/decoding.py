"""From chunks of bytes to text."""

import codecs
import re

from stream_dre.readers.batch import InputError

UNDECODABLE = "malformed", "some bytes cannot be decoded: name the encoding with --encoding"

# Among all encodings, a header's one degree sign could as well be a letter of Thai.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
# The first byte that is not ASCII, and the rest of its line.
_EVIDENCE = re.compile(rb"[\x80-\xff][^\r\n]{0,4096}")
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


class Decoder:
    """Decodes one input, in the stated encoding or in that of its first line that is not ASCII.

    A byte that is not valid stays in the text for `is_undecodable` to find, so that only its own
    line is lost. `guess` is the encoding, if nothing in the bytes could prove it.
    """

    def __init__(self, encoding: str | None) -> None:
        self.guess: str | None = None
        self._decoder = _decoder_of(encoding) if encoding else None
        self._held = b""

    def decode(self, chunk: bytes, final: bool) -> str:
        data, self._held = self._held + chunk, b""
        decoder = self._decoder
        if decoder is None:
            evidence = None if data.isascii() else _EVIDENCE.search(data)
            if evidence is None:
                return data.decode("ascii")
            if evidence.end() == len(data) and not final:
                self._held = data[evidence.start() :]
                return data[: evidence.start()].decode("ascii")
            decoder = self._detect(data, evidence.end())
        try:
            return decoder.decode(data, final)
        except UnicodeError as error:
            raise InputError(f"damaged, or in need of the right --encoding: {error}") from None

    def _detect(self, data: bytes, size: int) -> codecs.IncrementalDecoder:
        import chardet  # It is slow to load, and most input is ASCII.

        found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=size)["encoding"]
        decoder = _decoder_of(found or "utf-8")
        # Any line noise passes for Latin-1, so that verdict holds only for this chunk.
        if found and codecs.lookup(found).name == "cp1252":
            self.guess = found
        else:
            self._decoder = decoder
        return decoder


def is_undecodable(text: str) -> bool:
    return not text.isascii() and _ESCAPED_BYTE.search(text) is not None


def _decoder_of(encoding: str) -> codecs.IncrementalDecoder:
    return codecs.getincrementaldecoder(encoding)("surrogateescape")
