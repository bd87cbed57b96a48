"""Who moonloop is to the API server.

Each process gets a service account of its own, so the audit log tells replicas apart. The account has
the roles that `moonloop rbac` prints, unless the test says otherwise; see `TestCase.rules`.
"""

import re

from .kube import PATCH_TYPES, new_object
from .waiting import eventually

RBAC = "rbac.authorization.k8s.io"


def everything(_arguments):
    """The rules of a ClusterRole with all rights."""
    return [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]


def apply_yaml(kube, text):
    """Applies each document, and returns them as the server has them."""
    objects = []
    for document in re.split(r"^---\n", text, flags=re.M):
        if top := dict(re.findall(r"^(apiVersion|kind): (\S+)", document, re.M)):
            block = re.search(r"^metadata:\n((?:  .*\n)+)", document, re.M)[1]
            metadata = dict(re.findall(r'^  (name|namespace): "?([^"\n]+)', block, re.M))
            path = kube.path(
                f"{top['apiVersion']}/{top['kind']}", metadata.get("namespace"), metadata["name"]
            )
            query = {"fieldManager": "test", "force": "true"}
            objects.append(kube.request("PATCH", path, document.encode(), query, PATCH_TYPES["apply"]))
    return objects


def new_token(kube, namespace, name):
    path = kube.path("v1/ServiceAccount", namespace, name, "token")
    return kube.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]


class Identity:
    def __init__(self, kube, namespace, name, create=True):
        self._kube = kube
        self._subject = {"kind": "ServiceAccount", "namespace": namespace, "name": name}
        self.user = f"system:serviceaccount:{namespace}:{name}"
        # For `moonloop rbac`.
        self.flags = ["--name", f"{namespace}-{name}", "--service-account", f"{namespace}/{name}"]
        if create:
            kube.create(new_object("v1/ServiceAccount", namespace, name))
        self.token = new_token(kube, namespace, name)

    def grant(self, rules):
        """Makes `rules` the account's rights beyond the printed ones, and waits until they are in force."""
        name = self.user.removeprefix("system:")
        reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}
        role = self._kube.apply(new_object(f"{RBAC}/v1/ClusterRole", None, name, rules=rules))
        binding = {"roleRef": reference, "subjects": [self._subject]}
        self._kube.apply(new_object(f"{RBAC}/v1/ClusterRoleBinding", None, name, **binding))
        self._await(role)

    def grant_printed(self, text):
        """Applies the output of `moonloop rbac` with `flags`, and waits until it is in force."""
        for each in apply_yaml(self._kube, text):
            self._await(each)

    def may(self, verb, group, resource, namespace="", name=""):
        resource, _, subresource = resource.partition("/")
        action = {
            "verb": verb,
            "group": group,
            "resource": resource,
            "subresource": subresource,
            "namespace": namespace,
            "name": name,
        }
        path = self._kube.path("authorization.k8s.io/v1/SubjectAccessReview")
        review = {"spec": {"user": self.user, "resourceAttributes": action}}
        return self._kube.request("POST", path, review)["status"]["allowed"]

    def _await(self, role):
        for rule in (role.get("rules") or [])[-1:]:
            place = role["metadata"].get("namespace", ""), rule.get("resourceNames", [""])[0]
            action = rule["verbs"][0], rule["apiGroups"][0], rule["resources"][0], *place
            eventually(lambda action=action: self.may(*action), f"the rights of {self.user}")
