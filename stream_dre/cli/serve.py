"""`stream-dre serve`: the sidecar."""

import logging
from collections.abc import Sequence
from pathlib import Path

import click

from stream_dre.cli.options import Command, config_option
from stream_dre.sidecar.settings.groups import FIELDS
from stream_dre.sidecar.settings.layers import gather, variable_of


@click.command(
    cls=Command,
    settings=FIELDS,
    short_help="Watch live streams, with pages for people and metrics for Prometheus.",
)
@config_option(envvar=variable_of("config"))
def serve(config: Path | None, **flags: Sequence[str]) -> int:
    """Watch live streams, with pages for people and metrics for Prometheus.

    Each flag is also a variable (--state-dir is STREAM_DRE_STATE_DIR) and a key of the TOML file
    (state_dir). Flags beat variables, which beat the file. Lists are repeated flags or
    comma-separated. In the file, a table such as [streams."pump-*"] holds detection, reading and
    expiry settings for the streams that match.
    """
    logging.basicConfig(format="stream-dre: %(message)s")
    logging.getLogger("stream_dre").setLevel(logging.INFO)
    settings = gather(flags, config, variables=[*FIELDS, "config"])

    from stream_dre.cli.compiling import first_run
    from stream_dre.sidecar import Sidecar

    names = [None, *settings.streams]
    with first_run(any("target" in settings.of_stream(name, "detection") for name in names)):
        Sidecar(settings).run()
    return 0
