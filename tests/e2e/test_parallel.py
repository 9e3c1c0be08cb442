"""Children that share a tree with each other, a person and a formatter."""

import hashlib
import json

from support.calls import delete, edit, move, read, write
from support.sharing import Gate, LiveTreeTest, SharedTreeTest

CROWD = 32


def calls(*each):
    return {"calls": list(each)}


def told(child):
    return child.server.requests[-1].tool_results()


class Claims(LiveTreeTest):
    def setUp(self):
        super().setUp()
        self.write("a", "one\n")
        self.write("b", "one\n")

    def waiter(self, name, call):
        """A child whose next act is `call`, and that waits for claims."""
        gate = Gate(self, calls(call))
        child = self.child(name, [gate, "Done."], "--wait-claims", "100")
        gate.wait_until_reached()
        gate.open()
        return child

    def test_the_holder_is_named_to_a_command_and_to_a_child(self):
        self.holder("holder", write("d/a"))
        for flags in ([], ["--wait-claims", "0.05"]):
            error = self.apply([write("d/a")], *flags, status=2)["error"]
            self.assertEqual((error["path"], error["holder"]), ("d/a", "holder"))
        attempts = write("d/a", "x"), move("d", "e"), delete("d", recursive=True)
        other = self.child("other", [calls(*attempts, write("b")), "Done."])
        self.assertEqual(self.result(other)["write_targets"], ["b"])
        for answer in told(other)[:3]:
            self.assertIn("holder", answer)

    def test_a_waiter_works_on_what_the_holder_committed(self):
        end = Gate(self, "Done.")
        holder = self.child("holder", [calls(write("a", "two\n")), end])
        end.wait_until_reached()
        waiter = self.waiter("waiter", edit("a", "two", "three"))
        end.open()
        self.result(holder)
        self.result(waiter)
        self.assert_file("a", "three\n")

    def test_two_that_wait_for_each_other_both_end(self):
        gates = [Gate(self, calls(delete(path), write(path, text))) for path, text in ("bx", "ay")]
        flags = "--wait-claims", "1000"
        children = [
            self.child("x", [calls(write("a", "x")), gates[0], "Done."], *flags),
            self.child("y", [calls(write("b", "y")), gates[1], "Done."], *flags),
        ]
        for gate in gates:
            gate.wait_until_reached()
        for gate in gates:
            gate.open()
        written = [len(self.result(each)["write_targets"]) for each in children]
        self.assertEqual(sorted(written), [1, 2])
        self.assertEqual(sum("waiting for" in told(each)[-1] for each in children), 1)
        self.assertEqual(self.read("a"), self.read("b"))

    def test_a_holder_that_dies_is_taken_back_and_its_waiters_go_on(self):
        holder = self.holder("holder", write("a", "half done\n"), write("b"))
        waiters = [self.waiter(f"w{n}", edit("a", "one", f"one w{n}")) for n in range(4)]
        holder.kill()
        for waiter in waiters:
            self.result(waiter)
        self.assertEqual(sorted(self.read("a").split()), [b"one", b"w0", b"w1", b"w2", b"w3"])
        self.assert_file("b", "one\n")
        self.subtx("status")

    def test_a_wait_can_be_cancelled(self):
        self.holder("holder", write("a"))
        waiter = self.waiter("waiter", write("a", "x"))
        waiter.terminate()
        self.assertEqual(self.result(waiter, 1)["reason"], "cancelled")


class ClaimsOfDraftsThatWait(Claims):
    child_flags = ("--wait-claims", "0.001")


class Crowds(SharedTreeTest):
    def all_at_once(self, call_of, *flags):
        for number in range(CROWD):
            (self.base / f"{number}.json").write_text(json.dumps([call_of(number)]))
        started = [self.start("apply", *flags, self.base / f"{n}.json") for n in range(CROWD)]
        for process in started:
            self.finish(process)
        self.subtx("status")

    def test_on_disjoint_files_all_commit(self):
        for folder in ("", "one/new/folder/"):
            self.all_at_once(lambda number: write(f"{folder}{number}", str(number)))
            for number in range(CROWD):
                self.assert_file(f"{folder}{number}", str(number))
        self.assertEqual(len(self.snapshot()), 2 * CROWD + 3)
        outcomes = [each["outcome"] for each in self.subtx_json("log")]
        self.assertEqual(outcomes, ["committed"] * 2 * CROWD)

    def test_in_one_new_folder_rollbacks_cost_no_commit(self):
        started = []
        for number in range(CROWD):
            path = self.base / f"{number}.json"
            path.write_text(json.dumps([calls(write(f"new/folder/{number}")), "Done."]))
            fails = number % 4 != 3
            flags = "--live", "--scope", ".", "--max-steps", 1 if fails else 2
            started.append((self.start("run", "--model", f"script/{path}", *flags, "go"), fails))
        for process, status in started:
            self.finish(process, status)
        found = sorted(int(path.name) for path in (self.root / "new/folder").iterdir())
        self.assertEqual(found, list(range(3, CROWD, 4)))

    def test_on_one_file_no_update_is_lost(self):
        self.write("shared", "end\n")
        self.all_at_once(lambda n: edit("shared", "end", f"{n}\nend"), "--wait-claims=100")
        self.assertEqual(sorted(map(int, self.read("shared").split()[:-1])), list(range(CROWD)))


class OtherWriters(LiveTreeTest):
    def setUp(self):
        super().setUp()
        self.write("a", "old\n")

    def formatter(self, then):
        def turn(_):
            self.write("a.saving", self.read("a").replace(b"=", b" = ").replace(b"  ", b" "))
            (self.root / "a.saving").replace(self.root / "a")
            return then

        return turn

    def formatted_work(self):
        again = calls(read("a"), edit("a", "x = 1\n", "x = 1\ny=2\n"))
        first = calls(write("a", "x=1\n"), write("b"))
        return [first, self.formatter(again), self.formatter("Done.")]

    def test_a_formatter_that_rewrites_after_each_write_can_be_accepted(self):
        result = self.result(self.child("job", self.formatted_work(), "--on-conflict", "accept"))
        self.assertEqual(result["changed_by_others"], ["a"])
        self.assert_file("a", "x = 1\ny = 2\n")

    def test_by_default_it_is_a_conflict_and_its_file_is_held(self):
        result = self.result(self.child("job", self.formatted_work()), 3)
        self.assertEqual((result["reason"], result["unrecovered"]), ("conflict", ["a"]))
        self.assert_absent("b")
        self.subtx("recover", "--choice", "restore")
        self.assert_file("a", "old\n")

    def test_of_two_children_that_read_a_file_the_second_must_read_again(self):
        gate = Gate(self, calls(write("a", "stale\n")))

        def look_again(_):
            self.seen = self.read("a")
            return calls(read("a"), write("a", "fresh\n"))

        second = self.child("second", [calls(read("a")), gate, look_again, "Done."])
        gate.wait_until_reached()
        self.result(self.child("first", [calls(read("a"), write("a", "first\n")), "Done."]))
        gate.open()
        self.result(second)
        self.assertEqual(self.seen, b"first\n")
        self.assertIn("read", told(second)[1])
        self.assert_file("a", "fresh\n")

    def test_if_hash_guards_each_kind_of_change(self):
        digest = hashlib.blake2b(b"old\n", digest_size=32).hexdigest()
        self.apply([write("a", "older\n", if_hash=digest)])
        for call in (write("a"), edit("a", "old", "x"), delete("a")):
            result = self.apply([write("b"), {**call, "if_hash": digest}], status=1)
            self.assertEqual(result["reason"], "conflict")
            self.assert_file("a", "older\n")
            self.assert_absent("b")
