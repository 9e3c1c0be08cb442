"""What `exec` publishes, what it leaves out, and how it treats other writers."""

import json
import os
import subprocess

from support.model_server import ModelServer
from support.container import MIRROR, TMP
from support.sandbox import Gate, SandboxTest, as_ordinary_user


class Publishing(SandboxTest):
    def test_changes_in_scope_commit_and_undo_takes_them_back(self):
        self.write("src/a", "one\n", 0o640)
        self.write("src/old", "old\n")
        before = self.snapshot()
        result = self.exec("echo two >>src/a; rm src/old; ln -s a src/link", "--scope", "src")
        self.assertEqual(result["write_targets"], ["src/a", "src/link"])
        self.assertEqual(result["delete_targets"], ["src/old"])
        self.assert_file("src/a", "one\ntwo\n")
        self.subtx("undo")
        self.assert_tree(before)

    def test_one_change_out_of_scope_stops_them_all(self):
        self.write("src/a", "a\n")
        self.write("src/kept/b", "b\n")
        before = self.snapshot()
        for script, flags, path in [
            ("echo x >src/a; touch z", ["--scope", "src"], "z"),
            ("echo x >src/a; rm -r src/kept", ["--write", "src"], "src/kept/b"),
            ("rm -r src", ["--scope", ".", "--protect", "src/kept/b"], "src/kept/b"),
            ("chmod 700 src", [], "src"),
            ("mkdir -p src/.git; touch src/.git/config", ["--scope", "."], "src/.git"),
            ("mkfifo src/pipe; touch src/new", ["--scope", "."], "src/pipe"),
        ]:
            with self.subTest(script):
                result = self.exec(script, *flags, status=1)
                self.assertEqual(result["error"]["path"], path)
                self.assertEqual(result["restored"], [])
                self.assert_tree(before)

    def test_a_failed_command_changes_nothing_and_its_status_is_told(self):
        for script, code in [("exit 7", 7), ("kill -9 $$", 137), ("no-such-program", 127)]:
            result = self.exec(f"touch a; {script}", "--scope", ".", status=1)
            self.assertEqual((result["reason"], result["exit_code"]), ("failed", code))
            self.assert_tree({})

    def test_a_dry_run_can_be_shown_and_redone(self):
        self.assertEqual(self.exec("echo hi >a", "--scope", "a", "--dry-run")["reason"], "dry_run")
        self.assert_tree({})
        self.assertIn("+hi", self.subtx("diff").stdout)
        self.subtx("redo")
        self.assert_file("a", "hi\n")

    def test_what_was_rewritten_unchanged_needs_no_scope(self):
        inode = self.write("d/a", "same\n").stat().st_ino
        result = self.exec("touch d/a; sed -i s/x/y/ d/a; cp -r d e; rm -r d; mv e d")
        self.assertEqual(result["write_targets"], [])
        self.assertEqual((self.root / "d/a").stat().st_ino, inode)

    def test_moves_are_found_and_a_move_rule_is_enough(self):
        self.write("old/deep/a", "a\n")
        self.write("b", "")
        result = self.exec("mv old new; mv b c", "--move", "old", "new", "--move", "b", "c")
        self.assertEqual(
            sorted((move["source"], move["destination"]) for move in result["move_targets"]),
            [("b", "c"), ("old", "new")],
        )
        self.assertEqual(sorted(self.snapshot()), ["c", "new", "new/deep", "new/deep/a"])

    def test_attributes_stay_and_both_names_of_a_file_can_change(self):
        os.link(self.write("a", "x\n"), self.root / "b")
        os.setxattr(self.root / "a", "user.colour", b"red")
        self.exec("sed -i s/x/y/ a b", "--scope", ".")
        self.assertEqual((self.read("a"), self.read("b")), (b"y\n", b"y\n"))
        self.assertEqual(os.listxattr(self.root / "b"), ["user.colour"])

    def test_files_keep_their_order_of_age_so_a_stale_product_is_built_again(self):
        self.need("make")
        self.write("Makefile", "z.out: a.in\n\tcp a.in z.out\n")
        self.write("a.in", "1\n")
        edit = "until [ a.in -nt z.out ]; do echo 2 >a.in; done"
        self.exec(f"make; {edit}", "--scope", ".")
        self.subtx(program="make")
        self.assert_file("z.out", "2\n")

        self.exec("for n in 3 1 2; do touch -d 200$n-01-01 n$n; done", "--scope", ".")
        times = [(self.root / name).stat().st_mtime_ns for name in ("a.in", "n1", "n2", "n3")]
        self.assertEqual(times, sorted(set(times)))

    def test_read_only_folders_are_made_changed_and_removed(self):
        self.exec("mkdir -p d/e; echo a >d/e/a; chmod -R a-w d", "--scope", ".")
        self.assertEqual((self.root / "d/e").stat().st_mode & 0o777, 0o555)
        self.exec("chmod u+w d; echo b >d/b; chmod u-w d", "--scope", ".")
        self.assertEqual((self.root / "d").stat().st_mode & 0o777, 0o555)
        self.assert_file("d/b", "b\n")
        self.exec("chmod -R u+w d; rm -r d", "--scope", ".")
        self.assert_tree({})

    def test_a_mode_that_shuts_the_owner_out_is_refused_unless_that_is_root(self):
        self.write("d/a", "a\n")
        before = self.snapshot()
        is_root = self.user is None and os.geteuid() == 0
        for script in ["chmod 200 d/a", "chmod 600 d", "mkdir e; touch e/a; chmod 300 e"]:
            result = self.exec(script, "--scope", ".", "--dry-run", status=0 if is_root else 1)
            if not is_root:
                self.assertEqual(result["error"]["code"], "unreadable")
            self.assert_tree(before)

    def test_opening_a_closed_folder_is_refused_for_that_cause(self):
        if self.user is None and os.geteuid() == 0:
            self.skipTest("no folder is closed to root")
        closed = self.write("closed/a", "a\n").parent
        closed.chmod(0o311)
        self.addCleanup(closed.chmod, 0o755)
        result = self.exec("chmod 755 closed", "--scope", ".", status=1)
        self.assertEqual(result["error"]["code"], "permission")

    def test_it_starts_where_the_caller_stands_in_a_project_with_an_odd_name(self):
        self.root = self.base / "a: b,c\\"
        self.write("sub/a", "a\n")
        self.subtx("--root", "..", "exec", "--scope", ".", "--", "cp", "a", "$b c", cwd="sub")
        self.assert_file("sub/$b c", "a\n")

    def test_a_caller_may_stand_in_a_folder_that_the_command_cannot_see(self):
        flags = ["--root", self.root, "--scope", self.root]
        self.write(self.base / "elsewhere" / "unseen", "")
        target = self.root / "a" if MIRROR else "../project/a"
        words = ["sh", "-c", 'ls 2>/dev/null; touch "$0"', target]
        result = self.subtx_json("exec", *flags, "--", *words, cwd="../elsewhere")
        self.assertEqual((result["output"], result["write_targets"]), ("", ["a"]))

    def test_a_folder_to_start_in_that_has_gone_is_named(self):
        self.write("old/a", "a\n")
        flags = ["--root", "..", "--scope", "..", "--verify", "true"]
        error = self.exec("cd ..; mv old new", *flags, cwd="old", status=1)["error"]
        self.assertIn(f"cannot start in {self.root}/old", error["message"])


class Scratch(SandboxTest):
    """Of a scripted child's commands, whose ignored paths are work only if they are named."""

    def command(self, script, *flags, **options):
        server = ModelServer(self, [{"calls": [{"tool": "command", "command": script}]}, "Done."])
        result = self.subtx_json("run", *server.flags(), "--commands", *flags, "go", **options)
        return {**result, "told": str(server.requests[-1].tool_results())}

    def test_ignored_declared_and_self_ignoring_paths_are_discarded(self):
        self.write(".gitignore", "build/\n*.o\n")
        result = self.command(
            "mkdir build cache only; echo '*' >cache/.gitignore; touch build/x a.o only/b.o log a",
            *("--scope", ".", "--scratch", "log"),
        )
        self.assertEqual(result["discarded"], ["a.o", "build", "cache", "log", "only/b.o"])
        self.assertEqual(sorted(self.snapshot()), [".gitignore", "a"])

    def test_the_rules_are_those_from_before_the_command(self):
        self.write(".gitignore", "old\n")
        result = self.command("echo new >.gitignore; touch old new", "--scope", ".")
        self.assertEqual(result["write_targets"], [".gitignore", "new"])

    def test_a_tracked_file_is_never_scratch(self):
        self.need("git")
        self.write(".gitignore", "gen/\n")
        self.write("gen/kept", "1\n")
        self.git("init")
        self.git("add", "-f", "gen/kept")
        result = self.command("echo 2 >gen/kept; touch gen/other", "--scope", ".")
        self.assertEqual(result["write_targets"], ["gen/kept"])
        self.assertEqual(result["discarded"], ["gen/other"])

    def test_nor_is_one_that_is_tracked_where_gits_variables_point(self):
        self.need("git")
        self.write(".gitignore", "gen/\n")
        self.write("gen/kept", "")
        for number, (env, setting) in enumerate([
            ({"GIT_DIR": "../one"}, None),
            ({"GIT_DIR": f"{self.base}/two", "GIT_WORK_TREE": str(self.base)}, None),
            ({"GIT_DIR": "../three"}, ".."),
            ({"GIT_INDEX_FILE": f"{self.base}/index"}, None),
        ]):  # fmt: skip
            with self.subTest(env):
                self.git("init", env=env)
                if setting:
                    self.git("config", "core.bare", "false", env=env)
                    self.git("config", "core.worktree", setting, env=env)
                elif list(env) == ["GIT_DIR"]:
                    self.git("config", "core.bare", "false", env=env)
                self.git("add", "-f", "gen/kept", env=env)
                script = f"echo {number} >gen/kept; touch gen/other"
                result = self.command(script, "--scope", ".", env=env)
                self.assert_file("gen/kept", f"{number}\n")
                self.assertEqual(result["discarded"], ["gen/other"])

    def test_naming_an_ignored_path_publishes_it(self):
        self.write(".gitignore", "dist\nmodules\n")
        result = self.command(
            "mkdir -p dist modules/m; touch dist/a.js dist/a.map modules/m/i",
            *("--scope", "modules", "--scope", "dist/*.js"),
        )
        self.assertEqual(result["write_targets"], ["dist/a.js", "modules/m/i"])
        self.assertEqual(result["discarded"], ["dist/a.map"])
        self.assertIn("modules is ignored, and is kept", "\n".join(result["notes"]))

    def test_removing_an_ignored_folder_leaves_the_real_one(self):
        self.write(".gitignore", "build/\n")
        self.write("build/x", "x")
        self.assertEqual(self.command("rm -r build", "--scope", ".")["discarded"], ["build"])
        self.assert_file("build/x", "x")

    def test_ignored_files_go_along_with_a_moved_folder(self):
        self.write(".gitignore", ".own\n")
        self.write("app/.own", "precious\n")
        self.write("app/main", "1\n")
        self.command("mv app web; echo 2 >web/main", "--scope", ".")
        self.assert_file("web/.own", "precious\n")
        self.assert_absent("app")

    def test_they_do_so_also_when_they_are_changed_afterwards(self):
        self.write(".gitignore", ".own\n")
        for path in ["app/main", "app/.own", "app/deep/.own"]:
            self.write(path, "1\n")
        self.command("mv app web; sed -i s/1/2/ web/.own web/deep/.own", "--scope", ".")
        self.assertEqual((self.read("web/.own"), self.read("web/deep/.own")), (b"2\n", b"2\n"))

    def test_an_ignored_file_does_not_pass_for_a_removed_one_of_its_name(self):
        self.write(".gitignore", "cache.db\nbuild/\n")
        for others in [], ["main"], ["main", "build/o"]:
            with self.subTest(others):
                for name in ["cache.db", *others]:
                    self.write(f"old/{name}", "old\n")
                script = "rm -r old; mkdir -p new/build; cd new; touch main cache.db build/o"
                result = self.command(script, "--scope", ".", "--dry-run")
                self.assertEqual(result["write_targets"], ["new/main"])
                self.assertEqual(result["discarded"], ["new/build", "new/cache.db"])

    def test_what_is_moved_to_an_ignored_path_arrives_there(self):
        self.write(".gitignore", ".own\n*.bak\nbuild/\n")
        for path in ["app/.own", "app/main", "private/notes"]:
            self.write(path, "precious " + path)
        self.write("private/.gitignore", "*\n")
        self.write("old/.own", "outdated")
        self.write("1.bak", "older")
        before = self.snapshot()
        for script, source, destination, discarded in [
            ("mv app web; mkdir app", "app/.own", "web/.own", []),
            ("rm -r old; mv app old", "app/.own", "old/.own", []),
            ("mv app/.own .; rm -r app", "app/.own", ".own", []),
            ("mv private mine", "private/notes", "mine/notes", []),
            ("mv app/main main.bak", "app/main", "main.bak", []),
            ("mv 1.bak 2.bak; mv app/main 1.bak", "1.bak", "2.bak", []),
            ("mkdir build; mv app build; touch build/o", "app/main", "build/app/main", ["build/o"]),
        ]:
            with self.subTest(script):
                result = self.command(script, "--scope", ".")
                moved = self.snapshot()
                self.subtx("undo")
                self.assert_tree(before)
                self.assertEqual(moved.get(destination), before[source])
                self.assertEqual(result["discarded"], discarded)
                self.assertNotIn("the scope names it", "\n".join(result["notes"]))
        result = self.command("mv app/main main.bak", "--scope", "app")
        self.assertIn("main.bak is outside the scope", result["told"])
        self.assert_tree(before)

    def test_moving_a_file_out_of_an_ignored_folder_is_no_conflict(self):
        self.write(".gitignore", "build/\n")
        self.write("build/x", "x")
        self.command("mkdir release; mv build/x release", "--scope", ".")
        self.assert_file("release/x", "x")

    def test_copies_of_a_removed_file_stay_scratch(self):
        self.write(".gitignore", "build/\n")
        self.write("a", "a")
        self.write("b", "b")
        script = "mkdir build; cp a build; cp -p b build; rm a; mv b c"
        result = self.command(script, "--scope", ".")
        self.assertEqual(result["discarded"], ["build"])
        self.assertEqual(sorted(self.snapshot()), [".gitignore", "c"])

    def test_a_tracked_file_that_matches_a_rule_goes_along_with_its_folder(self):
        self.need("git")
        self.write(".gitignore", "*.log\n")
        self.write("app/expected.log", "1\n")
        self.git("init")
        self.git("add", "-f", "app")
        self.command("mv app web; echo 2 >>web/expected.log", "--scope", ".")
        self.assert_file("web/expected.log", "1\n2\n")


class OtherWriters(SandboxTest):
    def race(self, before, stranger, after=":", status=1):
        """Lets `stranger` act between two parts of a command, and returns the result."""
        process = self.start_exec(
            f"{before}; echo ready; read _; {after}", "--scope", ".", stdin=subprocess.PIPE
        )
        self.assertEqual(process.stderr.readline(), b"ready\n")
        self.subtx("-c", stranger, program="sh")
        left = self.snapshot()
        result = json.loads(self.finish(process, status, input="\n").stdout)
        if status == 1:
            self.assertEqual(result["reason"], "conflict")
            self.assert_tree(left)
        return result

    def test_nothing_is_published_over_a_strangers_change(self):
        for before, stranger, after in [
            ("echo mine >d/a", "echo theirs >d/a", "touch other"),
            (f"cat d/a >{TMP}/a", "echo theirs >d/a", f"sed s/a/b/ {TMP}/a >d/a"),
            ("echo mine >>d/a", "rm d/a", ":"),
            ("sed -i s/a/b/ d/a", "rm d/a", ":"),
            ("touch d/mine", "rm -r d", ":"),
            ("rm d/a", "echo theirs >d/a", ":"),
            ("rm -r d", "touch d/theirs", ":"),
            ("rm -r d; mkdir d", "touch d/theirs", ":"),
            ("mv d e", "echo theirs >d/a", ":"),
            ("echo mine >d/new", "echo theirs >d/new", ":"),
        ]:
            with self.subTest(f"{before} | {stranger}"):
                self.write("d/a", "a\n")
                self.race(before, stranger, after)

    def test_nor_into_a_folder_that_took_anothers_place(self):
        swap = "mv src old; mv new src"
        for number, (stranger, after) in enumerate([
            (swap, "echo mine >src/in/a"),
            (f"{swap}; touch src/saved", "echo mine >src/in/a"),
            (swap, "rm src/in/a"),
            (swap, "chmod 700 src/in"),
            ("mv src/in old; mv new/in src", "echo mine >src/in/a"),
            ("mv src old; mv old src", "echo mine >src/in/a"),
        ]):  # fmt: skip
            with self.subTest(f"{stranger} | {after}"):
                self.root = self.base / f"project{number}"
                self.write("src/in/a", "ours\n")
                self.write("new/in/a", "theirs\n")
                is_known = MIRROR and stranger.endswith("mv old src")  # to be the file it copied
                self.race(f"cat src/in/a >{TMP}/a", stranger, after, status=int(not is_known))

    def test_saving_files_in_a_folder_and_in_its_parent_is_no_conflict(self):
        self.write("src/in/a", "a\n")
        self.race(":", "touch top src/b src/in/b", "echo mine >src/in/a", status=0)
        self.assert_file("src/in/a", "mine\n")

    def test_changes_of_other_paths_are_no_conflict(self):
        self.write("d/a", "a\n")
        self.write("d/b", "b\n")
        self.race("mv d/a d/c; touch d/mine", "rm d/b; touch d/theirs", status=0)
        self.assertEqual(sorted(self.snapshot()), ["d", "d/c", "d/mine", "d/theirs"])

    def test_the_tree_is_untouched_while_the_command_runs(self):
        gate = Gate(self)
        process = self.start_exec(f"touch a; {gate.script}", "--scope", ".", *gate.flags)
        gate.wait()
        self.assert_tree({})
        gate.open()
        self.finish(process)
        self.assert_file("a", "")


class Streams(SandboxTest):
    def test_bytes_pass_through_unchanged_and_apart(self):
        data = bytes(range(256)) * 4096
        ended = self.subtx("exec", "--", "sh", "-c", "cat; echo aside >&2", input=data)
        self.assertEqual(ended.stdout.encode(errors="surrogateescape"), data)
        self.assertTrue(ended.stderr.startswith("aside\n"))

    def test_the_result_keeps_the_head_and_the_tail(self):
        output = self.exec(r"printf 'first\377\n'; seq 200000; echo last >&2")["output"]
        self.assertTrue(output.startswith("first\ufffd\n1\n") and output.endswith("200000\nlast\n"))
        self.assertIn("left out", output)
        self.assertLess(len(output), 50000)

    def test_input_that_was_not_read_is_left_for_the_next_reader(self):
        with open(self.write("lines", "1\n2\n3\n"), "rb", buffering=0) as lines:
            self.assertEqual(self.exec("read line; echo $line", stdin=lines)["output"], "1\n")
            self.assertEqual(lines.read(), b"2\n3\n")

    def test_the_command_ends_when_its_reader_does(self):
        process = self.start("exec", "--", "yes")
        process.stdout.readline()
        process.stdout.close()
        self.assertIn(b"status 141", process.stderr.read())


PublishingAsOrdinaryUser = as_ordinary_user(Publishing)
ScratchAsOrdinaryUser = as_ordinary_user(Scratch)
OtherWritersAsOrdinaryUser = as_ordinary_user(OtherWriters)
