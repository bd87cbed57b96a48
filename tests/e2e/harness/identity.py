"""Who moonloop is to the API server.

Each process gets a service account of its own, so the audit log tells replicas apart. What the
account may do is up to one function, `TestCase.rules`.
"""

from .kube import new_object
from .waiting import eventually

RBAC = "rbac.authorization.k8s.io"


def everything(_arguments):
    """The rules of a ClusterRole for `moonloop run ARGUMENTS`: here, all rights."""
    return [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]


class Identity:
    def __init__(self, kube, namespace, name):
        self._kube = kube
        self._subject = {"kind": "ServiceAccount", "namespace": namespace, "name": name}
        self.user = f"system:serviceaccount:{namespace}:{name}"
        kube.create(new_object("v1/ServiceAccount", namespace, name))
        path = kube.path("v1/ServiceAccount", namespace, name, "token")
        self.token = kube.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def grant(self, rules):
        """Makes `rules` the account's rights, and waits until the last of them is in force."""
        name = self.user.removeprefix("system:")
        role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}
        self._kube.apply(new_object(f"{RBAC}/v1/ClusterRole", None, name, rules=rules))
        self._kube.apply(
            new_object(f"{RBAC}/v1/ClusterRoleBinding", None, name, roleRef=role, subjects=[self._subject])
        )
        if rules:
            eventually(lambda: self._may(rules[-1]), f"the rights of {self.user}")

    def _may(self, rule):
        resource, _, subresource = rule["resources"][0].partition("/")
        action = {
            "group": rule["apiGroups"][0],
            "resource": resource,
            "subresource": subresource,
            "name": rule.get("resourceNames", [""])[0],
            "verb": rule["verbs"][0],
        }
        path = self._kube.path("authorization.k8s.io/v1/SubjectAccessReview")
        review = {"spec": {"user": self.user, "resourceAttributes": action}}
        return self._kube.request("POST", path, review)["status"]["allowed"]
