"""Small CRDs for tests."""

from .kube import address, group_path, new_object
from .waiting import eventually

CRD = "apiextensions.k8s.io/v1/CustomResourceDefinition"
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def crd(kind, *, plural=None, namespaced=True, status=True, schema=ANYTHING, other_versions=()):
    """A CRD for "group/version/Kind". By default its objects may hold anything."""
    group, version, name = kind.split("/")
    plural = plural or _plural(name.lower())
    versions = [
        {
            "name": each,
            "served": True,
            "storage": each == version,
            "schema": {"openAPIV3Schema": schema},
            "subresources": {"status": {}} if status else {},
        }
        for each in (version, *other_versions)
    ]
    spec = {
        "group": group,
        "names": {"kind": name, "plural": plural},
        "scope": "Namespaced" if namespaced else "Cluster",
        "versions": versions,
    }
    # The API server demands this annotation of groups under k8s.io.
    annotations = {"api-approved.kubernetes.io": "unapproved, for tests"}
    return new_object(CRD, None, f"{plural}.{group}", annotations=annotations, spec=spec)


def install(kube, definitions):
    """Applies the CRDs, and waits until each is served."""
    for definition in definitions:
        kube.apply(definition)
    for definition in definitions:
        eventually(lambda spec=definition["spec"]: _served(kube, spec), f"CRD {address(definition)[2]}")


def _served(kube, spec):
    path, plural = group_path(f"{spec['group']}/{spec['versions'][0]['name']}"), spec["names"]["plural"]
    names = [resource["name"] for resource in kube.request("GET", path, missing_ok=True)["resources"]]
    return plural in names and kube.request("GET", f"{path}/{plural}", missing_ok=True)


def _plural(name):
    if name.endswith("s"):
        return name + "es"
    if name.endswith("y") and name[-2] not in "aeiou":
        return name[:-1] + "ies"
    return name + "s"
