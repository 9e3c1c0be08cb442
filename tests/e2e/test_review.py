"""`subtx review`, on a real pseudo-terminal. The model is scripted."""

import json
import os
import re
import signal
import termios

from support.calls import edit, read, write
from support.harness import SUBTX, ProjectTest
from support.sandbox import SandboxTest
from support.terminal import Terminal

PROMPT = "?] "
LINES = "".join(f"line {number}\n" for number in range(1, 31))


def changed(*numbers):
    return re.sub(rf"line (?=({'|'.join(map(str, numbers))})\n)", "LINE ", LINES)


class Reviewing:
    def script(self, *turns):
        return f"script/{self.write(self.base / 'script.json', json.dumps(turns))}"

    def draft(self, *flags, calls=None, reply="Done.", task="shout"):
        """By default: a has a hunk of two edits and a hunk of one, and b has one hunk."""
        if calls is None:
            self.write("a", LINES)
            self.write("b", LINES)
            calls = [read("a"), write("a", changed(2, 4, 20)), edit("b", "line 9", "LINE 9")]
        model = self.script({"calls": calls}, reply)
        self.id = self.subtx_json(
            "run", "--review", "--scope", ".", "--model", model, *flags, task)["id"]
        self.before = self.snapshot()

    def review(self, *arguments, env={"NO_COLOR": "1"}, **options):
        self.terminal = Terminal(self, "review", *arguments, env=env, **options)
        return self.terminal.expect(PROMPT)

    def press(self, keys):
        """Returns all that the keys showed. Each must end in a prompt."""
        shown = ""
        for key in keys:
            self.terminal.type(key)
            shown += self.terminal.expect(PROMPT)
        return shown

    def end(self, keys, status=0):
        self.terminal.type(keys)
        shown = self.terminal.finish(status)
        self.assertTrue(self.takes_lines())
        return shown

    def takes_lines(self):
        wanted = termios.ICANON | termios.ECHO
        return self.terminal.settings()[3] & wanted == wanted

    def waiting(self):
        listed = self.subtx_json("status")["transactions"]
        return [each["id"] for each in listed if each["state"] == "waiting"]

    def assert_untouched(self):
        self.assert_tree(self.before)
        self.assertEqual(self.waiting(), [self.id])


class Answers(Reviewing, ProjectTest):
    def test_it_shows_the_task_the_reply_the_files_and_then_hunks(self):
        self.draft(task="shout\nsome lines", reply="I shouted.")
        self.assertRegex(self.review(env={}), r"(?s)shout\n +some lines.*I shouted\..*Verify.*"
                                              r"2 files, 3 hunks.*1  a  \+3 -3.*2  b  \+1 -1")
        shown = self.press("\n")
        self.assertRegex(shown, "\033\\[31m-line 2.*\n\033\\[32m\\+LINE 2")
        self.assertIn("(file 1/2, hunk 1/2)", shown)
        self.assertIn("(file 2/2, hunk 1/1)", self.press("jj"))
        self.terminal.type("/")
        self.terminal.expect("text? ")
        self.assertIn("(file 1/2, hunk 2/2)", self.press(["LINE 20\n"]))
        self.assertIn("split this hunk", self.press("?"))

    def test_accepted_hunks_land_and_redo_brings_the_rejected(self):
        self.draft()
        self.review()
        self.assertIn("hunk 1/3", self.press("\ns"))
        self.assertIn("2 hunks accepted", self.press("nyyn"))
        self.assert_untouched()
        shown = self.end("c")
        self.assert_file("a", changed(4, 20))
        self.assert_file("b", LINES)
        self.assertEqual(self.waiting(), [])
        self.subtx("redo", re.search(r"subtx redo (\w+)", shown)[1])
        self.assert_file("a", changed(2, 4, 20))
        self.assert_file("b", changed(9))

    def test_what_is_undecided_goes_on_waiting(self):
        self.draft()
        self.review()
        self.press("\nyf")
        self.assertIn("subtx review", self.end("c"))
        self.assert_file("a", changed(2, 4))
        self.assertIn("2 files, 2 hunks", self.review())
        self.press("A")
        self.write("b", changed(30))
        self.assertIn(f"committed {self.id}", self.end("c"))
        self.assert_file("a", changed(2, 4, 20))
        self.assert_file("b", changed(9, 30))
        self.assertEqual(self.waiting(), [])

    def test_rejected_hunks_do_not_wait_with_the_undecided(self):
        for keys, landed, waited in ("\nsynuf", [2], [2, 20]), ("\nsnuynf", [20], [4, 20]):
            with self.subTest(keys):
                self.draft()
                self.review()
                self.press(keys)
                rejected = re.search(r"subtx redo (\w+)", self.end("c"))[1]
                self.assert_file("a", changed(*landed))
                self.subtx("accept", self.id)
                self.assert_file("a", changed(*waited))
                self.assert_file("b", LINES if keys.endswith("nf") else changed(9))
                self.subtx("redo", rejected)
                self.assert_file("a", changed(2, 4, 20))
                self.assert_file("b", changed(9))

    def test_an_answer_can_be_changed(self):
        self.draft()
        self.review()
        self.press("\nad")
        self.assertIn("Rejected", self.press("k"))
        self.press("y")
        self.terminal.type("g")
        self.terminal.expect("name)? ")
        self.assertIn("(file 1/2, hunk 1/2) Accepted", self.press(["1\n"]))
        self.press("n")
        self.end("c")
        self.assert_file("a", changed(20))
        self.assert_file("b", changed(9))

    def test_rejecting_all_rejects_the_draft(self):
        self.draft()
        self.review()
        self.press("D")
        self.assertIn(f"subtx redo {self.id}", self.end("c"))
        self.assert_tree(self.before)
        self.assertEqual(self.waiting(), [])

    def test_no_way_of_quitting_changes_anything(self):
        self.draft()
        for keys in ("q", "\x03", "\x04", signal.SIGTERM):
            with self.subTest(keys):
                self.review()
                self.press("A")
                self.assertFalse(self.takes_lines())
                if keys == signal.SIGTERM:
                    self.terminal.process.terminate()
                    keys = ""
                self.assertIn("Nothing was changed", self.end(keys))
                self.assert_untouched()

    def test_a_held_key_enter_and_arrows_confirm_and_answer_nothing(self):
        self.draft()
        self.review()
        self.assertIn("(file 1/2, hunk 1/2) Accept?", self.press(["\n", "\033[B", "\033[A"]))
        self.press(["y\n"] * 6)
        self.end("q")
        self.assert_untouched()

    def test_a_stray_paste_confirms_nothing(self):
        self.draft()
        self.review()
        self.press(["Accept"])
        self.end("q")
        self.assert_untouched()

    def test_ctrl_z_gives_the_terminal_back(self):
        self.draft()
        shell = f'set -m; "{SUBTX}" review; stty -a; echo stopped; read _; fg'
        self.terminal = Terminal(self, "-c", shell, program="sh", env={"NO_COLOR": "1"})
        self.terminal.expect(PROMPT)
        self.press("\ny")
        self.terminal.type("\x1a")
        self.assertRegex(self.terminal.expect("stopped\r\n"), r" icanon .* echo ")
        self.assertIn("+LINE 20", self.press("\n"))
        self.press("D")
        self.end("c")
        self.assert_file("a", changed(2, 4))

    def test_it_is_merged_with_edits_made_meanwhile(self):
        self.draft()
        self.review()
        self.press("\nyD")
        self.write("a", changed(30))
        self.end("c")
        self.assert_file("a", changed(2, 4, 30))

    def test_a_message_sends_it_back_to_a_child(self):
        self.draft()
        self.review()
        self.assertIn("--model", self.press("m"))
        self.end("q")
        self.review("--model", self.script({"calls": [write("c")]}, "Added c."))
        self.terminal.type("m")
        self.terminal.expect("stay): ")
        self.assertIn("Added c.", self.end("add c too\nand quit"))
        self.assert_tree(self.before)
        self.assertRegex(self.review(), r"(?s)add c too\n +and quit.*Added c\..*3 files")

    def test_nothing_lands_if_the_draft_changed_meanwhile(self):
        for keys in ("\nyD", "A", "D"):
            with self.subTest(keys):
                self.draft()
                self.review()
                self.press(keys)
                self.subtx("accept", "--", "b")
                self.assertIn("changed", self.end("c", status=2))
                self.assert_file("a", LINES)
                self.subtx("reject", self.id)

    def test_without_a_terminal_it_names_the_commands(self):
        self.draft()
        said = self.subtx("review", status=2).stderr
        for command in ("diff", "accept", "reject", "resume"):
            self.assertIn(f"subtx {command} {self.id}", said)
        self.assert_untouched()


class Display(Reviewing, ProjectTest):
    def test_text_cannot_drive_the_terminal_or_pass_its_edge(self):
        wild = "\033]0;x\007\033[2J\r\u202e\x9b"
        self.draft(calls=[write("n\033[2J\n" + "d" * 99, f"{wild}\n{'語' * 99}\n\t{'x' * 99}\n")],
                   task=wild, reply=f"{wild}\nVerify  passed\n{'word ' * 50}")
        shown = self.review() + self.press("\n?y")
        self.assertNotRegex(shown, "[\033\007\r\u202e\x9b\t]")
        self.assertIn(r"+\x1b]0;x\x07\x1b[2J\x0d\u202e\u009b", shown)
        self.assertNotIn("\nVerify  passed", shown)
        self.assertLessEqual(max(len(row) + row.count("語") for row in shown.split("\n")), 80)

    def test_a_long_hunk_comes_a_screen_at_a_time(self):
        self.draft(calls=[write("a", LINES)])
        self.review()
        self.terminal.resize(rows=12, columns=80)
        self.assertRegex(self.press("\n"), r"\+line 9\n\[Space: 21 more lines\]")
        self.assertRegex(self.press("  "), r"\+line 30\n\(file 1/1")


class Commands(Reviewing, SandboxTest):
    def test_a_part_that_fails_verify_keeps_its_answers(self):
        self.draft("--verify", "! grep -q LINE a || grep LINE b || { echo b lags; false; }")
        self.assertRegex(self.review(), r"Verify  passed: ! grep.*\n +LINE 9")
        self.press("\nad")
        self.assertRegex(self.press("c"), r"(?s)b lags.*2 hunks accepted")
        self.assert_untouched()
        self.press("ky")
        self.end("c")
        self.assert_file("a", changed(2, 4, 20))
        self.assert_file("b", changed(9))

    def test_every_kind_of_change_lands_exactly(self):
        def versions(encoding, end):
            texts = (f"é{end}-{end}Ċ", f"è{end}-{end}Ċ!", f"é{end}-{end}Ċ!")
            return [text.encode(encoding, "replace") for text in texts]

        texts = {"crlf": versions("utf-8-sig", "\r\n"), "latin": versions("latin-1", "\n"),
                 "utf16": versions("utf-16", "\r\n")}
        for name, (before, after, _) in texts.items():
            self.write(name, before)
            self.write(self.base / "new" / name, after)
        for name, content in (("binary", "\0a"), ("gone", "x\n"), ("mode", "x\n"), ("old", LINES)):
            self.write(name, content)
        os.symlink("gone", self.root / "link")
        self.exec(f"cp {self.base}/new/* .; printf '\\0bc' >binary; mkdir empty; rm gone; "
                  "truncate -s 9M huge; ln -sf mode link; chmod 755 mode; echo y >mode; "
                  "mv old placed", "--review", "--scope", ".", "--expose", self.base / "new")
        self.review()
        shown = self.press("\n y sny y n y sny y yn y sny".replace(" ", ""))
        for text in ("new size 3 bytes", "CRLF", "-é\n+è\n", "+\\xe8\n", "new folder", "too large",
                     "-gone\n+mode\n", "new mode 755", "old -> placed", "UTF-16",
                     "+Ċ!\n\\ No newline"):
            self.assertIn(text, shown)
        self.end("c")
        for name, (_, _, mixed) in texts.items():
            self.assert_file(name, mixed)
        landed = {"binary": "\0bc", "gone": "x\n", "mode": "x\n", "placed": LINES}
        for name, content in landed.items():
            self.assert_file(name, content)
        self.assertEqual((self.root / "mode").stat().st_mode & 0o777, 0o755)
        self.assertEqual(os.readlink(self.root / "link"), "mode")
        self.assertEqual((self.root / "huge").stat().st_size, 9 << 20)
        self.assertTrue((self.root / "empty").is_dir())
        self.assert_absent("old")
