import subprocess
import sys

import numba
import pytest

from stream_dre.cli import commands
from stream_dre.cli.compiling import PARTS, first_run
from tests.cli.running import COMMAND, pump, run, saved

COMMANDS = list(commands.commands)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_loads_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", *COMMAND[1:], *command.split(), "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Usage: stream-dre" in done.stdout and "click" in loaded
    assert not loaded & {"numpy", "numba", "river", "matplotlib"}


def test_no_command_lists_the_commands():
    status, out, _ = run()
    assert status == 2 and all(command in out for command in COMMANDS)


def test_a_closed_pipe_ends_it_quietly(tmp_path):
    arguments = [*COMMAND, "scan", saved(pump(), tmp_path / "pump.csv")]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
        assert process.wait() == 141


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    double = numba.njit(lambda x: 2 * x)
    for announcements in (1, 0):
        with first_run(has_target=False):
            assert double(1) == double(1.0) == 2
        assert capsys.readouterr().err.count("Compiling") == announcements


@pytest.mark.parametrize("part", [*PARTS, "regression"])
def test_each_part_of_a_first_run_compiles_without_an_error(part):
    """A first run would hide the error, and only be slower."""
    done = subprocess.run(
        [sys.executable, "-m", "stream_dre.cli.precompile", part], capture_output=True
    )
    assert done.returncode == 0, done.stderr
