"""The playground's HTTP server, which answers only this machine.

A GET of / returns the web page. A POST to one of `ACTIONS` calls the `Playground`
method of that name with the request's JSON, and returns the result as JSON.

Any site that is open in the user's browser can send requests to 127.0.0.1. So each
request must carry the random token in the address that `pyem play` prints, and must
name this machine as its Host.
"""

import json
import secrets
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from .playground import Playground

MOST_BYTES = 500_000  # in a request's body: five times what 2,000 points need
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
    """Serves a playground on 127.0.0.1. A `port` of 0 takes any that is free.

    `address` is the URL to open, and includes the token.
    """

    def __init__(self, playground: Playground, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.playground = playground
        self.token = secrets.token_urlsafe(16)
        self.address = f"http://127.0.0.1:{self.server_port}/?token={self.token}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Print a request's error, unless it only means that a tab was closed."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    """Handles one request. A refusal is a JSON object whose "error" says why."""

    server: Server
    timeout = 10  # seconds to wait on a silent connection
    disable_nagle_algorithm = True  # Send small answers at once.

    def do_GET(self) -> None:
        if self._admits("/"):
            self._send(HTTPStatus.OK, self.server.playground.page(), "text/html")

    def do_POST(self) -> None:
        """Call the playground's method that the path names, and send its answer.

        The errors that a malformed request can cause become a 400 response.
        """
        if not self._admits(*ACTIONS):
            return
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 20 and int(length) <= MOST_BYTES):
            why = f"a request needs a length, of at most {MOST_BYTES:,} bytes"
            return self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, why)
        action = getattr(self.server.playground, urlsplit(self.path).path[1:])
        try:
            request = json.loads(self.rfile.read(int(length)))
            answer = json.dumps(action(request), allow_nan=False)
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
        """Whether the request has the right Host and token, and one of these `paths`.

        If it has not, this sends the refusal.
        """
        url = urlsplit(self.path)
        port = self.server.server_port
        token = parse_qs(url.query).get("token", [""])[0]
        # A site can point its own name at 127.0.0.1 (DNS rebinding), but the browser
        # then still sends that name as the Host.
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
        self, status: HTTPStatus, text: str, content_type: str = "application/json"
    ) -> None:
        """Send a whole response: the status, `HEADERS`, and `text` as its body."""
        body = text.encode()
        self.send_response(status)
        content = {
            "Content-Type": f"{content_type}; charset=utf-8",
            "Content-Length": str(len(body)),
        }
        for name, value in (HEADERS | content).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing. A log would show the token, and nothing of use."""
