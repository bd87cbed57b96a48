"""Following a kind, so that waiting for it puts no load on the API server."""

import contextlib
import http.client
import json
import socket
import ssl
import threading
from urllib.parse import urlsplit


class Watch:
    """Calls `note(change, object)` for what is there, then from a thread for each event.

    It lasts until it is closed or the API server stops.
    """

    def __init__(self, cluster, kube, kind, note):
        self._note = note
        self._path = kube.path(kind)
        self._headers = {"Authorization": f"Bearer {cluster.admin_token}"}
        listing = kube.request("GET", self._path)
        self._version = listing["metadata"]["resourceVersion"]
        for item in listing["items"]:
            note("ADDED", item)
        context = ssl.create_default_context(cafile=cluster.ca_file)
        self._connection = http.client.HTTPSConnection(urlsplit(cluster.url).netloc, context=context)
        self._connection.connect()
        self._connection.auto_open = False
        self._socket = self._connection.sock
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def close(self):
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._connection.close()

    def _follow(self):
        with contextlib.suppress(OSError, http.client.HTTPException, json.JSONDecodeError):
            # The server ends the stream of a client that falls behind.
            while self._stream():
                pass

    def _stream(self):
        """Whether it can be resumed."""
        path = f"{self._path}?watch=1&resourceVersion={self._version}"
        self._connection.request("GET", path, headers=self._headers)
        reply = self._connection.getresponse()
        if reply.status != 200:
            return False
        for event in map(json.loads, reply):
            if event["type"] == "ERROR":
                return False
            self._version = event["object"]["metadata"]["resourceVersion"]
            self._note(event["type"], event["object"])
        return True
