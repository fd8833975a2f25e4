"""Starts a sidecar for each line of settings on standard input, in milliseconds.

Imports and kernels are loaded once, and each sidecar is a fork. Prints its process id, and then
its exit status.
"""

import json
import os
import sys

from stream_dre.sidecar import Settings, Sidecar, warm_up

if __name__ == "__main__":
    warm_up.compile_kernels(Settings(streams={"soft": {"target": "y"}}))
    for line in sys.stdin:
        if not (child := os.fork()):
            Sidecar(Settings(**json.loads(line))).run()
            os._exit(0)
        print(child, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
