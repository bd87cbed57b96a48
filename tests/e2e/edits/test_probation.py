"""What a rehearsal misses is stopped as it happens, and rolled back."""

import itertools
import re
import threading
import time

import harness
import mirror as mirroring
from harness import LISTEN
from mirror import LIMIT, RENAMED, mirror, unseen
from reloading import ELECTED

ROLLED_BACK = "reload rolled back"
FAILS = mirror(body='assert(ctx.dry_run, "boom")')


def gated(url, body="", **parts):
    """It can do nothing while the backend is away."""
    gate = f'assert(assert(ctx:http({{ url = "{url}" }})).status == 200, "away")'
    return mirror(body=f"{gate} {body}", **parts)


class Brake(mirroring.TestCase):
    def assert_undone(self, moonloop, source, reason):
        moonloop.scripts.write("mirror.lua", source)
        moonloop.wait_for_log(f"{ROLLED_BACK}.*{reason}")
        self.assert_mirrored()
        self.assertLessEqual(self.lost(moonloop), LIMIT)

    def test_a_typo_in_a_childs_name_after_an_asserted_post(self):
        post = f'assert(ctx:http({{ method = "POST", url = "{self.backend().url}/seen" }}))'
        moonloop = self.from_folder(60, mirror(body=post), *LISTEN)
        self.assert_undone(
            moonloop, mirror(body=post, suffix='"-cpy"'), "the brake stopped it: to delete v1/"
        )
        self.assertRegex(moonloop.log, "reload accepted.*rehearsed 48 of 60 keys.*48 proved nothing")
        self.assertIn("the rehearsal proved nothing", moonloop.log)
        self.assertEqual(moonloop.metric("moonloop_reloads_total", result="rolled_back"), 1)

    def test_deletions_that_fall_between_the_samples(self):
        moonloop = self.from_folder(200)
        # Whichever the rehearsal samples, those it misses are too many.
        when = "when = function(o) return tonumber(o.metadata.name:sub(2)) >= 8 end,"
        moonloop.scripts.write("mirror.lua", mirror(keys=when))
        moonloop.wait_for_log(f"{ROLLED_BACK}|reload rejected.*would delete 8 things")
        self.assert_mirrored()
        self.assertLessEqual(self.lost(moonloop), LIMIT)

    def test_emptying_a_child_counts_as_deleting_it(self):
        moonloop = self.from_folder(20)
        moonloop.scripts.write("mirror.lua", mirror(data="source.Data"))
        moonloop.wait_for_log("reload rejected.*would delete 20 things.*to empty a child")
        mark = self.audit.mark()
        self.assert_undone(moonloop, mirror(data="ctx.dry_run and source.data or source.Data"), "to empty")
        self.assertEqual(len(moonloop.writes("configmaps", since=mark)), 2 * LIMIT)

    def test_calls_that_delete_are_counted(self):
        backend = self.backend()
        moonloop = self.from_folder(20)
        call = (
            f'ctx:http({{ method = "DELETE", url = "{backend.url}/" .. source.metadata.name, deletes = 2 }})'
        )
        self.assert_undone(moonloop, mirror(body=f"if not ctx.dry_run then {call} end"), "to call DELETE")
        self.assertEqual(backend.methods, ["DELETE"] * 2)

    def test_a_deletion_in_a_later_pass_is_still_counted(self):
        moonloop = self.from_folder(10)
        later = """if not ctx.store:get(source.metadata.name) then
          ctx.store:set(source.metadata.name, true)
          return ctx:requeue(3)
        end"""
        self.assert_undone(moonloop, mirror(body=later, suffix='"-cpy"'), "the brake")

    def census(self, condition):
        """Scripts in which a singleton makes the copies, from facts."""
        self.outputs = lambda: {
            m["metadata"]["name"]: m["data"]
            for m in self.kube.list("v1/ConfigMap", self.namespace, "moonloop.dev/owner")
        }
        return f"""return require("moonloop").controller({{ owns = {{ "v1/ConfigMap" }}, reconcilers = {{
          {{ kind = "v1/ConfigMap", labels = "mirror=true", reconcile = function(ctx, source)
            if {condition} then ctx:publish("sources", source) end
          end }},
          {{ reconcile = function(ctx)
            local sources, complete = ctx:collect("sources")
            for _, source in ipairs(sources) do
              source.metadata = {{ name = source.metadata.name .. "-copy", namespace = "{self.namespace}" }}
              ctx:apply(source)
            end
            if complete then ctx:prune("v1/ConfigMap") end
          end }} }} }})"""

    def test_a_singleton_is_not_excused_by_facts_that_the_edit_made(self):
        self.assert_undone(self.from_folder(20, self.census("true")), self.census("ctx.dry_run"), "the brake")

    def test_a_singleton_stays_on_probation_while_a_paused_key_lacks_its_facts(self):
        moonloop = self.from_folder(20, self.census("true"))
        paused = self.object("v1/ConfigMap", self.names[0])
        self.kube.patch(paused, {"metadata": {"annotations": {"moonloop.dev/paused": "true"}}})
        moonloop.scripts.write("mirror.lua", self.census("ctx.dry_run"))
        moonloop.wait_for_log("it is paused")
        time.sleep(3)  # long enough for a key to come to rest
        self.kube.patch(paused, {"metadata": {"annotations": None}})
        moonloop.wait_for_log("reload rolled back.*the brake")
        self.assert_mirrored()
        self.assertLessEqual(self.lost(moonloop), mirroring.LIMIT)

    def test_a_timestamp_in_a_child(self):
        moonloop = self.from_folder(3)
        stamped = mirror(body="ctx:requeue(0.01)", data='{ at = tostring(require("moonloop.time").now()) }')
        self.assert_undone(moonloop, stamped, "does not come to rest")

    def test_a_selector_that_matches_nothing_is_reported(self):
        moonloop = self.from_folder(3)
        moonloop.scripts.write("mirror.lua", mirror(labels="mirorr=true"))
        moonloop.wait_for_log("WARN.*matched 3 objects, but the reconciler configmap no longer matches")
        self.assert_mirrored()

    def test_a_finalizer_that_the_edit_added_is_removed(self):
        moonloop = self.from_folder(10)
        held = 'finalizer = "example.com/hold", finalize = function() end,'
        self.assert_undone(moonloop, mirror(keys=held, suffix=unseen('"-cpy"', '"-copy"')), "the brake")
        maps = lambda: self.kube.list("v1/ConfigMap", self.namespace)  # noqa: E731
        self.assert_becomes(lambda: [m for m in maps() if m["metadata"].get("finalizers")], [])

    def test_probation_ends_and_later_deletions_are_free(self):
        moonloop = self.from_folder(10)
        moonloop.scripts.write("mirror.lua", mirror(keys='when = function(o) return o.data.text ~= "" end,'))
        moonloop.wait_for_log("probation finished")
        for name in self.names:
            self.source(name, text="")
        self.assert_becomes(self.outputs, {})


class Lanes(mirroring.TestCase):
    def test_a_new_object_goes_ahead_of_the_keys_that_a_reload_queued(self):
        moonloop = self.from_folder(60)
        moonloop.scripts.write("mirror.lua", mirror(body="ctx:sleep(1) ctx.log:info('swept')"))
        moonloop.wait_for_log("swept")
        self.source("new")
        before = moonloop.log.count("swept")
        moonloop.wait_for_log("swept.*/new")
        # Those under way, those that start with it, and a round while the watch brings it.
        self.assertLessEqual(moonloop.log.partition("/new")[0].count("swept") - before, 12)

    def test_after_a_rollback_what_was_lost_comes_back_ahead_of_the_sweep(self):
        def swept():
            return re.findall(r"swept.*/(o\d+)", moonloop.log.partition("reload accepted")[2])

        moonloop = self.from_folder(100, mirror(body="ctx.log:info('swept')"))
        moonloop.scripts.write("mirror.lua", RENAMED)
        moonloop.wait_for_log(ROLLED_BACK)
        self.assert_mirrored()
        self.assert_becomes(lambda: len(swept()) >= 100, True)
        lost = {request.name for request in moonloop.requests("delete") if request.name.endswith("-copy")}
        self.assertTrue(lost)
        self.assertLessEqual(lost, {f"{name}-copy" for name in swept()[:30]})


class LastRecord(harness.TestCase):
    """The sweep's last pass ends a few turns of the loop after another has woken the supervisor."""

    SOURCE = """return require("moonloop").controller({ reconcilers = {
      { name = "first", reconcile = function() end },
      { name = "last", reconcile = function(ctx)
        for _ = 1, %d do ctx:sleep(0) end
        assert(ctx.dry_run or %s, "boom " .. ctx.failures)
      end },
    } })"""

    def test_probation_waits_for_it(self):
        for turns in range(4):
            with self.subTest(turns=turns):
                name = f"pair{turns}"
                moonloop = self.moonloop(name, scripts={f"{name}.lua": self.SOURCE % (turns, "true")})
                moonloop.wait_for_log("controller started")
                moonloop.scripts.write(f"{name}.lua", self.SOURCE % (turns, "false"))
                moonloop.wait_for_log("boom 3")
                moonloop.stop()
                self.assertNotIn("probation finished", moonloop.log)


class Descendants(mirroring.TestCase):
    servers = ("controller_manager",)

    def test_copies_of_copies(self):
        moonloop = self.from_folder(10)
        moonloop.scripts.write("mirror.lua", mirror(copy_labels="source.metadata.labels"))
        moonloop.wait_for_log(f"{ROLLED_BACK}.*keep causing more")
        self.assert_becomes(lambda: self.kube.list("v1/ConfigMap", self.namespace, "mirror=true")[10:], [])
        self.assert_mirrored()
        self.assertEqual(self.lost(moonloop), 0)


class Failures(mirroring.TestCase):
    def test_a_key_that_keeps_failing_rolls_back_and_push_says_so(self):
        self.from_configmap(3, mirror(keys="backoff = { base = 100, max = 100 },"))
        result = self.push(
            mirror(keys="backoff = { base = 100, max = 100 },", body='assert(ctx.dry_run, "boom")')
        )
        self.assert_exits(result, 1, r"first sweep: \d of \d keys(?s:.*)rolled back.*keeps failing.*boom")
        self.assert_exits(self.command("status", "--wait", *self.place), 0, "rolled back.*\n.*boom")

    def test_an_outage_of_a_backend_rolls_nothing_back_and_lifts_no_brake(self):
        backend = self.backend()
        moonloop = self.from_folder(10, gated(backend.url, keys="backoff = { max = 0.5 },"))
        backend.status = 503
        moonloop.scripts.write(
            "mirror.lua", gated(backend.url, keys="backoff = { max = 0.5 },", suffix='"-cpy"')
        )
        moonloop.wait_for_log("reload accepted.*10 proved nothing")
        harness.consistently(lambda: ROLLED_BACK not in moonloop.log, seconds=13)
        backend.status = 200
        moonloop.wait_for_log(f"{ROLLED_BACK}.*the brake")
        self.assert_mirrored()
        self.assertEqual(self.lost(moonloop), LIMIT)

    def test_a_change_to_the_object_excuses_no_deletion_that_the_previous_scripts_would_not_make(self):
        backend, keys = self.backend(), "backoff = { max = 0.5 },"
        moonloop = self.from_folder(10, gated(backend.url, keys=keys))
        backend.status = 503
        moonloop.scripts.write("mirror.lua", gated(backend.url, keys=keys, suffix='"-cpy"'))
        moonloop.wait_for_log("reload accepted")
        for name in self.names:
            self.source(name, labels={"changed": "true"})
        backend.status = 200
        moonloop.wait_for_log(f"{ROLLED_BACK}.*the brake")
        self.assert_mirrored()
        self.assertLessEqual(self.lost(moonloop), LIMIT)

    def test_an_outage_of_the_api_server_rolls_nothing_back(self):
        fetches = 'ctx:fetch("v1/ConfigMap", source.metadata.namespace, "any")'
        moonloop = self.from_folder(3)
        slow = f"ctx:sleep(ctx.failures == 0 and 5 or 0) {fetches}"
        moonloop.scripts.write("mirror.lua", mirror(body=slow, keys="backoff = { max = 0.5 },"))
        moonloop.wait_for_log("reload accepted")
        self.cluster.apiserver.stop()
        harness.consistently(
            lambda: "probation" not in moonloop.log and ROLLED_BACK not in moonloop.log, seconds=17
        )
        self.cluster.apiserver.start()
        moonloop.wait_for_log("probation finished", timeout=60)
        self.assertNotIn(ROLLED_BACK, moonloop.log)

    def test_keep_holds_the_brake_without_a_rollback_until_force_lifts_it(self):
        moonloop = self.from_configmap(10, None, "--on-regression", "keep")
        self.assert_exits(self.push(RENAMED), 1, "failed its probation, and is kept: the brake")
        self.assert_becomes(lambda: sum(name.endswith("-cpy") for name in self.outputs()), 10)
        self.assertEqual(self.lost(moonloop), LIMIT)
        self.assert_exits(self.push(RENAMED, "--force"), 0)
        self.assert_becomes(lambda: sorted(self.outputs()), [f"{name}-cpy" for name in self.names])

    def test_force_lifts_the_brake_and_a_rollback_is_not_on_probation(self):
        self.from_configmap(10)
        self.assert_exits(self.push(RENAMED, "--force"), 0)
        self.assert_becomes(lambda: sorted(self.outputs()), [f"{name}-cpy" for name in self.names])
        self.assert_exits(self.command("rollback", *self.place), 0)
        self.assert_mirrored()


class Replicas(mirroring.TestCase):
    def test_every_replica_rolls_back_and_the_refusal_stands(self):
        leader = self.from_configmap(10, None, *ELECTED)
        standby = self.another(*ELECTED)
        self.save(RENAMED)
        leader.wait_for_log(ROLLED_BACK)
        self.assert_exits(self.command("status", "--wait", *self.place), 1, "rolled back version")
        good = self.records()["groups"]["mirror"]["accepted"]
        self.assert_becomes(lambda: {each["version"] for each in self.records()["replicas"].values()}, {good})
        harness.eventually(lambda: self.events("ReloadRolledBack"))
        leader.restart()
        standby.restart()
        self.source("late")
        self.names.append("late")
        self.assert_mirrored()
        self.assertEqual(self.lost(leader, standby), LIMIT)

    def test_probation_outlives_a_restart_a_change_of_leader_and_a_second_edit(self):
        backend, quick = self.backend(), "backoff = { max = 0.5 },"
        first = self.from_configmap(10, gated(backend.url, keys=quick), *ELECTED)
        good = self.records()["groups"]["mirror"]["accepted"]
        second = self.another(*ELECTED)
        backend.status = 503
        for suffix in ('"-cpy"', '"-cop"'):
            self.assert_exits(self.push(gated(backend.url, keys=quick, suffix=suffix)), 0, "proved nothing")
        self.assert_exits(
            self.command("status", *self.place), 0, f"previous   {good}(?s:.*)keys not at rest: 10"
        )
        first.restart()
        second.restart()
        first.wait_for_log("controller started")
        backend.status = 200
        harness.eventually(lambda: self.records()["groups"]["mirror"]["accepted"] == good)
        self.assert_mirrored()
        self.assertEqual(self.lost(first, second), LIMIT)

    def test_changes_that_the_last_leader_dealt_with_excuse_no_deletion(self):
        # What scripts that read the store would delete cannot be told.
        backend, parts = self.backend(), {"keys": "backoff = { max = 0.5 },", "body": 'ctx.store:get("x")'}
        first = self.from_configmap(1, gated(backend.url, **parts), *ELECTED)
        second = self.another(*ELECTED)
        for number in range(10):
            self.names.append(self.source(f"late{number}")["metadata"]["name"])
        self.assert_mirrored()
        backend.status = 503
        self.assert_exits(self.push(gated(backend.url, suffix='"-cpy"', **parts)), 0, "proved nothing")
        first.stop()
        backend.status = 200
        second.wait_for_log(f"{ROLLED_BACK}.*the brake")
        self.assert_mirrored()
        self.assertEqual(self.lost(first, second), LIMIT)

    def test_harmless_edits_amid_churn_cause_no_rollback(self):
        wanted = 'when = function(o) return o.data.text ~= "" end,'
        moonloop = self.from_configmap(20, mirror(keys=wanted), "--max-reload-deletes", 0)
        done = threading.Event()

        def churn():
            for number in itertools.count():
                made = self.source(f"c{number}")
                harness.eventually(lambda: self.get("v1/ConfigMap", f"c{number}-copy"))  # noqa: B023
                if number % 2:
                    self.source(f"c{number}", text="")
                else:
                    self.kube.patch(made, {"metadata": {"labels": None}})
                harness.eventually(lambda: not self.get("v1/ConfigMap", f"c{number}-copy"))  # noqa: B023
                self.kube.delete(made)
                if done.wait(0.02):
                    return

        churner = threading.Thread(target=churn)
        churner.start()
        try:
            for number in range(200):
                self.save(mirror(keys=wanted, body=f"-- {number}"))
                self.assertIn("accepted", moonloop.wait_for_log("reload (accepted.*=mirror|rejected|rolled)"))
        finally:
            done.set()
            churner.join()
        self.await_saved()
        self.assertNotIn(ROLLED_BACK, moonloop.log)
        self.assertGreater(len(moonloop.requests("delete")), 20)
        self.assert_mirrored()


class Canary(mirroring.TestCase):
    UPPER = mirror(data="{ text = source.data.text:upper() }")

    def texts(self):
        return {name: data["text"] for name, data in self.outputs().items()}

    def setUp(self):
        super().setUp()
        self.first = self.from_configmap(2, None, *ELECTED)
        self.source("o0000", labels={"tier": "test"})
        self.assert_exits(
            self.push(self.UPPER, "--canary", "tier=test"), 0, "1 of 1 keys(?s:.*)match tier=test"
        )
        self.assertEqual(self.texts(), {"o0000-copy": "PRECIOUS", "o0001-copy": "precious"})

    def test_it_gets_the_objects_that_match_until_a_plain_push_promotes_it(self):
        second = self.another(*ELECTED)
        self.assert_exits(
            self.command("status", "--wait", *self.place), 0, r"accepted +\w+(?s:.*)canary +\w+ for"
        )
        self.first.stop()
        second.wait_for_log("leading|leader")
        self.source("o0000")
        self.source("o0001", labels={"tier": "test"})
        self.assert_becomes(self.texts, {"o0000-copy": "precious", "o0001-copy": "PRECIOUS"})
        self.assert_exits(self.push(self.UPPER), 0)
        self.assertEqual(set(self.texts().values()), {"PRECIOUS"})
        self.assertNotIn("canary", self.command("status", *self.place).stdout)

    def test_rollback_abandons_it(self):
        self.assert_exits(self.command("rollback", *self.place), 0)
        self.assert_mirrored()

    def test_one_that_fails_is_abandoned(self):
        self.assert_exits(self.push(FAILS, "--canary", "tier=test"), 1, "rolled back.*boom")

    def test_a_bad_selector_is_named(self):
        self.assert_exits(self.push(self.UPPER, "--canary", "a b"), 2, "--canary takes a label selector")
        self.assert_exits(self.push(self.UPPER, "--canary", "tier=tset"), 0, "warning.*matches none of the 2")


class CanaryBesideProbation(mirroring.TestCase):
    """The accepted scripts are harmful, and cannot act yet."""

    def start(self, *flags):
        self.server, quick = self.backend(), "backoff = { max = 0.5 },"
        moonloop = self.from_configmap(20, gated(self.server.url, keys=quick), *flags)
        self.server.status = 503
        self.assert_exits(self.push(gated(self.server.url, keys=quick, suffix='"-cpy"')), 0, "proved nothing")
        return moonloop

    def test_forcing_the_canary_leaves_their_brake_on_after_a_restart(self):
        moonloop = self.start()
        self.assert_exits(self.push(mirror(), "--canary", "tier=test", "--force"), 0)
        moonloop.restart()
        self.server.status = 200
        moonloop.wait_for_log(f"{ROLLED_BACK}.*the brake")
        self.assert_mirrored()
        self.assertEqual(self.lost(moonloop), LIMIT)

    def test_what_their_brake_counts_outlives_a_restart(self):
        first = self.start("--on-regression", "keep")
        self.assert_exits(self.push(mirror(), "--canary", "tier=test"), 0)
        self.server.status = 200
        harness.eventually(lambda: "is kept" in self.command("status", *self.place).stdout)
        first.stop()
        second = self.another("--on-regression", "keep")
        second.wait_for_log("failed their probation")
        self.assertEqual(self.lost(first, second), LIMIT)
