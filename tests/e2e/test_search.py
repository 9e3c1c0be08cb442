"""The `search` tool's `context` and `files_only`, and which files it reads."""

import os

from support.calls import delete, move, run_child, write
from support.harness import ProjectTest


def search(pattern, **more):
    return {"tool": "search", "pattern": pattern, **more}


class Search(ProjectTest):
    def found(self, call, *flags):
        return self.apply([call], *flags)["results"][0].splitlines()

    def test_context_shows_each_line_once_and_parts_the_groups(self):
        self.write("a", "hit\n2\nhit\n4\n5\n6\nhit")
        self.write("b", "x" * 300000 + "\r\nhit\r\n\r\n4\r\n")
        self.assertEqual(
            self.found(search("hit", context=1)),
            ["a:1:hit", "a-2-2", "a:3:hit", "a-4-4", "--", "a-6-6", "a:7:hit", "--"]
            + ["b-1-" + "x" * 500 + "[...]", "b:2:hit", "b-3-"],
        )
        self.assertEqual(self.found(search("hit", context=0)), self.found(search("hit")))

    def test_context_keeps_to_the_limits(self):
        self.write("a", (("x" * 400 + "\n") * 99 + "hit\n") * 5)
        lines = self.found(search("hit", context=50))
        self.assertLess(len("\n".join(lines)), 64 << 10)
        self.assertRegex(lines[-1], r"^\[Cut after 2 matches")
        error = self.apply([search("hit", context=51)], status=2)["error"]
        self.assertIn("at most 50", error["message"])

    def test_files_only_names_each_file_once_and_no_hidden_one(self):
        for path in ("a", "b/c", "hidden"):
            self.write(path, "hit hit\nhit\n")
        self.write("other", "miss\n")
        call = search("hit", files_only=True, context=2)
        self.assertEqual(self.found(call, "--hide", "hidden"), ["a", "b/c"])

    def test_it_reads_the_draft_and_no_other_name_of_a_secret(self):
        for path in (".env", "changed", "from/a", "gone", "plain"):
            self.write(path, f"hit {path}\n")
        os.link(self.root / ".env", self.root / "alias")
        os.link(self.root / "plain", self.root / "twin")
        calls = [search("hit"), move("from", "to"), delete("gone")]
        calls += [write("from/a", "hit new\n", if_hash=None)]
        calls += [{"tool": "edit", "path": "changed", "old": "hit", "new": "miss"}, search("hit")]
        _, told = run_child(self, calls, "--scope", ".")
        self.assertIn("changed:1:hit changed", told[0])
        self.assertEqual(
            told[-1].partition("\n\n")[0].splitlines(),
            ["from/a:1:hit new", "plain:1:hit plain", "to/a:1:hit from/a", "twin:1:hit plain"]
            + ["[Secret files that were withheld: 2, such as .env.]"],
        )

    def test_context_is_blanked_and_is_no_read(self):
        self.write(".env", "API_TOKEN=dummy-4f9a8c7d6e5b4a39\n")
        self.write("a", "dummy-4f9a8c7d6e5b4a39\nhit\n")
        calls = [search("hit", context=5), write("a", if_hash=None)]
        _, told = run_child(self, calls, "--scope", "a", "--expose", ".env")
        self.assertIn("a-1-", told[0])
        self.assertNotIn("4f9a8c7d", told[0])
        self.assertIn("read", told[1])
        self.assert_file("a", "dummy-4f9a8c7d6e5b4a39\nhit\n")
