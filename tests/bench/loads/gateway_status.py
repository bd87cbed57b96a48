"""HTTPRoutes on one Gateway. A change adds a route, and has taken effect once the Gateway counts it."""

import subprocess

import harness
from crds.gateway_api import GROUP, crd
from harness import new_object

from ..stage import in_parallel
from .load import Load

API = f"{GROUP}/v1"
NAMESPACE = "routes"
WEB = {"name": "web", "port": 80}


def route(number):
    spec = {
        "parentRefs": [{"name": "front"}],
        "hostnames": [f"r{number}.example"],
        "rules": [{"backendRefs": [{"name": "app", "port": 80}]}],
    }
    return new_object(f"{API}/HTTPRoute", NAMESPACE, f"r{number}", spec=spec)


def installation(controller_name):
    yield new_object(f"{API}/GatewayClass", None, "bench", spec={"controllerName": controller_name})
    spec = {"gatewayClassName": "bench", "listeners": [{**WEB, "protocol": "HTTP"}]}
    yield new_object(f"{API}/Gateway", NAMESPACE, "front", spec=spec)
    yield new_object("v1/Service", NAMESPACE, "app", spec={"ports": [WEB]})
    # A port chosen by the server could be one that the export load asks for.
    spec = {"type": "LoadBalancer", "ports": [{**WEB, "nodePort": 60000}]}
    status = {"loadBalancer": {"ingress": [{"ip": "192.0.2.10"}]}}
    yield new_object("v1/Service", NAMESPACE, "proxy", spec=spec, status=status)
    for service in ("app", "proxy"):
        yield new_object(
            "discovery.k8s.io/v1/EndpointSlice",
            NAMESPACE,
            service,
            labels={"kubernetes.io/service-name": service},
            addressType="IPv4",
            ports=[WEB],
            endpoints=[{"addresses": ["10.244.9.9"], "conditions": {"ready": True}}],
        )


class GatewayStatus(Load):
    name = "gateway-status"
    peer = "Traefik"
    usual_size = 1000
    objects = "HTTPRoutes"
    crds = tuple(map(crd, ("GatewayClass", "Gateway", "HTTPRoute")))
    change_pause = 0.5  # lets the peer's rate limiter fill again

    def create(self):
        self.settings = {"service": f"{NAMESPACE}/proxy"}
        self.stage.add_namespaces(NAMESPACE)
        controller_name = "traefik.io/gateway-controller" if self.for_peer else "moonloop.dev/gateway"
        in_parallel(self.kube.apply, [*installation(controller_name), *map(route, range(self.size))])
        self._routes, self._accepted, self._attached = self.size, set(), 0
        harness.Watch(self.stage.cluster, self.kube, f"{API}/HTTPRoute", self._note_route)
        harness.Watch(self.stage.cluster, self.kube, f"{API}/Gateway", self._note_gateway)

    def converged(self):
        return len(self._accepted) == self._attached == self._routes

    def change(self, number):
        self.kube.apply(route(self.size + number))
        self._routes += 1
        return self.converged

    def prepare_peer(self, binary):
        provider = "--providers.kubernetesgateway"
        command = [
            binary,
            "--global.checknewversion=false",
            "--global.sendanonymoususage=false",
            "--entrypoints.web.address=127.0.0.1:80",
            f"{provider}=true",
            f"{provider}.statusaddress.service.namespace={NAMESPACE}",
            f"{provider}.statusaddress.service.name=proxy",
        ]
        # Versions without this flag are held to five writes a second.
        if (
            f"{provider}.qps"
            in subprocess.run([binary, "--help"], capture_output=True, text=True).stdout.lower()
        ):
            command.append(f"{provider}.qps=-1")
        return command, {}

    def _note_route(self, _, item):
        conditions = [c for parent in item.get("status", {}).get("parents", ()) for c in parent["conditions"]]
        if any(each["type"] == "Accepted" and each["status"] == "True" for each in conditions):
            self._accepted.add(item["metadata"]["name"])

    def _note_gateway(self, _, item):
        self._attached = sum(each["attachedRoutes"] for each in item.get("status", {}).get("listeners", ()))
