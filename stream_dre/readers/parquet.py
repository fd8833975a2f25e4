"""Parquet files, through pyarrow."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import IO, Any

import numpy as np

from stream_dre.readers.batch import Floats, InputError, Parsed
from stream_dre.readers.interpreter import Interpreter
from stream_dre.readers.limits import MAX_CHANNELS, MAX_COLUMNS
from stream_dre.readers.names import column_names
from stream_dre.readers.numbers import plain_numbers
from stream_dre.readers.table import Table

try:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile
except ImportError:
    raise InputError("reading Parquet needs pyarrow: pip install 'stream-dre[parquet]'") from None

_CELLS_A_TABLE = 1 << 17


class _ArrowTable(Table):
    """`cells` holds an Arrow array for each column."""

    def column(self, index: int, rows: int | None = None) -> list[Any]:
        array = self.cells[index][:rows]
        if pa.types.is_timestamp(array.type) and array.type.tz is not None:
            wall_clock = array.cast(pa.timestamp(array.type.unit)).cast(pa.string())
            return [text and text + "Z" for text in wall_clock.to_pylist()]
        if pa.types.is_duration(array.type):
            return array.cast(pa.int64()).to_pylist()
        if pa.types.is_temporal(array.type) or pa.types.is_decimal(array.type):
            array = array.cast(pa.string())
        return array.to_pylist()

    def numbers(self, wanted: Sequence[bool], decimal_comma: bool) -> Floats:
        values = np.empty((len(self), sum(wanted)))
        for column, index in enumerate(compress(range(len(wanted)), wanted)):
            array = self.cells[index]
            if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
                values[:, column] = array.to_numpy(zero_copy_only=False)
            else:
                values[:, column] = plain_numbers(self.column(index))
        return values


def read_parquet(file: IO[bytes], interpreter: Interpreter) -> Iterator[tuple[Parsed, float]]:
    """The file's pieces, each with the share of the rows read so far."""
    try:
        parquet = ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        if len(parquet.schema_arrow) > MAX_COLUMNS:
            raise InputError(f"a row has more than {MAX_CHANNELS} columns")
        names = column_names(parquet.schema_arrow.names)
        interpreter.expect_columns(names)
        done = 0
        size = max(256, _CELLS_A_TABLE // max(1, len(names)))
        for piece in parquet.iter_batches(size, use_threads=False):
            out = Parsed()
            rows = range(done + 1, done + 1 + len(piece))
            interpreter.read(_ArrowTable(names, piece.columns, rows), out)
            done += len(piece)
            yield out, done / parquet.metadata.num_rows
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"this Parquet file cannot be read: {error}") from None
