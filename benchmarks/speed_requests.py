"""One row a request from many clients: the sidecar, with state, beside a bare aiohttp handler."""

import contextlib
import selectors
import socket
import subprocess
import sys
import time

from benchmarks.common import arguments, print_table
from benchmarks.sidecar_load import Rows, processor_time, sidecar
from tests.sidecar.harness import free_port, wait_until

WARM_ROWS = 1000

PEER = """
import sys, orjson
from aiohttp import web

async def take(request):
    orjson.loads(await request.read())
    return web.Response(body=b'{"accepted":1,"rejected":0}', content_type="application/json")

application = web.Application()
application.router.add_post("/v1/streams/{name}", take)
web.run_app(application, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, print=None)
"""


@contextlib.contextmanager
def peer():
    port = free_port()
    with subprocess.Popen([sys.executable, "-c", PEER, str(port)]) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield process, port
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def requests_of(stream, lines):
    head = f"POST /v1/streams/{stream} HTTP/1.1\r\nHost: localhost\r\n"
    head += "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return [head.encode() % len(line) + line for line in lines.splitlines()]


def send(port, requests_by_client):
    """Each client sends its next request when the last is answered."""
    with selectors.DefaultSelector() as selector:
        for requests in map(iter, requests_by_client):
            connection = socket.create_connection(("127.0.0.1", port))
            connection.sendall(next(requests))
            selector.register(connection, selectors.EVENT_READ, requests)
        while selector.get_map():
            for key, _ in selector.select():
                answer = key.fileobj.recv(4096)
                assert b'{"accepted":1,' in answer, answer
                if request := next(key.data, None):
                    key.fileobj.sendall(request)
                else:
                    selector.unregister(key.fileobj)
                    key.fileobj.close()


def compare(clients, count, turns):
    """Processor microseconds a row of the peer and the sidecar, and the latter's rows a second."""
    rows, each = Rows(), count // clients
    peer_used = used = seconds = 0.0
    with peer() as (other, other_port), sidecar(stores=True) as served:
        port = int(served.url.rpartition(":")[2])
        for stream in range(clients):
            for size, start in ((WARM_ROWS, 0), (1, WARM_ROWS)):
                served.post_each(f"/v1/streams/pump-{stream}", [rows.take(size, start)])
        for turn in range(turns):
            start = WARM_ROWS + 1 + turn * each
            requests = [
                requests_of(f"pump-{client}", rows.take(each, start)) for client in range(clients)
            ]
            peer_used -= processor_time(other)
            send(other_port, requests)
            peer_used += processor_time(other)

            used, seconds = used - served.processor_time(), seconds - time.perf_counter()
            send(port, requests)
            served.sent += clients * each
            served.catch_up()
            used, seconds = used + served.processor_time(), seconds + time.perf_counter()
        assert served.metric("fleet_samples_total") == served.sent
    total = turns * clients * each
    return 1e6 * peer_used / total, 1e6 * used / total, used / peer_used, total / seconds


def main():
    parser = arguments(__doc__)
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 16, 64, 256])
    args = parser.parse_args()
    table = []
    for clients in args.clients:
        count = min(1000 * clients, 10_000 if args.quick else 20_000)
        table.append([clients, *compare(clients, count, turns=2 if args.quick else 4)])
    header = ["Clients, a stream each", "Bare handler, µs", "Sidecar, µs", "Ratio", "Rows a second"]
    print_table("Processor time for a request of one row of 8 channels", header, table)


if __name__ == "__main__":
    main()
