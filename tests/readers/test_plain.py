import random
from datetime import datetime, timedelta

import pytest

from stream_dre.readers import plain
from stream_dre.readers.formats import delimited
from tests.readers.reading import Read

ODD = [
    "",
    "",
    "",
    " ",
    "NaN",
    "null",
    "true",
    "ERR",
    "+1",
    ".5",
    "007",
    "[1]",
    "1e999",
    "1e",
    "1e+",
    "-",
    "1.2.3",
    "2E-3",
    "5.",
    "# x",
    "-9999",
]
ODD_TIMES = ["", "2024-02-30 10:00:00", "2024-01-31 25:00:00", "2024-01-31 10:00x00", "Total"]
FORMS = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%dT%H:%M:%S+01:00", "%d.%m.%Y %H:%M"]


def table(rng):
    separator, form = rng.choice(",,;\t"), rng.choice([*FORMS, None])
    makers = {
        "time": lambda n: (
            f"{datetime(2024, 2, 28) + timedelta(seconds=n * 1000.25):{form}}" if form else 17e8 + n
        ),
        "a": lambda n: rng.gauss(0, 1),
        "c": lambda n: round(rng.gauss(0, 99), n % 14),
        "b": lambda n: rng.randrange(-9, 9),
        "kind": lambda n: rng.choice(["x", "long word", ""]),
    }
    names = rng.sample(list(makers), rng.randint(2, 4))
    rows = [[str(makers[name](n)) for name in names] for n in range(400)]
    for _ in range(rng.choice([0, 0, 1, 2])):
        at = rng.randrange(len(names))
        rng.choice(rows[40:])[at] = rng.choice(ODD_TIMES if names[at] == "time" else ODD)
    if rng.random() < 0.2:
        rows.insert(rng.randrange(40, 400), rng.choice([names, [""] * len(names), ["1"]]))
    text = "".join(separator.join(row) + "\n" for row in [names, *rows])
    return text.replace(".", ",") if separator != "," and rng.random() < 0.3 else text


@pytest.mark.filterwarnings("error")
def test_the_quick_path_gives_what_splitting_gives(monkeypatch):
    monkeypatch.setattr(plain, "SMALLEST_BLOCK", 1)
    rng, quick, taken = random.Random(0), delimited.plain_table, []

    def counted(*arguments):
        taken.append(quick(*arguments))
        return taken[-1]

    for _ in range(100):
        text, results = table(rng), []
        for plain_table in counted, lambda *_: None:
            monkeypatch.setattr(delimited, "plain_table", plain_table)
            read = Read(text)
            results.append((read.columns, read.times, read.texts, read.rejected, read.blanked))
        assert results[0] == results[1]
    assert sum(each is not None for each in taken) > 40
