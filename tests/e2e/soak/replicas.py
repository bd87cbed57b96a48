"""Two replicas of the controllers, each behind proxies of its own, and restarted as a kubelet would."""

import os
import re
from collections import defaultdict

from harness import LISTEN, Scripts

CONTROLLERS = "export,gateway-status,ingress,tgb"
LEASE_DURATION = 6
PREVIOUS_MIB = 0.75  # what a controller on probation holds for its previous scripts, which is no leak
FLAGS = (
    "--leader-elect",
    f"--lease-duration={LEASE_DURATION}",
    "--lease-renew-deadline=5",
    "--lease-retry-period=0.5",
)
HOOKS = {
    "export": 'entry = function(value) value.load_balancer_class = "EDITION" return value end',
    "gateway-status": "status = function(status) return status end",
    "ingress": 'virtual_service = function(value) value.spec.http[1].name = "EDITION" return value end',
    "tgb": "targets = function(targets) return targets end",
}
SCRIPT_BUG = r".*(attempt to|bad argument|stack overflow|memory limit|CPU).*"


class Replicas:
    def __init__(self, case, world, ledger):
        self.lost_leases = 0
        self.scripts = Scripts(case.folder / "scripts")
        self._case, self._ledger = case, ledger
        self._editions, self._mended = 0, set()
        self._samples = defaultdict(list)  # by process and role, since a leader needs 3 MiB more
        self.edit()
        self.all = [self._new(world, registers) for registers in (True, False)]

    def _new(self, world, registers):
        """A replica that registers services needs a Consul agent to itself, and there is only one."""
        kubernetes, consul = (
            self._case.fault_proxy(),
            self._case.fault_proxy(self._case.cluster.consul_address),
        )
        consul.intercept(self.to_consul)
        settings = {
            "export.cluster-id": "east",
            "export.services-enabled": registers,
            "ingress.system-namespace": world.system,
            "tgb.cluster-name": "demo",
            "tgb.aws-vpc-id": world.aws.account.vpc,
        }
        env = {**world.aws.environment, "HOME": self._case.folder, "CONSUL_HTTP_ADDR": consul.address}
        replica = self._case.moonloop(
            CONTROLLERS,
            scripts=self.scripts,
            settings=settings,
            flags=[*FLAGS, *LISTEN],
            env=env,
            via=kubernetes,
        )
        replica.kubernetes, replica.consul = kubernetes, consul
        return replica

    def to_consul(self, request):
        self._ledger.note_consul(request)
        return request.forward()

    def edit(self):
        """Saves a new edition of every controller's hooks."""
        self._editions += 1
        self.edition = f"edition-{self._editions}"
        for name, hook in HOOKS.items():
            source = f"return {{ {hook} }} -- EDITION".replace("EDITION", self.edition)
            self.scripts.write_by_rename(f"{name}/hooks.lua", source)

    def mend_refusals(self):
        """Faults that last can fail a good edit's rehearsal. Its author would save it again."""
        for replica in self.all:
            verdict = ["", *re.findall(r".* reload (?:accepted|rejected).*", replica.log)][-1]
            if "(rehearsing" in verdict and verdict not in self._mended:
                self._mended.add(verdict)
                self.edit()

    def edits_stopped(self):
        return sum(len(re.findall(" reload (?:rejected|rolled back)", replica.log)) for replica in self.all)

    def start(self, replica):
        """Waits until it has read its scripts, so that a bad edit meets a running process."""
        replica.start()
        replica.wait_for_log("listening")

    def revive(self):
        """Losing the Lease is the only reason for a replica to end by itself."""
        for replica in self.all:
            if not replica.running:
                self._case.assertEqual(replica.returncode, 1)
                replica.wait_for_log("lost the Lease")
                self.lost_leases += 1
                self.start(replica)

    def leader(self):
        """The first replica, if neither leads."""
        return max(self.all, key=lambda each: each.running and _leads(each))

    def script_bugs(self):
        return [found[0] for replica in self.all for found in re.finditer(SCRIPT_BUG, replica.log)]

    def sample(self):
        for replica in filter(lambda each: each.running, self.all):
            self.history(replica).append(usage(replica))

    def history(self, replica):
        """Its `usage` at every `sample` since it started, or came to lead."""
        return self._samples[replica.pid, _leads(replica)]


def usage(replica):
    """Its private MiB, and its open files."""
    memory = replica.memory("RssAnon") - PREVIOUS_MIB * len(_on_probation(replica))
    return memory, len(os.listdir(f"/proc/{replica.pid}/fd"))


def _on_probation(replica):
    since = replica.log.rpartition("probation finished")[2].rpartition("controller started")[2]
    accepted = re.findall(r"reload accepted controllers=(\S+)", since)
    return {name for names in accepted for name in names.split(",")}


def _leads(replica):
    try:
        return replica.metric("leader_election_master_status") == 1
    except OSError:  # it is exiting
        return False
