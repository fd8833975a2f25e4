"""The `stream-dre` command."""

import os
import sys
from collections.abc import Sequence

import click

from stream_dre import __version__
from stream_dre.cli.compare import compare
from stream_dre.cli.demo import demo
from stream_dre.cli.options import error_line
from stream_dre.cli.scan import scan
from stream_dre.cli.serve import serve


@click.group(
    commands=[demo, scan, serve, compare],
    epilog="Start with `stream-dre demo`. Each command has its own --help.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def commands() -> None:
    """Watch streams for incidents, changes and outliers by density ratios."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        # Not `commands.main`, which gives a closed pipe the status that means "different" here.
        with commands.make_context("stream-dre", arguments) as context:
            status: int = commands.invoke(context)
        sys.stdout.flush()
        return status
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        print(error.format_message())
        return 2
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain about the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (click.ClickException, ValueError, OSError) as error:
        print(error_line(error), file=sys.stderr)
        return 2
