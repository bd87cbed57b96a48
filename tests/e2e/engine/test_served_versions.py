"""An optional kind counts as empty only if it has no objects, whatever becomes of its versions."""

import itertools

import harness
from harness import eventually

THINGS = """
local THING = "%s"
return require("moonloop").controller({
  reads = { { kind = THING, plural = "things", optional = true } },
  owns = { "v1/ConfigMap" },
  reconcilers = { { reconcile = function(ctx)
    for _, thing in ipairs(ctx:list(THING)) do
      local metadata = { name = thing.metadata.name, namespace = thing.metadata.namespace }
      ctx:apply({ apiVersion = "v1", kind = "ConfigMap", metadata = metadata })
    end
    ctx:prune("v1/ConfigMap")
  end } },
})
"""
_groups = itertools.count(1)


class ServedVersions(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.kind = f"versions{next(_groups)}.example.com/v1/Thing"
        self.crd = harness.crd(self.kind, other_versions=("v2",))
        self.install_crds(self.crd)
        self.kube.apply(self.object(self.kind, "a"))
        self.things = self.moonloop(
            "things", scripts={"things.lua": THINGS % self.kind}, flags=harness.LISTEN
        )
        self.assert_becomes(self.children, ["a"])

    def children(self):
        return [each["metadata"]["name"] for each in self.kube.list("v1/ConfigMap", self.namespace)]

    def serve(self, *versions):
        for version in self.crd["spec"]["versions"]:
            version["served"] = version["name"] in versions
        self.kube.apply(self.crd)

    def assert_held(self, cause):
        eventually(lambda: cause in self.things.ask("/readyz")[1], f"/readyz to say {cause!r}")
        self.assertEqual(self.children(), ["a"])

    def assert_recovers(self):
        self.serve("v1")
        self.install_crds(self.crd)
        self.kube.apply(self.object(self.kind, "b"))
        self.assert_becomes(self.children, ["a", "b"])
        self.assertEqual(self.things.requests("delete"), [])

    def test_children_outlive_a_move_to_another_version_and_a_restart(self):
        self.serve("v2")
        self.assert_held("/v2/things")
        self.things.restart()
        self.assert_held("/v2/things")
        self.assert_recovers()

    def test_objects_that_it_only_saw_in_another_version_outlive_that_version(self):
        self.serve("v2")
        self.assert_held("/v2/things")
        self.things.restart()
        self.assert_held("/v2/things")
        self.serve()
        self.assert_held("its objects were not deleted")
        self.assertEqual(self.things.requests("delete"), [])

    def test_children_outlive_a_time_when_no_version_is_served(self):
        self.serve()
        self.assert_held("its objects were not deleted")
        self.assert_recovers()

    def test_children_go_with_the_crd(self):
        self.kube.delete(self.crd)
        self.things.wait_for_log("counts as empty")
        self.assert_becomes(self.children, [])
        self.assertEqual(self.things.ask("/readyz")[0], 200)
