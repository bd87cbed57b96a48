"""The Debian package, the image's files and the Helm chart. No container runs, and no image is built."""

import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import greeter
import harness
import knative
from cluster import ROOT, search_path
from crds import gateway_api
from harness import eventually, identity, new_object
from tgb_case import TgbCase

ALL = "ingress,gateway-status,tgb,export"
CHART = ROOT / "deploy/chart"
TOKEN_FOLDER = "var/run/secrets/kubernetes.io/serviceaccount"
UNSHARE = ("unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []))


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    if result.returncode:
        raise AssertionError(f"{command} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def require_mounts():
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        raise unittest.SkipTest("this user may not make a mount namespace")


@functools.cache
def package():
    """The package, and the /usr that it unpacks to. Both go with the cluster's private folder."""
    folder = Path(tempfile.mkdtemp())
    # Under Make, CPack would first build, and so replace the program that other tests are running.
    config = (harness.BINARY.parent / "CPackConfig.cmake").read_text()
    (folder / "config.cmake").write_text(config + 'set(CPACK_CMAKE_GENERATOR "Ninja")\n')
    run("cpack", "--config", "config.cmake", "-G", "DEB", "-B", folder, cwd=folder)
    (deb,) = folder.glob("*.deb")
    run("dpkg-deb", "--extract", deb, folder)
    return deb, folder / "usr"


class AllFour(TgbCase):
    """Has a job for each built-in controller, and a Service to greet."""

    servers = ("consul", "moto")
    crds = (*TgbCase.crds, *knative.CRDS, *map(gateway_api.crd, ("GatewayClass", "Gateway")))

    def setUp(self):
        require_mounts()
        super().setUp()
        istio = self.new_namespace()
        for each in knative.installation(self.namespace, istio):
            self.kube.apply(each)
        self.kube.apply(knative.ingress(self.namespace, "shop"))
        spec = {"controllerName": "moonloop.dev/gateway"}
        self.moon = self.kube.apply(
            new_object(f"{gateway_api.GROUP}/v1/GatewayClass", None, "moon", spec=spec)
        )
        self.endpoints("10.0.1.1")
        self.bind()
        notes = {"kube-service-exporter.github.com/exported": "true"}
        self.kube.patch(self.service, {"metadata": {"annotations": notes, "labels": {"greet": "true"}}})
        self.entry = f"east-{self.namespace}-web-http"
        self.settings = {
            "ingress": {"system-namespace": self.namespace},
            "tgb": {"cluster-name": "demo", "aws-vpc-id": self.account.vpc, "aws-max-retries": 3},
            "export": {"cluster-id": "east"},
        }

    def assert_all_work(self):
        eventually(lambda: self.kube.list(knative.VIRTUAL_SERVICE, self.namespace), "a VirtualService")
        self.assert_becomes(lambda: self.live(self.moon)["status"]["conditions"][0]["reason"], "Accepted")
        self.assert_becomes(self.group.members, ["10.0.1.1:8080"])
        key = f"kube-service-exporter/services/{self.entry}/clusters/east"
        eventually(lambda: self.consul.get(key), "an entry in Consul")
        self.assert_greeting("hello web")

    def assert_greeting(self, text):
        self.assert_becomes(lambda: self.get("v1/ConfigMap", "web-greeting")["data"]["text"], text)


class Package(AllFour):
    def test_runs_all_four_controllers_an_edit_and_specs_with_the_sources_gone(self):
        binary = package()[1] / "bin/moonloop"
        hidden = (*UNSHARE, "sh", "-ec", 'cd /; mount -t tmpfs tmpfs "$0"; exec "$@"', ROOT)
        settings = {
            f"{name}.{key}": value for name, given in self.settings.items() for key, value in given.items()
        }
        moonloop = self.moonloop(
            f"{ALL},greeter",
            scripts={"greeter.lua": greeter.SOURCE},
            settings=settings,
            env={**self.aws.environment, "HOME": self.folder},
            start=False,
        )
        moonloop.launcher, moonloop.binary = hidden, binary
        moonloop.start()
        self.assert_all_work()
        moonloop.scripts.write("greeter.lua", greeter.saying("hi"))
        self.assert_greeting("hi web")
        moonloop.stop()

        run(*hidden, binary, "new", "fresh", "--scripts", self.folder / "new")
        self.assertRegex(run(*hidden, binary, "test", "--scripts", self.folder / "new"), "[1-9] success")


class Contents(unittest.TestCase):
    def complete(self, *words):
        script = 'source "$0"; COMP_WORDS=(moonloop "$@"); COMP_CWORD=$#; _moonloop; echo "${COMPREPLY[@]}"'
        file = package()[1] / "share/bash-completion/completions/moonloop"
        return run("bash", "-c", script, file, *words, cwd=package()[1]).split()

    def test_depends_on_its_libraries_and_busted(self):
        depends = run("dpkg-deb", "--field", package()[0], "Depends")
        for name in ("libluajit", "libcurl", "libuv", "lua-cjson", "lua-busted", "ca-certificates"):
            self.assertIn(name, depends)

    def test_the_man_page_and_completions_have_every_flag_of_every_command(self):
        share = package()[1] / "share"
        page = (share / "man/man1/moonloop.1").read_text().replace("\\-", "-")
        zsh = next(share.glob("zsh/*/_moonloop")).read_text()
        fish = (share / "fish/vendor_completions.d/moonloop.fish").read_text()
        commands = re.findall(r"^  (\w+) ", run(harness.BINARY, "--help"), re.M)
        self.assertIn("rbac", commands)
        self.assertEqual(self.complete(""), [*commands, "--help", "--version"])
        for command in commands:
            flags = re.findall(r"^  --([\w-]+)", run(harness.BINARY, command, "--help"), re.M)
            self.assertEqual(self.complete(command, "--"), ["--help", *(f"--{flag}" for flag in flags)])
            section = page.split(f"moonloop {command} ")[-1].split(".SS")[0]
            specs = zsh.split(f"\n{command}) ")[1].split(";;")[0]
            for flag in flags:
                self.assertIn(f"--{flag}\\fR", section)
                self.assertRegex(specs, rf"--{flag}=?\[")
                self.assertIn(f"from {command}' -l {flag} ", fish)

    def test_bash_completes_values(self):
        self.assertEqual(self.complete("run", "--log-format", ""), ["text", "json"])
        self.assertEqual(self.complete("run", "--log-level", "=", "d"), ["debug"])
        self.assertEqual(self.complete("rbac", "--controllers", "t"), ["tgb"])
        self.assertEqual(self.complete("check", "--scripts", "s"), ["share"])
        self.assertEqual(self.complete("completion", "z"), ["zsh"])

    def test_the_charts_roles_and_version_have_not_drifted(self):
        run(ROOT / "tools/chart-roles", "--check")
        version = run(harness.BINARY, "--version").split()[1]
        self.assertIn(f'appVersion: "{version}"', (CHART / "Chart.yaml").read_text())


class Chart(AllFour):
    def helm(self, *arguments, **values):
        (self.folder / "values.json").write_text(json.dumps(values))
        command = [shutil.which("helm", path=search_path()), *arguments, "-n", self.namespace]
        environment = self._environment({"HOME": self.folder})
        return run(*command, "-f", self.folder / "values.json", env=environment)

    def start_pod(self, workload):
        """Does a kubelet's job: the image's files as a read-only root, and the pod's user and account."""
        pod = workload["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        name = f"pod-{len(self.processes)}"
        root = self.folder / name
        run(ROOT / "deploy/make-root", package()[1] / "bin/moonloop", root)
        account = identity.Identity(self.kube, self.namespace, pod["serviceAccountName"], create=False)
        (root / TOKEN_FOLDER).mkdir(parents=True)
        (root / TOKEN_FOLDER / "token").write_text(account.token)
        (root / TOKEN_FOLDER / "ca.crt").write_text(self.cluster.ca_file.read_text())
        (root / TOKEN_FOLDER / "namespace").write_text(self.namespace)

        fields = {"status.hostIP": "127.0.0.1", "metadata.name": name}
        environment = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": "6443"}
        for each in container["env"]:
            environment[each["name"]] = (
                each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
            )
        command, *arguments = (
            re.sub(r"\$\((\w+)\)", lambda m: environment[m[1]], a) for a in container["args"]
        )
        self.assertEqual(command, "run")
        if self.processes:  # they share one network here
            arguments += harness.process.LISTEN

        user = pod["securityContext"]["runAsUser"]
        # Inside a user namespace there is no other user to become, but a further one can rename us.
        has_users = os.geteuid() == 0 and "4294967295" in Path("/proc/self/uid_map").read_text()
        become = f"--setuid={user} --setgid={user}" if has_users else f"--map-user={user} --map-group={user}"
        enter = (
            f'mount --bind "$0" "$0"; mount -o remount,bind,ro "$0"; exec unshare --root="$0" {become} "$@"'
        )
        process = harness.Moonloop(
            arguments, environment, self.folder / f"{name}.log", None, account, self.audit
        )
        process.launcher, process.binary = (*UNSHARE, "sh", "-ec", enter, root), "/usr/bin/moonloop"
        self.attend(process).start()
        process.wait_for_log("listening")
        self.assertNotEqual(user, 0)
        self.assertIn("CapEff:\t0000000000000000", Path(f"/proc/{process.pid}/status").read_text())
        for probe in ("livenessProbe", "readinessProbe"):
            self.assert_becomes(lambda probe=probe: process.ask(container[probe]["httpGet"]["path"])[0], 200)
        return process

    def test_its_pods_do_their_jobs_under_its_roles(self):
        harness.Scripts(self.folder, {"greeter.lua": greeter.SOURCE})
        printed = self.command("rbac", "--scripts", self.folder).stdout
        (role,) = identity.apply_yaml(self.kube, printed)
        aws = {**self.cluster.environment(), **self.aws.environment}
        self.helm(
            *("install", "moonloop", CHART),
            controllers=[*ALL.split(","), "greeter"],
            settings=self.settings,
            scripts={"greeter.lua": greeter.SOURCE},
            rbac={"extraRules": role["rules"]},
            exportDaemonSet={"enabled": True},
            env=[
                {"name": name, "value": value}
                for name, value in aws.items()
                if name.startswith("AWS_") and value
            ],
        )
        deployment = self.get("apps/v1/Deployment", "moonloop")
        self.assertEqual(deployment["spec"]["replicas"], 2)
        leader = self.start_pod(deployment)
        daemon = self.start_pod(self.get("apps/v1/DaemonSet", "moonloop-export"))
        self.assert_all_work()
        eventually(lambda: self.entry in self.consul.services(), "a registration")
        self.assertFalse(daemon.identity.may("get", "", "secrets"))

        standby = self.start_pod(deployment)
        harness.Scripts(self.folder / "edit", {"greeter.lua": greeter.saying("hi")})
        pushed = self.command(
            "push", "--scripts", "edit", "--scripts-configmap", f"{self.namespace}/moonloop-scripts"
        )
        self.assertEqual(pushed.returncode, 0, pushed.stdout + pushed.stderr)
        self.assert_greeting("hi web")
        leader.stop()
        self.kube.delete(self.get("v1/ConfigMap", "web-greeting"))
        self.assert_greeting("hi web")
        standby.stop()


class Templates(unittest.TestCase):
    def render(self, *assignments):
        helm = shutil.which("helm", path=search_path())
        return run(helm, "template", "moonloop", CHART, *(f"--set={each}" for each in assignments))

    def test_roles_are_for_just_the_controllers_and_places_in_use(self):
        text = self.render("controllers={tgb}", "settings.tgb.watch-namespace=shop")
        self.assertIn('namespace: "shop"', text)
        self.assertEqual(
            re.findall(r"^kind: ClusterRole\n.*\n.*\nrules:\n.*resources: (\S+),.*\n---", text, re.M),
            ["[nodes]"],
        )
        self.assertNotRegex(text, r"secrets|istio|gateway|\*")

    def test_mistakes_are_named(self):
        for assignments, cause in (
            ((), "name the controllers"),
            (("controllers={tgb}", "settings.tbg.a=1"), "settings.tbg"),
            (("controllers={tgb}", "exportDaemonSet.enabled=true"), "needs export"),
        ):
            with self.subTest(cause), self.assertRaisesRegex(AssertionError, f"Error.*{cause}"):
                self.render(*assignments)
