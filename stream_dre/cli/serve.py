"""`stream-dre serve`: the sidecar."""

import argparse
import logging
import os

from stream_dre.sidecar.configuration import add_flags, gather


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Each flag is also a variable (--state-dir is STREAM_DRE_STATE_DIR) and a key of the TOML "
        "file (state_dir). Flags beat variables, which beat the file. Lists are repeated flags or "
        'comma-separated. In the file, a table such as [streams."pump-*"] holds detection, '
        "reading and expiry settings for the streams that match."
    )
    add_flags(parser)


def run(args: argparse.Namespace) -> int:
    logging.basicConfig(format="stream-dre: %(message)s")
    logging.getLogger("stream_dre").setLevel(logging.INFO)
    settings = gather(vars(args), os.environ)

    from stream_dre.cli.compiling import first_run
    from stream_dre.sidecar import Sidecar

    names = [None, *settings.streams]
    with first_run(any("target" in settings.of_stream(name, "detection") for name in names)):
        Sidecar(settings).run()
    return 0
