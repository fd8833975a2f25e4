import bz2
import gzip
import io
import lzma
from datetime import timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from xopen import xopen

from stream_dre.readers import InputError, ReadOptions, read_file, read_table
from tests.readers.reading import columns_of

VALUES = np.random.default_rng(0).normal(size=(20_000, 2)).round(4)
TIMES = 1.7e9 + np.arange(len(VALUES))
FRAME = pd.DataFrame(
    {"time": pd.to_datetime(TIMES, unit="s"), "a": VALUES[:, 0], "b": VALUES[:, 1]}
)
CSV = FRAME.to_csv().encode()
ZONED = FRAME.assign(
    time=FRAME.time.dt.tz_localize("UTC").dt.tz_convert(timezone(timedelta(hours=2)))
)


def packed(content, format, level=None):
    buffer = io.BytesIO()
    with xopen(buffer, "wb", level, threads=0, format=format) as file:
        file.write(content)
    return buffer.getvalue()


FILES = {
    "csv": lambda: CSV,
    "gzip": lambda: gzip.compress(CSV, 1),
    "bzip2": lambda: bz2.compress(CSV),
    "zstandard": lambda: packed(CSV, "zst"),
    "xz": lambda: lzma.compress(CSV, preset=0),
    "newest first": lambda: FRAME[::-1].to_csv().encode(),
    "json array": lambda: FRAME.to_json(orient="records", date_format="iso").encode(),
    "json lines": lambda: FRAME.to_json(orient="records", date_format="iso", lines=True).encode(),
    "parquet": lambda: FRAME.assign(note="x", raw=b"x").to_parquet(),
    "parquet with a zone": lambda: ZONED.set_index("time").to_parquet(row_group_size=3000),
    "parquet of decimals": lambda: FRAME.assign(a=FRAME.a.astype(str).map(Decimal)).to_parquet(),
    "parquet in gzip": lambda: gzip.compress(FRAME.to_parquet(), 1),
}


@pytest.mark.parametrize("kind", FILES)
def test_files_are_known_by_their_content(kind, tmp_path):
    path = tmp_path / "data"
    path.write_bytes(FILES[kind]())
    batch = read_table(path)
    assert batch.names == ("a", "b")
    np.testing.assert_array_equal(batch.values, VALUES)
    np.testing.assert_array_equal(batch.times, TIMES)


@pytest.mark.parametrize("level", range(1, 10))
@pytest.mark.parametrize(
    "compress",
    [gzip.compress, bz2.compress, lambda data, level: lzma.compress(data, preset=level)],
    ids=["gzip", "bzip2", "xz"],
)
def test_every_level_of_compression_is_read(compress, level, tmp_path):
    (tmp_path / "data").write_bytes(compress(FRAME[:100].to_csv().encode(), level))
    np.testing.assert_array_equal(read_table(tmp_path / "data").values, VALUES[:100])


def test_an_extension_that_is_wrong_does_not_matter(tmp_path):
    (tmp_path / "data.csv.gz").write_bytes(CSV)
    np.testing.assert_array_equal(read_table(tmp_path / "data.csv.gz").values, VALUES)


def test_parquets_lists_and_structs_are_flattened(tmp_path):
    rows = [{"e": [1.5, 2.5], "m": {"a": 3.5}}, {"e": None, "m": None}, {"e": [4.5], "m": {"a": 5}}]
    pd.DataFrame(rows).to_parquet(tmp_path / "data")
    columns = columns_of(read_table(tmp_path / "data"))
    assert columns == {"e.0": [1.5, None, 4.5], "e.1": [2.5, None, None], "m.a": [3.5, None, 5]}


def test_a_file_comes_in_pieces_with_its_progress(tmp_path):
    path = tmp_path / "data.csv"
    path.write_bytes(CSV)
    reader = read_file(path)
    progress = [reader.progress for _ in reader]
    assert progress == sorted(progress) and 0 < progress[0] < 0.5 and progress[-1] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows of readings"),
        (b"a,b\n", "no rows of readings"),
        (b"time,id\n2024-01-01,7\n", r"left out 'time' \(time\), 'id' \(identifier\)"),
        (gzip.compress(CSV[:50_000])[:-900], "cut short"),
        (b"BZh91AY&SY" + bytes(range(256)), "damaged"),
        (b"PAR1\x15 and no more", "Parquet file cannot be read"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        (bz2.compress(CSV[:50_000], 1)[:-900], "cut short"),
        (lzma.compress(CSV[:50_000], preset=0)[:-900], "cut short"),
        (packed(CSV[:50_000], "zst")[:-900], "cut short"),
        (gzip.compress(CSV[:50_000])[:20] + bytes(range(256)), "damaged"),
        ("a,b\n1,2\n3,4\n".encode("utf-16")[:-1], "--encoding"),
        ("a,b\n1,2\n3,4\n".encode("utf-16-le"), "no rows of readings .*--encoding utf-16-le"),
        (CSV.decode().encode("utf-16-le"), "--encoding utf-16-le"),
        ("a,b\n1,2\n3,4\n".encode("utf-32"), "--encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_the_cause(content, message, tmp_path):
    path = tmp_path / "data"
    path.write_bytes(content)
    with pytest.raises(InputError, match=f"data: .*{message}"):
        read_table(path)


def test_a_key_that_never_came_is_named(tmp_path):
    path = tmp_path / "data"
    path.write_text('{"flow": 1}\n')
    with pytest.raises(InputError, match="no column 'flw'; did you mean 'flow'"):
        read_table(path, ReadOptions(target="flw"))
