"""The in-memory API server's contract suite, run on the real one."""

import harness
from cluster import ROOT


class Contract(harness.TestCase):
    crds = (harness.crd("contract.example.com/v1/Widget"),)

    def test_the_real_server_keeps_the_contract(self):
        mark = self.audit.mark()
        kubeconfig = self.cluster.environment()["KUBECONFIG"]
        result = self.command("test", ROOT / "spec/contract", env={"CONTRACT_KUBECONFIG": kubeconfig})
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertIn("widgets", [request.resource for request in self.audit.since(mark)])
