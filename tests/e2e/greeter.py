"""A small controller, for the tests of the runtime and of reloading."""

import harness

SOURCE = """\
local moonloop = require("moonloop")

return moonloop.controller({
  settings = { greeting = { default = "hello", help = "The text before the name." } },
  reads = { "v1/Secret" },
  owns = { "v1/ConfigMap" },
  reconcilers = {
    {
      kind = "v1/Service",
      labels = "greet=true",
      reconcile = function(ctx, service)
        local meta = service.metadata
        local signature = ctx:get("v1/Secret", meta.namespace, "signature")
        ctx:apply({
          apiVersion = "v1",
          kind = "ConfigMap",
          metadata = { name = meta.name .. "-greeting", namespace = meta.namespace },
          data = { text = ctx.settings.greeting .. " " .. meta.name, signed = tostring(signature ~= nil) },
        })
      end,
    },
  },
})
"""


def edited(old, new, source=SOURCE):
    assert old in source
    return source.replace(old, new)


def saying(word):
    return edited('"hello"', f'"{word}"')


class TestCase(harness.TestCase):
    def start(self, source=SOURCE, **options):
        return self.moonloop("greeter", **{"scripts": {"greeter.lua": source}, **options})

    def service(self, name):
        spec = {"ports": [{"port": 80}]}
        return self.kube.create(self.object("v1/Service", name, labels={"greet": "true"}, spec=spec))

    def greeting(self, name):
        return self.get("v1/ConfigMap", f"{name}-greeting")

    def assert_greets(self, name, word="hello", signed="false"):
        """Waits for the greeting, and returns it."""
        self.assert_becomes(lambda: self.greeting(name)["data"], {"text": f"{word} {name}", "signed": signed})
        return self.greeting(name)
