"""The API server's audit log, which counts requests exactly."""

import json
import uuid
from dataclasses import dataclass

from .waiting import eventually

WRITES = ("create", "update", "patch", "delete", "deletecollection")


@dataclass(frozen=True)
class Request:
    user: str
    verb: str  # get, list, watch, or one of WRITES
    uri: str
    code: int
    resource: str | None  # the plural, such as "configmaps"; None for discovery
    subresource: str | None
    namespace: str | None
    name: str | None
    denied: bool  # by RBAC

    def __repr__(self):
        return f"<{self.verb} {self.uri} {self.code}>"


class Audit:
    def __init__(self, cluster, kube):
        self._path = cluster.audit_log
        self._kube = kube

    def mark(self):
        """A position in the log, after every request that has been answered."""
        # A request is logged just after its answer, so send one more and wait to see it.
        start, token = self._path.stat().st_size, uuid.uuid4().hex
        self._kube.request("GET", "/version", query={"mark": token})
        text = eventually(lambda: token.encode() in (text := self._read(start)) and text, "the audit log")
        return start + len(text)

    def since(self, mark):
        """The requests after a mark. A watch counts once, when it starts."""
        return self.take(mark)[0]

    def take(self, mark):
        """As `since`, with the mark that follows those requests."""
        self.mark()
        text = self._read(mark)
        events = map(json.loads, text.splitlines())
        counted = (
            event for event in events if event["verb"] != "watch" or event["stage"] == "ResponseStarted"
        )
        return [_request(event) for event in counted], mark + len(text)

    def _read(self, start):
        with open(self._path, "rb") as log:
            log.seek(start)
            text = log.read()
        return text[: text.rfind(b"\n") + 1]


def _request(event):
    target = event.get("objectRef", {})
    return Request(
        event["user"].get("username"),
        event["verb"],
        event["requestURI"],
        event.get("responseStatus", {}).get("code"),
        *(target.get(key) for key in ("resource", "subresource", "namespace", "name")),
        event.get("annotations", {}).get("authorization.k8s.io/decision") == "forbid",
    )
