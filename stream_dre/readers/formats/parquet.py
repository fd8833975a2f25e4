"""Parquet files, through pyarrow."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress, islice
from typing import IO, Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.readers.batch import InputError, Parsed
from stream_dre.readers.cells.interpreter import Interpreter
from stream_dre.readers.cells.names import column_names
from stream_dre.readers.cells.numbers import plain_numbers
from stream_dre.readers.cells.table import Table
from stream_dre.readers.limits import MAX_CHANNELS, MAX_COLUMNS

try:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile
except ImportError:
    raise InputError("reading Parquet needs pyarrow: pip install 'stream-dre[parquet]'") from None

_CELLS_A_TABLE = 1 << 17
_NESTED_ROWS_A_TABLE = 1024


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


def _flat_columns(name: str, array: Any) -> Iterator[tuple[str, Any]]:
    """A column, or those of its fields or elements, named as JSON's are."""
    if pa.types.is_struct(array.type):
        for field, part in zip(array.type, array.flatten(), strict=True):
            yield from _flat_columns(f"{name}.{field.name}", part)
    elif isinstance(array.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and (
        not pa.types.is_map(array.type)
    ):
        lengths = array.value_lengths().fill_null(0).to_numpy()
        starts, elements = lengths.cumsum() - lengths, array.flatten()
        for at in range(lengths.max()):
            part = elements.take(pa.array(starts + at, mask=lengths <= at))
            yield from _flat_columns(f"{name}.{at}", part)
    else:
        yield name, array


def read_parquet(file: IO[bytes], interpreter: Interpreter) -> Iterator[tuple[Parsed, float]]:
    """The file's pieces, each with the share of the rows read so far."""
    try:
        parquet = ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        done = 0
        size = max(256, _CELLS_A_TABLE // max(1, len(parquet.schema_arrow)))
        if any(pa.types.is_nested(field.type) for field in parquet.schema_arrow):
            size = _NESTED_ROWS_A_TABLE
        for piece in parquet.iter_batches(size, use_threads=False):
            columns = map(_flat_columns, piece.schema.names, piece.columns)
            flat = list(islice(chain.from_iterable(columns), MAX_COLUMNS + 1))
            if len(flat) > MAX_COLUMNS:
                raise InputError(f"a row has more than {MAX_CHANNELS} columns")
            names = column_names(name for name, _ in flat)
            if not done:
                interpreter.expect_columns(names)
            out = Parsed()
            rows = range(done + 1, done + 1 + len(piece))
            interpreter.read(_ArrowTable(names, [array for _, array in flat], rows), out)
            done += len(piece)
            yield out, done / parquet.metadata.num_rows
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"this Parquet file cannot be read: {error}") from None
