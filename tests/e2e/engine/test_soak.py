"""Four built-in controllers on two replicas, under steady change and seeded faults.

SOAK_MINUTES makes it long, and SOAK_SEED chooses the changes and the faults; `make soak` sets both.
The first half has every fault. The second has those that a leader outlives, so that a leak can show.
The replicas' logs are left in build/soak.
"""

import os
import signal
import statistics
import sys
import time
from random import Random

import harness
import soak
from cluster import ROOT
from harness import eventually

MINUTES = float(os.environ.get("SOAK_MINUTES", 0))
SEED = int(os.environ.get("SOAK_SEED", 1))
CHANGES_PER_FAULT, PAUSE = (12, 0.3) if MINUTES else (4, 0.1)
QUIET = 6  # seconds; export compares with Consul at most every 5
SETTLING = 180
SPARE = (3, "MiB"), (8, "files")
MIN_SAMPLES = 6


def differences(expected, found):
    pairs = {name: (expected.get(name), found.get(name)) for name in expected | found}
    return {
        name: {"expected": pair[0], "found": pair[1]} for name, pair in pairs.items() if pair[0] != pair[1]
    }


class Soak(harness.TestCase):
    servers = ("consul", "moto")
    crds = soak.CRDS

    def setUp(self):
        super().setUp()
        signal.alarm(int(MINUTES * 60) + 5 * SETTLING)
        self.random = Random(SEED)
        self.world = soak.World(self)
        self.ledger = soak.Ledger(self.audit, self.world.aws)
        self.workload = soak.Workload(self.world, self.ledger, Random(self.random.random()))
        self.replicas = soak.Replicas(self, self.world, self.ledger)
        self.faults = soak.Faults(
            self.cluster, self.world, self.replicas, self.ledger, Random(self.random.random())
        )
        self.started, self.suffered = time.monotonic(), 0
        self.addCleanup(self.keep_logs)

    def test_ends_as_a_fresh_start_would(self):
        self.converge()
        self.rounds(self.faults.mild + self.faults.harsh, until=MINUTES / 2)
        self.rounds(self.faults.mild, until=MINUTES)
        while not self.has_history():
            self.rounds(self.faults.mild, until=0)
        self.settle()
        if not harness.sanitized():
            for replica in self.replicas.all:
                self.check_usage(replica)

        survived = self.world.snapshot()
        for replica in self.replicas.all:
            replica.stop()
        self.world.erase_output()
        for replica in self.replicas.all:
            replica.start()
        self.converge()
        self.assert_becomes(lambda: differences(survived, self.world.snapshot()), {})
        self.report(f"{self.suffered} faults, {self.workload.changes} changes, {self.ledger.writes} writes")

    def rounds(self, faults, until):
        """Each round has each fault once, and ends with a check, before a restart can hide a mistake."""
        while True:
            for fault in self.random.sample(faults, len(faults)):
                self.suffer(fault)
            if not MINUTES:
                self.faults.hurry_recovery()
                return self.converge()
            self.settle()
            if time.monotonic() > self.started + until * 60:
                return None

    def suffer(self, fault):
        self.report(fault.__name__)
        self.suffered += 1
        self.replicas.revive()
        with fault():
            for _ in range(CHANGES_PER_FAULT):
                self.workload.change()
                time.sleep(PAUSE)
        self.replicas.sample()

    def converge(self):
        def right():
            self.replicas.revive()
            self.replicas.mend_refusals()
            time.sleep(0.3)
            expected = self.workload.expected(self.replicas.edition)
            self.assertEqual(differences(expected, self.workload.observed()), {})
            return True

        self.report("converging")
        eventually(right, f"everything to be right (seed {SEED})", SETTLING)
        self.ledger.update()
        self.assertEqual(self.ledger.wrongful, [])
        self.assertEqual(self.replicas.script_bugs(), [])

    def settle(self):
        def quiet():
            before = self.ledger.update()
            time.sleep(QUIET)
            self.assertEqual(self.ledger.update(), before, self.ledger.latest)
            return True

        self.converge()
        eventually(quiet, f"writes to stop (seed {SEED})", SETTLING)

    def has_history(self):
        """On a busy machine even a mild fault may cost the Lease, and then both start afresh."""
        return all(len(self.replicas.history(replica)) >= MIN_SAMPLES for replica in self.replicas.all)

    def check_usage(self, replica):
        """Now against the middle third of its history, since the first is warming up.

        A rehearsal that is still under way holds a set of scripts. Unlike a leak, that passes.
        """
        history = self.replicas.history(replica)
        third = len(history) // 3
        middles = [statistics.median(each) for each in zip(*history[third : 2 * third], strict=True)]

        def as_before():
            for middle, now, (spare, unit) in zip(middles, soak.usage(replica), SPARE, strict=True):
                self.report(f"{middle:.1f}, then {now:.1f} {unit}, over {len(history)} faults")
                self.assertLessEqual(now, middle + spare, f"{unit}, after {history}")
            return True

        eventually(as_before, "memory and files to be given back", SETTLING)

    def keep_logs(self):
        (ROOT / "build/soak").mkdir(parents=True, exist_ok=True)
        for number, replica in enumerate(self.replicas.all, 1):
            (ROOT / f"build/soak/replica-{number}.log").write_text(replica.log)

    def report(self, text):
        if MINUTES:
            elapsed, lost = time.monotonic() - self.started, self.replicas.lost_leases
            now = time.strftime("%H:%M:%SZ", time.gmtime())
            print(f"{now} seed {SEED}, {elapsed:4.0f} s, {lost} Leases lost: {text}", file=sys.stderr)
