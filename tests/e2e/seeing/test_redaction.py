"""Redaction hides what a Secret holds, and not the names that logs and dashboards go by."""

import harness

NAMESAKE = """
local base64 = require("moonloop.base64")
local seen = require("moonloop.metrics").counter("seen_total", "Secrets seen.")
return require("moonloop").controller({
  reconcilers = { { kind = "v1/Secret", labels = "read=true", reconcile = function(ctx, secret)
    local password = base64.decode(secret.data.password)
    seen:inc({ controller = "namesake", password = password })
    ctx.log:info("read it", { password = password })
  end } },
})
"""


class Redaction(harness.TestCase):
    def test_names_outlive_a_secret_that_holds_the_same_words(self):
        words = ("namesake", self.namespace, "database", "success", "v1/Secret", "127.0.0.1")
        data = {f"word-{number}": word for number, word in enumerate(words)} | {"password": "hunter2!"}
        self.kube.create(self.object("v1/Secret", "database", labels={"read": "true"}, stringData=data))
        moonloop = self.moonloop("namesake", scripts={"namesake.lua": NAMESAKE}, flags=harness.LISTEN)
        line = moonloop.wait_for_log("read it")
        for field in ("controller=namesake", f"object={self.namespace}/database", "password=[redacted]"):
            self.assertIn(field, line)

        moonloop.scripts.write("namesake.lua", NAMESAKE.replace("read it", "read it again"))
        moonloop.wait_for_log("read it again")
        passes = "controller_runtime_reconcile_total"
        self.assert_becomes(lambda: moonloop.metric(passes, controller="namesake", result="success"), 2)
        self.assertEqual(moonloop.metric("moonloop_reloads_total", controller="namesake"), 1)
        page = moonloop.ask("/metrics")[1]
        redacted = [line.split()[0] for line in page.splitlines() if "[redacted]" in line]
        self.assertEqual(redacted, ['seen_total{controller="namesake",password="[redacted]"}'])

    def test_diff_shows_no_part_of_a_password_in_a_url(self):
        call = 'ctx:http({ method = "POST", url = "http://me:hun@ter2@127.0.0.1:9/hook" })'
        reconciler = f"{{ reconcile = function(ctx) {call} end }}"
        source = f'return require("moonloop").controller({{ reconcilers = {{ {reconciler} }} }})'
        harness.Scripts(self.folder / "mine").write("caller.lua", source)
        shown = self.command("diff", "--scripts", self.folder / "mine").stdout
        self.assertIn("POST http://127.0.0.1:9/hook", shown)
        self.assertNotIn("ter2", shown)
