#!/usr/bin/env python3
"""Times `moonloop test` on the specs that `moonloop new` writes, and prints one line of JSON.

Each of them starts a controller, changes an object, settles and compares the result.
"""

import argparse
import json
import os
import re
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MOONLOOP = Path(os.environ.get("MOONLOOP") or ROOT / "build/moonloop").absolute()
TARGETS_MS = {"spec_ms": 5, "one_spec_run_ms": 150}


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(folder, *arguments):
    """The milliseconds, of the clock and of CPU, that a whole run takes for each spec in it."""
    started, cpu = time.perf_counter(), cpu_seconds()
    command = [MOONLOOP, "test", "--scripts", folder, *arguments]
    output = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    elapsed, cpu = time.perf_counter() - started, cpu_seconds() - cpu
    specs = sum(map(int, re.findall(r"(\d+) success", output)))
    return elapsed * 1000 / specs, cpu * 1000 / specs


def medians(samples):
    return [round(statistics.median(column), 2) for column in zip(*samples, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9, help="how many runs to take the median of (9)")
    runs = range(parser.parse_args().runs)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([MOONLOOP, "new", "demo", "--scripts", folder], check=True, stdout=subprocess.DEVNULL)
        spec, spec_cpu = medians(run(folder, "--repeat=100") for _ in runs)
        one, one_cpu = medians(run(folder, "--filter=greets") for _ in runs)
    result = {
        "spec_ms": spec,
        "spec_cpu_ms": spec_cpu,
        "one_spec_run_ms": one,
        "one_spec_run_cpu_ms": one_cpu,
    }
    missed = [name for name, target in TARGETS_MS.items() if result[name] >= target]
    print(json.dumps({**result, "targets_ms": TARGETS_MS, "missed": missed}))


if __name__ == "__main__":
    main()
