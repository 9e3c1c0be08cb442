"""The task API, its guards, and the `schedule` command."""

import json
import socket
import stat
import time
import urllib.parse
from pathlib import Path

from support.calls import write
from support.harness import PATIENCE_S, wait_until
from support.model_server import ModelServer
from support.serving import TOKEN, ServingTest

TASK = {"name": "nightly", "schedule": "0 3 29 2 */7", "prompt": "tidy up"}
MEBIBYTE = 1 << 20


class Records(ServingTest):
    def test_a_task_is_made_read_changed_and_removed(self):
        self.serve("--scope", "src")
        self.assertEqual(self.call("GET", "/api/tasks"), [])
        task = {**TASK, "name": "夜 \"x\"", "target": {"channel": "slack", "chatId": "ops"}}
        made = self.call("POST", "/api/tasks", task, 201)
        self.assertEqual(made, {**made, **task, "enabled": True, "lastRun": None})
        self.assertRegex(made["nextRun"], r"^\d{4}-02-29T03:00:00Z$")
        path = "/api/tasks/" + made["id"]
        self.assertEqual(self.call("GET", "/api/tasks/"), [made])

        change = {"enabled": False, "target": None, "scope": {"write": ["src/a"]}, "verify": "make"}
        self.assertEqual(self.call("PATCH", path, change), {"ok": True})
        self.assertEqual(self.call("GET", path), {**made, **change, "nextRun": None})
        self.assertEqual(self.call("DELETE", path), {"ok": True})
        for method, rest in [("GET", ""), ("PATCH", ""), ("DELETE", ""), ("POST", "/run")]:
            self.assertIn(made["id"], self.call(method, path + rest, {}, 404)["error"])

    def test_post_and_patch_name_the_wrong_field_and_change_nothing(self):
        self.serve("--scope", "src")
        path = self.add()
        before = self.call("GET", "/api/tasks")
        for field, values in {
            "name": [None, "", 7, "a\nb", "n" * 201],
            "schedule": [None, "daily", "61 * * * *", "0 0 30 2 *"],
            "prompt": [None, " \n\u3000", ["a"]],
            "enabled": ["yes"],
            "dryRun": [1],
            "verify": ["", True],
            "target": [
                "slack",
                {},
                {"channel": "irc"},
                {"channel": "slack", "webhook": "x"},
                {"channel": "slack", "chatId": "http://127.0.0.1/hook"},
            ],
            "scope": [["src"], {"all": ["."]}, {"write": ["src2"]}, {"all": ["../x"]}, {"a": []}],
            "cron": ["@daily"],
        }.items():
            for value in values:
                with self.subTest(field=field, value=value):
                    wrong = {field: value}
                    refusal = self.call("POST", "/api/tasks", {**TASK, **wrong}, 400)
                    self.assertIn(field, refusal["error"])
                    self.assertEqual(self.call("PATCH", path, {"name": "n", **wrong}, 400), refusal)
        for body in [b"", b"{", b"[]", b'{"name":"a\\u0000b"}', b"\xff"]:
            self.assertIsInstance(self.call("POST", "/api/tasks", body, 400)["error"], str)
        self.assertEqual(self.call("GET", "/api/tasks"), before)

    def test_other_routes_are_not_found(self):
        self.serve()
        path = self.add()
        for route in ["GET /", "GET /api/tasksx", f"PUT {path}", f"GET {path}/run",
                      "DELETE /api/tasks", "GET /api/tasks//", "GET /api/tasks/" + "a" * 900]:
            self.assertIn("error", self.call(*route.split(), status=404))

    def test_what_was_acknowledged_survives_a_kill(self):
        self.serve()
        kept, removed = self.add(), self.add()
        self.call("DELETE", removed)
        self.call("PATCH", kept, {"prompt": "changed"})
        self.server.kill()
        self.finish(self.server, status=-9)
        self.serve()
        self.assertEqual([task["prompt"] for task in self.call("GET", "/api/tasks")], ["changed"])


class Runs(ServingTest):
    def test_a_run_commits_is_recorded_and_can_be_undone(self):
        model = ModelServer(self, [{"calls": [write("src/a")]}, "Tidied."])
        self.serve("--scope", "src", *model.flags())
        path = self.add(enabled=False)
        ran = self.call("POST", path + "/run")
        self.assertEqual((ran["ok"], ran["reply"]), (True, "Tidied."))
        self.assertEqual(ran["result"]["write_targets"], ["src/a"])
        self.assertEqual(model.requests[0].messages[-1]["content"], "tidy up")
        task = self.call("GET", path)
        self.assertEqual((task["lastStatus"], task["lastError"]), ("committed", None))
        self.assert_file("src/a", "new\n")
        self.subtx("undo", task["lastTransaction"])
        self.assert_absent("src/a")

    def test_the_narrower_of_the_two_scopes_binds(self):
        paths = ["src/a", "src/b", "src/kept", "top"]
        self.script({"calls": [write(path) for path in paths]}, "Done.")
        ceiling = ["--scope", "src", "--protect", "src/kept"]
        for flags, scope, written in [
            ([], None, []),
            (ceiling, {}, []),
            (ceiling, None, ["src/a", "src/b"]),
            (ceiling, {"all": ["src"]}, ["src/a", "src/b"]),
            (ceiling, {"write": ["src/b"]}, ["src/b"]),
        ]:
            with self.subTest(flags=flags, scope=scope):
                self.serve(*flags)
                path = self.add(scope=scope, dryRun=True)
                ran = self.call("POST", path + "/run")
                self.assertEqual((ran["ok"], ran["result"]["write_targets"]), (True, written))
                self.assertEqual(self.call("GET", path)["lastStatus"], "dry_run")
                self.assert_tree({})

    def test_a_wider_task_from_a_shell_is_refused_when_it_runs(self):
        self.script({"calls": [write("top")]}, "Done.")
        self.serve()
        self.call("POST", "/api/tasks", {**TASK, "scope": {"all": ["top"]}}, 400)
        flags = ["--name", "n", "--schedule", TASK["schedule"], "--scope", "."]
        path = "/api/tasks/" + self.subtx_json("schedule", "add", *flags, "p")["id"]
        ran = self.call("POST", path + "/run")
        self.assertEqual((ran["ok"], ran["result"]["error"]["code"]), (False, "scope_too_wide"))
        self.assertEqual(self.call("GET", path)["lastStatus"], "refused")
        self.assert_tree({})

    def test_a_failed_run_rolls_back_and_says_why(self):
        self.script({"calls": [write("a")]}, {"error": "the model is away"})
        self.serve("--scope", ".")
        path = self.add()
        self.assertFalse(self.call("POST", path + "/run")["ok"])
        task = self.call("GET", path)
        self.assertEqual(task["lastStatus"], "rolled_back")
        self.assertIn("the model is away", task["lastError"])
        self.assert_tree({})

    def begin_hanging_run(self):
        self.script({"calls": [write("a")]}, {"hang": True})
        self.serve("--scope", ".")
        path = self.add()
        curl = self.begin_call("POST", path + "/run")
        self.await_work("a")
        return path, curl

    def test_a_running_task_refuses_a_second_run_and_can_be_stopped(self):
        path, curl = self.begin_hanging_run()
        self.assertIn("running", self.call("POST", path + "/run", status=409)["error"])
        self.assertIn("running", self.subtx("schedule", "run", "nightly", status=2).stderr)
        self.call("PATCH", path, {"prompt": "changed meanwhile"})
        task = self.call("GET", path)
        self.assertEqual(task["lastStatus"], "running")
        self.subtx("stop", task["lastTransaction"])
        self.assertEqual(self.end_call(curl)["result"]["reason"], "cancelled")
        self.assertEqual(self.call("GET", path)["prompt"], "changed meanwhile")

    def test_sigterm_rolls_back_and_answers(self):
        path, curl = self.begin_hanging_run()
        self.call("DELETE", path)
        self.assertIn("rolled_back", self.stop(self.server))
        self.assert_tree({})
        self.assertEqual(self.end_call(curl)["result"]["reason"], "cancelled")
        self.assertEqual(self.subtx_json("schedule", "list"), [])

    def test_a_run_outlives_its_client(self):
        path, curl = self.begin_hanging_run()
        curl.kill()
        self.finish(curl, status=-9)
        self.assertEqual(self.call("GET", path)["lastStatus"], "running")

    def test_a_killed_server_leaves_no_work_behind(self):
        self.begin_hanging_run()
        self.server.kill()
        self.finish(self.server, status=-9)
        (result,) = wait_until(lambda: self.subtx_json("log"), "the rollback")
        self.assert_tree({})
        (task,) = self.subtx_json("schedule", "list")
        self.assertEqual(task["lastStatus"], "interrupted")
        self.assertEqual(task["lastTransaction"], result["id"])


class Verify(ServingTest):
    def setUp(self):
        super().setUp()
        probe = self.subtx("exec", "--", "true", status=None)
        if probe.returncode != 0:
            self.skipTest(f"there is no sandbox here: {probe.stderr}")

    def test_both_the_servers_and_the_tasks_must_pass(self):
        self.script({"calls": [write("a")]}, "Done.")
        for ours, theirs, reason in [
            ("false", "true", "verify_failed"),
            ("true", "false", "verify_failed"),
            ("test -f a", "test -f a", "completed"),
        ]:
            self.serve("--scope", ".", "--max-steps", 2, "--verify", ours)
            ran = self.call("POST", self.add(verify=theirs) + "/run")
            self.assertEqual(ran["result"]["reason"], reason)
            self.assertEqual((self.root / "a").exists(), reason == "completed")

    def test_a_childs_commands_keep_to_the_tasks_scope(self):
        calls = [{"tool": "command", "command": f"echo new >src/{name}"} for name in "ab"]
        self.script({"calls": calls}, "Done.")
        self.write("src/a", "old")
        self.serve("--scope", "src", "--commands")
        path = self.add(scope={"write": ["src/a"]}, verify="grep new src/a")
        self.assertEqual(self.call("POST", path + "/run")["result"]["write_targets"], ["src/a"])
        self.assert_absent("src/b")

    def test_a_command_sees_no_token(self):
        self.serve(token=None)
        file = self.announced["token_file"]
        # Were it not for --expose, a private /tmp alone would hide the file.
        self.serve("--env", "SUBTX_TOKEN", "--expose", self.base)
        ran = self.call("POST", self.add(verify=f"env; cat {file}; true") + "/run")
        output = ran["result"]["verify"]["output"]
        self.assertIn("PATH=", output)
        self.assertNotIn(TOKEN, output)
        self.assertNotIn(Path(file).read_text().strip(), output)


class Guards(ServingTest):
    def test_only_the_whole_token_passes(self):
        self.serve()
        for self.token in [None, TOKEN[:-1], TOKEN + "x", TOKEN.upper()]:
            self.call("POST", "/api/tasks", TASK, 401)
        self.token = None
        self.call("GET", "/nowhere", status=401, headers=[f"Authorization: Basic {TOKEN}"])
        self.assertEqual(self.call("GET", "/api/tasks", headers=[f"authorization: bearer {TOKEN}"]),
                         [])

    def test_a_token_is_made_once_and_kept_private(self):
        self.serve(token=None)
        file = Path(self.announced["token_file"])
        self.assertTrue(file.is_relative_to(self.store))
        self.assertEqual(stat.S_IMODE(file.stat().st_mode), 0o600)
        token = file.read_text().strip()
        self.assertNotIn(token, self.stop(self.server))
        self.serve(token=None)
        self.call("GET", "/api/tasks", status=401)
        self.token = token
        self.call("GET", "/api/tasks")

    def test_without_a_token_foreign_pages_are_refused(self):
        self.serve("--no-auth", token=None)
        for header in ["Origin: https://site.invalid", "Origin: null", "Origin: http://127.0.0.1:1",
                       "Host: site.invalid", "Host: 127.0.0.1.invalid",
                       "Host: localhost:1.invalid"]:
            self.call("POST", "/api/tasks", TASK, 403, [header])
        for header in ["Origin: " + self.announced["url"], "Host: localhost:80", "Host: [::1]"]:
            self.assertEqual(self.call("GET", "/api/tasks", headers=[header]), [])

    def test_a_bad_start_is_refused_with_the_cure(self):
        self.serve()
        taken = self.announced["url"].removeprefix("http://")
        for flags, advice in [
            (["--listen", "0.0.0.0:0", "--no-auth"], "loopback only"),
            (["--listen", "127.0.0.1"], "127.0.0.1:7878"),
            (["--listen", "127.0.0.1:65536"], "127.0.0.1:7878"),
            (["--listen", taken], "choose another"),
            (["--listen", "0", "--invocation", "x"], "id of its own"),
        ]:
            self.assertIn(advice, self.subtx("serve", *flags, status=2).stderr)

    def test_a_body_may_have_a_mebibyte_and_no_more(self):
        self.serve()
        body = json.dumps(TASK).encode().ljust(MEBIBYTE)
        for header in ["Expect:", "Expect: 100-continue", "Transfer-Encoding: chunked"]:
            self.call("POST", "/api/tasks", body, 201, [header])
            self.call("POST", "/api/tasks", body + b" ", 413, [header])
            self.call("POST", "/api/tasks", body * 3, 413, [header])

    def test_a_stalled_client_holds_up_nobody(self):
        self.serve()
        port = urllib.parse.urlsplit(self.announced["url"]).port
        with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as stalled:
            stalled.sendall(b"POST /api/tasks HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{")
            self.assertTrue(self.call("POST", self.add() + "/run")["ok"])


class Shell(ServingTest):
    def add_task(self, *flags, **options):
        words = ["--name", "lint", "--schedule", TASK["schedule"], *flags, "fix it"]
        return self.subtx_json("schedule", "add", *words, **options)

    def test_tasks_are_added_run_and_removed_without_a_server(self):
        self.assertEqual(self.subtx_json("schedule", "list"), [])
        self.assertFalse(self.store.exists())
        self.write("src/old", "")
        self.git("init", "-q")
        self.script({"calls": [write("src/a"), write("src/kept"), write("top")]}, "Fixed.")
        task = self.add_task("--scope", ".", cwd="src")
        self.assertEqual(task["scope"]["all"], ["src"])
        self.assertIn("server's", self.subtx("schedule", "run", "lint", "--scope", "top",
                                             status=2).stderr)
        ran = self.subtx_json("schedule", "run", task["id"][:6], "--protect", "src/kept")
        self.assertEqual((ran["reply"], ran["result"]["write_targets"]), ("Fixed.", ["src/a"]))
        self.assertIn("committed", self.subtx("schedule", "list").stdout)
        self.script({"error": "away"})
        self.subtx("schedule", "run", "lint", status=1)
        self.assertEqual(self.subtx_json("schedule", "rm", "lint"), {"ok": True})
        self.subtx("schedule", "rm", "lint", status=2)

    def test_a_shell_and_a_server_share_the_records(self):
        self.serve()
        tasks = [self.add_task(), self.add_task("--disabled", "--dry-run")]
        self.assertEqual(self.call("GET", "/api/tasks"), tasks)
        self.assertIn("2 tasks", self.subtx("schedule", "rm", "lint", status=2).stderr)
        self.subtx("schedule", "rm", tasks[0]["id"])
        self.assertEqual(self.call("GET", "/api/tasks"), tasks[1:])

    def test_two_servers_fire_a_due_task_once(self):
        self.script({"calls": [write("a")]}, "Done.")
        made = self.add_task("--schedule", "@daily")["createdAt"]
        # The servers' zone is one where midnight comes a second after that.
        hours, minutes, seconds = map(int, made[11:19].split(":"))
        behind = time.gmtime(hours * 3600 + minutes * 60 + seconds + 1)
        self.env["TZ"] = time.strftime("HERE%H:%M:%S", behind)
        servers = []
        for _ in range(2):
            self.serve("--scope", "a")
            servers.append(self.server)
        wait_until(lambda: self.call("GET", "/api/tasks")[0]["lastStatus"] == "committed")
        self.assertEqual("".join(map(self.stop, servers)).count("committed"), 1)
        self.assertEqual([result["write_targets"] for result in self.subtx_json("log")], [["a"]])

    def test_a_wrong_task_is_refused(self):
        for flags in [["--channel", "irc"], ["--chat", "ops"], ["--verify", "a", "--verify", "b"]]:
            self.assertIn(flags[0][2:], self.add_task(*flags, status=2)["error"]["message"])
        self.assertEqual(self.subtx_json("schedule", "list"), [])
