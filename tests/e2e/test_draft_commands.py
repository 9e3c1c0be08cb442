"""Commands see a draft, their changes join it, and none are thrown away. Models are scripted."""

import json
import os
import signal
import subprocess

from support.calls import delete, move, read, run_child, write
from support.container import TMP
from support.harness import PATIENCE_S
from support.model_server import ModelServer
from support.sandbox import Gate, SandboxTest, as_ordinary_user

LIVE = ["--live"]
LINES = "".join(f"{number}\n" for number in range(1, 41))
DESCRIBE = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; grep -r . | sort"


def command(text):
    return {"tool": "command", "command": text}


class CommandTest(SandboxTest):
    def pause_after(self, script, *flags):
        """Starts an exec, and returns once subtx has looked at what `script` wrote."""
        script += "; echo ready; read _"
        process = self.start_exec(script, *flags, stdin=subprocess.PIPE)
        self.assertEqual(process.stderr.readline(), b"ready\n")
        return process

    def go_on(self, process, status=0):
        return json.loads(self.finish(process, status, input="\n").stdout)


class Seeing(CommandTest):
    def test_read_and_cat_give_the_same(self):
        self.write("a", "old\n")
        calls = [write("a", "drafted\n"), command("cat a; echo more >>a"), read("a")]
        results = self.apply(calls, "--scope", ".", "--dry-run")["results"]
        self.assertTrue(results[1].startswith("drafted\n[exit"))
        self.assertRegex(results[2], r"(?s)drafted.*more")

    def test_commands_and_verify_see_what_will_land_and_the_tree_is_untouched(self):
        for name in ["edited", "gone/deep/a", "moved/deep/b", "renamed", "kind", "x/x", "y/y"]:
            self.write(name, f"{name}\n", 0o750)
        (self.root / "moved/link").symlink_to("deep")
        calls = [
            *(write("edited"), write("new/deep/c"), delete("gone", recursive=True)),
            *(move("moved", "there"), move("renamed", "other"), command("chmod 555 new/deep")),
            *(write("there/deep/d"), delete("kind"), write("kind/inside")),
            *(move("x", "z"), move("y", "x"), move("z", "y")),
            command("mv there/deep there/low; ln -s kind link; rm y/x; chmod 600 other"),
            command(DESCRIBE),
        ]
        paths = [self.root, *self.root.rglob("*")]
        times = [path.lstat().st_ctime_ns for path in paths]
        result = self.apply(calls, "--scope", ".", "--dry-run", "--verify", DESCRIBE)
        self.assertEqual([path.lstat().st_ctime_ns for path in paths], times)
        self.subtx("redo")
        landed = self.subtx("-c", DESCRIBE, program="sh").stdout
        self.assertIn("there/low/b:moved/deep/b", landed)
        self.assertEqual(result["verify"]["output"], landed)
        self.assertEqual(result["results"][-1], landed + "[exit status 0]\n")

    def test_files_keep_their_times_and_are_not_copied_again(self):
        os.utime(self.write("old/a", "a\n"), (1000, 1000))
        look = command("stat -c '%Y %y %z' new/a b")
        calls = [move("old", "new"), write("b"), look, write("c"), look]
        results = self.apply(calls, "--scope", ".")["results"]
        self.assertTrue(results[2].startswith("1000 "))
        self.assertEqual(results[2], results[4])

    def test_a_secret_stays_hidden_in_a_folder_that_the_draft_moved(self):
        self.write("app/.env", "TOKEN=dummy-0123456789\n")
        self.write("app/main", "main\n")
        calls = [move("app", "web"), command("ls -A web; grep -r TOKEN .")]
        _, told = run_child(self, calls, "--commands", "--scope", ".")
        self.assertIn("main", str(told[1]))
        self.assertNotIn("dummy", str(told[1]))
        self.assert_file("web/.env", "TOKEN=dummy-0123456789\n")

    def test_verify_starts_in_a_folder_that_the_draft_made_anew_or_says_that_it_is_gone(self):
        self.write("sub/a", "a\n")
        flags = ["--root", "..", "--scope", "..", "--verify", "ls", "--dry-run"]
        result = self.exec("cd ..; mv sub old; mkdir sub; touch sub/b", *flags, cwd="sub")
        self.assertEqual(result["verify"]["output"], "b\n")
        error = self.exec("cd ..; rm -r sub", *flags, cwd="sub", status=1)["error"]
        self.assertIn(f"cannot start in {self.root}/sub", error["message"])

    def test_verify_does_not_take_what_the_person_built_meanwhile_for_up_to_date(self):
        self.need("make")
        self.write("Makefile", "out: a\n\tcp a out\n")
        self.write("a", "good\n")
        checks = ["test a -ot b && make", "make -q && cat out && grep -q good out"]
        flags = ["--scope", ".", "--verify", checks[0], "--verify", checks[1]]
        process = self.pause_after("echo bad >a; touch b; touch -d '1 minute ago' a", *flags)
        self.subtx("-c", "make", program="sh")
        self.assertEqual(self.go_on(process, 1)["verify"]["output"], "bad\n")


class Merging(CommandTest):
    def edit_line_35_meanwhile(self, *flags):
        self.write("a", LINES)
        process = self.pause_after("sed -i s/^5$/five/ a", "--scope", ".", *flags)
        self.write("a", LINES.replace("35", "theirs"))
        return process

    def assert_both_edits(self):
        self.assert_file("a", LINES.replace("35", "theirs").replace("\n5\n", "\nfive\n"))

    def test_the_person_changes_line_35_and_the_command_line_5(self):
        self.go_on(self.edit_line_35_meanwhile())
        self.assert_both_edits()

    def test_live_work_refuses_that_and_redo_has_it(self):
        self.assertEqual(self.go_on(self.edit_line_35_meanwhile(*LIVE), 1)["reason"], "conflict")
        self.assert_file("a", LINES.replace("35", "theirs"))
        self.subtx("redo")
        self.assert_both_edits()

    def test_so_it_has_after_subtx_was_killed(self):
        process = self.edit_line_35_meanwhile()
        process.kill()
        process.wait()
        self.subtx("redo")
        self.assert_both_edits()

    def test_a_version_that_was_not_saved_in_time_is_never_guessed(self):
        self.write("a", LINES)
        script = f"cp a {TMP}/a; echo ready; read _; sed s/^5$/five/ {TMP}/a >a"
        process = self.start_exec(script, "--scope", ".", stdin=subprocess.PIPE)
        process.stderr.readline()
        self.write("a", LINES.replace("35", "theirs"))
        self.assertEqual(self.go_on(process, 1)["reason"], "conflict")
        self.assertIn("+five", self.subtx("diff").stdout)
        self.assertNotEqual(self.subtx("redo", status=None).returncode, 0)
        self.assert_file("a", LINES.replace("35", "theirs"))

    def test_a_file_that_the_command_only_touched_is_the_persons(self):
        self.write("a", "old\n")
        process = self.pause_after("touch a b", *LIVE, "--scope", ".")
        self.write("a", "theirs\n")
        self.assertEqual(self.go_on(process)["write_targets"], ["b"])


class Keeping(CommandTest):
    def assert_kept(self):
        self.assert_tree({})
        self.assertIn("+fixed", self.subtx("diff").stdout)
        self.subtx("redo")
        self.assertEqual(list(self.snapshot()), ["a"])
        self.assert_file("a", "fixed\n")
        (self.root / "a").unlink()

    def test_whatever_ends_a_command_its_changes_within_the_scope_are_kept(self):
        for mode in [], LIVE:
            for end, flags, code in [
                ("exit 1", [], "command_failed"),
                ("kill -9 $$", [], "command_failed"),
                ("touch stray", [], "out_of_scope"),
                ("sleep 600", ["--command-timeout", "0.5"], "command_timeout"),
            ]:
                with self.subTest(mode=mode, end=end):
                    script = f"echo fixed >a; {end}"
                    result = self.exec(script, *mode, *flags, "--scope", "a", status=1)
                    self.assertEqual((result["error"]["code"], result["restored"]), (code, []))
                    self.assert_kept()

    def test_so_are_those_of_a_command_in_an_apply(self):
        self.apply([write("a", "fix"), command("echo ed >>a; false")], status=1)
        self.assert_kept()

    def test_a_stray_change_takes_none_in_its_folder_with_it(self):
        self.write("old/a", "a\n")
        self.write("old/kept", "kept\n")
        flags = ["--scope", "new/a", "--scope", "old/a"]
        result = self.exec("rm -r old; mkdir new; touch new/a new/b", *flags, status=1)
        self.assertIn("new/b is refused", "\n".join(result["notes"]))
        self.subtx("redo")
        self.assertEqual(sorted(self.snapshot()), ["new", "new/a", "old", "old/kept"])

    def test_they_outlive_a_signal_and_a_kill_of_subtx(self):
        for mode in [], LIVE:
            for number, reason in (signal.SIGTERM, "cancelled"), (signal.SIGKILL, "crashed"):
                with self.subTest(mode=mode, signal=number):
                    process = self.pause_after("echo fixed >a; touch stray", *mode, "--scope", "a")
                    process.send_signal(number)
                    process.wait()
                    self.subtx("recover")
                    self.assertIn(reason, self.subtx("log", "--json").stdout)
                    self.assert_kept()
                    self.assertEqual(list(self.store.glob("*/work/*")), [])

    def test_so_do_those_of_a_childs_command_but_never_a_hidden_file(self):
        for number in signal.SIGTERM, signal.SIGKILL:
            with self.subTest(number):
                gate = Gate(self, f"gate{number}")
                call = command(f"echo fixed >a; echo private >hidden; {gate.script}")
                server = ModelServer(self, [{"calls": [call]}])
                flags = ["--commands", "--scope", ".", "--hide", "hidden", *gate.flags]
                process = self.start("run", *server.flags(), *flags, "go")
                gate.wait()
                process.send_signal(number)
                process.wait()
                self.subtx("recover")
                self.assert_kept()

    def test_one_that_waits_for_a_claim_collects_them_when_the_holder_is_killed(self):
        holder = self.pause_after("echo fixed >a", "--scope", "a", "--invocation", "holder")
        gate = Gate(self)
        calls = json.dumps([command(gate.script), write("a", "second\n")])
        flags = ["--scope", ".", "--wait-claims", PATIENCE_S / 2, *gate.flags]
        waiter = self.start("apply", *flags, stdin=subprocess.PIPE)
        waiter.stdin.write(calls.encode())
        waiter.stdin.close()
        waiter.stdin = None
        gate.wait()
        holder.kill()
        holder.wait()
        gate.open()
        self.finish(waiter, 0)
        self.assert_file("a", "second\n")
        self.assertIn("+fixed", self.subtx("diff", "holder").stdout)

    def test_a_layer_that_cannot_be_collected_is_named_and_blocks_nothing(self):
        process = self.pause_after("echo fixed >a", "--scope", "a")
        process.kill()
        process.wait()
        [marker] = self.store.glob("*/work/*/uncollected")
        marker.write_bytes(b"\xff")
        failure = self.subtx("recover", status=None)
        [aside] = self.store.glob("*/uncollected-*")
        self.assertNotEqual(failure.returncode, 0)
        self.assertIn(str(aside), failure.stderr)
        self.assertEqual((aside / "a").read_text(), "fixed\n")
        self.exec("touch a", "--scope", "a")


class Ignored(CommandTest):
    def test_what_an_exec_writes_in_its_scope_lands_ignored_or_not(self):
        self.write(".gitignore", "*.gz\n*.bak\n*.o\nlocal\nnode_modules/\nbuild/\n")
        for name in "app/x", "app/y", "app/local":
            self.write(name, f"{name} 1\n")
        script = "mkdir build; touch build/o top.o; cd app; gzip x; sed -i.bak s/1/2/ y; "
        script += "sed -i s/1/2/ local; mkdir -p node_modules/m; touch node_modules/m/i log.o"
        result = self.exec(script, "--scope", "app", "--scratch", "app/log.o")
        self.assertEqual(
            result["write_targets"],
            ["app/local", "app/node_modules/m/i", "app/x.gz", "app/y", "app/y.bak"],
        )
        self.assertEqual(result["discarded"], ["app/log.o", "build", "top.o"])

    def test_verify_cannot_pass_on_scratch(self):
        self.write(".gitignore", "lib/\n")
        call = command("mkdir -p src/lib; echo true >src/lib/a; echo . src/lib/a >src/main")
        server = ModelServer(self, [{"calls": [call, command("sh src/main")]}, "Done."])
        flags = ["--commands", "--scope", ".", "--max-steps", "2"]
        result = self.subtx_json(
            "run", *server.flags(), *flags, "--verify", "sh src/main", "go", status=1
        )
        self.assertIn("exit status 0", str(server.requests[1].tool_results()[-1]))
        self.assertIn("src/lib/a", result["verify"]["output"])
        self.assert_absent("src")

    def test_a_second_verify_command_sees_what_the_first_built(self):
        self.apply([write("a")], "--verify", "cp a built", "--verify", "cmp a built")
        self.assertEqual(list(self.snapshot()), ["a"])

    def test_what_was_built_from_retracted_work_is_built_again(self):
        self.need("make")
        self.write(".gitignore", "*.out\n")
        self.write("Makefile", "%.out: %\n\tcp $< $@\n")
        self.write("a", "old\n")
        self.write("b", "b\n")
        delegate = {"tool": "delegate", "instruction": "help", "scope": {"all": ["a"]}}
        turns = [
            {"calls": [command("make b.out"), delegate]},
            {"calls": [command("echo retracted >a; make a.out")]},
            {"calls": [{"tool": "give_up", "reason": "no use"}]},
            {"calls": [command("make a.out b.out; cat a.out")]},
            "Done.",
        ]
        server = ModelServer(self, turns)
        self.subtx("run", *server.flags(), "--commands", "--scope", ".", "go")
        told = str(server.requests[-1].tool_results()[-1])
        self.assertRegex(told, r"(?s)b.out. is up to date.*old")

    def test_scratch_that_becomes_work_does_not_replace_what_the_person_saved_since(self):
        for number, (first, then) in enumerate(
            [
                ("echo more >>app/local", "true"),
                ("rm app/local", "true"),
                ("echo more >>app/local", "mv app web"),
            ]
        ):
            with self.subTest(first=first, then=then):
                self.write(".gitignore", "local\n")
                self.write("app/local", "old\n")
                gate = Gate(self, f"gate{number}")
                calls = [command(first), command(gate.script)]
                if then == "true":
                    calls += [read(".gitignore"), write(".gitignore", "")]
                server = ModelServer(self, [{"calls": [*calls, command(then)]}, "Done."])
                flags = ["--commands", "--scope", ".", *gate.flags]
                process = self.start("run", *server.flags(), *flags, "go")
                gate.wait()
                self.write("app/local", "theirs\n")
                gate.open()
                self.finish(process, 0)
                self.assert_file("app/local", "theirs\n")
                self.assertIn("somebody else", str(server.requests[-1].tool_results()[-1]))

    def test_the_rules_are_the_drafts(self):
        self.write(".gitignore", "old\n")
        calls = [read(".gitignore"), write(".gitignore", "new\n"), command("touch old new")]
        result, _ = run_child(self, calls, "--commands", "--scope", ".")
        self.assertEqual(result["write_targets"], [".gitignore", "old"])
        self.assertEqual(result["discarded"], ["new"])


SeeingAsOrdinaryUser = as_ordinary_user(Seeing)
MergingAsOrdinaryUser = as_ordinary_user(Merging)
