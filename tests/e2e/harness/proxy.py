"""A proxy that misbehaves on request, between moonloop and a server that the test started."""

import contextlib
import ctypes
import socket
import struct
import threading
import time

from .interceptor import Interceptor

SO_ATTACH_FILTER = 26
DROP_EVERYTHING = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))  # BPF: return 0


class FaultProxy:
    """Relays bytes, so TLS and HTTP/2 pass through untouched, unless told to `intercept`.

    `server` is "HOST:PORT". If it speaks TLS, `certificate` is a pair of files: its own, and the key.
    """

    def __init__(self, server, certificate=None, host="127.0.0.1"):
        self.delay = 0  # seconds for which each piece is held, both ways
        self.refusing = False  # new connections are reset
        self._server = server
        self._certificate = certificate
        self._interceptor = None
        self._links = set()
        self._lock = threading.Lock()
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, 0), family=family)
        self.port = self._listener.getsockname()[1]
        self.address = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        self.url = f"{'https' if certificate else 'http'}://{self.address}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Resets every open connection."""
        for link in self._open_links():
            link.cut()

    def silence(self):
        """Open connections stay alive, but carry nothing more. New ones work."""
        for link in self._open_links():
            link.silent = True

    def drop_packets(self):
        """As `silence`, but not even the kernel answers: as if this host had lost its power."""
        program = struct.pack("HP", 1, ctypes.addressof(DROP_EVERYTHING))
        for link in self._open_links():
            link.silent = True
            with contextlib.suppress(OSError):
                link.client.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)

    def intercept(self, answer):
        """Cuts, and from now on speaks HTTP/1.1 and replies with `answer(request)`. None ends that."""
        with self._lock:
            previous = self._interceptor
            self._interceptor = answer and Interceptor(self._server, self._certificate, answer)
        self.cut()
        if previous:
            previous.close()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.intercept(None)

    def _open_links(self):
        with self._lock:
            return list(self._links)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, client):
        with client, socket.socket() as server:
            link = _Link(self, client, server)
            with self._lock:
                self._links.add(link)
                host, port = (self._interceptor.address if self._interceptor else self._server).split(":")
            if self.refusing or server.connect_ex((host, int(port))):
                link.cut()
            else:
                link.run()
            with self._lock:
                self._links.remove(link)


class _Link:
    def __init__(self, proxy, client, server):
        self.client, self.silent = client, False
        self._proxy, self._server = proxy, server

    def run(self):
        for end in (self.client, self._server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        back = threading.Thread(target=self._pump, args=(self._server, self.client), daemon=True)
        back.start()
        self._pump(self.client, self._server)
        self._stop_reading()
        back.join()

    def cut(self):
        self.silent = True
        with contextlib.suppress(OSError):
            self.client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._stop_reading()

    def _stop_reading(self):
        for end in (self.client, self._server):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RD)

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            while piece := source.recv(65536):
                if delay := self._proxy.delay:
                    time.sleep(delay)
                if not self.silent:
                    sink.sendall(piece)
        if not self.silent:
            self._stop_reading()
