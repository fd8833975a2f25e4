"""How fast files are read and scanned, and how soon the command starts."""

import gzip
import io
import os
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import arguments, fastest, print_table
from stream_dre import Monitor, cli
from stream_dre.cli.compiling import usable_cores
from stream_dre.readers import read_file

COMMAND = [sys.executable, "-m", "stream_dre.cli"]


def frame(rows, channels, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, channels)).round(5)
    table = pd.DataFrame(values, columns=[f"c{n}" for n in range(channels)])
    table.insert(0, "time", pd.date_range("2024-05-13", periods=rows, freq="s"))
    return table


def line_protocol(table):
    names = list(table.columns[1:])
    return "".join(
        f"pump,site=a {','.join(map('{}={}'.format, names, values))} {moment.value}\n"
        for moment, *values in table.itertuples(index=False)
    ).encode()


def read_csv(path, **options):
    return pd.read_csv(path, parse_dates=["time"], **options)


EUROPEAN = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}
# For each format: how to write it, and how pandas reads it when told what it is.
FORMATS = {
    "CSV": (lambda table: table.to_csv(index=False).encode(), read_csv),
    "CSV, gzip": (
        lambda table: gzip.compress(table.to_csv(index=False).encode(), 1),
        lambda path: read_csv(path, compression="gzip"),
    ),
    "CSV, decimal commas": (
        lambda table: table.to_csv(index=False, **EUROPEAN).encode(),
        lambda path: read_csv(path, **EUROPEAN),
    ),
    "JSON Lines": (
        lambda table: table.to_json(orient="records", date_format="iso", lines=True).encode(),
        lambda path: pd.read_json(path, lines=True),
    ),
    "JSON array": (
        lambda table: table.to_json(orient="records", date_format="iso").encode(),
        lambda path: pd.read_json(path),
    ),
    "line protocol": (line_protocol, None),
    "Parquet": (lambda table: table.to_parquet(), pd.read_parquet),
}


def scan(*options):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        status = cli.main(["scan", "--json", *map(str, options)])
    if status:
        raise SystemExit(errors.getvalue())


def time_file(path, format, channels, cells):
    write, peer = FORMATS[format]
    table = frame(max(3000, cells // channels), channels)
    values = table.iloc[:, 1:].to_numpy()
    path.write_bytes(write(table))
    jobs = {
        "read": lambda: sum(piece.rows for piece in read_file(path)),
        "pandas": peer and (lambda: peer(path)),
        "monitor": lambda: Monitor().update_many(values),
        "scan": lambda: scan(path),
    }
    best = fastest({name: job for name, job in jobs.items() if job}, repeats=2)
    micros = [1e6 * best[name] / len(table) if name in best else "" for name in jobs]
    return [format, channels, f"{len(table):,}", *micros]


def time_cores(folder, rows):
    files = [folder / f"part{n}.csv" for n in range(8)]
    for path in files:
        path.write_bytes(frame(rows // 8, 8).to_csv(index=False).encode())
    inputs = {"8 files": files}
    for streams in (100, 1000):
        table = frame(rows, 8).assign(unit=np.arange(rows) % streams)
        table.to_csv(path := folder / f"fleet{streams}.csv", index=False)
        inputs[f"{streams:,} streams in one file"] = [path, "--stream-column", "unit"]
    for name, options in inputs.items():
        seconds = []
        for jobs in (1, usable_cores()):
            start = time.perf_counter()
            scan(*options, "--jobs", jobs)
            seconds.append(time.perf_counter() - start)
        yield [name, *(rows / each for each in seconds), seconds[0] / seconds[1]]


def first_line(options, repeats, **environment):
    """Seconds from starting the command to its first line of output."""
    best = float("inf")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    for _ in range(repeats):
        start = time.perf_counter()
        with subprocess.Popen([*COMMAND, *options], env=os.environ | environment, **pipes) as child:
            child.stdout.readline()
            best = min(best, time.perf_counter() - start)
            child.stdout.read()
        if child.returncode:
            raise SystemExit(f"stream-dre {' '.join(map(str, options))} failed")
    return best


def time_starts(folder, quick):
    frame(1000, 8).to_csv(path := folder / "short.csv", index=False)
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import numba, river.base"], check=True)
    yield ["Python importing numba and river, for scale", time.perf_counter() - start]
    yield ["`--help`", first_line(["--help"], 3)]
    yield ["`scan` of 1,000 rows, to the first result", first_line(["scan", path], 3)]
    if not quick:
        cold = first_line(["scan", path], 1, NUMBA_CACHE_DIR=str(folder / "empty cache"))
        yield ["the same on the first run, which compiles", cold]


def main():
    quick = arguments(__doc__).parse_args().quick
    cells = 100_000 if quick else 500_000
    cases = [(format, 8) for format in FORMATS]
    widths = (1, 64) if quick else (1, 64, 512)
    cases += [(format, width) for format in ("CSV", "JSON Lines") for width in widths]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table(
            "Files, in µs a row",
            ["Format", "Channels", "Rows", "Reading", "pandas reading", "`Monitor`", "`scan`"],
            [time_file(folder / "data", format, width, cells) for format, width in cases],
        )
        print_table(
            "`scan` on every core, in rows a second at 8 channels",
            ["Input", "One process", f"{usable_cores()} processes", "Ratio"],
            list(time_cores(folder, 40_000 if quick else 400_000)),
        )
        print_table("Starting, in seconds", ["Command", "Time"], list(time_starts(folder, quick)))


if __name__ == "__main__":
    main()
