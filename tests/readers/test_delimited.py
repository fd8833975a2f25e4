import re

import numpy as np
import pytest

from stream_dre.readers import InputError, LineReader, parse
from tests.readers.reading import Read, epoch

FLOW = np.random.default_rng(0).normal(1500, 400, 70).round(2).tolist()
HEAT = np.random.default_rng(1).normal(0, 9, 70).round(1).tolist()
STAMPS = [f"2024-03-{13 + row // 24} {row % 24:02}:30:00" for row in range(70)]
HEADER = "time,flow,heat °C\n"
ROWS = [f"{t},{flow},{heat}\n" for t, flow, heat in zip(STAMPS, FLOW, HEAT, strict=True)]
BODY = "".join(ROWS)
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def quoted(text, separator=","):
    return "".join('"' + line.replace(separator, '","') + '"\n' for line in text.splitlines())


SPELLINGS = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "latin-1": CLEAN.encode("latin-1"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": 'date time flow "heat °C"\n' + BODY.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": quoted(CLEAN),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas in quotes": quoted(EUROPEAN, ";"),
    "thousands points": re.sub(r";(\d)(\d{3}),", r";\1.\2,", EUROPEAN),
    "thousands spaces": re.sub(r";(\d)(\d{3}),", ";\\1\u00a0\\2,", EUROPEAN),
    "thousands commas": re.sub(r",(\d)(\d{3}\.\d+)", r',"\1,\2"', CLEAN),
    "minus signs": CLEAN.replace(",-", ",\u2212"),
    "brackets": re.sub(r",-(.*)", r",(\1)", CLEAN),
    "units in cells": HEADER + BODY.replace("\n", " °C\n"),
    "title": "Pump house, week 11\n\n" + CLEAN,
    "padded title": "Pump house,,\n,,\nSerial,20931,\nExported,2024-04-01,\n\n" + CLEAN,
    "settings that look like rows": "2024-01-01,10,10\n" + CLEAN,
    "comments": "# logger 7\n" + HEADER + "".join([*ROWS[:9], "# restart\n", *ROWS[9:]]),
    "header in a comment": "# " + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "units row": HEADER + "UTC,l/s,degC\n" + BODY,
    "group row": ",Sensors,\n" + CLEAN,
    "logger header": '"TOA5","CR1000","69096"\n'
    + HEADER
    + '"TS","l/s",""\n"","Avg","Avg"\n'
    + BODY,
    "empty rows": HEADER + "\n" + ",,\n  \n".join(ROWS) + "\n,,\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": HEADER + BODY.replace("\n", ",\n"),
    "many trailing separators": CLEAN.replace("\n", ",,,,,,,\n"),
    "more separators below the header": HEADER + BODY.replace("\n", ",,,\n"),
    "more separators in the header": "Pump house\n" + HEADER.replace("\n", ",,,\n\n\n") + BODY,
    "row names": HEADER + "".join(f'"{n}",{row}' for n, row in enumerate(ROWS, start=1)),
    "repeated header": HEADER + "".join([*ROWS[:60], HEADER, *ROWS[60:]]),
    "joined files": HEADER
    + "".join(ROWS[:60])
    + re.sub(r"(.*),(.*),(.*)", r"\3,\1,\2", HEADER + "".join(ROWS[60:])),
    "notes over two lines": "time,flow,heat °C,note\n" + BODY.replace("\n", ',"a, ""b""\nc"\n'),
}


@pytest.mark.parametrize("step", [None, 7])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_result(spelling, step):
    read = Read(SPELLINGS[spelling], step=step)
    assert read.columns == {"flow": FLOW, "heat °C": HEAT}
    assert read.times == list(map(epoch, STAMPS))
    assert not read.rejected and not read.blanked


@pytest.mark.parametrize("spelling", [name for name in SPELLINGS if "look like" not in name])
def test_a_live_reader_needs_no_rows_in_advance(spelling):
    read = Read(SPELLINGS[spelling], step=11, whole=False)
    assert read.columns == {"flow": FLOW, "heat °C": HEAT}


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("a,b\n1,2\n", {"a": [1], "b": [2]}),
        ("1,2\n3,4\n", {"column 1": [1, 3], "column 2": [2, 4]}),
        ("1.5\n2.5\n", {"value": [1.5, 2.5]}),
        ("Report\nflow\n1,5\n2,25\n", {"flow": [1.5, 2.25]}),
        ("a;b\n1,234;5,678\n", {"a": [1.234], "b": [5.678]}),
        ("a;b\n1.234;5,5\n2.5;6,125\n", {"a": [1.234, 2.5], "b": [5.5, 6.125]}),
        ("a,a,\n1,2,3\n", {"a": [1], "a (2)": [2], "column 3": [3]}),
        ("0,1\n0.5,2.5\n", {"0": [0.5], "1": [2.5]}),
        ("time,400,410\n1,0.5,2.5\n", {"400": [0.5], "410": [2.5]}),
        ("batch,x\n#1,2.5\n#2,3.5\n", {"x": [2.5, 3.5]}),
        ("2 m heat,10 m wind\n1.5,2\n", {"2 m heat": [1.5], "10 m wind": [2]}),
        ("a\nERR\nERR\n1.5\n", {"a": [1.5]}),
        ("a,b\nERR,1\n2,3\n", {"a": [None, 2], "b": [1, 3]}),
        ("a,b,y\n1,2\n3,4\n5,6,7\n", {"a": [1, 3, 5], "b": [2, 4, 6], "y": [None, None, 7]}),
        ("a,b\nTRUE,off\nfalse,ON\n", {"a": [1, 0], "b": [0, 1]}),
        ("a,b\n1,2\nNaN,NaN\n3,4\n", {"a": [1, None, 3], "b": [2, None, 4]}),
        ("a,b\nNaN,NaN\n3,4\n", {"a": [None, 3], "b": [None, 4]}),
        ('a\n1\n""\ninf\n\n2\n', {"a": [1, None, None, 2]}),
        ("x,note\n1.5,pump 1 of 2\n2.5,pump 2 of 2\n", {"x": [1.5, 2.5]}),
        ("time,n\n2024-01-01 00:00:00,123\n2024-01-01 00:00:01,456\n", {"n": [123, 456]}),
    ],
)
def test_small_tables(text, columns):
    assert Read(text).columns == columns


@pytest.mark.parametrize("name", ["T °C", "µg/m³", "Température", "温度", "Давление", "Größe"])
def test_utf8_names_are_not_mistaken_for_latin1(name):
    read = Read(f"{name},b,c\n\u22121,2,\x1b[32mNew\u00a0York\n")
    assert (read.columns, read.texts) == ({name: [-1], "b": [2]}, {"c": ["\x1b[32mNew York"]})


@pytest.mark.parametrize("step", [None, 1])
@pytest.mark.parametrize("name", ["T °C", "µg/m³", "Température", "Größe", "€/kWh", "Año"])
def test_latin1_is_read_and_said_to_be_a_guess(name, step):
    read = Read(f"b,{name}\n1,2\n".encode("cp1252"), step=step)
    assert read.columns == {"b": [1], name: [2]}
    assert "--encoding" in read.interpreter.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding):
    read = Read(("x,place\n" + "1,Rome\n" * 900 + "2,Zürich\n").encode(encoding), step=100)
    assert (read.texts["place"][-1], read.rejected) == ("Zürich", {})


def test_a_line_in_another_encoding_is_rejected_with_the_fix():
    read = Read(CLEAN.encode() + f"{STAMPS[0]},5,3 °C\n".encode("cp1252") + ROWS[1].encode())
    assert read.columns == {"flow": [*FLOW, FLOW[1]], "heat °C": [*HEAT, HEAT[1]]}
    assert read.rejected == {"malformed": 1}
    assert re.match("line 72: .* --encoding", read.problems[0])


def test_line_noise_does_not_settle_a_live_streams_encoding():
    reader = LineReader()
    reader.feed(b"x,place\n1,Rome\n\xe3\xf8\n")
    assert reader.feed("2,Zürich\n".encode()).batches[0].texts() == {"place": ["Zürich"]}


@pytest.mark.parametrize("step", [None, 7])
def test_line_breaks_in_quoted_names(step):
    read = Read('time,"flow\n(l/s)","heat\r\nin\n°C"\n' + BODY, step=step)
    assert (read.columns, read.rejected) == ({"flow (l/s)": FLOW, "heat in °C": HEAT}, {})


def test_a_block_of_settings_is_not_the_table():
    settings = (
        "Bench\t\nTime\t08:00:01\nSamples\t70\t70\t\nDimension\tTime\tTime\t\nStep\t0.5\t0.5\t\n"
    )
    rows = "".join(f"{n / 2}\t{x}\t{y}\n" for n, (x, y) in enumerate(zip(FLOW, HEAT, strict=True)))
    read = Read(settings + "X_Value\tflow\theat\tComment\n" + rows)
    assert (read.columns, read.rejected) == ({"flow": FLOW, "heat": HEAT}, {})


def test_another_encoding_can_be_named():
    assert list(Read("温度,b\n1,2\n".encode("cp932"), encoding="cp932").columns) == ["温度", "b"]


def test_a_number_that_reads_two_ways_is_not_guessed():
    text = "a\tb\n1,234\t7\n2,345\t8\n"
    with pytest.raises(InputError, match="'1,234' could have .* --decimal"):
        Read(text)
    assert Read(text, decimal=",").columns["a"] == [1.234, 2.345]
    assert Read(text, decimal=".").columns["a"] == [1234, 2345]


@pytest.mark.parametrize("step", [None, 5])
@pytest.mark.parametrize(
    "bad", ["garbage\n", "1,2,3,4,5\n", '"never closed\n', "Total,1,2\n", "\0\0\xff\n", "x,y,z\n"]
)
def test_a_bad_line_is_counted_and_harms_no_other(bad, step):
    read = Read(HEADER + "".join([*ROWS[:55], bad, *ROWS[55:]]), step=step)
    assert read.columns["flow"] == FLOW
    assert sum(read.rejected.values()) == 1
    assert read.problems[0].startswith("line 57: ")


def test_a_bad_cell_leaves_the_rest_of_its_row():
    read = Read("a,b\n1,2\n#DIV/0!,3\n4,5 kW\n6,inf\n7,n/a\n")
    assert read.columns == {"a": [1, None, 4, 6, 7], "b": [2, 3, None, None, None]}
    assert read.blanked == {("not_a_number", "a"): 1, ("not_a_number", "b"): 2}


def test_a_growing_file_is_resumed_from_its_header():
    reader = LineReader()
    reader.prime((HEADER + "".join(ROWS[:3]) + "2024-03").encode())
    assert reader.settled
    (batch,) = reader.feed("".join(ROWS[60:]).encode()).batches
    assert batch.values[:, 0].tolist() == FLOW[60:]


def test_a_body_of_words_is_rejected_line_by_line():
    parsed = parse(b"hello\nthere\n")
    assert (parsed.rows, parsed.rejected) == (0, {"no_numbers": 2})
