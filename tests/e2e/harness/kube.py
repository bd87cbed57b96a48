"""A small Kubernetes client. Kinds are written as in scripts: "v1/Secret", "apps/v1/Deployment"."""

import http.client
import json
import select
import ssl
import threading
from urllib.parse import quote, urlencode, urlsplit

PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "apply": "application/apply-patch+yaml",
}


class ApiError(Exception):
    def __init__(self, code, request, body):
        super().__init__(f"{request}: {code} {body}")
        self.code = code


def new_object(kind, namespace, name, *, labels=None, annotations=None, metadata=None, **fields):
    """An object of that kind; `fields` are its top-level ones, such as `spec` and `data`."""
    api_version, _, kind = kind.rpartition("/")
    given = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {key: value for key, value in given.items() if value is not None} | (metadata or {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def address(obj):
    """The kind, namespace and name of an object."""
    metadata = obj["metadata"]
    return f"{obj['apiVersion']}/{obj['kind']}", metadata.get("namespace"), metadata.get("name")


def group_path(api_version):
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


class Kube:
    """Acts as the administrator, unless given a token. Threads may share it."""

    def __init__(self, cluster, token=None):
        self._host = urlsplit(cluster.url).netloc
        self._token = token or cluster.admin_token
        self._tls = ssl.create_default_context(cafile=cluster.ca_file)
        self._local = threading.local()
        self._plurals = {}

    def get(self, kind, namespace, name):
        """The object, or None."""
        return self.request("GET", self.path(kind, namespace, name), missing_ok=True)

    def list(self, kind, namespace=None, labels=None):
        reply = self.request("GET", self.path(kind, namespace), query={"labelSelector": labels or ""})
        api_version, _, name = kind.rpartition("/")
        return [{"apiVersion": api_version, "kind": name, **item} for item in reply["items"]]

    def create(self, obj):
        """Creates it, with its status if it has one. See `apply` for custom resources."""
        kind, namespace, _ = address(obj)
        return self._with_status(self.request("POST", self.path(kind, namespace), obj), obj)

    def apply(self, obj):
        """Creates or changes it by a forced server-side apply, with its status if it has one.

        Unlike `create`, this is not held back for 2 s when its CRD is new.
        """
        return self._with_status(self.patch(obj, obj, type="apply"), obj)

    def replace(self, obj):
        return self.request("PUT", self.path(*address(obj)), obj)

    def patch(self, obj, patch, type="merge", subresource=None):
        query = {"fieldManager": "test"} | ({"force": "true"} if type == "apply" else {})
        return self.request("PATCH", self.path(*address(obj), subresource), patch, query, PATCH_TYPES[type])

    def set_status(self, obj, status):
        """Replaces the whole status."""
        return self.patch(obj, [{"op": "add", "path": "/status", "value": status}], "json", "status")

    def delete(self, obj, grace=0):
        """Asks for its deletion, which finalizers may hold up. It may be gone already."""
        self.request("DELETE", self.path(*address(obj)), {"gracePeriodSeconds": grace}, missing_ok=True)

    def path(self, kind, namespace=None, name=None, subresource=None):
        api_version = kind.rpartition("/")[0]
        parts = ["namespaces", namespace] if namespace else []
        parts += [self._plural(kind), name, subresource]
        return "/".join([group_path(api_version), *(quote(part) for part in parts if part)])

    def request(self, method, path, body=None, query=None, content_type="application/json", missing_ok=False):
        """Sends `body`, as JSON unless it is bytes, and decodes the reply. Raises ApiError."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body, ensure_ascii=False).encode()
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        connection = self._connection()
        try:
            connection.request(method, f"{path}?{urlencode(query)}" if query else path, body, headers)
            reply = connection.getresponse()
            text = reply.read().decode()
        except BaseException:
            connection.close()
            raise
        if reply.status == 404 and missing_ok:
            return None
        if reply.status >= 300:
            raise ApiError(reply.status, f"{method} {path}", text)
        return json.loads(text)

    def _with_status(self, live, wanted):
        if "status" in wanted and live.get("status") != wanted["status"]:
            return self.set_status(live, wanted["status"])
        return live

    def _plural(self, kind):
        if kind not in self._plurals:
            api_version = kind.rpartition("/")[0]
            for resource in self.request("GET", group_path(api_version))["resources"]:
                if "/" not in resource["name"]:
                    self._plurals[f"{api_version}/{resource['kind']}"] = resource["name"]
        return self._plurals[kind]

    def _connection(self):
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPSConnection(self._host, timeout=60, context=self._tls)
        connection = self._local.connection
        # An idle connection is readable only once the server has closed it.
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()
        return connection
