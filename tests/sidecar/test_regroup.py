from collections import defaultdict

import numpy as np
import pytest

from stream_dre.readers import Batch
from stream_dre.sidecar.record import Record
from stream_dre.sidecar.regroup import runs


def random_record(rng):
    batches = []
    for _ in range(rng.integers(4)):
        names, rows = [("a",), ("a", "b"), ("b", "c")][rng.integers(3)], rng.integers(1, 30)
        times = rng.random(rows) if rng.random() < 0.5 else None
        streams = rng.choice(list("pqrs"), rows).tolist() if rng.random() < 0.7 else None
        batches.append(Batch(names, rng.random((rows, len(names))), times, streams))
    return Record("p", batches)


def rows_by_stream(pieces):
    found = defaultdict(list)
    for streams, names, values, times in pieces:
        for i, row in enumerate(values.tolist()):
            stream = streams if isinstance(streams, str) else streams[i]
            found[stream].append((names, row, None if times is None else times[i]))
    return found


def pieces(records):
    return [(b.streams or r.stream, b.names, b.values, b.times) for r in records for b in r.batches]


@pytest.mark.parametrize("seed", range(30))
def test_regrouping_and_storing_keep_each_streams_rows_in_order(seed):
    rng = np.random.default_rng(seed)
    records = [random_record(rng) for _ in range(4)]
    stored = [Record.from_bytes(record.to_bytes()) for record in records]
    assert rows_by_stream(runs(stored)) == rows_by_stream(pieces(records))


def test_interleaved_records_become_one_run_a_stream():
    record = Record(batches=[Batch(("a",), np.zeros((6, 1)), streams=list("pqrpqr"))])
    assert [(name, len(values)) for name, _, values, _ in runs([record] * 5)] == [
        ("p", 10),
        ("q", 10),
        ("r", 10),
    ]
