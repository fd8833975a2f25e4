"""Install the wheel outside the checkout, and run the commands of the README's shell blocks."""

import os
import random
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PATIENCE = 180  # seconds, enough to compile


def readme_commands():
    """All but those that need a Prometheus, which the test suite starts for itself."""
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"), re.M | re.S)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("stream-dre")]
    return [command for command in commands if "--prometheus" not in command]


def write_readings(path):
    noise = random.Random(0).gauss
    rows = [
        f"{1_750_000_000 + 60 * row},{noise(30, 1):.2f},{noise(60 + 35 * (row > 2500), 1):.2f}\n"
        for row in range(3000)
    ]
    path.write_text("time,flow,bearing\n" + "".join(rows))


def serve(command, options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + PATIENCE
    environment = options["env"] | {"STREAM_DRE_PORT": str(port)}
    with subprocess.Popen(command, cwd=options["cwd"], env=environment) as server:
        try:
            while True:
                try:
                    direct.open(f"http://127.0.0.1:{port}/readyz", timeout=PATIENCE).close()
                    return
                except OSError as error:
                    if server.poll() is not None or time.monotonic() > deadline:
                        sys.exit(f"{shlex.join(command)} does not answer: {error}")
                time.sleep(0.5)
        finally:
            server.terminate()


def main():
    commands = readme_commands()
    if not commands:
        sys.exit("the README has no stream-dre command in a shell block")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        venv.create(folder / "venv", with_pip=True)
        pip = [folder / "venv/bin/pip", "--quiet"]
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
        subprocess.run([*pip, "install", *folder.glob("*.whl")], check=True)
        environment = os.environ | {"PYTHONPATH": "", "XDG_STATE_HOME": str(folder / "state")}
        options = {"cwd": folder, "env": environment}
        for command in commands:
            print("$", shlex.join(command), flush=True)
            for table in (word for word in command if word.endswith(".csv")):
                write_readings(folder / table)
            command[0] = str(folder / "venv/bin/stream-dre")
            if "serve" in command or "--serve" in command:
                serve(command, options)
            else:
                subprocess.run(command, check=True, timeout=PATIENCE, **options)


if __name__ == "__main__":
    main()
