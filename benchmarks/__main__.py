"""Run every benchmark, each in a process of its own, with the same arguments."""

import subprocess
import sys
from pathlib import Path

# The peer needs an environment of its own.
scripts = [
    path.stem
    for path in sorted(Path(__file__).parent.glob("[!_]*.py"))
    if '__name__ == "__main__"' in path.read_text(encoding="utf-8") and path.stem != "peer_alibi"
]
failed = []
for script in scripts:
    print(f"\n## benchmarks.{script}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{script}", *sys.argv[1:]]).returncode:
        failed.append(script)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
