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
@click.option("--test-notify", is_flag=True, help="send a test message to each --notify, and stop")
def serve(config: Path | None, test_notify: bool, **flags: Sequence[str]) -> int:
    """Watch live streams, with pages for people and metrics for Prometheus.

    Each flag is also a variable (--state-dir is STREAM_DRE_STATE_DIR) and a key of the TOML file
    (state_dir). Flags beat variables, which beat the file. Lists are repeated flags or
    comma-separated. In the file, a table such as [streams."pump-*"] holds detection, reading and
    expiry settings for the streams that match.
    """
    logging.basicConfig(format="stream-dre: %(message)s")
    logging.getLogger("stream_dre").setLevel(logging.INFO)
    settings = gather(flags, config, variables=[*FIELDS, "config"])
    if test_notify:
        return _send_test_messages(settings.notify)

    from stream_dre.cli.compiling import first_run
    from stream_dre.sidecar import Sidecar

    names = [None, *settings.streams]
    with first_run(any("target" in settings.of_stream(name, "detection") for name in names)):
        Sidecar(settings).run()
    return 0


def _send_test_messages(urls: Sequence[str] | None) -> int:
    from stream_dre.sidecar.notify.destinations import destinations

    if not urls:
        raise ValueError("--test-notify needs a --notify URL")
    failures = 0
    for destination in destinations(urls):
        cause = destination.send("A test of stream-dre", "Pages will arrive here.")
        click.echo(f"Destination {destination.name}: {f'FAILED: {cause}' if cause else 'sent'}")
        failures += bool(cause)
    return 2 if failures else 0
