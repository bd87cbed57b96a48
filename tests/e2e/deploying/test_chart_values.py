"""What the chart's values make, as a real API server has it, and the values that it refuses."""

import json
import unittest

import harness
from chart_case import CHART, ChartCase
from harness import identity
from release import RELEASES

FIRST = RELEASES[0]
POD_MONITOR, RULE = "monitoring.coreos.com/v1/PodMonitor", "monitoring.coreos.com/v1/PrometheusRule"
BUDGET = "policy/v1/PodDisruptionBudget"
DIGEST = "sha256:" + "0123456789abcdef" * 4
IDLE = 'return require("moonloop").controller({ reconcilers = { { reconcile = function() end } } })'

# Each of these had its effect in the first release, or was what a parent chart or an anchor leaves.
LOOSE = {
    "controllers": ["export"],
    "settings": {"export": {"cluster-id": 7, "namespaces": None, "services-enabled": False}},
    "image": {"tag": 1.5},
    "replicas": "3",
    "port": "9090",
    "extraArgs": ["--max-reload-deletes", 0],
    "env": None,
    "resources": None,
    "scripts": None,
    "podLabels": {"team": "a"},
    "global": {"registry": "x"},
    "enabled": True,
    "common": {"team": "a"},
    "consul": "consul:8500",
}


def selects(selector, labels):
    return selector["matchLabels"].items() <= labels.items() and all(
        labels.get(each["key"]) in each["values"] for each in selector.get("matchExpressions", [])
    )


class Values(ChartCase):
    crds = (harness.crd(POD_MONITOR), harness.crd(RULE))

    def template(self, kind="Deployment", name="moonloop"):
        return self.get(f"apps/v1/{kind}", name)["spec"]["template"]

    def test_the_schema_names_a_wrong_value(self):
        for assignment, cause in (
            ("replicaCount=3", "'replicaCount'"),
            ("setings.export.cluster-id=7", "'setings'"),
            ("replicas=many", "/replicas"),
            ("image.digest=abc", "/image/digest"),
            ("podMonitor.enable=true", "'enable'"),
            ("rbac.extraRules[0].verb=get", "/rbac/extraRules/0"),
            ("settings.export=east", "/settings/export"),
            ("port=70000", "/port"),
        ):
            with self.subTest(assignment), self.assertRaisesRegex(AssertionError, f"(?s)schema.*{cause}"):
                self.helm("template", CHART, "--set=controllers={export}", f"--set={assignment}")

    @unittest.skipIf(FIRST.absence, FIRST.absence)
    def test_the_first_releases_values_still_work(self):
        self.upgrade(FIRST.source() / "deploy/chart", **LOOSE)
        self.helm("upgrade", "moonloop", CHART, "--reuse-values")
        self.assertEqual(self.get(BUDGET, "moonloop")["spec"]["maxUnavailable"], 1)
        self.upgrade(**LOOSE)
        self.assertEqual(self.deployment()["spec"]["replicas"], 3)
        self.assertEqual(self.template()["spec"]["containers"][0]["image"], "moonloop:1.5")

    def test_the_budget_covers_the_deployment_unless_it_has_one_replica(self):
        self.upgrade(controllers=["export", "tgb"], exportDaemonSet={"enabled": True})
        (budget,) = self.kube.list(BUDGET, self.namespace)
        self.assertTrue(selects(budget["spec"]["selector"], self.template()["metadata"]["labels"]))
        daemon = self.template("DaemonSet", "moonloop-export")
        self.assertFalse(selects(budget["spec"]["selector"], daemon["metadata"]["labels"]))
        for values in ({"replicas": 1}, {"podDisruptionBudget": {"enabled": False}}):
            self.upgrade(controllers=["tgb"], **values)
            self.assertEqual(self.kube.list(BUDGET, self.namespace), [])

    def test_an_existing_account_gets_the_roles_and_is_not_the_releases(self):
        account = identity.Identity(self.kube, self.namespace, "mine")
        rule = {"apiGroups": [""], "resources": ["limitranges"], "verbs": ["get"]}
        self.upgrade(
            controllers=["export", "tgb"],
            exportDaemonSet={"enabled": True},
            serviceAccount={"create": False, "name": "mine"},
            rbac={"extraRules": [rule]},
            image={"digest": DIGEST},
        )
        spec = self.template()["spec"]
        self.assertEqual(spec["serviceAccountName"], "mine")
        self.assertEqual(spec["containers"][0]["image"], f"moonloop:0.2.0@{DIGEST}")
        for right in (("get", "", "limitranges"), ("patch", "elbv2.k8s.aws", "targetgroupbindings")):
            self.assert_becomes(lambda right=right: account.may(*right), True)
        daemon = self.template("DaemonSet", "moonloop-export")
        self.assertEqual(daemon["spec"]["serviceAccountName"], "moonloop-export")
        self.helm("uninstall", "moonloop")
        self.assertIsNotNone(self.get("v1/ServiceAccount", "mine"))

    def test_a_variable_in_env_replaces_the_charts(self):
        given = [{"name": name, "value": "mine"} for name in ("HOST_IP", "OTEL_SERVICE_NAME")]
        self.upgrade(controllers=["tgb"], traces={"endpoint": "http://$(HOST_IP):4318"}, env=given)
        names = [each["name"] for each in self.template()["spec"]["containers"][0]["env"]]
        self.assertEqual(
            names,
            [
                "POD_NAME",
                "HOST_IP",
                "OTEL_SERVICE_NAME",
                "OTEL_EXPORTER_OTLP_ENDPOINT",
                "OTEL_RESOURCE_ATTRIBUTES",
            ],
        )

    def test_monitoring_has_every_pod_and_the_shipped_rules_and_dashboard(self):
        on = {"enabled": True, "labels": {"release": "prometheus"}}
        self.upgrade(
            controllers=["export", "tgb"],
            exportDaemonSet={"enabled": True},
            podMonitor=on,
            prometheusRule=on,
            dashboard={"enabled": True},
        )
        monitor, rules = self.get(POD_MONITOR, "moonloop"), self.get(RULE, "moonloop")
        for pod in (self.template(), self.template("DaemonSet", "moonloop-export")):
            self.assertTrue(selects(monitor["spec"]["selector"], pod["metadata"]["labels"]))
            ports = [port["name"] for port in pod["spec"]["containers"][0]["ports"]]
            self.assertIn(monitor["spec"]["podMetricsEndpoints"][0]["port"], ports)
        for each in (monitor, rules):
            self.assertEqual(each["metadata"]["labels"]["release"], "prometheus")
        alerts = [rule for group in rules["spec"]["groups"] for rule in group["rules"] if "alert" in rule]
        self.assertEqual(len(alerts), (CHART / "files/alerts.yaml").read_text().count("- alert:"))
        (dashboard,) = self.kube.list("v1/ConfigMap", self.namespace, "grafana_dashboard=1")
        shipped = json.loads((CHART / "files/dashboard.json").read_text())
        self.assertEqual(json.loads(dashboard["data"]["moonloop.json"]), shipped)


class HelmTest(ChartCase):
    def test_fails_while_the_scripts_are_refused(self):
        self.upgrade(controllers=["idle"], scripts={"idle.lua": IDLE})
        self.pod()
        self.assertEqual(self.helm_test(), (True, ""))
        labels = self.get("v1/Pod", "moonloop-test")["metadata"]["labels"]
        self.assertFalse(selects(self.deployment()["spec"]["selector"], labels))

        self.upgrade(controllers=["idle"], scripts={"idle.lua": "not Lua"})
        passed, errors = self.helm_test()
        self.assertFalse(passed)
        self.assertRegex(errors, "refused version .*idle.lua:1")

    def test_asks_about_the_configmap_that_the_pods_read(self):
        for arguments in (["--scripts-configmap=my/own"], ["--scripts-configmap", "my/own"]):
            only = ("--show-only", "templates/test.yaml")
            text = self.helm("template", CHART, *only, controllers=["tgb"], extraArgs=arguments)
            self.assertIn("- --scripts-configmap=my/own\n", text)
