"""The endpoint that a client calls. It checks signatures, counts calls, fails on request, and answers
what moto gets wrong: the three target calls, and STS. The rest goes on to moto."""

import threading
from dataclasses import dataclass
from urllib.parse import parse_qsl

from . import target_group
from .account import REGION, Account
from .identities import Identities
from .server import AwsError, Server

WRITES = ("Register", "Deregister", "Authorize", "Revoke")


@dataclass
class Call:
    action: str
    params: dict
    caller: str | None  # the owner of the keys that signed it


@dataclass
class Fault:
    how: str
    status: int
    times: float
    applied: bool


class Aws(Server):
    def __init__(self, moto_url):
        self.account = Account(moto_url)
        self.identities = Identities(REGION)
        self.calls = []
        self._faults = {}
        self._lock = threading.Lock()
        super().__init__()
        keys = self.identities.issue("environment", temporary=False)
        self.environment = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": keys.access_key,
            "AWS_SECRET_ACCESS_KEY": keys.secret_key,
        }

    def fail(self, action, how, status=400, times=float("inf"), applied=False):
        """Makes the next calls of an action fail, after any faults that are already waiting.

        `how` is an error code, "hang up", "truncate" or "not xml". If `applied`, it takes effect anyway.
        """
        self._faults.setdefault(action, []).append(Fault(how, status, times, applied))

    def heal(self):
        self._faults.clear()

    def actions(self, *prefixes):
        """The actions called so far: all, or those that start with one of `prefixes`."""
        return [call.action for call in list(self.calls) if call.action.startswith(prefixes or "")]

    def writes(self):
        return self.actions(*WRITES)

    def answer(self, request):
        params = dict(parse_qsl(request.body.decode()))
        action, service, caller = params["Action"], "sts", None
        try:
            if action != "AssumeRoleWithWebIdentity":
                keys, service = self.identities.authenticate(request)
                caller = keys.owner
            with self._lock:
                self.calls.append(Call(action, params, caller))
                fault = self._next_fault(action)
                if not fault:
                    return self._perform(service, action, params)
                _, text = self._perform(service, action, params) if fault.applied else (0, "")
                return _broken(fault, text or _result(action, ""))
        except AwsError as error:
            return error.status, _refusal(service, error)

    def _next_fault(self, action):
        fault = next((fault for fault in self._faults.get(action, []) if fault.times > 0), None)
        if fault:
            fault.times -= 1
        return fault

    def _perform(self, service, action, params):
        if service == "sts":
            return 200, _result(action, self.identities.assume(params))
        if action not in target_group.ACTIONS:
            return self.account.forward(service, params)
        group = self.account.target_groups.get(params["TargetGroupArn"])
        if not group:
            raise AwsError("TargetGroupNotFound")
        return 200, _result(action, group.answer(action, params))


def _result(action, content):
    return f"<{action}Response><{action}Result>{content}</{action}Result></{action}Response>"


def _refusal(service, error):
    text = f"<Error><Code>{error.code}</Code><Message>{error.message}</Message></Error>"
    if service == "ec2":
        return f"<Response><Errors>{text}</Errors></Response>"
    return f"<ErrorResponse>{text}</ErrorResponse>"


def _broken(fault, text):
    replies = {"hang up": None, "truncate": (200, text[: len(text) // 2]), "not xml": (200, "Please sign in")}
    if fault.how not in replies:
        raise AwsError(fault.how, status=fault.status)
    return replies[fault.how]
