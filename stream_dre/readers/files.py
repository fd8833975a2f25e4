"""Reading a whole file or standard input, in bounded memory."""

import bz2
import contextlib
import gzip
import lzma
import os
import pickle
import select
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from stream_dre.readers.batch import Batch, InputError, Parsed, concatenate
from stream_dre.readers.cells.names import require
from stream_dre.readers.line_reader import CHUNK_BYTES, DEFAULTS, LineReader
from stream_dre.readers.options import ReadOptions
from stream_dre.readers.stretches import Stretch, Stretches

STANDARD_INPUT = "-"

_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_UNREADABLE = {
    b"PK\x03\x04": "this is a zip archive or a workbook: unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "this is an Excel workbook: save the sheet as CSV",
}


class FileReader:
    """The pieces of a file in any format, oldest row first. Iterate over it once.

    `progress` is the share of the file read so far, or None for a pipe, and `waiting` says that
    the next piece may be slow to come. `account` adds up what was not used, and `interpreter`
    tells which columns were left out. `shuffled` says, from the first rows on, that a file's times
    are in no order, and are left for the caller to sort.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        options: ReadOptions,
        format: str | None,
        source: str | None = None,
    ):
        self._path = os.fspath(path)
        self._text = LineReader(format, options, whole=True, source=source)
        self.name = "standard input" if self._path == STANDARD_INPUT else self._path
        self.interpreter = self._text.interpreter
        self.account = Parsed()
        self.progress: float | None = None
        self.waiting = False
        self.newest_first = self.shuffled = False
        self._stretches = Stretches()

    def __iter__(self) -> Iterator[Parsed]:
        try:
            rows = 0
            for piece in self._in_time_order(map(self._counted, self._pieces())):
                rows += sum(len(batch) for batch in piece.batches if batch.names or batch.extras)
                yield piece
            self._check(rows)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise InputError(f"{self.name}: damaged or cut short: {error}") from None

    @property
    def unread(self) -> list[Stretch]:
        """Each column's longest run of unreadable cells, where that could hide a change."""
        return self._stretches.longest()

    def _counted(self, piece: Parsed) -> Parsed:
        self.account.add_account(piece)
        self._stretches.add(piece, self.interpreter.streams.count)
        return piece

    def _check(self, rows: int) -> None:
        """Refuse a file that gave nothing to watch, or never had a column that was asked for."""
        if (names := self.interpreter.names) and not self.interpreter.has_sparse_keys:
            require(self.interpreter.options.named_columns, names)
        if not rows:
            left_out = [f"{name!r} ({why})" for name, why in self.interpreter.left_out.items()]
            details = self.account.problems[:1] or [f"left out {', '.join(left_out[:20])}"]
            found = f" ({details[0]})" if left_out or self.account.problems else ""
            raise InputError(f"there are no rows of readings{found}")

    def _pieces(self) -> Iterator[Parsed]:
        with contextlib.ExitStack() as stack:
            raw: Any = sys.stdin.buffer
            if self._path != STANDARD_INPUT:
                raw = stack.enter_context(open(self._path, "rb"))
            size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
            file = raw
            for magic, decompress in _DECOMPRESSORS.items():
                if raw.peek(8).startswith(magic):
                    file = stack.enter_context(decompress(raw))
            start = file.peek(8)
            for magic, advice in _UNREADABLE.items():
                if start.startswith(magic):
                    raise InputError(advice)
            if start.startswith(b"PAR1\x15"):
                yield from self._parquet_pieces(file, in_place=file is raw and size > 0)
                return
            # On a pipe, take whatever has come: the next line may be minutes away.
            while chunk := file.read(CHUNK_BYTES) if size else file.read1(CHUNK_BYTES):
                self.progress = min(raw.tell() / size, 1.0) if size else None
                piece = self._text.feed(chunk)
                self.waiting = not (size or _has_more(raw))
                yield piece
            yield self._text.close()

    def _parquet_pieces(self, file: Any, in_place: bool) -> Iterator[Parsed]:
        from stream_dre.readers.formats.parquet import read_parquet

        with contextlib.nullcontext(file) if in_place else tempfile.TemporaryFile() as seekable:
            if not in_place:
                shutil.copyfileobj(file, seekable)
            for piece, progress in read_parquet(seekable, self.interpreter):
                self.progress = progress
                yield piece

    def _in_time_order(self, pieces: Iterator[Parsed]) -> Iterator[Parsed]:
        """Turn a file that starts with its newest row around, by way of a temporary file."""
        for first in pieces:
            if first.batches:
                break
            yield first
        else:
            return
        back, forward = _steps(first.batches)
        self.newest_first = back > 1 + 9 * forward
        is_file = self.progress is not None
        self.shuffled = is_file and not self.newest_first and back > 10 + forward / 2
        if not self.newest_first:
            yield from chain([first], pieces)
            return
        with tempfile.TemporaryFile() as spool:
            offsets = []
            for piece in chain([first], pieces):
                offsets.append(spool.tell())
                pickle.dump(piece, spool)
            for done, offset in enumerate(reversed(offsets), start=1):
                spool.seek(offset)
                piece = pickle.load(spool)
                piece.batches = [b.take(np.arange(len(b))[::-1]) for b in reversed(piece.batches)]
                self.progress = done / len(offsets)
                yield piece


def _has_more(pipe: Any) -> bool:
    try:
        return bool(select.select([pipe], [], [], 0)[0])
    except OSError:  # Windows cannot ask this of a pipe.
        return False


def _steps(batches: list[Batch]) -> tuple[int, int]:
    """How often a stream's time goes back from one row to the next, and how often forward."""
    times = (part.times for batch in batches for _, part in batch.by_stream())
    steps = np.concatenate([[], *(np.diff(each) for each in times if each is not None)])
    return int((steps < 0).sum()), int((steps > 0).sum())


def read_file(
    path: str | os.PathLike[str],
    options: ReadOptions = DEFAULTS,
    format: str | None = None,
    source: str | None = None,
) -> FileReader:
    """Open a file, or standard input as "-", to be read piece by piece.

    A long table's streams are named under `source`, as in "pump/flow".
    """
    return FileReader(path, options, format, source)


def read_table(
    path: str | os.PathLike[str], options: ReadOptions = DEFAULTS, format: str | None = None
) -> Batch:
    """A whole file as one batch."""
    pieces = read_file(path, options, format)
    return concatenate([batch for piece in pieces for batch in piece.batches])
