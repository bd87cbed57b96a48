"""Objects as Knative and Istio's installers write them. None is sent."""

import base64
import functools
import json
import subprocess

from cluster import ROOT
from harness import new_object

INGRESS = "networking.internal.knative.dev/v1alpha1/Ingress"
GATEWAY = "networking.istio.io/v1beta1/Gateway"
VIRTUAL_SERVICE = "networking.istio.io/v1beta1/VirtualService"

CRDS = tuple(
    json.loads((ROOT / f"tests/crds/{name}.json").read_text())
    for name in ("knative-ingress", "istio-gateway", "istio-virtual-service")
)

SELECTOR = {"istio": "ingressgateway"}


def installation(system="knative-serving", istio="istio-system"):
    """The ConfigMaps, default Gateways and gateway Service. The namespaces must exist."""

    def gateway(name, port):
        server = {"hosts": ["*"], "port": {"name": "http", "number": port, "protocol": "HTTP"}}
        return new_object(GATEWAY, system, name, spec={"selector": SELECTOR, "servers": [server]})

    config = {"gateway.knative-ingress-gateway": f"istio-ingressgateway.{istio}.svc.cluster.local"}
    service = {"selector": SELECTOR, "ports": [{"name": "web", "port": 80}, {"name": "tls", "port": 443}]}
    return [
        new_object("v1/ConfigMap", system, "config-istio", data=config),
        new_object("v1/ConfigMap", system, "config-network"),
        gateway("knative-ingress-gateway", 80),
        gateway("knative-local-gateway", 8081),
        new_object("v1/Service", istio, "istio-ingressgateway", labels=SELECTOR, spec=service),
    ]


def endpoints(pods, istio="istio-system"):
    """The Endpoints of the gateway Service, for some `GatewayPod`s."""
    subsets = [
        {"addresses": [{"ip": pod.ip}], "ports": [{"name": "tls" if pod.tls else "web", "port": pod.port}]}
        for pod in pods
    ]
    return new_object("v1/Endpoints", istio, "istio-ingressgateway", subsets=subsets)


def ingress(namespace, name, *, revision=1, secret=None):
    """A route to one revision, at NAME.NAMESPACE.example.com and inside the cluster."""
    split = {"serviceNamespace": namespace, "serviceName": f"{name}-{revision}", "servicePort": 80}
    http = {"paths": [{"splits": [split]}]}
    public = [f"{name}.{namespace}.example.com"]
    spec = {
        "rules": [
            {"hosts": public, "visibility": "ExternalIP", "http": http},
            {"hosts": [f"{name}.{namespace}.svc.cluster.local"], "visibility": "ClusterLocal", "http": http},
        ]
    }
    if secret:
        origin = secret["metadata"]
        spec["tls"] = [
            {"hosts": public, "secretName": origin["name"], "secretNamespace": origin["namespace"]}
        ]
    annotations = {"networking.knative.dev/ingress.class": "istio.ingress.networking.knative.dev"}
    return new_object(INGRESS, namespace, name, annotations=annotations, spec=spec)


@functools.cache
def key_and_certificate(dns_name):
    """A new key and its self-signed certificate, both PEM."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=test"
    arguments = [*command.split(), "-addext", f"subjectAltName=DNS:{dns_name}"]
    output = subprocess.run(arguments, check=True, capture_output=True).stdout
    start = output.index(b"-----BEGIN CERTIFICATE")
    return output[:start], output[start:]


def tls_secret(namespace, name, dns_name):
    key, certificate = (base64.b64encode(pem).decode() for pem in key_and_certificate(dns_name))
    data = {"tls.key": key, "tls.crt": certificate}
    return new_object("v1/Secret", namespace, name, type="kubernetes.io/tls", data=data)
