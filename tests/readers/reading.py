"""Short ways to read some text, for the readers' tests."""

from datetime import UTC, datetime

import numpy as np

from stream_dre.readers import LineReader, Parsed, ReadOptions
from stream_dre.readers.batch import concatenate


class Read:
    """All that a reader makes of some text, fed whole or in chunks of `step` bytes."""

    def __init__(self, data, format=None, step=None, whole=True, **options):
        data = data.encode() if isinstance(data, str) else data
        reader = LineReader(format, ReadOptions(**options), whole=whole)
        step = step or max(1, len(data))
        pieces = [reader.feed(data[at : at + step]) for at in range(0, len(data), step)]
        pieces.append(reader.close())
        account = Parsed()
        for piece in pieces:
            account.add_account(piece)
        self.batches = [batch for piece in pieces for batch in piece.batches]
        self.batch = concatenate(self.batches)
        self.rejected, self.blanked = dict(account.rejected), dict(account.blanked)
        self.problems = account.problems
        self.interpreter = reader.interpreter
        self.left_out = reader.interpreter.left_out
        self.columns = columns_of(self.batch)
        self.texts = self.batch.texts()
        self.times = None if self.batch.times is None else listed(self.batch.times)


def listed(values):
    return [None if np.isnan(value) else value for value in values.tolist()]


def columns_of(batch):
    return {name: listed(batch.values[:, index]) for index, name in enumerate(batch.names)}


def streams_of(batches):
    """Each stream's columns, with its text too."""
    found = {}
    for batch in batches:
        for stream, part in batch.by_stream():
            for name, values in (columns_of(part) | part.texts()).items():
                found.setdefault(stream, {}).setdefault(name, []).extend(values)
    return found


def epoch(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
