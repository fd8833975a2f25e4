"""`stream-dre compare`: whether two files come from the same distribution, and where not."""

import argparse
import json
import math
import sys
from typing import TYPE_CHECKING, Any

from stream_dre.cli.options import add_input_arguments, read_options

if TYPE_CHECKING:
    from stream_dre._stream import Floats
    from stream_dre.ratio import TwoSampleResult
    from stream_dre.readers import Batch

LEAST_ROWS = 5
EXIT_STATUS = {"no difference found": 0, "different": 1, "undecided": 3}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 no difference found, 1 different, 2 error, 3 undecided."
    parser.add_argument("first", metavar="A", help="a file, or - for standard input")
    parser.add_argument("second", metavar="B", help="another with the same columns")
    parser.add_argument(
        "--level",
        type=float,
        default=0.05,
        metavar="P",
        help="the accepted chance of calling like files different (default: 0.05)",
    )
    parser.add_argument(
        "--block",
        type=int,
        metavar="ROWS",
        help="rows to permute together; 1 if rows are independent (default: by their memory)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_input_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from stream_dre._stream import check_number
    from stream_dre.ratio import two_sample_test

    check_number("--level", args.level, 0.001, 0.5)
    if args.block is not None:
        check_number("--block", args.block, 1, whole=True)
    paths = args.first, args.second
    if paths == ("-", "-"):
        raise ValueError("only one of the two can be standard input")
    batches = [_read(path, args) for path in paths]
    batches[1].names = _respell(batches[1].names, like=batches[0].names)
    names = _shared_columns(batches, paths)
    samples = [_complete_rows(b, names, path) for b, path in zip(batches, paths, strict=True)]
    permutations = max(1999, round(20 / args.level) - 1)
    result = two_sample_test(*samples, block=args.block, permutations=permutations)
    report = _report(result, names, samples, args.level)
    print(json.dumps(report) if args.json else _describe(report, paths))
    return EXIT_STATUS[report["verdict"]]


def _note(text: str) -> None:
    print(f"stream-dre: {text}", file=sys.stderr)


def _read(path: str, args: argparse.Namespace) -> "Batch":
    from stream_dre.readers import read_file
    from stream_dre.readers.batch import concatenate

    reader = read_file(path, read_options(args), args.format)
    batch = concatenate([batch for piece in reader for batch in piece.batches])
    if skipped := reader.account.rejected.total():
        _note(f"{path}: skipped {skipped:,} unreadable lines ({reader.account.problems[0]})")
    if len(streams := set(batch.streams or ())) > 1:
        raise ValueError(f"{path} holds {len(streams):,} streams, and compare takes one a file")
    return batch


def _respell(names: tuple[str, ...], like: tuple[str, ...]) -> tuple[str, ...]:
    """Names that differ from the other file's only in case take its spelling."""
    unmatched = {name.casefold(): name for name in like if name not in names}
    return tuple(name if name in like else unmatched.pop(name.casefold(), name) for name in names)


def _shared_columns(batches: list["Batch"], paths: tuple[str, str]) -> list[str]:
    """The columns that both files fill for at least half of their rows."""
    import numpy as np

    filled = [
        {n for n, share in zip(b.names, np.isfinite(b.values).mean(0), strict=True) if share >= 0.5}
        for b in batches
    ]
    every = list(dict.fromkeys(batches[0].names + batches[1].names))
    shared = [name for name in every if all(name in own for own in filled)]
    if not shared:
        listed = (f"{p} has {sorted(own)[:10]}" for p, own in zip(paths, filled, strict=True))
        raise ValueError(f"the files have no column of readings in common: {'; '.join(listed)}")
    for path, own in zip(paths, filled, strict=True):
        if lacking := [name for name in every if name not in own]:
            _note(f"left out {', '.join(map(repr, lacking))}: absent or mostly empty in {path}")
    return shared


def _complete_rows(batch: "Batch", names: list[str], path: str) -> "Floats":
    import numpy as np

    from stream_dre.ratio.inputs import LARGEST_VALUE

    values = batch.values[:, [batch.names.index(name) for name in names]]
    complete = values[(np.abs(values) < LARGEST_VALUE).all(axis=1)]
    if len(complete) < len(values):
        _note(f"{path}: left out {len(values) - len(complete):,} rows with a missing reading")
    if len(complete) < LEAST_ROWS:
        raise ValueError(f"{path} has {len(complete)} complete rows, and {LEAST_ROWS} are needed")
    return complete


def _report(
    result: "TwoSampleResult", names: list[str], samples: list["Floats"], level: float
) -> dict[str, Any]:
    import numpy as np

    medians = np.transpose([np.median(sample, axis=0) for sample in samples])
    columns = [
        {
            "name": names[column.name],
            "p_value": None if math.isnan(column.p_value) else column.p_value,
            "divergence": round(column.divergence, 4),
            "medians": medians[column.name].tolist(),
            "block": column.block,
        }
        for column in result.columns
    ]
    # A column that looks apart but cannot be judged forbids an all-clear.
    in_doubt = any(math.isnan(c.p_value) and c.divergence >= 0.5 for c in result.columns)
    verdict = "undecided" if in_doubt or math.isnan(result.p_value) else "no difference found"
    return {
        "verdict": "different" if result.p_value <= level else verdict,
        "p_value": None if math.isnan(result.p_value) else result.p_value,
        "level": level,
        "rows": [len(sample) for sample in samples],
        "columns": columns,
    }


def _describe(report: dict[str, Any], paths: tuple[str, str]) -> str:
    files = " and ".join(f"{p} ({n:,} rows)" for p, n in zip(paths, report["rows"], strict=True))
    chance = "" if report["p_value"] is None else f" (p = {report['p_value']:.2g})"
    table, found = [["column", "p", "divergence", "median A", "median B", ""]], False
    for column in report["columns"]:
        p_value = column["p_value"]
        differs = p_value is not None and p_value <= report["level"]
        found |= differs
        table.append(
            [
                "".join(letter if letter.isprintable() else "?" for letter in column["name"]),
                "-" if p_value is None else f"{p_value:.2g}",
                f"{column['divergence']:.2f}",
                *(f"{median:.6g}" for median in column["medians"]),
                "too slow to judge" if p_value is None else "differs" * differs,
            ]
        )
    widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
    lines = [f"{files}: {report['verdict']}{chance}", ""]
    lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    if report["verdict"] == "different" and not found:
        lines += ["", "No column stands out alone: the difference is in how they vary together."]
    if any(column["p_value"] is None for column in report["columns"]):
        lines += ["", "A slow column needs longer files. For sorted, independent rows: --block 1."]
    return "\n".join(lines)
