"""`subtx show`: what a transaction did. The models are scripted."""

import json

from support.calls import delete, edit, move, read, write
from support.harness import wait_until
from support.sandbox import SandboxTest
from support.sharing import SharedTreeTest
from support.terminal import Terminal


def command(text):
    return {"tool": "command", "command": text}


def outline(shown):
    return [(entry["depth"], entry["summary"], entry["ok"], entry["exit_code"])
            for entry in shown["trail"] if "summary" in entry]


class ShowTest(SharedTreeTest):
    def run_script(self, turns, *flags, task="the task", **options):
        script = self.write(self.base / "turns.json", json.dumps(turns))
        return self.subtx_json(
            "run", "--scope", ".", "--model", f"script/{script}", *flags, task, **options)

    def stored(self):
        return b"".join(path.read_bytes() for path in self.store.rglob("*") if path.is_file())


class CallsTest(ShowTest):
    def test_a_childs_calls_and_its_nested_childs(self):
        self.write("a", "words that were only read\n")
        nested = {"tool": "delegate", "instruction": "the part", "scope": {"write": ["b"]}}
        result = self.run_script(
            [{"text": "Looking.", "calls": [read("a"), edit("missing", "x", "y"), nested]},
             {"calls": [write("b")]}, {"text": "Part done."}, {"text": "All done."}],
            task="first line\nsecond line")
        shown = self.subtx_json("show")
        self.assertEqual({key: shown[key] for key in result}, result)
        self.assertEqual(self.subtx_json("log"), [result])
        self.assertEqual(shown["task"], "first line\nsecond line")
        self.assertEqual(outline(shown), [
            (1, "read a", True, None), (1, "edit missing", False, None),
            (1, "delegate", True, None), (2, "write b", True, None)])
        self.assertRegex(
            self.subtx("show").stdout,
            r"(?s)committed.*second line.*Looking\..*read a.*edit missing  \(failed\)\n +\S.*"
            r"delegate.*Part done\..*the part.*\n      write b.*All done\..*written +b\n$")
        self.assertNotIn(b"only read", self.stored())

    def test_bare_show_and_diff_pass_over_what_changed_nothing(self):
        self.assertIn("no history", self.subtx("show", status=2).stderr)
        self.write("a", "1\n")
        empty = self.apply([read("a")])["id"]
        self.assertEqual(self.subtx_json("show")["id"], empty)
        for flags in [], ["--review"]:
            work = self.apply([write("a", f"{flags}")], *flags)["id"]
            empty = self.apply([read("a")])["id"]
            for verb in "show", "diff":
                self.assertEqual(self.subtx_json(verb)["id"], work)
                self.assertEqual(self.subtx_json(verb, "last")["id"], empty)

    def test_every_changed_file_is_listed(self):
        self.write("gone", "")
        self.write("from", "")
        self.apply([*(write(f"f{n}") for n in range(30)), delete("gone"), move("from", "to")])
        files = self.subtx("show").stdout.split("\nFiles\n")[1]
        self.assertEqual(files.count("written"), 30)
        self.assertRegex(files, r"deleted +gone\n +moved +from -> to\n")

    def test_running_and_crashed_work(self):
        self.write("a", "1\n")
        process = self.holder("job", write("b"), read("a"))
        expected = [(1, "write b", True, None), (1, "read a", True, None)]
        shown = self.subtx_json("show", "job")
        self.assertEqual((shown["outcome"], outline(shown)), ("open", expected))
        process.kill()
        process.wait()
        self.subtx("gc")
        self.subtx("recover", "--dry-run", status=None)
        # As a power cut might leave it.
        for file in self.store.glob("*/work/*.trail"):
            file.write_bytes(file.read_bytes() + b"\x05\x20torn" + bytes(100))
        self.subtx("recover")
        shown = self.subtx_json("show")
        self.assertEqual((shown["reason"], outline(shown)), ("crashed", expected))
        self.assertEqual(list(self.store.glob("*/work/*")), [])

    def test_a_long_run_keeps_its_start_and_its_end(self):
        self.write("a", "1\n")
        self.apply([write("first"), *[read("a")] * 9000, write("last")])
        printed = self.subtx("show", "--json").stdout
        trail = json.loads(printed)["trail"]
        (gap,) = [entry for entry in trail if entry["kind"] == "left_out"]
        self.assertEqual((trail[0]["summary"], trail[-1]["summary"]), ("write first", "write last"))
        self.assertEqual(len(trail) - 1 + gap["count"], 9002)
        self.assertLess(len(json.dumps(trail, separators=(",", ":"))), 384 << 10)
        self.assertIn(f"[{gap['count']} entries left out]", self.subtx("show").stdout)

    def test_no_text_drives_the_terminal(self):
        evil = "\033]0;title\007\u202e\rx"
        self.run_script([{"text": evil, "calls": [write(evil), {"tool": evil}]}, {"text": evil}],
                        task=evil)
        shown = Terminal(self, "show", env={"NO_COLOR": "1", "PAGER": "cat -u"}).finish()
        self.assertIn("title", shown)
        self.assertNotRegex(shown, "[\033\007\u202e\r]")

    def test_it_is_paged(self):
        self.apply([write("a")])
        self.assertIn("paged:", Terminal(self, "show", env={"PAGER": "sed s/^/paged:/"}).finish())


class CommandsTest(ShowTest, SandboxTest):
    def test_each_command_and_each_verify_with_its_status(self):
        verify = "echo checked $(cat a); grep -q good a"
        self.run_script(
            [{"calls": [write("a", "bad"), command("seq 20000; exit 3")]}, {"text": "Done?"},
             {"calls": [write("a", "good")]}, {"text": "Done."}],
            "--commands", "--verify", verify, "--review")
        before = [(1, "write a", True, None), (1, "command seq 20000; exit 3", False, 3),
                  (1, verify, False, 1), (1, "write a", True, None), (1, verify, True, 0)]
        shown = self.subtx_json("show")
        self.assertEqual((shown["outcome"], outline(shown)), ("waiting", before))
        self.assertRegex(shown["trail"][1]["output"], r"(?s)\n1\n2\n.*bytes left out.*\n20000\n")
        self.assertLess(len(shown["trail"][1]["output"]), 4200)
        self.assertRegex(self.subtx("show").stdout,
                         r"(?s)\(exit status 1\)\n +checked bad.*\(exit status 0\)\n +checked good")
        self.subtx("accept")
        self.assertEqual(outline(self.subtx_json("show")), [*before, (1, verify, True, 0)])

    def test_a_draft_keeps_its_calls_through_commands_and_a_partial_accept(self):
        self.apply([write("a"), write("b")], "--review", "--invocation", "job")
        self.subtx("exec", "--in", "job", "--scope", "b", "--", "sh", "-c", "echo >>b")
        calls = ["write a", "write b", "exec sh -c echo >>b"]
        part = self.subtx_json("accept", "job", "--", "a")["id"]
        for id in "job", part:
            self.assertEqual([entry[1] for entry in outline(self.subtx_json("show", id))], calls)

    def test_an_exec_and_the_command_of_an_apply(self):
        self.subtx("exec", "--scope", "a", "--", "sh", "-c", "echo said; : >a; exit 4", status=1)
        (entry,) = self.subtx_json("show")["trail"]
        self.assertEqual((entry["tool"], entry["exit_code"], entry["output"]),
                         ("exec", 4, "said\n"))
        self.apply([command("true"), write("a")])
        self.assertEqual(outline(self.subtx_json("show")),
                         [(1, "command true", True, 0), (1, "write a", True, None)])

    def test_a_verify_shows_while_it_runs(self):
        self.child("job", [{"calls": [write("a")]}, "Done."], "--verify", "sleep 600")

        def verifying():
            shown = self.subtx_json("show", "job", status=None)
            return "trail" in shown and (1, "sleep 600", None, None) in outline(shown)

        wait_until(verifying)

    def test_a_key_that_is_typed_into_the_task_or_the_command_is_not_stored(self):
        key = "dummy-key-0123456789"
        env = {"OPENAI_API_KEY": key}
        self.run_script([{"calls": [write("a")]}, "Done."], task=f"use {key}", env=env)
        self.subtx("exec", "--", "true", key, env=env)
        described = [entry["description"] for entry in self.subtx_json("log")]
        self.assertEqual(described, ["exec true [$OPENAI_API_KEY]", "use [$OPENAI_API_KEY]"])
        files = list(self.store.rglob("data.mdb"))
        self.assertEqual({key.encode() in file.read_bytes() for file in files}, {False})

    def test_secrets_are_blanked_wherever_they_appear(self):
        values = {"MY_TOKEN": "dummy-token-0123456789", "OPENAI_API_KEY": "dummy-key-0123456789"}
        self.write(".env", "PASSWORD=dummy-password-0123\n")
        said = " ".join([*values.values(), "dummy-password-0123"])
        self.run_script(
            [{"text": said, "calls": [command(f"echo $MY_TOKEN; cat .env # {said}"), write("a")]},
             {"text": "Done."}],
            "--commands", "--env", "MY_TOKEN", "--expose", ".env", "--verify", "cat .env",
            task=f"the task\n{said}", env=values)
        printed = self.subtx("show", "--json").stdout
        self.assertIn("[$MY_TOKEN] [$OPENAI_API_KEY] [secret:PASSWORD]",
                      json.loads(printed)["task"])
        self.assertNotIn("dummy-", printed)
