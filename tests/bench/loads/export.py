"""Exported Services and 100 Nodes. A change edits one Service's DNS name."""

import base64
import json
import time

from harness import Consul, new_object

from ..stage import in_parallel
from .load import Load

NAMESPACE, CLUSTER = "exported", "bench"
NOTE = "kube-service-exporter.github.com/"
SERVICES_PREFIX = "kube-service-exporter/services/"
NODES_KEY = f"kube-service-exporter/nodes/{CLUSTER}"
NODES, FIRST_PORT = 100, 20000


def key(number):
    return f"{SERVICES_PREFIX}{CLUSTER}-{NAMESPACE}-svc-{number}-http/clusters/{CLUSTER}"


def service(number):
    notes = {
        "exported": "true",
        "load-balancer-class": "edge",
        "load-balancer-dns-name": f"svc-{number}.example.test",
        "custom-attrs": json.dumps({"team": f"team-{number % 20}", "allow": ["10.0.0.0/8"]}),
    }
    annotations = {NOTE + name: value for name, value in notes.items()}
    spec = {"type": "NodePort", "ports": [{"name": "http", "port": 80, "nodePort": FIRST_PORT + number}]}
    return new_object("v1/Service", NAMESPACE, f"svc-{number}", annotations=annotations, spec=spec)


def node(number):
    status = {
        "addresses": [{"type": "InternalIP", "address": f"10.244.2.{number + 1}"}],
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return new_object("v1/Node", None, f"node-{number}", status=status)


class Export(Load):
    name = "export"
    peer = "kube-service-exporter"
    usual_size = 300
    objects = "Services"
    servers = ("consul",)

    def create(self):
        self.settings = {"cluster-id": CLUSTER}
        self._consul = Consul(self.stage.cluster.consul_address)
        self._index = 1  # the newest seen, which a blocking query waits to pass
        self.stage.add_namespaces(NAMESPACE)
        in_parallel(self.kube.create, [*map(node, range(NODES)), *map(service, range(self.size))])

    def converged(self):
        # Listing a large store takes CPU from the controller.
        time.sleep(self.size / 20000)
        if len(self._consul.request("GET", f"kv/{SERVICES_PREFIX}", keys="true") or ()) < self.size:
            return False
        if len(self._consul.get_json(NODES_KEY) or ()) < NODES:
            if self.for_peer:  # it drops the Node events that come before it has its lock
                self.kube.patch(node(0), {"metadata": {"labels": {"nudge": "true"}}})
            return False
        ports = {
            name: json.loads(text)["port"] for name, text in self._consul.values(SERVICES_PREFIX).items()
        }
        return ports == {key(number): FIRST_PORT + number for number in range(self.size)}

    def change(self, number):
        chosen, dns_name = self.pick(number), f"edit-{number}.example.test"
        self.kube.patch(
            service(chosen), {"metadata": {"annotations": {f"{NOTE}load-balancer-dns-name": dns_name}}}
        )

        def arrived():
            (entry,) = self._consul.request("GET", f"kv/{key(chosen)}", index=self._index, wait="1s")
            self._index = max(self._index, entry["ModifyIndex"])
            return json.loads(base64.b64decode(entry["Value"]))["dns_name"] == dns_name

        return arrived

    def outside_writes(self):
        return {(name, entry["ModifyIndex"]) for name, entry in self._consul.entries().items()}

    def prepare_peer(self, binary):
        host, port = self.stage.cluster.consul_address.split(":")
        variables = {
            "CLUSTER_ID": CLUSTER,
            "CONSUL_HOST": host,
            "CONSUL_PORT": port,
            "DOGSTATSD_ENABLED": "false",
            "HTTP_IP": "127.0.0.1",
            "HTTP_PORT": "0",
        }
        return [binary], {f"KSE_{name}": value for name, value in variables.items()}
