"""`subtx recover` and `status` as a person meets them after a crash."""

import re
import shutil
import signal
from pathlib import Path

from support.calls import delete, move, write
from support.harness import REPOSITORY, SUBTX
from support.model_server import ModelServer
from support.sharing import LiveTreeTest, lines
from support.terminal import Terminal

PROMPT = "or defer? [d] "
ORIGINAL = lines()
CHILDS = lines(n1="child")
BOTH = lines(n1="child", n9="person")
PERSONS = lines(n9="person")


class HeldFilesTest(LiveTreeTest):
    """A child changed a, b, c and `clean` and was killed; then a person edited the first three."""

    def setUp(self):
        super().setUp()
        for name in ("a", "b", "c", "clean"):
            self.write(name, ORIGINAL)
        self.crash(*(write(name, CHILDS) for name in ("a", "b", "c", "clean")))
        for name in "abc":
            self.write(name, BOTH)

    def assert_files(self, *contents):
        self.assertEqual([self.read(name).decode() for name in "abc"], list(contents))

    def held(self):
        return self.subtx_json("recover", status=None)["unrecovered"]


class NamedPaths(HeldFilesTest):
    def test_one_that_is_not_held_is_pointed_out(self):
        shown = self.subtx("recover", "--choice", "keep", "a", "bb", status=3).stdout
        self.assertEqual(re.findall("Nothing is held at or under (.*)\\.", shown), ["bb"])
        self.assertEqual(self.held(), ["b", "c"])


class Dialogue(HeldFilesTest):
    def answer(self, *replies, arguments=("recover",), **options):
        terminal = Terminal(self, *arguments, **options)
        self.shown = []
        for reply in replies:
            self.shown.append(terminal.expect(PROMPT))
            terminal.type(reply)
        return terminal

    def test_it_tells_what_died_and_what_went_back_and_shows_both_changes(self):
        self.answer("k\n", "restore\n", "m\n").finish()
        self.assertRegex(self.shown[0], r"job.* died.* \d{4}-\d\d-\d\d \d\d:\d\d.*the work of job")
        self.assertRegex(self.shown[0], r"put back +clean\n")
        own, other = self.shown[0].split("somebody else did")
        self.assertIn("\033[31m-line 1\033[0m\n\033[32m+child\033[0m\n", own)
        self.assertIn("\033[31m-line 9\033[0m\n\033[32m+person\033[0m\n", other)
        self.assert_files(BOTH, ORIGINAL, PERSONS)
        self.assertIn("Nothing to recover", Terminal(self, "recover").finish())

    def test_enter_defers_and_only_the_deferred_path_is_asked_about_again(self):
        self.answer("k\n", "\n", "m\n").finish(3)
        self.assert_files(BOTH, BOTH, PERSONS)
        self.answer("r\n").finish()
        self.assertIn("Held: b", self.shown[0])
        self.assert_files(BOTH, ORIGINAL, PERSONS)

    def test_a_capital_answers_for_the_rest(self):
        self.answer("k\n", "M\n").finish()
        self.assert_files(BOTH, PERSONS, PERSONS)

    def test_a_merge_that_would_not_be_clean_is_not_taken_as_an_answer(self):
        self.write("b", lines(n1="person"))
        self.answer("M\n", "m\n", "what\n", "k\n", "m\n").finish()
        self.assertRegex(self.shown[1], r"(?s)Held: b.*merge +\(not possible")
        self.assertIn("not an answer", self.shown[2])
        self.assert_files(PERSONS, lines(n1="person"), PERSONS)

    def test_control_c_keeps_the_answers_given_and_defers_the_rest(self):
        self.answer("m\n", "r\x03").finish(3)
        self.assert_files(PERSONS, BOTH, BOTH)
        self.assertEqual(self.held(), ["b", "c"])

    def test_so_does_the_end_of_input_even_after_half_a_line(self):
        self.answer("m\n", "r\x04\x04").finish(3)
        self.assert_files(PERSONS, BOTH, BOTH)

    def test_an_answer_survives_a_kill_unless_its_file_changes(self):
        terminal = self.answer("m\n", "r\n", "")
        terminal.process.kill()
        terminal.finish(-signal.SIGKILL)
        self.write("b", "newer\n")
        self.assertEqual(self.held(), ["b", "c"])
        self.assert_files(PERSONS, "newer\n", BOTH)

    def test_an_answer_is_dropped_if_the_file_changes_while_it_is_shown(self):
        terminal = self.answer("")
        self.write("a", "newer\n")
        self.write("b", "newer, but not shown yet\n")
        terminal.type("R\n")
        self.assertIn("a changed after it was shown", terminal.finish(3))
        self.assert_files("newer\n", ORIGINAL, ORIGINAL)

    def test_other_work_goes_on_while_it_waits_for_an_answer(self):
        terminal = self.answer("")
        self.apply([write("clean")])
        self.assertEqual(self.apply([write("a")], status=2)["error"]["holder"], "job")
        self.subtx("recover", "--choice", "restore", status=3)
        terminal.type("K\n")
        terminal.finish()
        self.assert_files(BOTH, BOTH, BOTH)

    def test_control_characters_are_escaped_and_long_changes_cut(self):
        controls = b"\033]0;title\a\xff\xc2\x9b\n"
        self.write("a", controls + b"x" * 5000 + b"\n" + b"more\n" * 99 + b"end\n")
        self.answer("show\n", "D\n", env={"NO_COLOR": "1"}).finish(3)
        brief, whole = self.shown
        self.assertNotIn("\033", brief + whole)
        self.assertIn(r"+\x1b]0;title\x07\xff\u009b", brief)
        self.assertRegex(brief, r"(?s)more lines\].*subtx diff job")
        self.assertLess(len(brief), 3000)
        self.assertIn("x" * 5000, whole)
        self.assertIn("+end\n", whole)

    def test_run_asks_before_it_starts(self):
        server = ModelServer(self, [{"calls": [write("a")]}, "Done."])
        self.answer("M\n", arguments=("run", "--write", "a", *server.flags(), "go")).finish()
        self.assert_files("new\n", PERSONS, PERSONS)

    def test_control_c_there_starts_no_child(self):
        server = ModelServer(self, ["Done."])
        self.answer("\x03", arguments=("run", *server.flags(), "go")).finish(2)
        self.assertEqual(server.requests, [])
        self.assert_files(BOTH, BOTH, BOTH)

    def test_nothing_else_asks(self):
        (self.base / "calls").write_text("[]")
        Terminal(self, "apply", self.base / "calls").finish()
        Terminal(self, "recover", "--dry-run").finish(3)
        Terminal(self, "recover", "--choice", "defer").finish(3)
        self.subtx("recover", input="r\nr\nr\n", status=3)
        self.assert_files(BOTH, BOTH, BOTH)

    def test_the_manuals_hook_asks_on_entering_the_project(self):
        manual = (REPOSITORY / "docs" / "guide.md").read_text()
        hook = self.base / "bashrc"
        hook.write_text("cd ..; PS1='ready> '\n" + re.search(r"(?s)```bash\n(.*?)```", manual)[1])
        path = {"PATH": f"{Path(SUBTX).parent}:{self.env['PATH']}"}
        shell = Terminal(self, "--rcfile", hook, program="bash", env=path)
        self.assertNotIn("subtx", shell.expect("ready> "))
        shell.type("cd project\n")
        shell.expect(PROMPT)
        shell.type("M\n")
        shell.expect("ready> ")
        shell.type("exit 0\n")
        shell.finish()
        self.assert_files(PERSONS, PERSONS, PERSONS)


class Choices(HeldFilesTest):
    def test_each_path_can_have_its_own_and_the_document_tells_all(self):
        first = self.subtx_json("recover", "--choice", "keep", "a", status=3)
        self.assertEqual(
            [first[key] for key in ("restored", "kept", "merged", "unrecovered", "left_alone")],
            [["clean"], ["a"], [], ["b", "c"], []],
        )
        self.assertLessEqual({"id", "path", "notes", "moves"}, set(first["retained"][0]))
        second = self.subtx_json("recover", "--choice=merge", "b", status=3)
        self.assertEqual(second["merged"], ["b"])
        last = self.subtx_json("recover", "--choice", "restore")
        self.assertEqual((last["restored"], last["retained"]), (["c"], []))
        self.assert_files(BOTH, PERSONS, ORIGINAL)
        self.assertEqual(self.subtx_json("log")[-1]["outcome"], "rolled_back")

    def test_a_merged_path_is_not_also_listed_as_restored(self):
        self.write("clean", BOTH)
        done = self.subtx_json("recover", "--choice", "merge")
        self.assertEqual((done["merged"], done["restored"]), (["a", "b", "c", "clean"], []))

    def test_undo_last_brings_back_what_restore_overwrote(self):
        (self.root / "b").unlink()
        (self.root / "c").unlink()
        self.write("c/inside", "a folder now\n")
        theirs = self.snapshot()
        self.subtx("recover", "--choice", "restore")
        self.assert_files(ORIGINAL, ORIGINAL, ORIGINAL)
        self.subtx("undo", "last")
        self.assert_tree({**theirs, "clean": self.snapshot()["clean"]})

    def test_a_merge_that_is_not_clean_stays_held_and_says_why(self):
        self.write("b", lines(n1="person"))
        said = self.subtx("recover", "--choice", "merge", status=3).stdout
        self.assertIn("b could not be merged", said)
        self.assert_files(PERSONS, lines(n1="person"), PERSONS)
        said = self.subtx("recover", "--choice", "keep").stdout
        self.assertNotIn("could not", said)
        self.subtx("undo", re.search(r"`subtx undo (\w+)`", said)[1])
        self.assert_files(BOTH, lines(n1="person"), BOTH)

    def test_a_file_put_back_by_hand_needs_no_answer(self):
        self.assertEqual(self.held(), ["a", "b", "c"])
        self.write("b", ORIGINAL)
        self.assertEqual(self.held(), ["a", "c"])

    def test_dry_runs_and_status_change_nothing(self):
        tree = self.snapshot()
        database = next(self.store.glob("*/data.mdb"))
        records = database.read_bytes()
        told = self.subtx_json("recover", "--dry-run", "--choice", "restore", status=3)
        self.assertEqual((told["restored"], told["unrecovered"]), (["clean"], ["a", "b", "c"]))
        self.assertIn("would keep job", self.subtx("recover", "--dry-run", "--keep", "job").stdout)
        self.subtx("status", status=3)
        self.assert_tree(tree)
        self.assertTrue(database.read_bytes() == records)

    def test_kept_work_can_be_undone_around_the_later_edits(self):
        done = self.subtx_json("recover", "--keep", "j")
        self.assertEqual(done["kept"], ["a", "b", "c", "clean"])
        self.assert_file("clean", CHILDS)
        self.subtx("undo")
        self.assert_files(PERSONS, PERSONS, PERSONS)

    def test_work_that_is_partly_gone_cannot_be_kept_but_can_be_redone(self):
        self.held()
        for more in ([], ["--dry-run"]):
            refused = self.subtx("recover", "--keep=job", *more, status=2)
            self.assertIn("subtx redo job", refused.stderr)
        self.assertEqual(self.subtx_json("redo", "job", status=2)["error"]["code"], "not_ended")
        self.subtx("recover", "--choice", "merge")
        self.subtx("redo", "job")
        self.assert_files(BOTH, BOTH, BOTH)
        self.assert_file("clean", CHILDS)

    def test_in_a_replaced_root_every_path_is_held(self):
        (self.base / "far").mkdir()
        shutil.copytree(self.root.rename(self.base / "far" / "old"), self.root)
        copy = self.snapshot()
        refusal = self.subtx_json("recover", "--keep", "job", status=2)
        self.assertEqual(refusal["error"]["code"], "root_replaced")
        self.assertEqual(self.held(), ["a", "b", "c", "clean"])
        self.assert_tree(copy)
        self.subtx("recover", "--choice", "merge")
        self.assert_files(PERSONS, PERSONS, PERSONS)
        self.assert_file("clean", ORIGINAL)
        self.assert_file("../far/old/clean", CHILDS)

    def test_status_all_finds_a_moved_project_which_recovers_once_it_is_back(self):
        moved = self.root.rename(self.base / "moved")
        said = self.subtx("status", "--all", cwd=self.base, status=3).stdout
        self.assertIn(f"{self.root} (moved or deleted)", said)
        moved.rename(self.root)
        self.subtx("recover", "--choice", "keep")
        self.assert_file("clean", ORIGINAL)
        self.subtx("status", "--all")

    def test_removing_the_store_that_status_names_forgets_a_deleted_project(self):
        shutil.rmtree(self.root)
        status = self.subtx_json("status", "--all", cwd=self.base, status=3)
        shutil.rmtree(status["transactions"][0]["path"])
        self.subtx("status", "--all", cwd=self.base)


class NothingToDo(LiveTreeTest):
    def test_nothing_is_created(self):
        self.assertEqual(self.subtx("recover", "--quiet").stdout, "")
        for command in ("status", "log", "gc"):
            self.subtx(command)
        for command in ("diff", "undo", "redo"):
            self.subtx(command, status=2)
        self.assertFalse(self.store.exists())
        self.assert_tree({})


class HeldMoves(LiveTreeTest):
    """A chain, b to c and then a to b, beside an unrelated move. Then somebody makes a new `a`."""

    def setUp(self):
        super().setUp()
        for name in ("a", "b", "folder/x", "gone"):
            self.write(name, name)
        self.before = self.snapshot()
        self.crash(move("b", "c"), move("a", "b"), move("folder", "moved"), delete("gone"))
        self.write("a", "theirs")

    def contents(self):
        return {path: about[3] for path, about in self.snapshot().items() if about[3]}

    def test_the_group_is_held_whole_and_the_rest_goes_back(self):
        moves = self.subtx_json("recover", status=3)["retained"][0]["moves"]
        self.assertEqual([one["source"] + one["destination"] for one in moves], ["bc", "ab"])
        self.assertEqual(
            self.contents(),
            {"a": b"theirs", "b": b"a", "c": b"b", "folder/x": b"folder/x", "gone": b"gone"},
        )
        self.assertEqual(self.apply([write("c")], status=2)["error"]["holder"], "job")

    def test_it_goes_back_by_itself_once_the_way_is_clear(self):
        self.subtx("recover", status=3)
        (self.root / "a").unlink()
        self.subtx("recover")
        self.assert_tree(self.before)

    def test_it_is_one_question_and_its_restore_can_be_undone(self):
        terminal = Terminal(self, "recover")
        shown = terminal.expect(PROMPT)
        for part in ("b -> c", "a -> b", "+theirs", "(not possible here)"):
            self.assertIn(part, shown)
        held = self.snapshot()
        terminal.type("r\n")
        terminal.finish()
        self.assert_tree(self.before)
        self.subtx("undo", "last")
        self.assert_tree(held)

    def test_naming_one_of_its_paths_answers_for_all_of_it(self):
        done = self.subtx_json("recover", "--choice", "keep", "c")
        self.assertEqual(done["kept"], ["a", "b", "c"])
        self.assert_file("a", "theirs")
        self.apply([write("c")])


class AfterTheLastCall(LiveTreeTest):
    def test_a_long_recovery_shows_progress(self):
        self.write("many/file", "")
        for number in range(300):
            (self.root / f"many/{number}").mkdir()
        for command in ["recover"], ["apply", self.write(self.base / "none.json", "[]")]:
            self.crash(delete("many", recursive=True), name=command[0])
            self.assertRegex(Terminal(self, *command).finish(), r"recovering: \d+ of 302")

    def test_redo_has_it_although_somebody_put_the_file_back(self):
        self.crash(write("new", "child"))
        (self.root / "new").unlink()
        self.subtx("redo")
        self.assert_file("new", "child")
