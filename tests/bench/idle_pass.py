"""Measures a pass that finds nothing to change. Its cost is the whole process's CPU, timers included."""

import time

from harness import LISTEN, new_object

from .stage import Stage, in_parallel
from .subject import SCRIPTS, progress

SECONDS = 5
PASSES = "controller_runtime_reconcile_total"
FAILURES = "controller_runtime_reconcile_errors_total"


def service(number):
    name = f"web-{number}"
    spec = {"selector": {"app": name}, "ports": [{"name": "http", "port": 80}]}
    return new_object("v1/Service", "default", name, labels={"app": name}, spec=spec)


def measure(size):
    stage = Stage()
    secret = new_object("v1/Secret", "default", "signature", stringData={"key": "k" * 64})
    config = new_object("v1/ConfigMap", "default", "config", data={"greeting": "hello"})
    in_parallel(stage.kube.create, [secret, config, *map(service, range(size))])
    with stage.moonloop(["--controllers", "steady", "--scripts", SCRIPTS, *LISTEN]) as subject:
        subject.await_(lambda: len(subject.writes("configmaps")) >= size, "the children", pause=0.2)
        time.sleep(1)
        progress(f"counting passes for {SECONDS} s")
        mark = stage.audit.mark()
        passes, cpu = subject.metric(PASSES), subject.cpu()
        time.sleep(SECONDS)
        cpu, passes = subject.cpu() - cpu, subject.metric(PASSES) - passes
        if not passes or subject.metric(FAILURES) or subject.writes(since=mark):
            raise RuntimeError("the passes did not run, failed, or wrote")
        return {"passes": passes, "pass_cpu_us": cpu * 1e6 / passes}
