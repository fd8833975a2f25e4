import os
import shutil
import signal

import pytest


@pytest.fixture(scope="session")
def program():
    """Find a program that a test needs. Without it the test skips, but in CI it fails."""

    def find(name):
        path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin")
        if path is None:
            stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            stop(f"{name} is not installed")
        return path

    return find


@pytest.fixture(scope="session", autouse=True)
def interruptible_children():
    """A shell makes background jobs ignore SIGINT, and the commands under test would inherit it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_state_folder(tmp_path_factory):
    """`serve` keeps its state in the user's state folder, which tests must leave alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("user-state")))
        yield
