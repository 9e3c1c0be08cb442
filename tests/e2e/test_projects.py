"""A project's defaults, from `projects` in the user's config, on every front."""

import json

from support.calls import read, write
from support.mcp_client import ServerTest
from support.model_server import ModelServer
from support.sandbox import SandboxTest
from support.serving import ServingTest

GUARDED = {"verify": ["test ! -e bad"], "protect": ["tests"], "hide": ["private"]}


class Configured(SandboxTest):
    def configure(self, entry, key=None, **top):
        settings = {**top, "projects": {key or str(self.root): entry}}
        self.write(self.home / ".config/subtx/config.json", json.dumps(settings))

    def code(self, calls, *flags, status=1, **options):
        return self.apply(calls, *flags, status=status, **options)["error"]["code"]


class CommandLine(Configured):
    def test_guards_hold_and_leave_an_implicit_scope(self):
        self.configure(GUARDED)
        self.write("private/a", "a\n")
        self.apply([write("good")])
        self.assertEqual(self.code([write("tests/a")]), "protected")
        self.assertEqual(self.code([read("private/a")]), "hidden")
        self.assertEqual(self.code([write("good", "2")], "--protect", "good"), "protected")
        self.assertEqual(self.code([write("tests/a")], "--protect", "good"), "protected")

    def test_verify_runs_in_the_root_and_adds_to_flags(self):
        self.configure(GUARDED)
        self.write("src/a", "a\n")
        error = self.apply([write("bad")], "--root", "..", cwd="src", status=1)["error"]
        self.assertIn("--no-verify", error["message"])
        self.assertEqual(self.code([write("bad")], "--verify", "true"), "verify_failed")
        flags = "--no-verify", "--verify", "false"
        self.assertEqual(self.code([write("a")], *flags), "verify_failed")
        self.apply([write("bad")], "--no-verify")
        self.assert_file("bad", "new\n")

    def test_reading_and_undoing_neither_fail_nor_wait(self):
        self.apply([write("tests/a")])
        self.configure({"verify": ["false"], "review": True, "protect": ["tests"]})
        for result in [
            self.apply([read("tests/a"), {"tool": "command", "command": "ls"}]),
            self.exec("ls"),
            self.subtx_json("undo"),
        ]:
            self.assertEqual((result["outcome"], result["verify"]), ("committed", None))
        self.assert_absent("tests/a")
        self.assertEqual(self.exec("ls", "--verify", "exit 3", status=1)["verify"]["exit_code"], 3)

    def test_a_redo_is_verified_and_guarded(self):
        bad, test, good = (self.apply([write(p)], "--dry-run") for p in ("bad", "tests/a", "good"))
        self.configure({**GUARDED, "review": True})
        self.assertEqual(self.subtx_json("redo", bad["id"], status=1)["reason"], "verify_failed")
        refused = self.subtx_json("redo", test["id"], status=None)
        self.assertEqual(refused["error"]["code"], "protected")
        self.assertEqual(self.subtx_json("redo", good["id"])["outcome"], "committed")

    def test_review_waits_for_the_person_and_yields_to_flags(self):
        self.configure({**GUARDED, "review": True, "on_conflict": "merge"}, live=True)
        self.assertEqual(self.apply([write("a")])["outcome"], "waiting")
        self.assertEqual(self.subtx_json("accept")["outcome"], "committed")
        self.assertEqual(self.apply([write("b")], "--live")["outcome"], "committed")
        self.assertEqual(self.apply([write("c")], "--dry-run")["reason"], "dry_run")

    def test_a_waiting_draft_can_be_resumed(self):
        self.configure({**GUARDED, "verify": ["test -e src/a"], "review": True})
        draft = self.apply([write("src/a")], "--scope", ".")["id"]
        self.write("lib/a", "")
        server = ModelServer(self, [{"calls": [write("tests/a"), write("b")]}, "Done."])
        resumed = self.subtx_json("resume", draft, *server.flags(), "--root", "..", cwd="lib")
        self.assertEqual(resumed["outcome"], "waiting")
        self.assertEqual(sorted(self.subtx_json("accept")["write_targets"]), ["b", "src/a"])

    def test_no_verify_holds_for_work_that_is_resumed(self):
        self.configure(GUARDED)
        failed = self.apply([write("bad")], "--scope", ".", status=1)
        self.subtx("resume", failed["id"], *ModelServer(self, ["Done."]).flags(), "--no-verify")
        self.assert_file("bad", "new\n")

    def test_the_fence_takes_its_lists(self):
        self.write(self.home / ".netrc", "dummy\n")
        self.configure({"expose": ["~/.netrc"], "env": ["MY_TOKEN"], "scratch": ["out"]})
        script = 'test -s ~/.netrc && test -n "$MY_TOKEN" && touch out a'
        result = self.exec(script, "--scope", "a", env={"MY_TOKEN": "dummy-token-value"})
        self.assertEqual((result["write_targets"], result["discarded"]), (["a"], ["out"]))

    def test_a_key_matches_as_people_type_it(self):
        (self.home / "link").symlink_to(self.root)
        for key in [f"{self.root}/", f"{self.base}//./project", "~/link", "~/../project/"]:
            self.configure(GUARDED, key)
            self.assertEqual(self.code([write("tests/a")]), "protected", key)
        self.configure(GUARDED, str(self.base))
        self.apply([write("tests/a")])

    def test_a_mistake_is_named_with_its_project(self):
        for entry, key, top, cause in [
            ({}, "src/app", {}, "project `src/app`: .* starts with / or ~/"),
            ({"verfy": []}, "/other", {}, "project `/other`: `verfy` .* mean `verify`"),
            ({"verify": "make"}, None, {}, "project `/.*verify.* array"),
            ({"verify": [" "]}, None, {}, "project `/.*`verify` has an empty item"),
            ({"timeout": "3"}, None, {}, "project `/.*timeout.* number"),
            ({"hide": ["/etc"]}, None, {}, "project `/.*`hide`: /etc is outside"),
            ([], None, {}, "project `/.*JSON object"),
            ({}, None, {"verify": ["make"]}, "`verify` is set for each project"),
        ]:
            self.configure(entry, key, **top)
            error = self.apply([write("a")], status=2)["error"]
            self.assertEqual(error["code"], "bad_config")
            self.assertRegex(error["message"], f"config.json: {cause}")

    def test_a_key_goes_only_to_the_server_that_it_was_meant_for(self):
        usual, other = (ModelServer(self, ["Done."] * 3) for _ in range(2))
        self.env.update(USUAL="dummy-usual-key", OWN="dummy-own-key")

        def sent(server, entry, *flags):
            self.configure(entry, model="openai/m", base_url=usual.origin + "/v1", key_env="USUAL")
            self.subtx("run", "go", *flags)
            return server.requests[-1].headers.get("authorization")

        self.assertEqual(sent(usual, {"model": "openai/n"}), "Bearer dummy-usual-key")
        self.assertEqual(sent(usual, {"key_env": "OWN"}), "Bearer dummy-own-key")
        self.assertIsNone(sent(other, {"base_url": other.origin + "/v1"}))
        self.assertIsNone(sent(other, {"key_env": "OWN"}, "--base-url", other.origin + "/v1"))
        self.assertEqual(self.exec('echo "[$USUAL$OWN]"')["output"], "[]\n")

    def test_doctor_shows_what_is_in_force_and_what_is_gone(self):
        def check(name):
            checks = self.subtx_json("doctor", status=None)["checks"]
            return next(each for each in checks if each["name"] == name)

        self.configure({**GUARDED, "max_steps": 3, "base_url": "http://a.invalid"}, max_steps=9)
        shown = check("defaults")["advice"].splitlines()
        for line in ['verify: ["test ! -e bad"]', "max_steps: 3", "base_url: set"]:
            self.assertIn(line, shown)
        self.configure(GUARDED, "~/gone")
        self.assertEqual(check("projects")["message"], "the folder `~/gone` is gone")
        self.configure(GUARDED, str(self.base))
        self.assertIn("does not apply", check("projects")["message"])


class OtherFronts(Configured, ServerTest):
    def test_in_the_background(self):
        self.configure(GUARDED)
        run = self.apply([write("bad")], "--background")
        self.assertEqual(self.subtx_json("wait", run["id"], status=1)["reason"], "verify_failed")

    def test_over_mcp(self):
        self.configure(GUARDED)
        client = self.serve()
        client.call("apply", changes=[write("good")])
        for path, code in [("tests/a", "protected"), ("bad", "verify_failed")]:
            result = client.call("apply", failed=True, changes=[write(path)])
            self.assertEqual(result["error"]["code"], code)
        self.write("bad", "")
        client.call("exec", command="ls")
        client.call("undo")
        self.assert_absent("good")

    def test_a_configured_review_leaves_accepting_to_the_person(self):
        self.configure({"review": True})
        client = self.serve()
        draft = client.call("apply", changes=[write("a")])
        self.assertEqual(draft["outcome"], "waiting")
        client.call("redo", failed=True, id=draft["id"])
        self.assert_absent("a")


class Schedules(Configured, ServingTest):
    def test_defaults_join_a_task_when_it_runs_and_are_not_stored(self):
        self.configure(GUARDED)
        task = self.subtx_json("schedule", "add", "--name", "a", "--schedule", "0 3 29 2 *", "go")
        self.assertIsNone(task["scope"])
        self.script({"calls": [write("tests/a"), write("bad")]}, "Done.", "Done.")
        self.subtx("schedule", "run", task["id"], "--scope", ".", status=1)
        result = self.subtx_json("log")[0]
        self.assertEqual((result["reason"], result["write_targets"]), ("verify_failed", ["bad"]))
