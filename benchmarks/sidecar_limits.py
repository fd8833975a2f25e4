"""What one costly client does to the others, on a sidecar with state and tight limits. Linux."""

import contextlib
import gzip
import resource
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.common import arguments, print_table
from benchmarks.sidecar_load import Measured, Rows
from tests.sidecar.harness import json_lines

ADDRESS_SPACE, FILES = 4 << 30, 1024


def limited(folder):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
        resource.setrlimit(resource.RLIMIT_NOFILE, (FILES, FILES))

    return Measured("--state-dir", folder, "--events", "/dev/null", preexec_fn=limit)


def beside_a_neighbour(served, act):
    """What `act` gave, the processor's seconds, the neighbour's longest wait, and resident MB."""
    used, waits = served.processor_time(), []
    with ThreadPoolExecutor(1) as pool:
        acting = pool.submit(act)
        while not acting.done() or not waits:
            waits += served.post_each("/v1/streams/neighbour", [b"1.5\n"])
            time.sleep(0.05)
    return acting.result(), served.processor_time() - used, max(waits), served.memory() / 1e6


def posting(served, stream, body, headers=None):
    def post():
        status, answer = served.post(stream, body, headers)
        return f"{status}: {answer['accepted']:,} accepted, {answer['rejected']:,} refused"

    return post


def half_sent(served, count):
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(served.connect()).sendall(b"GET /healthz HTTP/1.1\r\nHost: local")
        return f"/healthz gives {served.request('GET', '/healthz')[0]}"


def main():
    quick = arguments(__doc__).parse_args().quick
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    rng = np.random.default_rng(0)
    keys = rng.integers(1000, size=20_000)
    counts = json_lines({f"k{key}": 1} for key in keys)
    numbers = json_lines({f"k{key}": round(rng.normal(), 2)} for key in keys)
    long = Rows().take(20_000 if quick else 90_000)
    fields = ",".join(f"c{i}=1.5" for i in range(1024))
    wide = gzip.compress("".join(f"s{i} {fields}\n" for i in range(300)).encode())
    table = []
    with tempfile.TemporaryDirectory() as folder:
        with limited(folder) as served:
            cases = {
                "20,000 one-key rows over 1,000 keys, counts": posting(served, "counts", counts),
                "The same, measurements": posting(served, "numbers", numbers),
                f"One body of {len(long) / 1e6:.0f} MB": posting(served, "long", long),
                "1,030 half-sent headers": lambda: half_sent(served, 1030),
                "300 streams of 1,024 channels": posting(
                    served, None, wide, {"Content-Encoding": "gzip"}
                ),
            }
            table += [[title, *beside_a_neighbour(served, act)] for title, act in cases.items()]
            budget = served.metric("memory_budget_bytes")
        with limited(folder) as served:
            restored = f"{len(served.streams())} streams"
            table.append(
                [
                    "Restart after kill -9",
                    restored,
                    served.processor_time(),
                    "",
                    served.memory() / 1e6,
                ]
            )
    header = ["Input", "Outcome", "Processor s", "Another stream's longest wait, s", "Resident MB"]
    print_table(f"Under 4 GiB and 1,024 files; the budget is {budget / 1e6:,.0f} MB", header, table)


if __name__ == "__main__":
    main()
