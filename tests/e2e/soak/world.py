"""What the four controllers work on and in: the parts that stay, and all that they have written."""

import knative
from aws_stand_in import Aws
from crds import gateway_api
from harness import new_object
from tgb_case import BINDING, CHECKPOINT, CLUSTER_TAG, TgbCase

CLASS, GATEWAY, ROUTE = (
    f"{gateway_api.GROUP}/v1/{kind}" for kind in ("GatewayClass", "Gateway", "HTTPRoute")
)
CRDS = (*knative.CRDS, *TgbCase.crds, *map(gateway_api.crd, ("GatewayClass", "Gateway", "HTTPRoute")))
GATEWAYS = ("back", "front")
ADDRESSES = [f"10.0.1.{number}" for number in range(1, 13)]
KEYS = "kube-service-exporter/"
LOCK = f"{KEYS}leadership/east-leader"
WITH_STATUS = (knative.INGRESS, BINDING, CLASS, GATEWAY, ROUTE)
CHILDREN = (knative.VIRTUAL_SERVICE, knative.GATEWAY, "v1/Secret")
# Two starts need not agree on these.
INCIDENTAL = (
    "lastTransitionTime",
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "uid",
    f"{CHECKPOINT}-timestamp",
)


class World:
    def __init__(self, case):
        self.kube, self.consul, self.namespace = case.kube, case.consul, case.namespace
        self.system, self._istio = case.new_namespace(), case.new_namespace()
        self.aws = Aws(case.cluster.moto_url)
        case.addCleanup(self.aws.close)
        self.firewall = self.aws.account.security_group(CLUSTER_TAG)
        pods = [knative.GatewayPod("10.244.1.1", (200, None), tls=tls) for tls in (False, True)]
        for pod in pods:
            case.addCleanup(pod.close)
        installed = [*knative.installation(self.system, self._istio), knative.endpoints(pods, self._istio)]
        for each in (*installed, *self._gateways(), *self._pods()):
            self.kube.apply(each)

    def _gateways(self):
        yield new_object(CLASS, None, "moon", spec={"controllerName": "moonloop.dev/gateway"})
        spec = {"gatewayClassName": "moon", "listeners": [{"name": "web", "port": 80, "protocol": "HTTP"}]}
        for name in GATEWAYS:
            yield new_object(GATEWAY, self.namespace, name, spec=spec)

    def _pods(self):
        instance = self.aws.account.instance([self.firewall], ["10.0.0.10", *ADDRESSES])
        ready = [{"type": kind, "status": "True"} for kind in ("Ready", "ContainersReady")]
        spec = {"providerID": f"aws:///us-east-1a/{instance}"}
        yield new_object("v1/Node", None, "host", spec=spec, status={"conditions": ready[:1]})
        spec = {"nodeName": "host", "containers": [{"name": "web", "image": "web"}]}
        for address in ADDRESSES:
            status = {"podIP": address, "conditions": ready}
            yield new_object("v1/Pod", self.namespace, address, spec=spec, status=status)

    def children(self):
        """The objects that moonloop made."""
        found = [each for kind in CHILDREN for each in self.kube.list(kind)]
        found = [each for each in found if each["metadata"]["namespace"] in (self.namespace, self._istio)]
        return [each for each in found if each["metadata"]["name"].startswith("app-")]

    def collect_garbage(self):
        """Stands in for the controller manager."""
        children = self.children()
        owners = {each["metadata"]["uid"] for each in self.kube.list(knative.INGRESS)}
        for child in children:
            if any(owner["uid"] not in owners for owner in child["metadata"].get("ownerReferences", ())):
                self.kube.delete(child)

    def snapshot(self):
        objects = [*self.children(), *(each for kind in WITH_STATUS for each in self.kube.list(kind))]
        account = self.aws.account
        return {
            **{f"{each['kind']} {each['metadata']['name']}": _essence(each) for each in objects},
            "keys": {key: value for key, value in self.consul.values().items() if key != LOCK},
            "registrations": self.consul.services(),
            "targets": {arn: group.members() for arn, group in account.target_groups.items()},
            "rules": account.rules(self.firewall),
        }

    def erase_output(self):
        """Leaves things as if no controller had ever run."""
        for child in self.children():
            self.kube.delete(child)
        for each in (each for kind in WITH_STATUS for each in self.kube.list(kind)):
            self.kube.patch(each, {"status": None}, subresource="status")
            self.kube.patch(each, {"metadata": {"finalizers": None, "annotations": {CHECKPOINT: None}}})
        self.consul.clear()
        for group in self.aws.account.target_groups.values():
            group.clear()
        for rule in self.aws.account.rules(self.firewall):
            _, ports, cidr = rule.split()
            self.aws.account.revoke(self.firewall, ports.partition("-")[0], cidr)


def _essence(value):
    if isinstance(value, dict):
        return {key: _essence(item) for key, item in value.items() if key not in INCIDENTAL}
    return [_essence(item) for item in value] if isinstance(value, list) else value
