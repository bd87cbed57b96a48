"""Steady change: apps that come, alter and go, and what the controllers should make of them."""

import itertools
import json
from dataclasses import dataclass

import knative
from harness import new_object
from tgb_case import BINDING

from .world import ADDRESSES, GATEWAY, GATEWAYS, KEYS, ROUTE

NOTE = "kube-service-exporter.github.com/"
APPS, NODES = 6, 3
PERMANENT = 2  # the first apps lose nothing, so that there is always something that must never go


@dataclass
class App:
    """It has an object for each controller."""

    number: int
    group: object
    addresses: list
    revision: int = 1
    gateway: str = GATEWAYS[0]
    exported: bool = True
    tls: bool = True

    @property
    def name(self):
        return f"app-{self.number}"

    @property
    def port(self):
        return 20000 + self.number


class Workload:
    def __init__(self, world, ledger, random):
        self.changes = 0
        self._world, self._kube, self._ledger, self._random = world, world.kube, ledger, random
        self._numbers = itertools.count(1)
        self._secret = self._kube.apply(knative.tls_secret(world.namespace, "site", "site.example.com"))
        self._nodes = {}
        self._apps = [self._new_app() for _ in range(APPS)]

    def change(self):
        """Makes one change, chosen by the seed."""
        self.changes += 1
        lasting = (self._revise, self._move_route, self._scale, self._flip_node)
        losing = (self._flip_export, self._flip_tls, self._remake, self._replace)
        at = self._random.randrange(APPS)
        self._random.choice(lasting if at < PERMANENT else lasting + losing)(self._apps[at])
        if self.changes % 8 == 0:
            self._world.collect_garbage()

    def _revise(self, app):
        app.revision += 1
        self._apply(self._service(app), self._ingress(app))

    def _move_route(self, app):
        app.gateway = self._random.choice(GATEWAYS)
        self._apply(self._route(app))

    def _scale(self, app):
        """The first address stays."""
        kept = sorted({app.addresses[0], *self._random.sample(ADDRESSES, self._random.randrange(3))})
        self._ledger.allow(*(("target", app.group.arn, each) for each in app.addresses if each not in kept))
        app.addresses = [app.addresses[0], *(each for each in kept if each != app.addresses[0])]
        self._apply(self._slice(app))

    def _flip_node(self, _):
        number = self._random.randrange(NODES)
        self._nodes[number] = ready = not self._nodes.get(number)
        status = {
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "addresses": [{"type": "InternalIP", "address": f"10.244.2.{number + 1}"}],
        }
        self._apply(new_object("v1/Node", None, f"node-{number}", status=status))

    def _flip_export(self, app):
        self._ledger.allow(("export", app.name))
        app.exported = not app.exported
        self._apply(self._service(app))

    def _flip_tls(self, app):
        self._ledger.allow(("gateways", app.name), ("secrets", app.name))
        app.tls = not app.tls
        self._apply(self._ingress(app))

    def _remake(self, app):
        """The same names with new uids, which a watch that is down cannot see."""
        self._ledger.allow(("export", app.name), *(("target", app.group.arn, each) for each in app.addresses))
        self._ledger.allow(("rule", app.port))
        for each in (self._service(app), self._slice(app), self._route(app)):
            self._kube.delete(each)
            self._apply(each)

    def _replace(self, app):
        self._ledger.allow(
            *((kind, app.name) for kind in ("export", "gateways", "secrets", "virtualservices"))
        )
        self._ledger.allow(("rule", app.port), *(("target", app.group.arn, each) for each in app.addresses))
        for each in self._random.sample(objects := self._objects(app), len(objects)):
            self._kube.delete(each)
        self._apps[self._apps.index(app)] = self._new_app()

    def _new_app(self):
        group = self._world.aws.account.target_group()
        app = App(next(self._numbers), group, self._random.sample(ADDRESSES, 2))
        self._apply(*self._objects(app))
        return app

    def _apply(self, *objects):
        for each in objects:
            self._kube.apply(each)

    def _objects(self, app):
        return [make(app) for make in (self._service, self._slice, self._binding, self._ingress, self._route)]

    def _service(self, app):
        notes = {f"{NOTE}exported": str(app.exported), f"{NOTE}load-balancer-dns-name": f"v{app.revision}"}
        spec = {"type": "NodePort", "ports": [{"name": "http", "port": 80, "nodePort": app.port}]}
        return new_object("v1/Service", self._world.namespace, app.name, annotations=notes, spec=spec)

    def _slice(self, app):
        endpoints = [
            {"addresses": [each], "conditions": {"ready": True}, "targetRef": {"kind": "Pod", "name": each}}
            for each in app.addresses
        ]
        return new_object(
            "discovery.k8s.io/v1/EndpointSlice",
            self._world.namespace,
            app.name,
            labels={"kubernetes.io/service-name": app.name},
            addressType="IPv4",
            ports=[{"name": "http", "port": 8080}],
            endpoints=endpoints,
        )

    def _binding(self, app):
        rule = {"from": [{"ipBlock": {"cidr": "10.8.0.0/16"}}], "ports": [{"port": app.port}]}
        spec = {
            "targetGroupARN": app.group.arn,
            "serviceRef": {"name": app.name, "port": 80},
            "networking": {"ingress": [rule]},
        }
        return new_object(BINDING, self._world.namespace, app.name, spec=spec)

    def _ingress(self, app):
        secret = self._secret if app.tls else None
        return knative.ingress(self._world.namespace, app.name, revision=app.revision, secret=secret)

    def _route(self, app):
        spec = {
            "parentRefs": [{"name": app.gateway}],
            "rules": [{"backendRefs": [{"name": app.name, "port": 80}]}],
        }
        return new_object(ROUTE, self._world.namespace, app.name, spec=spec)

    def expected(self, edition):
        """What `observed` should give under that edition of the scripts."""
        apps, namespace = self._apps, self._world.namespace
        exported = {f"east-{namespace}-{app.name}-http": app for app in apps if app.exported}
        return {
            "keys": {name: [app.port, f"v{app.revision}", edition] for name, app in exported.items()},
            "registrations": {name: app.port for name, app in exported.items()},
            "nodes": [f"node-{number}" for number, ready in sorted(self._nodes.items()) if ready],
            "targets": {app.group.arn: sorted(f"{each}:8080" for each in app.addresses) for app in apps},
            "rules": sorted(f"tcp {app.port}-{app.port} 10.8.0.0/16" for app in apps),
            "bindings": sorted(app.name for app in apps),
            "ingresses": {app.name: "True" for app in apps},
            "destinations": {
                f"{app.name}-{suffix}": f"{app.name}-{app.revision}"
                for app in apps
                for suffix in ("ingress", "mesh")
            },
            "secured": sorted((kind, app.name) for app in apps if app.tls for kind in ("Gateway", "Secret")),
            "parents": {app.name: [(app.gateway, "True", "True")] for app in apps},
            "attached": {name: sum(app.gateway == name for app in apps) for name in GATEWAYS},
        }

    def observed(self):
        world, account = self._world, self._world.aws.account
        world.collect_garbage()
        children = world.children()
        keys = {
            key.split("/")[2]: json.loads(text)
            for key, text in world.consul.values(f"{KEYS}services/").items()
        }
        fields = ("port", "dns_name", "load_balancer_class")
        return {
            "keys": {name: [value.get(field) for field in fields] for name, value in keys.items()},
            "registrations": {name: each["Port"] for name, each in world.consul.services().items()},
            "nodes": [node["Name"] for node in world.consul.get_json(f"{KEYS}nodes/east") or ()],
            "targets": {
                arn: group.members() for arn, group in account.target_groups.items() if group.members()
            },
            "rules": account.rules(world.firewall),
            "bindings": sorted(self._each(BINDING, lambda _: None)),
            "ingresses": self._each(knative.INGRESS, _readiness),
            "destinations": self._each(knative.VIRTUAL_SERVICE, _destination),
            "secured": sorted(
                (each["kind"], "-".join(each["metadata"]["name"].split("-")[:2]))
                for each in children
                if each["kind"] != "VirtualService"
            ),
            "parents": self._each(ROUTE, _parents),
            "attached": self._each(GATEWAY, lambda each: each["status"]["listeners"][0]["attachedRoutes"]),
        }

    def _each(self, kind, read):
        return {each["metadata"]["name"]: read(each) for each in self._kube.list(kind, self._world.namespace)}


def _condition(holder, kind):
    return next((each["status"] for each in holder.get("conditions", ()) if each["type"] == kind), None)


def _readiness(ingress):
    status = ingress.get("status", {})
    return status.get("observedGeneration") == ingress["metadata"]["generation"] and _condition(
        status, "Ready"
    )


def _destination(virtual_service):
    return virtual_service["spec"]["http"][-1]["route"][0]["destination"]["host"].partition(".")[0]


def _parents(route):
    return [
        (each["parentRef"]["name"], _condition(each, "Accepted"), _condition(each, "ResolvedRefs"))
        for each in route.get("status", {}).get("parents", ())
    ]
