"""A small Consul client."""

import base64
import json
import urllib.error
import urllib.request
from urllib.parse import quote, urlencode


class Consul:
    def __init__(self, address):
        self._url = f"http://{address}/v1/"

    def request(self, method, path, body=None, **query):
        """Sends `body`, as JSON unless it is text, to a path under /v1/. A 404 gives None."""
        if body is not None:
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        url = f"{self._url}{quote(path)}?{urlencode(query)}"
        try:
            with urllib.request.urlopen(
                urllib.request.Request(url, body, method=method), timeout=30
            ) as reply:
                return json.loads(reply.read() or "null")
        except urllib.error.HTTPError as error:
            with error:
                if error.code == 404:
                    return None
                raise RuntimeError(f"{method} {url}: {error.code} {error.read().decode()}") from None

    def entries(self, prefix=""):
        """Each key under a prefix, with Consul's record of it: `ModifyIndex`, `Session` and so on."""
        return {entry["Key"]: entry for entry in self.request("GET", f"kv/{prefix}", recurse="true") or []}

    def values(self, prefix=""):
        """Each key under a prefix, with its text."""
        entries = self.entries(prefix)
        return {key: base64.b64decode(entry["Value"] or "").decode() for key, entry in entries.items()}

    def get(self, key):
        """A key's text, or None."""
        return self.values(key).get(key)

    def get_json(self, key):
        return json.loads(self.get(key) or "null")

    def put(self, key, value, **query):
        return self.request("PUT", f"kv/{key}", value, **query)

    def delete(self, key):
        self.request("DELETE", f"kv/{key}")

    def services(self):
        """The agent's registrations, by ID."""
        return self.request("GET", "agent/services")

    def register(self, registration):
        self.request("PUT", "agent/service/register", registration)

    def deregister(self, service_id):
        self.request("PUT", f"agent/service/deregister/{service_id}")

    def sessions(self):
        return self.request("GET", "session/list")

    def clear(self):
        """Removes all keys, sessions and registrations."""
        # Keys go first: ending a session that holds a lock would block that lock for its delay.
        self.request("DELETE", "kv/", recurse="true")
        for session in self.sessions():
            self.request("PUT", f"session/destroy/{session['ID']}")
        for service_id in self.services():
            self.deregister(service_id)
