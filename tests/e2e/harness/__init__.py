"""What end-to-end tests are written with. Run them with tests/e2e/run.

class Greeter(harness.TestCase):
    def test_greets_a_service(self):
        moonloop = self.moonloop("greeter", scripts={"greeter.lua": SOURCE}, settings={"greeting": "hi"})
        self.kube.apply(self.object("v1/Service", "web", spec={"ports": [{"port": 80}]}))
        self.assert_becomes(lambda: self.get("v1/ConfigMap", "web-greeting")["data"], {"text": "hi web"})
        with self.assert_no_writes(moonloop):
            moonloop.restart()
"""

from .case import TestCase
from .consul import Consul
from .crds import crd
from .interceptor import Reply
from .kube import ApiError, Kube, new_object
from .process import BINARY, LISTEN, Moonloop, Scripts, run_moonloop, sanitized
from .waiting import consistently, eventually
from .watch import Watch

__all__ = [
    "BINARY",
    "LISTEN",
    "ApiError",
    "Consul",
    "Kube",
    "Moonloop",
    "Reply",
    "Scripts",
    "TestCase",
    "Watch",
    "consistently",
    "crd",
    "eventually",
    "new_object",
    "run_moonloop",
    "sanitized",
]
