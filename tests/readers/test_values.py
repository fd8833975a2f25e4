import json

import numpy as np
import pytest

from stream_dre.readers import InputError, in_units, parse, read_file
from tests.readers.reading import Read


def column(cells, separator=","):
    rows = (f'{1_700_000_000 + n}{separator}"{cell}"\n' for n, cell in enumerate(cells))
    return f"time{separator}x\n" + "".join(rows)


@pytest.mark.parametrize("step", [None, 40])
@pytest.mark.parametrize(
    ("separator", "early", "late", "value"),
    [
        (",", "900", "1,200", 1200),
        (",", "900", "12,000", 12000),
        (",", "-900.5", "-1,200", -1200),
        (";", "995", "1.005", 1005),
        (";", "995", "1,005", 1005),
        (";", "995.5", "1.005", 1.005),
        (";", "2", "1,005", 1.005),
        (";", "2", "1.005", 1.005),
        (",", "995", "1.005", 1.005),
    ],
)
def test_a_mark_that_comes_late_is_settled_by_its_column(separator, early, late, value, step):
    read = Read(column([early] * 700 + [late] * 5, separator), step=step and step * 100)
    assert read.columns["x"] == [float(early)] * 700 + [value] * 5


@pytest.mark.parametrize(
    ("separator", "early", "late"), [(",", "7", "1,200"), (";", "1.005", "995")]
)
def test_a_column_that_cannot_settle_its_mark_says_so(separator, early, late):
    with pytest.raises(InputError, match="in 'x', '1.[02]0[05]' could have .* --decimal"):
        Read(column([early] * 700 + [late] * 50, separator), step=1000)


@pytest.mark.parametrize("step", [None, 15])
@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["400 ms", "2.4 s", "1.5 min", "900 µs"], [400, 2400, 90_000, 0.9], "ms"),
        (["0", "950W", "1.2kW"], [0, 950, 1200], "W"),
        (["512 KiB/s", "2 MiB/s", "512 B/s"], [512, 2048, 0.5], "KiB/s"),
        (["950", "1.2 K", "3 Mil"], [950, 1200, 3e6], None),
        (["90 req/s", "1.5K req/s"], [90, 1500], "req/s"),
        (["50.1 cu ft/min", "49 cu ft/min", "48"], [50.1, 49, 48], "cu ft/min"),
        (["1450 1/min", "1460 1/min"], [1450, 1460], "1/min"),
        (["7.5 m³/h", "8 m³/h"], [7.5, 8], "m³/h"),
        (["30 mph", "31 mph", "50 kph"], [30, 31, None], "mph"),
    ],
)
def test_units_in_cells(cells, values, unit, step):
    read = Read(column(cells), step=step, whole=False)
    assert read.columns["x"] == values
    assert read.batch.units == (unit and {"x": unit})
    assert sum(read.blanked.values()) == values.count(None)


def test_a_stream_keeps_its_unit_from_one_body_to_another():
    known, seen = {}, []
    for body in b"400 ms", b"2.4 s":
        (batch,) = parse(body).batches
        seen.append(in_units(batch.values, batch.names, batch.units, known).item())
    assert (seen, known, batch.values.item()) == ([400, 2400], {"value": "ms"}, 2.4)


@pytest.mark.parametrize(
    "cells",
    [
        ["ok", "warn"],
        ["10.0.0.1"],
        ["on", "auto", "off"],
        ["basic", "pro", "2 year"],
        ["4G", "5G"],
        [f"{n * 2654435761 % 16**6:x}" for n in range(60)],
    ],
)
def test_text_travels_beside_the_numbers(cells):
    cells = (cells * 60)[:60]
    read = Read("x,kind\n" + "".join(f"{n % 7}.5,{cell}\n" for n, cell in enumerate(cells)))
    assert (list(read.columns), read.texts, read.blanked) == (["x"], {"kind": cells}, {})


@pytest.mark.parametrize("header", ["country", "country,plan"])
def test_a_table_of_text_alone(header):
    rows = [",".join(row[: header.count(",") + 1]) for row in [("DE", "a"), ("FR", "b")] * 20]
    assert Read("\n".join([header, *rows])).texts["country"] == ["DE", "FR"] * 20


def test_rare_keys_cost_only_their_cells():
    rows = [
        {"time": 1_700_000_000 + n, "n": n % 7, "words": {f"w{n}": 1}, f"k{n % 50}": "x"}
        for n in range(3000)
    ]
    rows[5]["words"] |= {"code": -9999, "pump_id": 3, "text": "2.5"}
    parsed = parse(json.dumps(rows).encode())
    (batch,) = parsed.batches
    assert (batch.names, batch.times[-1]) == (("n",), 1_700_002_999)
    assert batch.extras[5] == {"words.w5": 1, "k5": "x", "words.text": 2.5}
    assert parsed.blanked == {("missing_code", "words.code"): 1}
    assert np.nansum(batch.take(np.arange(3)).dense().values[:, 1:], axis=0).tolist() == [1, 1, 1]


def test_the_word_time_among_word_counts_is_a_count():
    rows = [{"the": 1 + n % 3} | ({"time": 1} if n % 4 == 0 else {}) for n in range(40)]
    (batch,) = parse(json.dumps(rows).encode()).batches
    assert (batch.names, batch.times) == (("the", "time"), None)


def test_a_stretch_of_unread_cells_is_reported(tmp_path):
    cells = [n % 7 for n in range(40_000)]
    cells[100:40_000:1000] = ["slip"] * 40
    cells[15_000:25_000] = ["Bad Input"] * 10_000
    (tmp_path / "data").write_text(column(cells) + "broken\n" * 12)
    reader = read_file(tmp_path / "data")
    assert sum(piece.rows for piece in reader) == 40_000
    assert [run[:4] for run in reader.unread] == [
        ("x", 10_000, 15_002, 25_001), ("", 12, 40_002, 40_013)
    ]  # fmt: skip
    assert str(reader.unread[0]).startswith("10,000 cells of 'x' from line 15,002 to 25,001")


def test_an_array_that_is_cut_between_rows_is_not_whole():
    assert Read('[\n{"a": 1},\n{"a": 2}\n').rejected == {"malformed": 1}
