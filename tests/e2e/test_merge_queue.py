"""Verified work is checked at the same time, each on top of those ahead, and lands in order."""

import json
import signal

from support.calls import edit, move, write
from support.model_server import ModelServer
from support.sandbox import Gate, SandboxTest
from support.sharing import lines


class Member:
    """An apply that has come to a gate in its verify, and so has its place in the queue."""

    def __init__(self, test, name, check, calls):
        self.test = test
        self.gate = Gate(test, name)
        self.log = test.base / name / "runs"
        changes = test.write(test.base / f"{name}.json", json.dumps(calls))
        self.process = test.start(
            *("apply", "--json", "--scope", ".", "--share", self.log.parent, changes),
            *("--verify", f"echo $(ls) >>{self.log}; {self.gate.script}; {check}"),
        )

    def release(self):
        self.gate.open(times=20)

    def end(self, status=0):
        self.release()
        return json.loads(self.test.finish(self.process, status).stdout)

    def seen(self):
        """What each run of its verify found in the project."""
        return self.log.read_text().splitlines()


class Queue(SandboxTest):
    def join(self, name, check="true", calls=None):
        member = Member(self, name, check, calls or [write(name)])
        member.gate.wait()
        return member

    def assert_names(self, names):
        self.assertEqual(sorted(self.snapshot()), list(names))

    def test_sixteen_are_verified_at_once_and_once_each(self):
        names = "abcdefghijklmnop"
        members = [self.join(name) for name in names]
        self.assert_names("")
        for member in reversed(members):
            member.release()
        landed = [member.end()["id"] for member in members]
        expected = [[" ".join(names[: count + 1])] for count in range(len(names))]
        self.assertEqual([member.seen() for member in members], expected)
        self.assertEqual([each["id"] for each in reversed(self.subtx_json("log"))], landed)
        self.assert_names(names)

    def test_two_that_fail_together_never_both_land(self):
        first, second = (self.join(name, "! test -e a -a -e b") for name in "ab")
        second.release()
        first.end()
        self.assertEqual(second.end(1)["reason"], "verify_failed")
        self.assert_names("a")

    def test_a_bad_one_takes_no_good_one_with_it(self):
        first, bad, last = (self.join(name, "! test -e b") for name in "abc")
        last.release()
        bad.release()
        first.end()
        bad.end(1)
        last.end()
        self.assertEqual((first.seen(), last.seen()), (["a"], ["a b c", "a c"]))
        self.assert_names("ac")

    def test_one_that_passed_only_thanks_to_one_that_drops_out_does_not_land(self):
        bad, needy = self.join("a", "false"), self.join("b", "test -e a")
        needy.release()
        bad.end(1)
        self.assertEqual(needy.end(1)["reason"], "verify_failed")
        self.assert_names("")

    def test_edits_of_one_file_are_verified_merged(self):
        self.write("file", lines())
        first = self.join("a", calls=[edit("file", "line 1", "first")])
        second = self.join("b", "cat file", [edit("file", "line 9", "second")])
        first.end()
        both = lines(n1="first", n9="second")
        self.assertEqual(second.end()["verify"]["output"], both)
        self.assert_file("file", both)

    def test_one_behind_a_move_is_verified_with_it(self):
        self.write("old", "text\n")
        first = self.join("a", calls=[move("old", "new")])
        second = Member(self, "b", "true", [write("b")])
        first.end()
        second.end()
        self.assertEqual(second.seen(), ["b new"])

    def test_one_that_is_killed_is_passed_over(self):
        killed, behind = self.join("a"), self.join("b")
        killed.process.kill()
        behind.end()
        self.assertEqual(behind.seen(), ["a b", "b"])
        self.subtx("redo")
        self.assert_names("ab")

    def test_one_that_is_stopped_is_passed_over_and_verified_again_when_it_goes_on(self):
        stopped, behind = self.join("a"), self.join("b")
        stopped.process.send_signal(signal.SIGSTOP)
        behind.end()
        self.assert_names("b")
        stopped.process.send_signal(signal.SIGCONT)
        stopped.end()
        self.assertEqual((stopped.seen(), behind.seen()), (["a", "a b"], ["a b", "b"]))

    def test_one_that_waits_for_its_turn_can_be_cancelled(self):
        first, behind = self.join("a"), self.join("b")
        behind.release()
        behind.process.terminate()
        self.assertEqual(behind.end(1)["reason"], "cancelled")
        first.end()
        self.assert_names("a")

    def test_a_neighbour_without_verify_neither_waits_nor_causes_a_rerun(self):
        member = self.join("a")
        for name in "bcd":
            self.apply([write(name)])
        member.end()
        self.assertEqual(member.seen(), ["a"])
        self.assert_names("abcd")

    def test_a_person_saves_and_commits_beside_four_scripted_children(self):
        self.write("file", lines())
        self.git("init", "-q")
        self.git("add", "file")
        self.git("commit", "-q", "-m", "first")
        children, gates = [], []
        for number in 1, 3, 5, 7:
            sed = {"tool": "command", "command": f"sed -i 's/line {number}/child/' file"}
            gates.append(gate := Gate(self, f"gate{number}"))
            flags = ModelServer(self, [{"calls": [sed]}, "Done."]).flags() + gate.flags
            flags += ["--commands", "--scope", ".", "--verify", f"{gate.script}; cat file"]
            children.append(self.start("run", "--json", *flags, "go"))
            gate.wait()
        self.assertEqual(self.git("status", "--porcelain"), "")
        self.write("file", lines(n9="person"))
        self.git("commit", "-q", "-am", "second")
        for gate in gates:
            gate.open(times=20)
        results = [json.loads(self.finish(child).stdout) for child in children]
        for result in results:
            self.assertIn("person", result["verify"]["output"])
        self.assert_file("file", lines(n1="child", n3="child", n5="child", n7="child", n9="person"))
