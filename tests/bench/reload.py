#!/usr/bin/env python3
"""Measures an edit to its swap, rehearsal included, and prints one JSON line.

The clock runs from just before the edit is sent or saved until the swap's log line is read. Each
object has a child, and the edits change no child.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS / "e2e")]

from cluster import Cluster, reenter_isolated  # noqa: E402
from harness import BINARY, Kube, Scripts, eventually, new_object  # noqa: E402
from reloading import greeter  # noqa: E402


def cpu_time(process):
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9


def await_rest(process):
    """Waits until it has run every key again."""
    before = -1
    while (now := cpu_time(process)) - before > 0.002:
        before = now
        time.sleep(0.2)


def await_swap(process):
    for line in process.stdout:
        record = json.loads(line)
        if record.get("level") == "error":
            sys.exit(f"moonloop failed: {line}")
        if record["msg"] == "reload accepted" and record["controllers"]:
            return
    sys.exit("moonloop exited")


def measure(cluster, kube, flags, save, objects, edits):
    save(greeter())
    # With scripts saved from an earlier size, it would start on those, and swap once unasked.
    kube.delete(new_object("v1/ConfigMap", "default", "scripts-status"))
    command = [BINARY, "run", "--controllers", "greeter", "--log-format", "json", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    times, cpu = [], []
    with subprocess.Popen(command, env=cluster.environment(), **pipes) as process:
        try:
            eventually(lambda: len(kube.list("v1/ConfigMap", "default", "child")) == objects, timeout=900)
            time.sleep(1)
            for number in range(edits):
                await_rest(process)
                used, started = cpu_time(process), time.perf_counter()
                save(greeter(top=f"-- {objects} {number}"))
                await_swap(process)
                times.append((time.perf_counter() - started) * 1000)
                cpu.append((cpu_time(process) - used) * 1000)
        finally:
            process.terminate()
    figures = {"median_ms": statistics.median(times), "max_ms": max(times), "cpu_ms": statistics.median(cpu)}
    return {name: round(value, 1) for name, value in figures.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", dest="sizes", type=int, nargs="+", default=[1000, 10000], help="objects")
    parser.add_argument("--edits", type=int, default=21, help="for each size and source (21)")
    options = parser.parse_args()
    reenter_isolated("cluster")
    cluster = Cluster()
    cluster.start()
    kube, folder = Kube(cluster), Scripts(cluster.folder / "scripts")

    def add_account(number):
        kube.create(new_object("v1/ServiceAccount", "default", f"web-{number}", labels={"greet": ""}))

    def save_configmap(source):
        kube.apply(new_object("v1/ConfigMap", "default", "scripts", data={"greeter.lua": source}))

    sources = {
        "configmap": (["--scripts-configmap", "default/scripts"], save_configmap),
        "folder": (["--scripts", folder.path], lambda source: folder.write_by_rename("greeter.lua", source)),
    }
    results, existing = [], 0
    for size in sorted(set(options.sizes)):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(add_account, range(existing, size)))
        existing = size
        timings = {name: measure(cluster, kube, *how, size, options.edits) for name, how in sources.items()}
        results.append({"objects": size, **timings})
    print(json.dumps({"benchmark": "reload", "edits": options.edits, "results": results}))


if __name__ == "__main__":
    main()
