"""A change of settings is an edit like any other, and a restart honours every verdict."""

import re

import harness
import mirror as mirroring
from mirror import LIMIT, RENAMED, mirror, unseen

SETTINGS = """settings = {
    suffix = { default = "-default", help = "Ends the name of each copy." },
    note = { default = "precious", help = "The text of each copy." },
  },"""
SET = mirror(declarations=SETTINGS, suffix="ctx.settings.suffix", data="{ text = ctx.settings.note }")
SLY = mirror(declarations=SETTINGS, suffix=unseen("ctx.settings.suffix", '"-copy"'))
GOOD = {"mirror": {"suffix": "-copy"}}


def texts(case):
    return {data["text"] for data in case.outputs().values()}


class ConfigMap(mirroring.TestCase):
    declared = {"mirror.lua": SET}

    def test_settings_are_rehearsed_swapped_and_kept_over_a_restart(self):
        moonloop = self.from_configmap(10, SET, settings=GOOD)
        self.save(SET, {"mirror": {"suffix": "-copy", "note": "new"}})
        self.assert_becomes(lambda: texts(self), {"new"})
        self.await_saved()
        for settings, reason in [
            ({"mirror": {"suffix": "-cpy"}}, "would delete 10 things"),
            ({"mirorr": {}}, "settings.yaml: there is no controller"),
            ({"mirror": {"sufix": ""}}, "unknown setting mirror.sufix"),
            ([1], "settings.yaml: expected one document"),
        ]:
            self.save(SET, settings)
            moonloop.wait_for_log(f"reload rejected.*{reason}")
        moonloop.restart()
        self.source("late")
        self.assert_becomes(lambda: self.outputs().get("late-copy"), {"text": "new"})
        self.assertEqual(self.lost(moonloop), 0)

    def test_rollback_brings_back_the_previous_settings_and_push_keeps_them(self):
        self.from_configmap(2, SET, settings=GOOD)
        self.save(SET, {"mirror": {"suffix": "-copy", "note": "new"}})
        self.await_saved()
        self.assertEqual(texts(self), {"new"})
        self.assert_exits(self.command("rollback", *self.place), 0)
        self.assert_mirrored()
        self.assert_exits(self.push(SET + "-- again"), 0)
        self.assert_mirrored()

    def test_harmful_settings_are_rolled_back_though_the_version_was_once_forced(self):
        moonloop = self.from_configmap(10, SET, settings=GOOD)
        self.assert_exits(self.push(SLY, "--force"), 0)
        scripts = self.object("v1/ConfigMap", "scripts")
        self.kube.patch(scripts, {"data": {"settings.yaml": "mirror: {suffix: -cpy}"}})
        moonloop.wait_for_log("reload rolled back.*the brake")
        self.assert_mirrored()
        self.assertEqual(self.lost(moonloop), LIMIT)

    def test_the_key_lies_over_the_file_and_set_over_both(self):
        config = self.folder / "config.yaml"
        config.write_text("mirror: {suffix: -file, note: file}")
        self.sources(1)
        self.save(SET, GOOD)
        first = self.another("--config", config)
        self.assert_becomes(self.outputs, {"o0000-copy": {"text": "file"}})
        first.stop()
        self.another("--config", config, settings={"suffix": "-set"})
        self.assert_becomes(self.outputs, {"o0000-set": {"text": "file"}})

    def test_a_version_saved_without_settings_takes_the_configmaps(self):
        moonloop = self.from_configmap(10, SET, settings=GOOD)
        moonloop.stop()
        records = self.records()
        group = records["groups"]["mirror"]
        del group["revisions"], group["verdict"]["settings"]
        self.store_records(records)
        self.save("not Lua", GOOD)
        moonloop.start()
        moonloop.wait_for_log("reload rejected")
        self.source("late")
        self.names.append("late")
        self.assert_mirrored()
        self.assertEqual(self.lost(moonloop), 0)


class Files(mirroring.TestCase):
    def test_a_change_to_config_takes_the_same_road(self):
        config = self.folder / "config.yaml"
        config.write_text("mirror: {suffix: -copy}\n")
        moonloop = self.from_folder(10, SET, "--config", config)
        config.write_text("mirror: {suffix: -copy, note: new}\n")
        self.assert_becomes(lambda: texts(self), {"new"})
        config.write_text("mirror: {suffix: -cpy}\n")
        moonloop.wait_for_log("reload rejected.*would delete 10 things")
        moonloop.restart()
        moonloop.wait_for_log("starting on the last accepted")
        line = re.search("`(.*)`", moonloop.wait_for_log("all the same"))[1]
        self.source("late")
        self.assert_becomes(lambda: self.outputs().get("late-copy"), {"text": "new"})
        config.write_text(f"mirror: {{suffix: -cpy}}\n{line}\n")
        self.assert_becomes(lambda: {name.split("-")[1] for name in self.outputs()}, {"cpy"})

    def test_a_restart_runs_no_version_that_was_refused_or_rolled_back(self):
        moonloop = self.from_folder(10)
        for source, verdict in [
            (mirror(keys="when = function(o) return o.data.teir end,"), "reload rejected"),
            ("not Lua", "reload rejected"),
            (RENAMED, "reload rolled back"),
        ]:
            moonloop.scripts.write("mirror.lua", source)
            moonloop.wait_for_log(verdict)
            self.assert_mirrored()
            lost = self.lost(moonloop)
            moonloop.restart()
            moonloop.wait_for_log("starting on the last accepted version")
            self.names.append(self.source(f"late{len(self.names)}")["metadata"]["name"])
            self.assert_mirrored()
            self.assertEqual(self.lost(moonloop), lost)

    def test_an_edit_made_while_it_is_down_is_on_probation(self):
        moonloop = self.from_folder(10)
        moonloop.stop()
        moonloop.scripts.write("mirror.lua", mirror(suffix='"-cpy"'))
        moonloop.start()
        moonloop.wait_for_log("reload rolled back")
        self.assert_mirrored()
        self.assertEqual(self.lost(moonloop), LIMIT)

    def test_forcing_one_layer_while_it_is_down_lifts_no_brake_for_the_other(self):
        config, note = self.folder / "config.yaml", "mirror: {suffix: -copy, note: precious}\n"
        config.write_text(note)
        moonloop = self.from_folder(10, SET, "--config", config)
        harmful, forced = SET.replace("ctx.settings.suffix", '"-cpy"'), "mirror: {suffix: -cpy}\n"
        moonloop.scripts.write("mirror.lua", harmful)
        folder_id = re.search("echo (.*) >", moonloop.wait_for_log("scripts all the same"))[1]
        moonloop.scripts.write("mirror.lua", SET)
        config.write_text(forced)
        line = re.search("`(.*)`", moonloop.wait_for_log("settings all the same"))[1]
        for rounds, (script, accept, settings) in enumerate(
            [(harmful, folder_id, "mirror: {suffix: -cop}\n"), (harmful + "\n", "", f"{forced}{line}\n")], 1
        ):
            moonloop.stop()
            moonloop.scripts.write("mirror.lua", script)
            moonloop.scripts.write("accept", accept)
            config.write_text(settings)
            moonloop.start()
            moonloop.wait_for_log("reload rolled back")
            self.assert_mirrored()
            self.assertEqual(self.lost(moonloop), rounds * LIMIT)

    def test_it_says_when_it_cannot_remember(self):
        (self.folder / "file").touch()
        moonloop = self.from_folder(1, env={"XDG_STATE_HOME": self.folder / "file"})
        moonloop.wait_for_log("WARN.*refusals cannot be remembered.*Not a directory")

    def test_a_damaged_memory_is_named_and_stops_nothing(self):
        moonloop = self.from_folder(1, env={"XDG_STATE_HOME": self.folder / "state"})
        moonloop.stop()
        (memory,) = harness.eventually(lambda: list(self.folder.glob("state/moonloop/*.json")))
        self.assertEqual(memory.parent.stat().st_mode & 0o777, 0o700)
        memory.write_text("{")
        moonloop.start()
        moonloop.wait_for_log("WARN.*cannot be read")
        moonloop.wait_for_log("controller started")
