"""`stream-dre compare`: whether two files come from the same distribution, and where not."""

import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from stream_dre.cli.options import Command, format_option
from stream_dre.sidecar.notices import printable
from stream_dre.sidecar.settings.groups import Reading
from stream_dre.sidecar.settings.layers import gather

if TYPE_CHECKING:
    from stream_dre.cli.samples import Sample
    from stream_dre.ratio import TwoSampleResult

EXIT_STATUS = {"no difference found": 0, "different": 1, "undecided": 3}
# A column that looks this far apart but cannot be judged forbids an all-clear.
DOUBTFUL_DIVERGENCE = 0.5


@click.command(
    cls=Command,
    settings=[name for name in Reading.model_fields if name != "stream_column"],
    epilog="Exit status: 0 no difference found, 1 different, 2 error, 3 undecided.",
)
@click.argument("paths", nargs=2, metavar="A B")
@click.option(
    "--level",
    default=0.05,
    metavar="P",
    help="the accepted chance of calling like files different (default: 0.05)",
)
@click.option(
    "--block",
    type=click.IntRange(1),
    metavar="ROWS",
    help="rows to permute together; 1 if rows are independent (default: by their memory)",
)
@click.option("--json", "as_json", is_flag=True, help="print one JSON object")
@format_option
def compare(
    paths: tuple[str, str],
    level: float,
    block: int | None,
    as_json: bool,
    format: str | None,
    **flags: Sequence[str],
) -> int:
    """Test whether two files come from the same distribution.

    A and B have the same columns. One of them may be -, for standard input.
    """
    from stream_dre._stream import check_number
    from stream_dre.cli.samples import read_samples
    from stream_dre.ratio import two_sample_test

    check_number("--level", level, 0.001, 0.5)
    if paths == ("-", "-"):
        raise ValueError("only one of the two can be standard input")
    samples = read_samples(paths, gather(flags).read_options(None), format)
    permutations = max(1999, round(20 / level) - 1)
    result = two_sample_test(samples[0], samples[1], block=block, permutations=permutations)
    report = _report(result, samples, level)
    print(json.dumps(report) if as_json else _describe(report, paths))
    return EXIT_STATUS[report["verdict"]]


def _report(result: "TwoSampleResult", samples: list["Sample"], level: float) -> dict[str, Any]:
    from stream_dre.cli.samples import describe_column

    columns = [
        {
            "name": column.name,
            "p_value": None if math.isnan(column.p_value) else column.p_value,
            "divergence": round(column.divergence, 4),
            **describe_column([sample[column.name] for sample in samples]),
            "block": column.block,
        }
        for column in result.columns
    ]
    in_doubt = any(c["p_value"] is None and c["divergence"] >= DOUBTFUL_DIVERGENCE for c in columns)
    verdict = "undecided" if in_doubt or math.isnan(result.p_value) else "no difference found"
    return {
        "verdict": "different" if result.p_value <= level else verdict,
        "p_value": None if math.isnan(result.p_value) else result.p_value,
        "level": level,
        "rows": [len(sample[columns[0]["name"]]) for sample in samples],
        "columns": columns,
        "pair": result.pair if result.pair_p_value <= level else None,
    }


def _describe(report: dict[str, Any], paths: tuple[str, str]) -> str:
    files = " and ".join(f"{p} ({n:,} rows)" for p, n in zip(paths, report["rows"], strict=True))
    chance = "" if report["p_value"] is None else f" (p = {report['p_value']:.2g})"
    table, found = [["column", "p", "divergence", "typical A", "typical B", ""]], False
    for column in report["columns"]:
        p_value = column["p_value"]
        differs = p_value is not None and p_value <= report["level"]
        found |= differs
        table.append(
            [
                printable(column["name"]),
                "-" if p_value is None else f"{p_value:.2g}",
                f"{column['divergence']:.2f}",
                *(_typical(column, side) for side in (0, 1)),
                "too slow to judge" if p_value is None else "differs" * differs,
            ]
        )
    widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
    lines = [f"{files}: {report['verdict']}{chance}", ""]
    lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    if report["pair"]:
        lines += ["", f"The relation between {printable(' and '.join(report['pair']))} differs."]
    elif report["verdict"] == "different" and not found:
        lines += ["", "No column stands out alone: the difference is in how they vary together."]
    if any(column["p_value"] is None for column in report["columns"]):
        lines += ["", "A slow column needs longer files. For sorted, independent rows: --block 1."]
    return "\n".join(lines)


def _typical(column: dict[str, Any], side: int) -> str:
    """A median or a value's share, and how much is missing."""
    median, parts = column["medians"][side], []
    if median is not None:
        parts.append(f"{median:.6g}")
    if "value" in column:
        parts.append(f"{printable(column['value']):.24} {column['shares'][side]:.0%}")
    if missing := column["missing"][side]:
        parts.append(f"{max(missing, 0.01):.0%} missing")
    return ", ".join(parts)
