"""Mock websites on loopback. Each has its own IP address, because site keys ignore the port."""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class RecordedRequest(NamedTuple):
    path: str
    time: float
    headers: str


class MockSite(ThreadingHTTPServer):
    """Serves `pages` at 127.0.0.`last_octet`, and records each request in `hits`.

    `pages` maps a path to an HTML string, to (status, headers, body), or to a function that takes the request
    handler and returns one of those, or None to send nothing.
    """

    def __init__(self, last_octet, pages):
        super().__init__((f"127.0.0.{last_octet}", 0), _Handler)
        self.pages = pages
        self.requests = []
        self.host = self.server_address[0]
        self.url = f"http://{self.host}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_bind(self):
        # HTTPServer.server_bind would do a reverse DNS lookup.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()
        self.server_port = self.server_address[1]

    @property
    def paths(self):
        """The requested paths other than /robots.txt, in order."""
        return [request.path for request in self.requests if request.path != "/robots.txt"]


def build_redirect(location):
    return 302, {"Location": location}, b""


class _Handler(BaseHTTPRequestHandler):
    timeout = 2

    def do_GET(self):
        self.server.requests.append(RecordedRequest(self.path, time.monotonic(), str(self.headers)))
        response = self.server.pages.get(self.path, (404, {}, b""))
        if callable(response):
            response = response(self)
        if not response:
            return
        if isinstance(response, str):
            response = 200, {"Content-Type": "text/html; charset=utf-8"}, response.encode()
        status, headers, body = response
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
