"""A stand-in API server that has only Pods, since filling etcd with 50,000 takes minutes.

It serves discovery, a paged list and a silent watch, over TLS and HTTP/1.1.
"""

import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from knative.objects import key_and_certificate

from . import sample_pod

CHANGED_EVERY = 10
DISCOVERY = {
    "kind": "APIResourceList",
    "groupVersion": "v1",
    "resources": [{"name": "pods", "kind": "Pod", "namespaced": True, "verbs": ["get", "list", "watch"]}],
}
EXPIRED = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired"}}


class PodServer(ThreadingHTTPServer):
    def __init__(self, folder, size):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.size, self.revision = size, 1
        self.expiry = threading.Event()
        pem = folder / "server.pem"
        pem.write_bytes(b"".join(key_and_certificate("localhost")))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pem)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url, self.ca_file = f"https://localhost:{self.server_port}", pem
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def force_relist(self):
        """Changes one Pod in ten, the last among them, and ends the watch as too old. It works once."""
        self.revision += 1
        self.expiry.set()

    def changes(self, number):
        return (self.size - 1 - number) % CHANGED_EVERY == 0

    def page(self, first, limit):
        end = min(self.size, first + limit)
        metadata = {"resourceVersion": str(self.revision * sample_pod.VERSIONS_PER_REVISION + self.size)}
        if end < self.size:
            metadata["continue"] = str(end)
        items = (sample_pod.text(n, self.revision if self.changes(n) else 1) for n in range(first, end))
        head = json.dumps({"kind": "PodList", "apiVersion": "v1", "metadata": metadata}).removesuffix("}")
        return f'{head}, "items": [{",".join(items)}]}}'


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/api/v1":
            self._send(json.dumps(DISCOVERY))
        elif url.path != "/api/v1/pods":
            self.send_error(404)
        elif "watch" in query:
            self._watch(int(query["resourceVersion"]) // sample_pod.VERSIONS_PER_REVISION)
        else:
            self._send(
                self.server.page(int(query.get("continue", 0)), int(query.get("limit", self.server.size)))
            )

    def _send(self, text):
        body = text.encode()
        self._begin("Content-Length", len(body))
        self.wfile.write(body)

    def _watch(self, revision):
        self._begin("Connection", "close")
        (self.server.expiry if revision == 1 else threading.Event()).wait()
        self.wfile.write(json.dumps(EXPIRED).encode() + b"\n")

    def _begin(self, header, value):
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header(header, value)
        self.end_headers()
