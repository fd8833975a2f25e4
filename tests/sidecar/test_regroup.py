from collections import defaultdict

import numpy as np
import pytest

from stream_dre.readers import Batch
from stream_dre.sidecar.storage.record import Record
from stream_dre.sidecar.streams.regroup import in_time_order, runs


def random_record(rng):
    batches = []
    for _ in range(rng.integers(4)):
        names, rows = [("a",), ("a", "b"), ("b", "c")][rng.integers(3)], rng.integers(1, 30)
        times = rng.random(rows) if rng.random() < 0.5 else None
        streams = rng.choice(list("pqrs"), rows).tolist() if rng.random() < 0.7 else None
        extras = [{"zone": str(x)} for x in rng.random(rows)] if rng.random() < 0.3 else None
        units = {"b": str(rng.choice(["ms", "s"]))} if "b" in names and rng.random() < 0.5 else None
        batches.append(Batch(names, rng.random((rows, len(names))), times, streams, extras, units))
    return Record("p", batches)


def rows_by_stream(pieces):
    found = defaultdict(list)
    for stream, batch in pieces:
        for i, row in enumerate(batch.values.tolist()):
            time = None if batch.times is None else batch.times[i]
            cells = batch.names, row, batch.extras and batch.extras[i], batch.units
            found[batch.streams[i] if batch.streams else stream].append((time, cells))
    return found


def pieces(records):
    return [(record.stream, batch) for record in records for batch in record.batches]


@pytest.mark.parametrize("seed", range(30))
def test_regrouping_and_storing_keep_each_streams_rows_in_order(seed):
    rng = np.random.default_rng(seed)
    records = [random_record(rng) for _ in range(4)]
    stored = [Record.from_bytes(record.to_bytes()) for record in records]
    assert rows_by_stream(runs(pieces(stored))) == rows_by_stream(pieces(records))


def test_interleaved_records_become_one_run_a_stream():
    record = Record(batches=[Batch(("a",), np.zeros((6, 1)), streams=list("pqrpqr"))])
    assert [(name, len(run)) for name, run in runs(pieces([record] * 5))] == [
        ("p", 10),
        ("q", 10),
        ("r", 10),
    ]


@pytest.mark.parametrize("seed", range(10))
def test_a_jumbled_request_is_sorted_by_time_within_each_stream(seed):
    rng = np.random.default_rng(seed)
    batches = [
        Batch(
            names, rng.random((99, len(names))), rng.random(99), rng.choice(list("pq"), 99).tolist()
        )
        for names in [("a",), ("a", "b"), ("a",)]
    ]
    given = rows_by_stream((None, batch) for batch in batches)
    ordered = rows_by_stream((None, batch) for batch in in_time_order(batches))
    assert ordered == {stream: sorted(rows) for stream, rows in given.items()}


@pytest.mark.parametrize("times", [[*range(50, 99), *range(50)], [3, 2, np.nan, 1]])
def test_rows_keep_their_order_if_the_clock_was_set_back_or_some_have_no_time(times):
    batches = [Batch(("a",), np.zeros((len(times), 1)), np.array(times, float))]
    assert in_time_order(batches) is batches
