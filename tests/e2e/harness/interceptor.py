"""The half of the fault proxy that reads HTTP, so that a test can change or replace single replies."""

import contextlib
import http.client
import json
import socket
import ssl
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

NOT_FORWARDED = ("accept-encoding", "connection", "content-length", "transfer-encoding")


@dataclass
class Reply:
    status: int
    pieces: Iterable[bytes] = ()  # sent as they come; a watch has one for each event
    headers: dict = field(default_factory=dict)

    @classmethod
    def of_json(cls, value, status=200):
        return cls(status, [json.dumps(value).encode() + b"\n"], {"Content-Type": "application/json"})

    def json(self):
        """Reads the body, and leaves it to be sent."""
        self.pieces = list(self.pieces)
        return json.loads(b"".join(self.pieces))


class Request:
    def __init__(self, handler, body, send):
        self.method, self.headers, self.body = handler.command, handler.headers, body
        self.target = handler.path  # with its query; may be changed before `forward`
        self.path, _, query = handler.path.partition("?")
        self.query = dict(parse_qsl(query))
        self.watches = "watch" in self.query
        self._send = send

    def forward(self):
        """The real server's reply."""
        return self._send(self)


class Interceptor:
    """Serves `answer(request)`, which gives a Reply, or None to hang up."""

    def __init__(self, server, certificate, answer):
        self._server = server
        self._onward = set()
        self._listener = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._listener.request_queue_size = socket.SOMAXCONN
        self._listener.server_bind()
        self._listener.server_activate()
        self._listener.answer, self._listener.connect = answer, self._connect
        self._trust = None
        if certificate:
            self._trust = ssl.create_default_context(cafile=certificate[0])
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(*certificate)
            self._listener.socket = tls.wrap_socket(
                self._listener.socket, server_side=True, do_handshake_on_connect=False
            )
        self.address = f"127.0.0.1:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._listener.shutdown()
        self._listener.server_close()
        for connection in list(self._onward):
            with contextlib.suppress(OSError, AttributeError):
                connection.sock.shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def _connect(self):
        if self._trust:
            connection = http.client.HTTPSConnection(self._server, context=self._trust)
        else:
            connection = http.client.HTTPConnection(self._server)
        self._onward.add(connection)
        try:
            yield connection
        finally:
            self._onward.remove(connection)
            connection.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError, http.client.HTTPException), self.server.connect() as self._onward:
            super().handle()

    def _serve(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        reply = self.server.answer(Request(self, body, self._forward))
        if reply is None:
            self.close_connection = True
            return
        self.send_response_only(reply.status)
        for name, value in {**reply.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in filter(None, reply.pieces):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _forward(self, request):
        self._onward.request(request.method, request.target, request.body, _end_to_end(request.headers))
        reply = self._onward.getresponse()
        pieces = iter(reply.readline, b"") if request.watches else [reply.read()]
        return Reply(reply.status, pieces, _end_to_end(reply.headers))

    def log_message(self, *_):
        pass


def _end_to_end(headers):
    return {name: value for name, value in headers.items() if name.lower() not in NOT_FORWARDED}
