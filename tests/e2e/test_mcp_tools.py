"""What the tools of `subtx mcp` do, and how the server's flags bind them."""

import os

from support.calls import delete, edit, read, write
from support.harness import wait_until
from support.mcp_client import ServerTest

EVERYTHING = {"all": ["."]}


class WithoutAModel(ServerTest):
    def test_only_delegate_needs_one(self):
        self.write("a", "old\n")
        client = self.serve()
        self.assertEqual(client.refusal("delegate", instruction="go", scope={})["code"], "no_model")
        result = client.call("apply", changes=[edit("a", "old", "new"), read("a")])
        self.assertIn("new", result["results"][1])
        self.assertEqual([result], self.subtx_json("log"))
        self.assertEqual(client.call("log"), {"transactions": [result]})
        self.assertEqual(client.call("status"), self.subtx_json("status"))
        self.assertEqual(client.call("recover"), self.subtx_json("recover"))
        client.call("apply", changes=[read("a")])
        client.call("undo")
        self.assert_file("a", "old\n")
        client.call("redo", id=result["id"])
        self.assert_file("a", "new\n")

    def test_a_failed_apply_changes_nothing(self):
        result = self.serve().call("apply", failed=True, changes=[write("a"), delete("missing")])
        self.assertEqual((result["outcome"], result["error"]["path"]), ("rolled_back", "missing"))
        self.assert_tree({})

    def test_exec_runs_in_the_root_and_publishes_only_inside_its_scope(self):
        self.write("src/a", "old")
        client = self.serve("--root", self.root, cwd="src")
        result = client.call("exec", command="echo hi; echo new >src/a", scope={"all": ["src"]})
        self.assertEqual((result["exit_code"], result["output"]), (0, "hi\n"))
        self.assert_file("src/a", "new\n")
        self.assertEqual(client.call("exec", failed=True, command="touch b")["reason"], "denied")
        self.assertEqual(client.call("exec", failed=True, command="exit 4")["exit_code"], 4)
        self.assertEqual(client.call("exec", command="cat")["output"], "")
        self.assert_absent("b")

    def test_exec_has_the_shell_that_verify_has(self):
        result = self.serve().call("exec", command="echo $0", verify="echo $0")
        self.assertEqual(result["output"], result["verify"]["output"])

    def test_the_pages_of_a_diff_join_into_the_patch(self):
        client = self.serve()
        client.call("apply", changes=[write("a", "line\n" * 5000), write("b", "é" * 20000)])
        pages = [client.call("diff")]
        while pages[-1]["next_offset"] is not None:
            pages.append(client.call("diff", offset=pages[-1]["next_offset"]))
        self.assertLessEqual(max(len(page["patch"].encode()) for page in pages), 10000)
        self.assertTrue(pages[0]["patch"].endswith("line\n"))
        self.assertEqual("".join(page["patch"] for page in pages), self.subtx("diff").stdout)

    def test_a_result_too_large_for_a_client_is_shortened_and_says_so(self):
        self.write("a", ("x" * 99 + "\n") * 600)
        result = self.serve().call("apply", changes=[read("a")] * 100)
        self.assertEqual((result["outcome"], len(result["results"])), ("committed", 64))
        self.assertIn("64 items", result["shortened"])

    def test_the_board_is_the_command_lines(self):
        client = self.serve("--session", "plan")
        first = client.call("task_create", subject="parse", metadata={"a": 1, "b": 2})["id"]
        second = client.call("task_create", subject="test", blocked_by=[first])["id"]
        error = client.refusal("task_update", id=second, status="in_progress")
        self.assertEqual(error["code"], "blocked")
        task = client.call("task_update", id=first, status="in_progress", metadata={"a": None})
        self.assertEqual((task["metadata"], task["blocks"]), ({"b": 2}, [second]))
        self.assertEqual(client.call("task_get", id=first), task)
        listed = self.subtx_json("task", "list", "--session", "plan")
        self.assertEqual(client.call("task_list")["tasks"], listed)
        self.assertEqual(client.call("task_list", session="other")["tasks"], [])
        self.assertEqual(client.call("task_stop", id=first)["previous_status"], "in_progress")
        self.assertEqual(client.refusal("task_get", id=first)["code"], "not_found")

    def test_a_call_tells_of_the_crash_that_it_recovered_first(self):
        model = self.script({"calls": [write("a")]}, {"hang": True})
        crashed = self.start("run", *model, "--scope", "a", "--live", "go")
        wait_until((self.root / "a").exists)
        crashed.kill()
        crashed.wait()
        result = self.serve().call("apply", changes=[write("b")])
        self.assertEqual(result["recovered"][0]["restored"], ["a"])

    def test_a_damaged_store_fails_the_call_and_not_the_server(self):
        self.apply([write("a")])
        for data in self.store.rglob("data.mdb"):
            os.truncate(data, 2 * os.sysconf("SC_PAGESIZE"))
        client = self.serve()
        self.assertEqual(client.refusal("log")["code"], "damaged_store")
        self.assertIn("damaged", client.refusal("apply", changes=[write("b")])["message"])
        self.assertEqual(client.request("ping")["result"], {})
        self.assert_absent("b")


class OpenTransactions(ServerTest):
    def test_a_failure_undoes_only_its_own_call(self):
        client = self.serve()
        opened = client.call("begin", scope={"all": ["src"]})
        inside = {"id": opened["id"]}
        self.assertEqual(opened["outcome"], "open")
        client.call("apply", changes=[write("src/a")], **inside)
        failed = client.call("apply", failed=True, changes=[write("src/b"), write("c")], **inside)
        self.assertEqual((failed["outcome"], failed["reason"]), ("open", "denied"))
        client.call("exec", failed=True, command="touch src/d; false", **inside)
        client.call("apply", failed=True, changes=[write("src/e")], verify="false", **inside)
        client.call("exec", command="cp src/a src/copy", **inside)
        looks = [{"tool": "list", "path": "src"}, {"tool": "search", "pattern": "new"}]
        for text in client.call("apply", changes=looks, **inside)["results"]:
            self.assertIn("copy", text)
        self.assertIn("+++ b/src/copy", client.call("diff", **inside)["patch"])

        result = client.call("commit", verify="test -e src/copy", **inside)
        self.assertEqual(result["outcome"], "committed")
        self.assertEqual(sorted(self.snapshot()), ["src", "src/a", "src/copy"])
        late = client.refusal("apply", changes=[write("x")], **inside)
        self.assertEqual(late["code"], "not_open")

    def test_calls_sent_at_once_run_in_order(self):
        client = self.serve()
        opened = client.call("begin", scope=EVERYTHING)["id"]
        changes = [write("a", "0"), *(edit("a", str(n), str(n + 1)) for n in range(5))]
        calls = [client.start("apply", id=opened, changes=[change]) for change in changes]
        for number in *calls, client.start("commit", id=opened):
            client.finish(number)
        self.assert_file("a", "5")

    def test_rollback_is_no_error_and_a_failed_commit_is_one(self):
        client = self.serve()
        for tool, more in ("rollback", {}), ("commit", {"verify": "false", "failed": True}):
            opened = client.call("begin", scope=EVERYTHING)["id"]
            client.call("apply", id=opened[:8], changes=[write("a")])
            self.assertEqual(client.call(tool, id=opened, **more)["outcome"], "rolled_back")
            self.assert_tree({})

    def test_an_empty_id_is_not_taken_for_none(self):
        error = self.serve().refusal("apply", id="", changes=[write("a")])
        self.assertEqual(error["code"], "not_open")
        self.assert_tree({})


class Ceiling(ServerTest):
    def test_no_call_reaches_past_it(self):
        client = self.serve("--scope", "src", "--protect", "src/kept", *self.script("Done."))
        for tool, arguments in (
            ("delegate", {"instruction": "go"}),
            ("begin", {}),
            ("exec", {"command": "touch a"}),
        ):
            error = client.refusal(tool, scope=EVERYTHING, **arguments)
            self.assertEqual(error["code"], "scope_too_wide")
        client.refusal("apply", changes=[write("a")])
        client.refusal("apply", changes=[write("src/kept")], scope={"all": ["src"]})
        self.assert_tree({})
        client.call("apply", changes=[write("src/a")])

    def test_it_binds_undo_and_redo(self):
        self.apply([write("a")])
        self.apply([write("b")], "--dry-run")
        client = self.serve("--scope", "src")
        for tool in "undo", "redo":
            self.assertEqual(client.refusal(tool)["code"], "out_of_scope")
        self.assertEqual(list(self.snapshot()), ["a"])

    def test_it_binds_recover(self):
        wide = self.serve()
        opened = wide.call("begin", scope=EVERYTHING, live=True)["id"]
        wide.call("apply", id=opened, changes=[write("a"), write("b")])
        for path in "ab":
            self.write(path, "theirs")
        self.assertEqual(wide.call("rollback", failed=True, id=opened)["outcome"], "unrecovered")
        recovery = self.serve("--scope", "a").call("recover", choice="restore")
        self.assertEqual(recovery["unrecovered"], ["b"])
        self.assertEqual(list(self.snapshot()), ["b"])

    def test_a_hidden_path_is_neither_read_nor_shown_in_a_diff(self):
        self.apply([write("secret", "hunter"), write("plain")])
        client = self.serve("--hide", "secret")
        patch = client.call("diff")["patch"]
        self.assertEqual(("plain" in patch, "hunter" in patch), (True, False))
        self.assertEqual(client.refusal("apply", changes=[read("secret")])["code"], "hidden")
        client.call("apply", changes=[write("other")])

    def test_a_calls_verify_adds_to_the_servers(self):
        client = self.serve("--verify", "test -e good")
        for path, verify in ("other", "true"), ("good", "false"):
            result = client.call("apply", failed=True, changes=[write(path)], verify=verify)
            self.assertEqual(result["reason"], "verify_failed")
        client.call("apply", changes=[{"tool": "list"}])
        opened = client.call("begin", scope=EVERYTHING)["id"]
        client.call("apply", id=opened, changes=[write("half-done")])
        client.call("commit", failed=True, id=opened, verify="true")
        self.assert_tree({})
        client.call("apply", changes=[write("good")], verify="true")

    def test_a_call_cannot_lift_the_step_cap_or_the_dry_run(self):
        model = self.script({"calls": [write("a")], "repeat": True})
        client = self.serve(*model, "--max-steps", 2, "--dry-run")
        for asked, made in (50, 2), (1, 1):
            result = client.call(
                "delegate", failed=True, instruction="go", scope=EVERYTHING, max_steps=asked
            )
            self.assertEqual(result["provider_requests"], made)
        client.call("apply", changes=[write("a")], dry_run=False)
        opened = client.call("begin", scope=EVERYTHING)["id"]
        client.call("apply", id=opened, changes=[write("a")])
        self.assertEqual(client.call("commit", id=opened)["reason"], "dry_run")
        self.assert_tree({})

    def test_it_binds_commands_and_what_verifies_them(self):
        self.write(".env", "the secret")
        self.write("src/kept", "old")
        client = self.serve("--scope", "src", "--hide", ".env", "--protect", "src/kept")
        before = self.snapshot()
        scope = {"all": ["src"]}
        opened = client.call("begin", scope=scope)["id"]
        for where in {"scope": scope}, {"id": opened}:
            for path in "src/kept", "outside":
                command = f"cat .env; echo new >src/a; echo new >{path}"
                result = client.call("exec", failed=True, command=command, **where)
                self.assertEqual((result["reason"], result["error"]["path"]), ("denied", path))
                self.assertIn("No such file", result["output"])
        result = client.call("commit", failed=True, id=opened, verify="cat .env")
        self.assertIn("No such file", result["verify"]["output"])
        self.assert_tree(before)

    def test_flags_that_no_call_could_follow_are_refused_at_start(self):
        for flags in ["--invocation", "x"], ["--events", "/dev/stdout"]:
            self.assertIn(flags[0], self.subtx("mcp", *flags, status=2).stderr)

    def test_a_narrowed_server_cannot_steer_a_wider_run(self):
        flags = *self.script({"hang": True}), "--scope", ".", "--background"
        run = self.subtx_json("run", *flags, "go")["id"]
        self.addCleanup(self.subtx, "stop", run)
        for narrowing in ["--scope", "src"], ["--dry-run"], ["--verify", "true"]:
            error = self.serve(*narrowing).refusal("task_send", id=run, message="delete it all")
            self.assertEqual(error["code"], "out_of_scope")
        self.assertEqual(self.serve().call("task_send", id=run, message="hi"), {"status": "ok"})


class MetadataTest(ServerTest):
    def test_metadata_that_looks_like_a_result_is_not_withheld(self):
        client = self.serve()
        metadata = {"outcome": "good", "message": "for the next agent"}
        made = client.call("task_create", subject="a", metadata=metadata)
        found = client.call("task_get", id=made["id"])
        self.assertEqual([made["metadata"], found["metadata"]], [metadata] * 2)
