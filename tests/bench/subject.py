"""The process that is measured: moonloop, or a peer."""

import sys
import time
from pathlib import Path

import harness

SCRIPTS = Path(__file__).with_name("scripts")
LOG_LINES = 20

# Longer than any program holds work back, so that deferred work is charged to its cause.
QUIET_SECONDS = 5.5
QUIET_SHARE = 0.02


def progress(text):
    print(f"        {text}", file=sys.stderr, flush=True)


class Subject(harness.Moonloop):
    """Runs for the length of a `with` block, and shows its log if that fails."""

    def __enter__(self):
        self.began = time.monotonic()
        self.start()
        return self

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(*self.log.splitlines()[-LOG_LINES:], sep="\n", file=sys.stderr)

    def cpu(self):
        """The seconds that all its threads have used, by its CPU clock: /proc counts in ticks of 10 ms."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def peak_memory(self):
        return self.memory("VmHWM")

    def cached(self):
        """In MiB."""
        return self.metric("moonloop_cache_bytes") / 2**20

    def reset_peak_memory(self):
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")

    def await_(self, check, what, timeout=120, pause=0.001):
        """Unlike `eventually`, it asks at a steady pace, so that the wait can be timed."""
        deadline = time.monotonic() + timeout
        while not check():
            if not self.running:
                raise RuntimeError(f"it exited with {self.returncode} before {what}")
            if time.monotonic() > deadline:
                raise RuntimeError(f"waited {timeout:g} s for {what}")
            time.sleep(pause)

    def settle(self):
        """Waits until it neither works nor writes."""

        def quiet():
            mark, before = self._audit.mark(), self.cpu()
            time.sleep(QUIET_SECONDS)
            return self.cpu() - before < QUIET_SHARE * QUIET_SECONDS and not self.writes(since=mark)

        self.await_(quiet, "it to come to rest", timeout=600)


class Peer(Subject):
    """Its `arguments` begin with its binary."""

    @property
    def command(self):
        return self.arguments
