"""A real API server calls webhooks that moonloop has set up by itself."""

import base64
import json
import signal
import socket
import subprocess
import threading
import time

import harness
import webhooks
from webhooks import MUTATING, VALIDATING, policy

SITE = "example.com/v2/Site"
CONVERTER = """\
return require("moonloop").controller({
  conversions = {
    {
      kind = "example.com/v2/Site",
      convert = function(site, version)
        local spec = site.spec
        site.spec = version == "v2" and { hosts = { spec.host } } or { host = spec.hosts[1] }
        return site
      end,
    },
  },
  reconcilers = {
    {
      kind = "example.com/v2/Site",
      reconcile = function(ctx, site)
        ctx.log:info("site has " .. site.spec.hosts[1])
      end,
    },
  },
})
"""


def review(data):
    obj = harness.new_object("v1/ConfigMap", "a", "b", data=data)
    return {"request": {"uid": "u", "operation": "CREATE", "namespace": "a", "object": obj}}


class Admission(webhooks.TestCase):
    def test_mutates_denies_and_spares_its_own_namespace(self):
        body = 'request.warn("seen by " .. request.user.username) local _ = data.slip and data.none.such'
        moonloop = self.serve(policy(body=body))
        self.await_policy()
        self.assertEqual(self.write()["metadata"]["labels"], {"checked": "", "team": "blue"})
        self.assertIn('"check.policy.moonloop.dev\\" denied the request: why', self.refusal({"deny": "why"}))
        for spared in (self.namespace, "kube-system"):
            self.assertNotIn("annotations", self.write({"deny": "why"}, namespace=spared)["metadata"])
        self.assertRegex(
            self.refusal({"slip": ""}), r"failed calling webhook.*policy\.lua:\d+: attempt to index"
        )

        path = "/validate/policy/check"
        self.assertEqual(
            moonloop.metric("controller_runtime_webhook_requests_total", webhook=path, code=500), 1
        )
        self.assertEqual(
            moonloop.metric("controller_runtime_webhook_latency_seconds_count", webhook=path),
            moonloop.metric("controller_runtime_webhook_requests_total", webhook=path),
        )
        self.assertEqual(moonloop.metric("controller_runtime_webhook_requests_in_flight"), 0)
        expiry = moonloop.metric(
            "moonloop_webhook_certificate_expiry_timestamp_seconds", certificate="serving"
        )
        self.assertGreater(expiry, time.time())

        moonloop.kill()
        with self.assert_no_writes(moonloop, 0.3):
            moonloop.start()
            self.await_ready(moonloop)
        self.await_policy()

    def test_ignores_a_slip_but_not_a_denial(self):
        self.serve(policy(body="if data.slip then ctx:delete(map) end", on_failure="ignore")).skip_log()
        self.await_policy()
        self.assertIsNone(self.refusal({"slip": "", "deny": "why"}))
        self.processes[0].wait_for_log("a handler failed.*cannot call ctx:delete")

    def test_refuses_bad_requests_and_holds_up_no_other(self):
        moonloop = self.serve(policy(body="if data.slow then ctx:sleep(60) end"))
        self.await_policy()
        path = "/validate/policy/check"
        stalled = self.connect(moonloop)
        stalled.request("POST", path, b"{", {"Content-Length": "100"})
        sleeping = self.connect(moonloop)
        sleeping.request("POST", f"{path}?timeout=1s", json.dumps(review({"slow": ""})))
        with socket.create_connection(("127.0.0.1", moonloop.webhook_port)):
            self.assertEqual(self.post(moonloop, path, b" " * (8 << 20))[0], 413)
            for body in (b"", b"[]", b"\xff", b'{"request":{"uid":"u","object":7}}'):
                self.assertEqual(self.post(moonloop, path, body)[0], 400)
            self.assertEqual(self.post(moonloop, "/other", review({}))[0], 404)
            status, text = self.post(moonloop, path, review({"large": "x" * (3 << 20)}))
            self.assertEqual((status, json.loads(text)["response"]), (200, {"uid": "u", "allowed": True}))
        self.assertIn("Timeout: the handler was ended", sleeping.getresponse().read().decode())
        self.assertEqual(stalled.getresponse().status, 408)

    def test_stays_ready_while_another_watch_fails(self):
        broken = 'return { reconcilers = { { kind = "example.com/v1/Absent", reconcile = print } } }'
        moonloop = self.serve({"policy.lua": policy(), "broken.lua": broken}, controllers="policy,broken")
        harness.eventually(lambda: "broken: example.com/v1/Absent" in moonloop.ask("/readyz")[1])
        self.assertEqual(moonloop.ask("/readyz")[0], 200)
        self.await_policy()

    def test_refuses_flags_that_do_not_go_together(self):
        listen = ("--webhook-listen", "127.0.0.1:0")
        url = ("--webhook-url", "https://127.0.0.1:1")
        for flags, message in (
            (listen, "needs one of"),
            (url, "need --webhook-listen"),
            ((*listen, "--webhook-url", "http://127.0.0.1"), "takes https://"),
            ((*listen, *url, "--dry-run"), "a dry run registers no webhooks"),
        ):
            result = self.command("run", "--controllers", "export", *flags)
            self.assertEqual(result.returncode, 2)
            self.assertIn(message, result.stderr)


class Registration(webhooks.TestCase):
    def test_repeats_no_write_that_its_watch_has_yet_to_show(self):
        proxy, caught_up = self.fault_proxy(), threading.Event()

        def answer(request):
            if request.watches and "validatingwebhook" in request.path:
                caught_up.wait(30)
            return request.forward()

        proxy.intercept(answer)
        moonloop = self.serve(policy(), via=proxy)
        harness.eventually(lambda: moonloop.writes("validatingwebhookconfigurations"))
        self.kube.delete(self.configuration(MUTATING))
        self.assert_becomes(lambda: len(moonloop.writes("mutatingwebhookconfigurations")), 2)
        with self.assert_no_writes(moonloop, 0.3):
            caught_up.set()
        self.assertEqual(len(moonloop.writes("validatingwebhookconfigurations")), 1)

    def test_keeps_what_others_add_and_mends_what_is_its_own(self):
        moonloop = self.serve(policy())
        added = {"key": "control-plane", "operator": "DoesNotExist"}
        live = self.configuration(VALIDATING)
        live["webhooks"][0]["namespaceSelector"]["matchExpressions"].insert(0, added)
        live["webhooks"][0]["timeoutSeconds"] = 3
        with self.assert_no_writes(moonloop, 0.3):
            self.kube.replace(live)

        moonloop.scripts.write(
            "policy.lua", policy(on_failure="ignore").replace('"checked"', '"checked,!old"')
        )
        self.assert_becomes(lambda: self.configuration(VALIDATING)["webhooks"][0]["failurePolicy"], "Ignore")
        moonloop.scripts.write("policy.lua", policy())
        self.assert_becomes(lambda: self.configuration(VALIDATING)["webhooks"], live["webhooks"])

        self.kube.delete(self.configuration(MUTATING))
        harness.eventually(lambda: self.configuration(MUTATING), "the configuration to come back")
        moonloop.scripts.write("policy.lua", "return { webhooks = {} }")
        self.assert_becomes(
            lambda: [self.configuration(kind) for kind in (MUTATING, VALIDATING)], [None, None]
        )

    def test_backs_off_from_a_writer_that_undoes_it(self):
        moonloop = self.serve(policy())
        for _ in range(4):
            self.kube.delete(harness.eventually(lambda: self.configuration(MUTATING)))
        moonloop.wait_for_log("another writer keeps undoing")
        harness.consistently(lambda: not self.configuration(MUTATING), "the pause", 0.5)

    def test_follows_the_files_of_cert_manager(self):
        def issue():
            request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
            request += " -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt"
            subprocess.run(["openssl", *request.split()], cwd=self.folder, check=True, capture_output=True)
            certificate = (self.folder / "tls.crt").read_text()
            (self.folder / "ca.crt").write_text("\ufeff" + certificate, newline="\r\n")
            return certificate

        first = issue()
        moonloop = self.serve(policy(), "--webhook-cert-dir", self.folder)
        self.await_policy()
        self.assertEqual(self.bundle(), first)
        self.assertEqual(self.kube.list("v1/Secret", self.namespace), [])
        second = issue()
        self.assert_becomes(self.bundle, "".join(sorted([first, second])))
        self.connect(moonloop, first).connect()


class Conversion(webhooks.TestCase):
    def test_converts_the_kind_that_it_watches(self):
        definition = harness.crd("example.com/v1/Site", other_versions=("v2",))
        self.install_crds(definition)
        self.kube.apply(harness.new_object("example.com/v1/Site", self.tenant, "old", spec={"host": "a"}))
        moonloop = self.serve(CONVERTER)
        moonloop.wait_for_log("site has a")
        self.assertNotIn("reconcile failed", moonloop.log)
        self.kube.apply(harness.new_object(SITE, self.tenant, "new", spec={"hosts": ["b"]}))
        specs = [site["spec"] for site in self.kube.list("example.com/v1/Site", self.tenant)]
        self.assertEqual(specs, [{"host": "b"}, {"host": "a"}])

        with self.assert_no_writes(moonloop, 0.3):
            self.kube.apply(definition)
        moonloop.scripts.write("policy.lua", "return { webhooks = {} }")
        self.assert_becomes(lambda: self.live(definition)["spec"]["conversion"], {"strategy": "None"})

    def test_takes_the_edit_that_mends_a_conversion_and_refuses_one_that_breaks_it(self):
        self.install_crds(harness.crd("example.com/v1/Site", other_versions=("v2",)))
        self.kube.apply(harness.new_object("example.com/v1/Site", self.tenant, "old", spec={"host": "a"}))
        broken = CONVERTER.replace("site.spec\n", "site.no.such\n")
        moonloop = self.serve(broken)
        moonloop.wait_for_log("a handler failed")
        moonloop.scripts.write("policy.lua", CONVERTER)
        moonloop.wait_for_log("site has a")
        moonloop.scripts.write("policy.lua", broken.replace("no.such", "nor.this"))
        moonloop.wait_for_log("reload rejected.*rehearsing convert:site.example.com on example.com/v1/Site")

        site = harness.new_object("example.com/v1/Site", "a", "b", spec={"host": "h" * 2000})
        request = {"uid": "u", "desiredAPIVersion": "example.com/v2", "objects": [site] * 6000}
        ca = base64.b64decode(self.get("v1/Secret", "moonloop-policy-ca")["data"]["tls.crt"]).decode()
        connection = self.connect(moonloop, ca)
        connection.request("POST", "/convert/policy/site.example.com", json.dumps({"request": request}))
        converted = json.load(connection.getresponse())["response"]["convertedObjects"]
        self.assertEqual(
            converted, [site | {"apiVersion": "example.com/v2", "spec": {"hosts": ["h" * 2000]}}] * 6000
        )


class Replicas(webhooks.TestCase):
    declared = {"policy.lua": policy()}

    def replica(self):
        flags = ("--leader-elect", "--lease-retry-period", "100ms", *self.place)
        process = self.serve(None, *flags, address=("--webhook-service", f"{self.namespace}/hooks"))
        self.balancer.ports.append(process.webhook_port)
        return process

    def edit(self, source):
        self.kube.apply(self.object("v1/ConfigMap", "scripts", data={"policy.lua": source}))

    def hammer(self):
        """Writes until `self.done`. Each write must have been seen by the policy."""
        while not self.done.wait(0.01):
            try:
                self.write(dry_run=True)["metadata"]["annotations"]["example.com/stamp"]
                self.assertIn("denied the request: no", str(self.refusal({"deny": "no"})))
                self.answered += 2
            except Exception as error:
                self.lost.append(repr(error))

    def test_loses_no_request_through_reloads_a_renewal_and_a_rolling_restart(self):
        self.place = ("--scripts-configmap", f"{self.namespace}/scripts")
        self.balancer = webhooks.Balancer()
        self.addCleanup(self.balancer.close)
        self.kube.apply(
            self.object("v1/Service", "hooks", spec={"type": "ExternalName", "externalName": "localhost"})
        )
        self.edit(policy())
        replicas = [self.replica(), self.replica()]
        self.await_policy()
        self.done, self.lost, self.answered = threading.Event(), [], 0
        self.addCleanup(self.done.set)
        writers = [threading.Thread(target=self.hammer, daemon=True) for _ in range(3)]
        for writer in writers:
            writer.start()

        for number in range(20):
            self.edit(policy(number, name=f"check-{number // 5}"))
            for replica in replicas:
                replica.wait_for_log("reload accepted")

        self.kube.delete(self.get("v1/Secret", "moonloop-policy-ca"))
        for replica in replicas:
            replica.wait_for_log("serving a new certificate")
        self.assertEqual(self.bundle().count("BEGIN CERTIFICATE"), 2)

        for old in replicas:
            self.replica()
            old.signal(signal.SIGTERM)
            self.assert_becomes(lambda old=old: old.ask("/readyz")[0], 503)
            time.sleep(0.5)  # A Service is slow to hear of it.
            self.balancer.ports.remove(old.webhook_port)
        self.assertEqual([old.wait() for old in replicas], [0, 0])
        self.await_policy("19")

        self.done.set()
        for writer in writers:
            writer.join()
        self.assertEqual(self.lost, [])
        self.assertGreater(self.answered, 0)
        for process in self.processes:
            self.assertNotIn("unchecked", process.log)

    def test_goes_on_answering_when_it_loses_the_lease(self):
        times = ("--lease-duration", "2s", "--lease-renew-deadline", "1s", "--lease-retry-period", "100ms")
        moonloop = self.serve(policy(), "--leader-elect", *times)
        self.await_policy()
        lease = self.get("coordination.k8s.io/v1/Lease", "moonloop-policy")
        self.kube.patch(lease, {"spec": {"holderIdentity": "other", "leaseDurationSeconds": 600}})
        moonloop.wait_for_log("the Lease was lost")
        self.assertEqual(moonloop.ask("/readyz")[0], 503)
        self.assertIn("denied", self.refusal({"deny": "no"}))
        moonloop.signal(signal.SIGTERM)
        self.assertEqual(moonloop.wait(), 1)
