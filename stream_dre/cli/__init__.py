"""The `stream-dre` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from stream_dre import __version__

# Each is a module of this package with `add_arguments(parser)` and `run(args)`.
COMMANDS = {
    "demo": "replay a real stream, print its incidents and draw them",
    "scan": "find incidents, changes and outliers in files or standard input",
    "serve": "watch live streams, with pages for people and metrics for Prometheus",
    "compare": "test whether two files come from the same distribution",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    parser = _parser(chosen=argv[0] if argv else None)
    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help()
        return 2
    try:
        status: int = import_module(f"{__name__}.{args.command}").run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain about the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (ValueError, OSError) as error:
        print(error_line(error), file=sys.stderr)
        return 2


def error_line(error: Exception) -> str:
    """What the user is told about a bad option, input or file."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"stream-dre: error: {error.filename}: {error.strerror}"
    return f"stream-dre: error: {error}"


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="stream-dre",
        description="Watch streams for incidents, changes and outliers by density ratios.",
        epilog="Start with `stream-dre demo`. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )
        if name == chosen:
            import_module(f"{__name__}.{name}").add_arguments(command)
    return parser
