"""The targets of a group as AWS keeps them. moto has no draining, no zones, and one port for an address."""

import ipaddress
import itertools

from .server import AwsError

REASONS = {
    "initial": ("Elb.InitialHealthChecking", "Initial health checks in progress"),
    "unhealthy": ("Target.FailedHealthChecks", "Health checks failed"),
    "draining": ("Target.DeregistrationInProgress", "Target deregistration is in progress"),
    "unused": ("Target.NotRegistered", "Target is not registered to the target group"),
}
ACTIONS = ("RegisterTargets", "DeregisterTargets", "DescribeTargetHealth")


class TargetGroup:
    """A target is "ID:PORT". A deregistered one drains until it is registered again."""

    def __init__(self, arn, target_type, family, vpc_block):
        self.arn = arn
        self.health = {}  # target to "initial" or "unhealthy"; the others are healthy
        self._type = target_type
        self._family = family
        self._vpc_block = ipaddress.ip_network(vpc_block)
        self._zones = {}
        self._draining = set()

    def members(self):
        """The targets that are not draining, sorted, with "@ZONE" where one was given."""
        zones = dict(self._zones)
        return [t + (f"@{zones[t]}" if zones[t] else "") for t in sorted(zones) if t not in self._draining]

    def add(self, target, zone=None):
        self._zones[target] = zone
        self._draining.discard(target)

    def clear(self):
        self._zones.clear()
        self._draining.clear()

    def answer(self, action, params):
        """The result of one of ACTIONS."""
        given = dict(_targets_in(params))
        if action == "DescribeTargetHealth":
            members = "".join(map(self._describe, given or list(self._zones)))
            return f"<TargetHealthDescriptions>{members}</TargetHealthDescriptions>"
        if not 1 <= len(given) <= 200:
            raise AwsError("ValidationError", "a call takes 1 to 200 targets")
        for target, zone in given.items():
            self._check(target.rpartition(":")[0], zone)
        for target, zone in given.items():
            if action == "RegisterTargets":
                self.add(target, zone)
            elif target in self._zones:
                self._draining.add(target)
        return ""

    def _check(self, name, zone):
        if self._type == "instance":
            return
        address = ipaddress.ip_address(name)
        if f"ipv{address.version}" != self._family:
            raise AwsError("ValidationError", f"{name} is not an {self._family} address")
        if address not in self._vpc_block and not zone:
            raise AwsError(
                "ValidationError", f"{name} is outside the VPC: you must specify an Availability Zone"
            )

    def _describe(self, target):
        state = self.health.get(target, "healthy") if target in self._zones else "unused"
        state = "draining" if target in self._draining else state
        name, _, port = target.rpartition(":")
        zone = self._zones.get(target)
        zone = f"<AvailabilityZone>{zone}</AvailabilityZone>" if zone else ""
        why = (
            "<Reason>{}</Reason><Description>{}</Description>".format(*REASONS[state])
            if state in REASONS
            else ""
        )
        return (
            f"<member><Target><Id>{name}</Id><Port>{port}</Port>{zone}</Target>"
            f"<TargetHealth><State>{state}</State>{why}</TargetHealth></member>"
        )


def _targets_in(params):
    for number in itertools.count(1):
        member = f"Targets.member.{number}"
        if f"{member}.Id" not in params:
            return
        yield f"{params[f'{member}.Id']}:{params[f'{member}.Port']}", params.get(f"{member}.AvailabilityZone")
