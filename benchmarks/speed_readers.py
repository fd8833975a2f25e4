"""Reading files, beside pandas when it is told the format, and reading messages of one row."""

import gzip
import tempfile
from pathlib import Path

from benchmarks.common import arguments, fastest, print_table
from benchmarks.speed_scan import FORMATS, frame, read_csv
from stream_dre.readers import MessageReader, read_file

REAL_FILES = ("field/smd-2-1", "field/asd-01", "routine/office", "routine/transformer")


def times(path, content, peer):
    """Rows, microseconds a row, and the ratio to pandas's time."""
    path.write_bytes(content)
    jobs = {"own": lambda: sum(piece.rows for piece in read_file(path)), "peer": lambda: peer(path)}
    rows, best = jobs["own"](), fastest(jobs, repeats=4)
    return f"{rows:,}", 1e6 * best["own"] / rows, best["own"] / best["peer"]


def cases(data, cells):
    for channels in 1, 8, 64, 512:
        content = FORMATS["CSV"][0](frame(cells // channels, channels))
        yield f"CSV, {channels} wide", content, read_csv
    table = frame(cells // 8, 8)
    yield (
        "CSV, 8 wide with 17 digits",
        FORMATS["CSV"][0](table.assign(**table.iloc[:, 1:] / 3)),
        read_csv,
    )
    gaps = table.assign(c0=table.c0.where(table.c1 < 1.5))
    yield "CSV, 8 wide with gaps", FORMATS["CSV"][0](gaps), read_csv
    category = table.assign(side=(table.c0 > 0).map({True: "north", False: "west"}))
    yield "CSV, 8 wide with a category", FORMATS["CSV"][0](category), read_csv
    for name, (write, peer) in FORMATS.items():
        if peer and name != "CSV":
            yield f"{name}, 8 wide", write(table), peer
    for name in REAL_FILES if data else ():
        yield name, gzip.decompress((data / f"{name}.csv.gz").read_bytes()), read_csv


def message_times(bodies, group):
    """Microseconds a message, when a stream has so many waiting."""
    reader = MessageReader()

    def job():
        for at in range(0, len(bodies), group):
            list(reader.read_many(bodies[at : at + group], stream="pump"))

    return 1e6 * fastest({"own": job})["own"] / len(bodies)


if __name__ == "__main__":
    given = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        table = [
            [name, *times(Path(folder) / "rows", content, peer)]
            for name, content, peer in cases(given.data, 100_000 if given.quick else 500_000)
        ]
    print_table("Reading a file", ["File", "Rows", "µs a row", "Times pandas's time"], table)
    rows = frame(1000, 8)
    table = [
        [name, *(message_times(FORMATS[name][0](rows).splitlines(), n) for n in (1, 10, 100))]
        for name in ("JSON Lines", "line protocol")
    ]
    print_table("µs a message of 8 channels", ["Format", "Alone", "In tens", "In hundreds"], table)
