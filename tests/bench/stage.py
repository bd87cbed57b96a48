"""A fresh cluster for one measurement, so that no run inherits another's objects or history."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import Cluster
from harness import Kube, crds, identity, new_object
from harness.audit import Audit

from .subject import Peer, Subject, progress

CREATORS = 8


def in_parallel(function, items):
    with ThreadPoolExecutor(CREATORS) as pool:
        return list(pool.map(function, items))


class Stage:
    def __init__(self, servers=(), real_crds=None):
        progress("starting the servers")
        self.cluster = Cluster()
        self.cluster.start(*servers)
        self.kube = Kube(self.cluster)
        self.audit = Audit(self.cluster, self.kube)
        self._real_crds = real_crds
        self._account = identity.Identity(self.kube, "default", "subject")
        self._account.grant(identity.everything(()))
        self.kubeconfig = self.cluster.write_kubeconfig(self.cluster.folder / "subject", self._account.token)

    def add_namespaces(self, *names):
        for name in names:
            self.kube.create(new_object("v1/Namespace", None, name))

    def install_crds(self, small):
        """Installs the real CRDs of the same API groups if there are any, and the rest of `small`."""
        groups = {each["spec"]["group"] for each in small}
        definitions = [*small, *self._read_real_crds(groups)]
        crds.install(self.kube, list({each["metadata"]["name"]: each for each in definitions}.values()))

    def moonloop(self, arguments, environment=None):
        return self._process(Subject, arguments, environment or {})

    def peer(self, command, environment):
        return self._process(Peer, command, environment)

    def _process(self, kind, arguments, environment):
        folder = self.cluster.folder
        local = {"KUBECONFIG": str(self.kubeconfig), "HOME": str(folder)}
        environment = self.cluster.environment() | local | environment
        return kind(arguments, environment, folder / "subject.log", None, self._account, self.audit)

    def _read_real_crds(self, groups):
        for path in sorted(Path(self._real_crds).glob("*.y*ml")) if self._real_crds else ():
            for document in re.split(r"^---.*$", path.read_text(encoding="utf-8"), flags=re.M):
                if groups & set(re.findall(r"^ +group: (\S+)$", document, re.M)):
                    yield self._decode_crd(document)

    def _decode_crd(self, document):
        """Python has no YAML, so a dry run has the API server read it."""
        query = {"dryRun": "All"}
        read = self.kube.request(
            "POST", self.kube.path(crds.CRD), document.encode(), query, "application/yaml"
        )
        metadata, spec = read["metadata"], read["spec"]
        # `install` waits for the first version.
        spec["versions"].sort(key=lambda version: not version["served"])
        return new_object(
            crds.CRD, None, metadata["name"], annotations=metadata.get("annotations"), spec=spec
        )
