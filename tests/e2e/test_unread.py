"""A model cannot replace what it has not read; a person can."""

import hashlib

from support.calls import delete, edit, move, read, run_child, write
from support.mcp_client import ServerTest

TEXT = "one\ntwo\nthree\n"
HASH = hashlib.blake2b(TEXT.encode(), digest_size=32).hexdigest()
UNREAD = "read a to its end|replace a without"


class Unread(ServerTest):
    def child(self, *calls, text=TEXT):
        (self.root / "a").write_text(text)
        blind = [{"if_hash": None, **call} if call["tool"] == "write" else call for call in calls]
        return run_child(self, blind, "--scope", ".")[1]

    def test_a_file_that_was_not_read_whole_is_not_replaced(self):
        for looks in (
            [],
            [{"tool": "search", "pattern": "."}],
            [read("a", limit=2)],
            [read("a", offset=2)],
            [read("a", offset=9)],
            [read("a", limit=1), read("a", offset=3)],
            [edit("a", "one", "1"), edit("a", "1", "one")],
            [move("a", "b"), read("b", limit=1), move("b", "a")],
        ):
            told = self.child(*looks, write("a"))
            self.assertRegex(told[-1], UNREAD, looks)
            self.assertNotIn("hash", "".join(told), looks)
            self.assert_file("a", TEXT)

    def test_a_cut_page_or_line_is_not_the_whole(self):
        for text in "line\n" * 20000, "x" * 70000 + "\n":
            told = self.child(read("a"), write("a"), text=text)
            self.assertNotIn("hash", told[0])
            self.assertRegex(told[1], UNREAD)
            self.assert_file("a", text)

    def test_what_is_known_whole_is_replaced(self):
        for calls in (
            [read("a"), write("a")],
            [read("a", offset=3), read("a", limit=1), read("a", offset=2, limit=1), write("a")],
            [read("a"), edit("a", "one", "1"), read("a", limit=1), write("a")],
            [write("a"), read("a"), write("a")],
            [write("a", if_hash=HASH)],
            [write("b", "own\n"), delete("a"), move("b", "a"), write("a")],
        ):
            self.child(*calls)
            self.assert_file("a", "new\n")
        for text in "", "binary\0":
            self.child(*[read("a")] * bool(text), write("a"), text=text)
            self.assert_file("a", "new\n")

    def test_deleting_is_no_way_round_a_refusal(self):
        told = self.child(write("a"), delete("a"), move("a", "d/a"), delete("d", recursive=True))
        self.assertRegex(told[1], UNREAD)
        self.assert_file("d/a", TEXT)

    def test_a_parent_over_mcp_is_a_model(self):
        (self.root / "a").write_text(TEXT)
        client = self.serve()
        reply = client.request("tools/call", name="apply", arguments={"changes": [write("a")]})
        self.assertEqual(reply["result"]["structuredContent"]["error"]["code"], "unread")
        self.assertNotIn(HASH, str(client.call("apply", changes=[read("a", limit=1)])))
        self.assertIn(HASH, str(client.call("apply", changes=[read("a")])))
        client.call("apply", changes=[write("a", if_hash=HASH)])
        self.assert_file("a", "new\n")

    def test_the_calls_of_apply_and_of_a_script_are_a_persons(self):
        (self.root / "a").write_text(TEXT)
        self.assertIn(HASH, str(self.apply([read("a", limit=1), write("a")])))
        self.subtx("run", "--scope", ".", *self.script({"calls": [write("a", "2")]}, "Done."), "go")
        self.assert_file("a", "2")
