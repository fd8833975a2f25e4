import json
import math
import random
from decimal import Decimal

import numpy as np
import pytest

from stream_dre.readers import MessageReader
from tests.readers.reading import Read

RNG = np.random.default_rng(0)
EXTREMES = [5e-324, -5e-324, 1e-320, 2.2250738585072014e-308, 1.7976931348623157e308, -1e308]
NUMBERS = EXTREMES + (RNG.uniform(-9, 9, 600) * 10.0 ** RNG.integers(-322, 307, 600)).tolist()
NUMBERS += [round(x, n % 13) for n, x in enumerate(RNG.uniform(0, 999, 600).tolist())]
FORMS = {
    "plain csv": lambda x: f"{x!r},1",
    "quoted csv": lambda x: f'"{x!r}",1',
    "decimal commas": lambda x: f"{x!r};1,5".replace(".", ","),
    "units": lambda x: f"{x!r} ms,1",
    "json": lambda x: json.dumps({"x": x}),
    "line protocol": lambda x: f"m x={x!r}",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_every_float_passes_unharmed(form):
    read = Read("".join(FORMS[form](x) + "\n" for x in NUMBERS))
    assert read.batch.values[:, 0].tolist() == NUMBERS
    assert not read.rejected and not read.blanked


def test_every_float_passes_unharmed_in_a_message():
    reader = MessageReader()
    reader.read(b"1.5", stream="s")
    for number in NUMBERS:
        body = repr(number).encode()
        assert reader.read(body, stream="s").batches[0].values.item() == number


def test_plain_csv_rounds_any_digits_as_python_does():
    rng, cells = random.Random(0), []
    for _ in range(20_000):
        digits = "0" * rng.randrange(4) + str(rng.randrange(10 ** rng.randint(1, 21)))
        at = rng.randint(1, len(digits))
        cells.append(f"{digits[:at].lstrip('0') or 0}.{digits[at:] or 0}")
    # Halfway between two doubles, and as close to that as 18 digits come.
    for _ in range(5000):
        number = rng.random() * 10 ** rng.randint(-2, 17)
        cells.append(f"{(Decimal(number) + Decimal(math.ulp(number)) / 2):.18g}")
    read = Read("x\n" + "".join(f"{cell}\n" for cell in cells))
    assert read.columns["x"] == list(map(float, cells))
