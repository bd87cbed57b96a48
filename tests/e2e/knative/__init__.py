"""A small Knative installation for tests of the `ingress` controller: CRDs, objects and gateway pods."""

from .objects import CRDS, GATEWAY, INGRESS, VIRTUAL_SERVICE, endpoints, ingress, installation, tls_secret
from .pods import GatewayPod, Routes

__all__ = [
    "CRDS",
    "GATEWAY",
    "INGRESS",
    "VIRTUAL_SERVICE",
    "GatewayPod",
    "Routes",
    "endpoints",
    "ingress",
    "installation",
    "tls_secret",
]
