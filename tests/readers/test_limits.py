import json
import random
import tracemalloc

import numpy as np
import orjson
import pytest

from stream_dre.readers import (
    BLANK_REASONS,
    MAX_CHANNELS,
    MAX_DEPTH,
    MAX_LINE_BYTES,
    REJECT_REASONS,
    InputError,
    LineReader,
    MessageReader,
    ReadOptions,
    parse,
)
from tests.readers.reading import Read


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


def wide(channels):
    return json.dumps({f"c{n}": 0.5 for n in range(channels)}).encode()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (nested(MAX_DEPTH), None),
        (nested(MAX_DEPTH + 1), "too_deep"),
        (nested(100_000), "too_deep"),
        (wide(MAX_CHANNELS), None),
        (wide(MAX_CHANNELS + 1), "too_many_channels"),
        (wide(10 * MAX_CHANNELS), "too_many_channels"),
        (b'{"a": 1}'.ljust(MAX_LINE_BYTES), None),
        (b'{"a": 1}'.ljust(MAX_LINE_BYTES + 1), "line_too_long"),
        (b'{"%b": 1}' % (b"k" * 257), "malformed"),
    ],
    ids=lambda value: str(len(value)) if isinstance(value, bytes) else value,
)
def test_a_line_past_a_limit_is_skipped_alone(line, reason):
    lines = [b'{"a": 1}', line, b'{"a": 2}']
    parsed = parse(b"\n".join(lines))
    assert (parsed.rows, parsed.rejected) == ((2, {reason: 1}) if reason else (3, {}))


def test_a_table_too_wide_is_refused():
    with pytest.raises(InputError, match="more than 4096"):
        parse(b"1.5," * 2 * MAX_CHANNELS + b"1\n", "csv")


def test_text_with_no_table_is_refused_before_its_end():
    with pytest.raises(InputError, match="no table of numbers"):
        LineReader().feed(b"just words\n" * 1100)


@pytest.mark.parametrize("start", [b"a\n1\n", b'{"a": 1}\n', b'[{"a": 1}, {"a": "'])
def test_an_endless_line_takes_bounded_memory(start):
    reader = LineReader()
    reader.feed(start)
    tracemalloc.start()
    rejected = sum(reader.feed(b"x" * 200_000).rejected["line_too_long"] for _ in range(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rejected == 1
    assert peak < 6 * MAX_LINE_BYTES


def test_rows_that_each_have_new_keys_take_linear_space():
    parsed = parse("".join(f'{{"k{n}": 0.5}}\n' for n in range(5000)).encode())
    (batch,) = parsed.batches
    assert (batch.values.size, batch.extras) == (0, [{f"k{n}": 0.5} for n in range(5000)])


SEEDS = [
    b'time;id;a;b\n31/01/2024 10:00;"p";1,5;2\n01/02/2024 10:00;q;-200;x\n',
    b"Date Time a\n2024-01-31 10:00:00 1.5\n2024-01-31 10:00:01 2e3\n",
    b"year,month,day,a\n2024,1,31,1.5\n2024,2,1,2\n",
    b'{"time": "31 Jan 2024 10:00 +0100", "id": "p", "a": 1, "n": {"b": [1]}}\n'
    b'{"time": 1e9, "a": 2}\n',
    b'[\n{"id": 1, "a": 1.5, "t": 1700000000},\n{"name": "m", "tags": {}, "fields": {"a": 1}}]',
    b"time,tag,value,unit\n1,flow,1.5,ms\n2,heat,ERR,\n3,flow,2,s\n4,door,on,\n",
    b'time;a;"b\n(c)";\n1;900;4 ms;\n2;1.200;2,5 s;\n',
    b'{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"a":"b"},'
    b'"values":[[1,"2"]]}]}}\n',
    b'm,id=p a=1i,b="x" 1700000000000000000\nm a=2\n',
]
SCRAPS = [
    *(bytes([byte]) for byte in b'\n\r\0\xff",;\t {}[]:-.#\\019'),
    b"1e999",
    b"null",
    b"\\ud800",
]


def damaged(rng):
    data = bytearray(rng.choice(SEEDS) * rng.choice([1, 1, 12]))
    for _ in range(rng.randint(1, 6)):
        at = rng.randrange(len(data))
        data[at : at + rng.choice([0, 0, 1, 4])] = rng.choice(SCRAPS)
    return bytes(data)


@pytest.mark.filterwarnings("error")
def test_damaged_input_gives_sound_batches_or_an_input_error(rounds=1500):
    rng = random.Random(0)
    rows, reader = 0, MessageReader()
    for _ in range(rounds):
        data, column = damaged(rng), rng.choice([None, None, "id"])
        try:
            read = Read(
                data, None, rng.choice([None, 13]), rng.random() < 0.5, stream_column=column
            )
            messages = reader.read(data, None, ReadOptions(stream_column=column), "s")
        except InputError:
            continue
        assert set(read.rejected) <= set(REJECT_REASONS)
        assert {reason for reason, _ in read.blanked} <= set(BLANK_REASONS)
        for batch in read.batches + messages.batches:
            rows += len(batch)
            assert batch.values.shape == (len(batch), len(set(batch.names)))
            assert batch.values.flags.c_contiguous and not np.isinf(batch.values).any()
            assert batch.times is None or not (np.abs(batch.times) > 3e11).any()
            assert batch.streams is None or (
                len(batch.streams) == len(batch) and all(batch.streams)
            )
            assert batch.extras is None or len(batch.extras) == len(batch)
            orjson.dumps([batch.extras, batch.units])
            "".join([*batch.names, *(batch.streams or ())]).encode()
    assert rows > rounds
