"""The playground's server. It answers only this machine, and only with its token."""

import json
import secrets
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from .playground import Playground

MOST_BYTES = 500_000  # of a request: five times what 2,000 points need
ACTIONS = "/run", "/save", "/probe", "/ping"
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:; connect-src 'self'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Server(ThreadingHTTPServer):
    def __init__(self, playground: Playground, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.playground, self.token = playground, secrets.token_urlsafe(16)
        self.address = f"http://127.0.0.1:{self.server_port}/?token={self.token}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A tab was closed.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout, disable_nagle_algorithm = 10, True

    def do_GET(self) -> None:
        if self._admits("/"):
            self._send(HTTPStatus.OK, self.server.playground.page(), "text/html")

    def do_POST(self) -> None:
        if not self._admits(*ACTIONS):
            return
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 20 and int(length) <= MOST_BYTES):
            why = f"a request needs a length, of at most {MOST_BYTES:,} bytes"
            return self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, why)
        action = getattr(self.server.playground, urlsplit(self.path).path[1:])
        try:
            answer = json.dumps(
                action(json.loads(self.rfile.read(int(length)))), allow_nan=False
            )
        except (
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            ArithmeticError,
            RecursionError,
            FileNotFoundError,
        ) as error:
            return self._refuse(HTTPStatus.BAD_REQUEST, f"That cannot be run: {error}")
        self._send(HTTPStatus.OK, answer)

    def _admits(self, *paths: str) -> bool:
        # A site that points its own name at 127.0.0.1 still sends that as the Host.
        url, port = urlsplit(self.path), self.server.server_port
        token = parse_qs(url.query).get("token", [""])[0]
        if self.headers.get("Host") not in (f"127.0.0.1:{port}", f"localhost:{port}"):
            self._refuse(HTTPStatus.FORBIDDEN, "that is not this server's name")
        elif not secrets.compare_digest(token.encode(), self.server.token.encode()):
            self._refuse(
                HTTPStatus.FORBIDDEN, "open the whole address that pyem play printed"
            )
        elif url.path not in paths:
            self._refuse(HTTPStatus.NOT_FOUND, "there is no such page")
        else:
            return True
        return False

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        self._send(status, json.dumps({"error": why}))

    def _send(
        self, status: HTTPStatus, text: str, kind: str = "application/json"
    ) -> None:
        body = text.encode()
        self.send_response(status)
        content = {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(body)),
        }
        for name, value in (HEADERS | content).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A log would show the token, and nothing of use."""
