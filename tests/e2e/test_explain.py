"""moonloop explain."""

import base64

import greeter
import harness

FAILS = greeter.edited(
    "        ctx:apply({",
    """\
        if signature then
          error("cannot sign with " .. require("moonloop.base64").decode(signature.data.key))
        end
        ctx:requeue(3600)
        ctx:apply({""",
)


class Explain(greeter.TestCase):
    def explained(self, kind, name, containing):
        def ask():
            result = self.command("explain", kind, f"{self.namespace}/{name}")
            return containing in result.stdout and result.returncode == 0 and result.stdout

        return harness.eventually(ask, f"an explanation with {containing!r}")

    def test_names_what_woke_a_pass_and_what_it_read_wrote_and_skipped(self):
        self.start(FAILS).wait_for_log("controller started")
        web = self.service("web")
        self.assert_greets("web")
        self.kube.patch(
            web, {"metadata": {"labels": {"a.b/c": "x"}}, "spec": {"sessionAffinity": "ClientIP"}}
        )

        text = self.explained("services", "web", "skipped")
        at = self.namespace
        lines = [" ".join(line.split()) for line in text.splitlines()]
        self.assertEqual(
            [line for line in lines if line and "succeeded in" not in line],
            [
                "greeter, reconciler service:",
                f"woken by v1/Service {at}/web appeared",
                f"read get v1/Secret {at}/signature: absent",
                f"wrote create v1/ConfigMap {at}/web-greeting",
                f'woken by v1/Service {at}/web changed: metadata.labels["a.b/c"], spec.sessionAffinity,'
                " spec.sessionAffinityConfig",
                f"read get v1/Secret {at}/signature: absent",
                f"skipped apply v1/ConfigMap {at}/web-greeting: unchanged",
                "next run: in 60 min, or when something that it read changes",
            ],
        )

    def test_shows_the_last_four_errors_with_their_line_and_no_secret(self):
        self.service("web")
        data = {"key": base64.b64encode(b"open-sesame").decode()}
        self.kube.create(self.object("v1/Secret", "signature", data=data))
        moonloop = self.start(FAILS)
        for _ in range(6):
            moonloop.wait_for_log("reconcile failed")

        text = self.explained("Service", "web", "a retry")
        self.assertEqual(text.count("greeter.lua:15: cannot sign with [redacted]"), 4)
        self.assertNotIn("open-sesame", text + moonloop.log)

    def test_a_child_is_explained_by_the_passes_that_wrote_it(self):
        self.service("web")
        self.start()
        self.explained(
            "ConfigMap", "web-greeting", f"greeter wrote it, in a pass of service {self.namespace}/web"
        )

    def test_says_why_it_has_no_answer(self):
        result = self.command("explain", "Service", "no/such")
        self.assertEqual(result.returncode, 1)
        self.assertIn("no moonloop of this user runs here", result.stderr)
        self.start().wait_for_log("controller started")
        result = self.command("explain", "Service", "no/such")
        self.assertEqual(result.returncode, 1)
        self.assertIn("no reconciler has Service no/such", result.stderr)
        self.assertEqual(self.command("explain").returncode, 2)
