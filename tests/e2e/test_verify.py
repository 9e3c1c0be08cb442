"""The `command` tool, --verify, and transactions that share a tree. The models are scripted."""

import json
import subprocess

from support.calls import delete, edit, move, read, run_child, write
from support.model_server import ModelServer
from support.sandbox import Gate, SandboxTest, as_ordinary_user


def command(text):
    return {"tool": "command", "command": text}


class CommandTool(SandboxTest):
    def test_a_child_is_told_what_became_of_each_command(self):
        self.write(".gitignore", "*.o\n")
        calls = [
            command("echo built; mkdir src; touch src/a src/a.o; exit 3"),
            command("touch src/b elsewhere"),
            command("ls src"),
        ]
        result, told = run_child(self, calls, "--commands", "--scope", "src")
        self.assertRegex(str(told[0]), r"(?s)built.*status 3.*written: src/a.*scratch.*src/a\.o")
        self.assertRegex(str(told[1]), "elsewhere is outside the scope.*None of the command's")
        self.assertNotIn("b", str(told[2]).split())
        self.assertIn("a.o", str(told[2]))
        self.assertEqual((result["write_targets"], result["discarded"]), (["src/a"], ["src/a.o"]))

    def test_a_child_goes_on_after_a_command_has_run_out_of_time(self):
        calls = [command("touch a; sleep 600"), write("b")]
        _, told = run_child(self, calls, "--commands", "--scope", ".", "--command-timeout", "0.3")
        self.assertIn("ran out of time", str(told[0]))
        self.assertEqual(list(self.snapshot()), ["b"])

    def test_a_nested_childs_commands_have_its_narrower_scope(self):
        self.write("secret", "text\n")
        scope = {"all": ["inner"], "hide": ["secret"]}
        turns = [
            {"calls": [{"tool": "delegate", "instruction": "help", "scope": scope}]},
            {"calls": [command("touch outer"), command("ls >inner")]},
            "Helped.",
            {"calls": [command("ls >after")]},
            "Done.",
        ]
        server = ModelServer(self, turns)
        self.subtx("run", *server.flags(), "--commands", "--scope", ".", "go")
        self.assert_file("inner", "inner\n")
        self.assert_file("after", "after\ninner\nsecret\n")

    def test_a_child_has_it_only_when_given(self):
        _, told = run_child(self, [command("touch a")], "--scope", ".")
        self.assertIn("--commands", str(told[0]))
        self.assert_tree({})

    def test_tools_and_commands_take_turns_on_one_file(self):
        self.write("a", "0\n")
        calls = [read("a")]
        for number in range(0, 10, 2):
            calls.append(command(f"sed -i s/{number}/{number + 1}/ a"))
            calls.append(edit("a", str(number + 1), str(number + 2)))
        run_child(self, calls, "--commands", "--scope", "a")
        self.assert_file("a", "10\n")

    def test_scratch_never_masks_or_undoes_what_the_tools_did(self):
        self.write(".gitignore", "*.o\nlocal\n")
        self.write("old/a", "a\n")
        calls = [
            command("touch old/a.o; echo scratch >local"),
            move("old", "new"),
            write("local", "real\n"),
            command("test ! -e old && grep real local"),
        ]
        _, told = run_child(self, calls, "--commands", "--scope", ".")
        self.assertIn("status 0", str(told[-1]))
        self.assertEqual(sorted(self.snapshot()), [".gitignore", "local", "new", "new/a"])

    def test_what_was_built_from_refused_changes_does_not_pass_verify(self):
        self.need("make")
        self.write(".gitignore", "out/\n")
        self.write("Makefile", "out/%: %\n\tmkdir -p out; cp $< $@\n")
        self.write("source", "bad\n")
        self.write("other", "other\n")
        calls = [
            command("make out/other"),
            command("echo good >source; make out/source"),
            command("ls out"),
        ]
        check = "make out/source && grep good out/source"
        flags = ["--commands", "--max-steps", "4", "--verify", check]
        server = ModelServer(self, [*({"calls": [call]} for call in calls), "Done."])
        result = self.subtx_json("run", *server.flags(), *flags, "go", status=1)
        self.assertEqual(result["verify"]["exit_code"], 1)
        told = [str(request.tool_results()[-1]) for request in server.requests[1:]]
        self.assertIn("dropped with its changes", told[1])
        self.assertIn("other", told[2])
        self.assertNotIn("source", told[2])

    def test_a_failed_command_takes_a_whole_apply_back(self):
        result = self.apply([write("a"), command("grep new a; false")], status=1)
        self.assertIn("new", result["results"][-1])
        self.assert_tree({})


class Verify(SandboxTest):
    def test_only_work_that_passes_lands_and_nothing_of_verify_does(self):
        check = ["--scope", ".", "--verify", "touch litter", "--verify", "cat a; grep -q good a"]
        result = self.apply([write("a", "bad\n")], *check, status=1)
        self.assertEqual(result["reason"], "verify_failed")
        self.assertEqual(result["verify"], {"exit_code": 1, "output": "bad\n"})
        self.assert_tree({})
        self.exec("echo good >a", *check)
        self.assertEqual(list(self.snapshot()), ["a"])

    def test_a_save_that_is_accepted_during_verify_is_verified_too(self):
        for name, saved, status in ("stale", "bad\n", 1), ("formatted", "good  \n", 0):
            with self.subTest(name):
                self.write("a", "bad\n")
                gate = Gate(self, name)
                check = ["--verify", f"cat a; grep -q good a || exit; {gate.script}"]
                flags = ["--scope", "a", "--live", "--on-conflict", "accept", *check, *gate.flags]
                process = self.start_exec("echo good >a", *flags)
                gate.wait()
                self.write("a", saved)
                gate.open(2)
                result = json.loads(self.finish(process, status).stdout)
                self.assertEqual(result["verify"]["output"], saved)
                self.assertIn("verify ran again", "\n".join(result["notes"]))
                self.assert_file("a", saved)

    def test_a_verify_that_hangs_fails(self):
        flags = ["--verify", "sleep 600", "--command-timeout", "0.3"]
        self.assertEqual(self.apply([write("a")], *flags, status=1)["reason"], "verify_failed")
        self.assert_tree({})

    def test_a_child_is_shown_the_failure_and_mends_it(self):
        turns = [
            {"calls": [write("a", "bad\n"), command("echo kept >cache")]},
            "Done.",
            {"calls": [write("a", "good\n")]},
            "Mended.",
        ]
        server = ModelServer(self, turns)
        check = "test ! -e cache && touch cache && tr a-z A-Z <a && grep -q good a"
        flags = ["--commands", "--scope", "a", "--scratch", "cache", "--verify", check]
        self.assertEqual(self.subtx_json("run", *server.flags(), *flags, "go")["reply"], "Mended.")
        self.assertIn("BAD", str(server.requests[2].body))


class Siblings(SandboxTest):
    def begin(self, name, calls, check="true"):
        """Starts an apply that waits in its verify. Returns the process and the gate."""
        gate = Gate(self, name)
        changes = self.write(self.base / f"{name}.json", json.dumps(calls))
        process = self.start(
            *("apply", "--json", "--on-conflict", "merge", "--invocation", name, changes),
            *gate.flags,
            *("--verify", f"{gate.script}; {check}"),
        )
        gate.wait()
        return process, gate

    def end(self, sibling, status=0):
        process, gate = sibling
        gate.open(times=20)
        return json.loads(self.finish(process, status).stdout)

    def test_a_command_sees_the_tree_as_if_the_sibling_had_not_begun(self):
        for name in ["edited", "gone/deep/a", "moved/deep/b", "renamed", "kind"]:
            self.write(name, f"{name}\n", 0o750)
        (self.root / "moved/link").symlink_to("deep")
        script = "find . -printf '%p %y %m %l\\n' | sort; grep -r . | sort"
        alone = self.exec(script)["output"]
        calls = [
            write("edited"),
            write("new/deep/c"),
            delete("gone", recursive=True),
            move("moved", "there"),
            write("there/deep/b"),
            move("renamed", "other"),
            delete("kind"),
            write("kind/inside"),
        ]
        sibling = self.begin("sibling", calls)
        self.assertEqual(self.exec(script)["output"], alone)
        self.assertEqual(self.exec("sed -i s/x/y/ edited")["write_targets"], [])
        self.end(sibling)

    def test_two_transactions_fill_one_new_folder(self):
        sibling = self.begin("sibling", [write("new/theirs")])
        flags = ["--scope", ".", "--on-conflict", "merge"]
        self.exec("mkdir new; touch new/mine", *flags)
        self.end(sibling)
        self.assertEqual(sorted(self.snapshot()), ["new", "new/mine", "new/theirs"])

    def test_a_command_does_not_overwrite_the_siblings_commit(self):
        self.write("d/a", "old\n")
        for number, change in enumerate(["echo mine >>d/a", "rm -r d"]):
            sibling = self.begin(f"sibling{number}", [write("d/a", f"{number}\n")])
            script = f"echo ready; read _; {change}"
            process = self.start_exec(script, "--scope", ".", stdin=subprocess.PIPE)
            process.stderr.readline()
            self.end(sibling)
            self.assertEqual(json.loads(self.finish(process, 1, "\n").stdout)["reason"], "conflict")
            self.assert_file("d/a", f"{number}\n")

    def test_work_that_passes_alone_but_not_together_does_not_land(self):
        check = "! test -e a -a -e b"
        first = self.begin("first", [write("a")], check)
        second = self.begin("second", [write("b")], check)
        self.end(first)
        self.assertEqual(self.end(second, status=1)["reason"], "verify_failed")
        self.assertEqual(list(self.snapshot()), ["a"])

    def test_three_busy_transactions_all_get_through(self):
        check = 'for d in *; do test -f "$d/done" || exit; done'
        processes = []
        for name in "abc":
            calls = [command(f"mkdir -p {name}; touch {name}/{step}") for step in [*"1234", "done"]]
            changes = self.write(self.base / f"{name}.json", json.dumps(calls))
            flags = ["--on-conflict", "merge", "--scope", name, "--verify", check]
            processes.append(self.start("apply", *flags, changes))
        for process in processes:
            self.finish(process)
        self.assertEqual(len(self.snapshot()), 18)


CommandToolAsOrdinaryUser = as_ordinary_user(CommandTool)
VerifyAsOrdinaryUser = as_ordinary_user(Verify)
SiblingsAsOrdinaryUser = as_ordinary_user(Siblings)
