"""The options that say how to read a file."""

import argparse
import csv
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_dre.readers import ReadOptions


def add_input_arguments(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("reading (all worked out from the input unless given)")
    add = group.add_argument
    names: Any = {"type": _names, "action": "extend", "default": [], "metavar": "A,B"}
    add("--columns", help="use only these columns; * matches any text", **names)
    add("--exclude", help="leave these columns out", **names)
    add("--time-column", metavar="NAME", help="the column that holds the time")
    add("--format", choices=["csv", "json", "jsonl", "influx"], help="the format of text input")
    add(
        "--missing",
        type=_codes,
        metavar="CODES",
        help="numbers that mean no reading, as in --missing=-99,65535, or 'none' "
        "(default: -200, -999, -7999, -9999 and the like)",
    )
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="how to read dates like 10/02/13")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", metavar="NAME", help="for text that is not UTF-8, UTF-16 or Latin-1")
    return group


def read_options(args: argparse.Namespace) -> "ReadOptions":
    from stream_dre.readers import ReadOptions

    return ReadOptions(
        columns=args.columns,
        exclude=args.exclude,
        time_column=args.time_column,
        stream_column=getattr(args, "stream_column", None),
        target=getattr(args, "target", None),
        missing=args.missing,
        date_order=args.date_order,
        decimal=args.decimal,
        encoding=args.encoding,
    )


def _names(text: str) -> list[str]:
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True))]


def _codes(text: str) -> tuple[float, ...]:
    try:
        return () if text == "none" else tuple(map(float, text.split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers, or 'none'") from None
