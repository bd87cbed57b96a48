"""A running Pod of a Deployment, with a sidecar, as an API server lists it."""

import json

VERSIONS_PER_REVISION = 10_000_000
TIME = "2026-01-02T03:04:05Z"
CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
CONTAINERS = ("web", "proxy")
TOKEN_MOUNT = {
    "name": "kube-api-access",
    "readOnly": True,
    "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount",
}
LIST_KEYS = ("uid", "containerPort", "mountPath", "name", "type", "ip")


def name(number):
    return _NAME % {"number": number}


def text(number, revision):
    """Its JSON. Filling in a template is many times faster than encoding."""
    return _TEMPLATE % {
        "number": number,
        "revision": revision,
        "version": revision * VERSIONS_PER_REVISION + number,
        "app": number // 50,
        "node": number % 500,
        "ip": f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}",
    }


def _container(name):
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10}
    return {
        "name": name,
        "image": f"registry.example/shop/{name}:1.42.0",
        "ports": [{"name": name, "containerPort": 8080, "protocol": "TCP"}],
        "env": [{"name": f"SETTING_{number}", "value": f"value-{number}"} for number in range(4)],
        "resources": {"limits": {"memory": "512Mi"}, "requests": {"cpu": "100m", "memory": "256Mi"}},
        "volumeMounts": [TOKEN_MOUNT],
        "readinessProbe": probe,
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "imagePullPolicy": "IfNotPresent",
    }


def _container_status(name):
    return {
        "name": name,
        "state": {"running": {"startedAt": TIME}},
        "ready": True,
        "restartCount": 0,
        "image": f"registry.example/shop/{name}:1.42.0",
        "imageID": f"registry.example/shop/{name}@sha256:{'5e' * 32}",
        "containerID": "containerd://%(number)064x",
        "started": True,
    }


def _field_set(value):
    """The `fieldsV1` of a manager that wrote all of `value`."""
    if isinstance(value, dict):
        return {f"f:{key}": _field_set(each) for key, each in value.items()}
    fields = {}
    for item in value if isinstance(value, list) else ():
        if key := next((key for key in LIST_KEYS if key in item), None):
            fields[f"k:{_encode({key: item[key]})}"] = {".": {}, **_field_set(item)}
    return fields


def _managed_by(manager, written, **more):
    entry = {"manager": manager, "operation": "Update", "apiVersion": "v1", "time": TIME}
    return {**entry, "fieldsType": "FieldsV1", "fieldsV1": _field_set(written), **more}


def _encode(value):
    return json.dumps(value, separators=(",", ":"))


def _pod():
    owner = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": "web-%(app)d-7d9c6b5f48",
        "uid": "%(app)08x-5c1e-4b7a-9d20-6f3e8a41c7b2",
        "controller": True,
        "blockOwnerDeletion": True,
    }
    written = {
        "generateName": "web-7d9c6b5f48-",
        "labels": {"app": "web-%(app)d", "pod-template-hash": "7d9c6b5f48", "revision": "%(revision)d"},
        "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "9090"},
        "ownerReferences": [owner],
    }
    sources = [{"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}}]
    spec = {
        "volumes": [{"name": TOKEN_MOUNT["name"], "projected": {"sources": sources, "defaultMode": 420}}],
        "containers": [_container(each) for each in CONTAINERS],
        "restartPolicy": "Always",
        "terminationGracePeriodSeconds": 30,
        "dnsPolicy": "ClusterFirst",
        "serviceAccountName": "web",
        "nodeName": "node-%(node)d.cluster.example",
        "schedulerName": "default-scheduler",
        "tolerations": [
            {"key": f"node.kubernetes.io/{why}", "operator": "Exists", "effect": "NoExecute"}
            for why in ("not-ready", "unreachable")
        ],
    }
    status = {
        "phase": "Running",
        "conditions": [
            {"type": each, "status": "True", "lastProbeTime": None, "lastTransitionTime": TIME}
            for each in CONDITIONS
        ],
        "hostIP": "192.0.2.1",
        "podIP": "%(ip)s",
        "podIPs": [{"ip": "%(ip)s"}],
        "startTime": TIME,
        "containerStatuses": [_container_status(each) for each in CONTAINERS],
        "qosClass": "Burstable",
    }
    metadata = {
        "name": _NAME,
        "namespace": "shop",
        "uid": "%(number)08x-0b6d-4e52-8c13-a97f2d5e04b8",
        "resourceVersion": "%(version)d",
        "creationTimestamp": TIME,
        **written,
        "managedFields": [
            _managed_by("kube-controller-manager", {"metadata": written, "spec": spec}),
            _managed_by("kubelet", {"status": status}, subresource="status"),
        ],
    }
    return {"metadata": metadata, "spec": spec, "status": status}


_NAME = "web-7d9c6b5f48-%(number)06d"
_TEMPLATE = _encode(_pod())
