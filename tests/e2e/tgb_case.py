"""What the end-to-end tests of the tgb controller start from."""

import json

import harness
from aws_stand_in import Aws
from cluster import ROOT

BINDING = "elbv2.k8s.aws/v1beta1/TargetGroupBinding"
CHECKPOINT = "elbv2.k8s.aws/checkpoint"
CLUSTER_TAG = {"kubernetes.io/cluster/demo": "owned"}


class TgbCase(harness.TestCase):
    """Has a Service `web` with no pods, and an empty target group."""

    servers = ("moto",)
    crds = (json.loads((ROOT / "tests/crds/aws-target-group-binding.json").read_text()),)

    def setUp(self):
        super().setUp()
        self.aws = self.serve(Aws(self.cluster.moto_url))
        self.account = self.aws.account
        self.group = self.account.target_group()
        spec = {"type": "NodePort", "ports": [{"name": "http", "port": 80}]}
        self.service = self.kube.apply(self.object("v1/Service", "web", spec=spec))

    def serve(self, server):
        self.addCleanup(server.close)
        return server

    def start(self, settings=None, env=None, **options):
        settings = {"cluster-name": "demo", "aws-vpc-id": self.account.vpc, **(settings or {})}
        env = {**self.aws.environment, "HOME": self.folder, **(env or {})}
        return self.moonloop("tgb", settings=settings, env=env, **options)

    def bind(self, name="web", group=None, **spec):
        spec = {
            "targetGroupARN": (group or self.group).arn,
            "serviceRef": {"name": "web", "port": 80},
            **spec,
        }
        return self.kube.apply(self.object(BINDING, name, spec=spec))

    def node(self, name, instance="i-0", labels=None):
        spec = {"providerID": f"aws:///us-east-1a/{instance}"}
        status = {"conditions": [{"type": "Ready", "status": "True"}]}
        return self.kube.apply(
            harness.new_object("v1/Node", None, name, labels=labels, spec=spec, status=status)
        )

    def pod(self, address, annotations=None, **spec):
        """A running pod, named after its address."""
        spec = {"containers": [{"name": "web", "image": "web"}], **spec}
        status = {"podIP": address, "conditions": [{"type": "ContainersReady", "status": "True"}]}
        pod = self.object("v1/Pod", _pod_name(address), annotations=annotations, spec=spec, status=status)
        return self.kube.apply(pod)

    def endpoints(self, *addresses, ready=True):
        """Makes these the Service's endpoints, on port 8080, with a pod for each that has none."""
        for address in addresses:
            if not self.get("v1/Pod", _pod_name(address)):
                self.pod(address)
        endpoints = [
            {
                "addresses": [a],
                "conditions": {"ready": ready},
                "targetRef": {"kind": "Pod", "name": _pod_name(a)},
            }
            for a in addresses
        ]
        fields = {"addressType": "IPv4", "ports": [{"name": "http", "port": 8080}], "endpoints": endpoints}
        labels = {"kubernetes.io/service-name": "web"}
        self.kube.apply(self.object("discovery.k8s.io/v1/EndpointSlice", "web", labels=labels, **fields))

    def wait_for_event(self, reason):
        """Its message."""

        def find():
            events = self.kube.list("v1/Event", self.namespace)
            return next((event["message"] for event in events if event["reason"] == reason), None)

        return harness.eventually(find, f"an Event {reason}")


def _pod_name(address):
    return "web-" + address.replace(".", "-")
