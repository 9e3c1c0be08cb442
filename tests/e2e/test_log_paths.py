"""`subtx log PATH`: the transactions that touched a file or a folder, through its moves."""

from support.calls import delete, move, read, write
from support.harness import ProjectTest
from support.mcp_client import ServerTest


class LogPathsTest(ProjectTest):
    def do(self, name, *calls, flags=()):
        self.apply(list(calls), "--invocation", name, *flags)

    def assert_log(self, paths, expected, **options):
        listed = self.subtx_json("log", *paths.split(), **options)
        self.assertEqual(" ".join(entry["id"] for entry in listed), expected, paths)

    def assert_intact(self):
        self.assertEqual(self.subtx_json("doctor", status=None)["checks"][0]["status"], "ok")

    def test_files_folders_and_what_is_gone(self):
        self.do("one", write("src/a"), write("src/deep/b"))
        self.do("two", write("src2/a"))
        self.do("nothing", read("src/a"))
        self.do("three", delete("src/deep", recursive=True))
        self.do("tried", write("src/a", "other"), flags=["--dry-run"])
        self.assert_log("src/a", "tried one")
        self.assert_log("src/deep/b", "three one")
        self.assert_log("src/", "tried three one")
        self.assert_log("src/deep src2 src/deep/b", "three two one")
        self.assert_log("src --limit 2", "tried three")
        self.assert_log(".", "tried three two one")
        self.assert_log(f"{self.root}/src2/a", "two")
        self.assert_log("a --root ..", "two", cwd="src2")
        self.assert_log("sr", "")
        (self.root / "link").symlink_to("src2")
        self.assert_log("link/a", "two")
        self.assertIn("No transaction in history has touched", self.subtx("log", "sr").stdout)
        refused = self.subtx_json("log", "../elsewhere", status=2)
        self.assertEqual(refused["error"]["code"], "outside_project")

    def test_moves_of_a_file_and_of_its_folders_are_followed(self):
        self.do("made", write("old/in/a"), write("old/other"))
        self.do("beside", write("old/other", "2"))
        self.do("renamed", move("old/in/a", "old/in/b"))
        self.do("reused", write("old/in/a"))
        self.do("carried", move("old", "middle"), move("middle", "new"))
        self.do("later", write("new/in/b", "2"), write("new/in/c"))
        self.do("unrelated", write("old/in/b"))
        self.assert_log("new/in/b", "later carried renamed made")
        self.assert_log("new/in/c", "later")
        self.assert_log("new/in", "later carried reused renamed made")
        self.assert_log("old/other", "carried beside made")
        self.subtx("undo", "unrelated", "--invocation", "u1")
        self.subtx("undo", "later", "--invocation", "u2")
        self.subtx("undo", "carried", "--invocation", "u3")
        self.assert_log("old/other", "u3 carried beside made")

    def test_a_former_name_counts_only_while_it_was_this_files(self):
        self.do("first", write("a"))
        self.do("away", move("a", "z"))
        self.do("second", write("a"))
        self.do("tried", move("z", "b"), flags=["--dry-run"])
        self.do("moved", move("a", "b"))
        self.assert_log("b", "moved tried second")

    def test_long_and_differently_composed_names(self):
        long = "/".join(["n" * 200] * 5)
        self.do("one", write(f"{long}/a"), write("cafe\u0301"))
        self.do("two", write(f"{long}/b"))
        self.assert_log(f"{long}/a", "one")
        self.assert_log(long, "two one")
        self.assert_log("caf\u00e9", "one")

    def test_a_waiting_draft_takes_its_new_place_and_pruning_leaves_nothing(self):
        self.do("waits", write("d/a"), flags=["--review"])
        self.do("other", write("d/b"), move("d/b", "d/c"))
        self.assert_log("d", "other waits")
        self.subtx("accept")
        self.assert_log("d", "waits other")
        self.assert_intact()
        self.subtx("gc", "--everything")
        self.assert_log("d", "")
        self.assert_intact()


class ToolTest(ServerTest):
    def test_the_tool_takes_paths(self):
        wanted = self.apply([write("a")])["id"]
        self.apply([write("b")])
        listed = self.serve().call("log", paths=["a"])["transactions"]
        self.assertEqual([entry["id"] for entry in listed], [wanted])
