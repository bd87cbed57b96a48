"""Measures a large cache: its memory, its memory during a relist, and how long the loop is held."""

import tempfile
from pathlib import Path

from cluster import Cluster
from harness import LISTEN

from . import sample_pod
from .pod_server import PodServer
from .subject import SCRIPTS, Subject, progress


def measure(size, reconciled):
    """`reconciled` adds a reconciler of the Pods, which costs memory for each key."""
    folder = Path(tempfile.mkdtemp())
    server = PodServer(folder, size)
    # That method needs only the `url` and `ca_file` that the stand-in has too.
    kubeconfig = Cluster.write_kubeconfig(server, folder / "kubeconfig", "unchecked")
    arguments = ["--controllers", "stopwatch,pods", "--scripts", SCRIPTS, "--kubeconfig", kubeconfig, *LISTEN]
    arguments += ["--set", f"pods.last={sample_pod.name(size - 1)}"]
    arguments += ["--set", f"pods.reconcile={str(reconciled).lower()}"]

    with Subject(arguments, {}, folder / "log", None, None, None) as subject:

        def await_list(passes):
            def done():
                return subject.metric("bench_revision") == server.revision and (
                    not reconciled or subject.metric("bench_pod_passes_total") >= passes
                )

            subject.await_(done, "the list", timeout=600, pause=0.1)

        progress(f"listing {size:,} Pods")
        await_list(size)
        cpu, rss, peak = subject.cpu(), subject.memory(), subject.peak_memory()
        progress("listing them again")
        subject.reset_peak_memory()
        server.force_relist()
        await_list(size + sum(map(server.changes, range(size))))
        held = subject.metric("bench_worst_lateness_seconds")
        if not held or subject.metric("controller_runtime_reconcile_errors_total"):
            raise RuntimeError("a script failed, or the stopwatch did not run")
        return {
            "pod_bytes": len(sample_pod.text(0, 1)),
            "cached_mib": subject.cached(),
            "cpu_seconds": cpu,
            "rss_mib": rss,
            "peak_rss_mib": peak,
            "relist_rss_mib": subject.peak_memory(),
            "relist_ratio": subject.peak_memory() / rss,
            "held_ms": held * 1000,
        }
