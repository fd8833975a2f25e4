"""A webhook and a mail server on loopback."""

import contextlib
import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from tests.sidecar.harness import free_port

SECRET = "hunter2hunter2"


@contextlib.contextmanager
def webhook():
    """It has a `url` and the `messages` that it took. Set its `status` to make it fail."""
    hook = SimpleNamespace(messages=[], status=200)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message, status = (
                json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
                hook.status,
            )
            hook.messages += [message] * (status == 200)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(self.path.encode())

        def log_message(self, *arguments):
            """The address is a secret, and the tests look for it in all output."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        hook.url = f"json://me:{SECRET}@127.0.0.1:{server.server_port}/{SECRET}"
        try:
            yield hook
        finally:
            server.shutdown()


@contextlib.contextmanager
def mail_server():
    inbox = SimpleNamespace(messages=[])

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            inbox.messages.append(
                email.message_from_bytes(envelope.content, policy=email.policy.default)
            )
            return "250 OK"

    controller = Controller(Handler(), "127.0.0.1", free_port(), server_hostname="localhost")
    controller.start()
    addresses = "from=watch@example.org&to=ops@example.org"
    inbox.url = f"mailto://127.0.0.1:{controller.port}?smtp=127.0.0.1&{addresses}"
    try:
        yield inbox
    finally:
        controller.stop()
