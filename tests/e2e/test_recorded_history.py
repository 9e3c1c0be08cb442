"""What history's commands and tools do with recorded work, above all with its inferred changes."""

from support.hooked import LINES, Claude, HookTest
from support.mcp_client import ServerTest
from support.terminal import Terminal

QUESTION = "undo nothing (Enter)? "


class Recorded(HookTest, ServerTest):
    def setUp(self):
        super().setUp()
        self.write("a", LINES)
        self.write("notes", "notes\n")
        self.at_first = self.snapshot()
        self.agent = Claude(self)
        self.agent.prompt("tidy up")
        self.agent.edit("a", "line a", "line A")
        self.agent.shell("rm notes")

    def test_a_script_must_say_what_becomes_of_inferred_changes(self):
        (work,) = self.subtx_json("log")
        self.assertEqual((work["outcome"], work["agent"], work["inferred"]),
                         ("committed", "claude", ["notes"]))
        self.assertRegex(self.subtx("show").stdout, r"recorded from claude(.|\n)*inferred +notes")
        error = self.subtx_json("undo", status=2)["error"]
        self.assertEqual((error["code"], error["path"]), ("inferred", "notes"))
        self.assertIn("--inferred take", error["message"])
        self.subtx("undo", "--inferred", "all", status=2)
        self.assertEqual(self.subtx_json("log"), [work])

        self.subtx("undo", "--inferred", "leave", "--review")
        self.subtx("accept")
        self.assert_file("a", LINES)
        self.assert_absent("notes")
        self.assertEqual(self.subtx_json("undo", status=2)["error"]["code"], "nothing_to_undo")
        self.subtx("undo", work["id"], "--inferred", "take")
        self.assert_tree(self.at_first)

    def test_a_terminal_asks(self):
        for keys in ("\n", "\x03", "\x04"):
            terminal = Terminal(self, "undo")
            self.assertIn("  notes", terminal.expect(QUESTION))
            terminal.type(keys)
            terminal.finish(status=2)
        self.assertEqual(len(self.subtx_json("log")), 1)

        terminal = Terminal(self, "undo")
        terminal.expect(QUESTION)
        self.agent.shell("echo late >late")
        terminal.type("t\n")
        self.assertIn("  late", terminal.expect(QUESTION))
        terminal.type("what\n")
        terminal.expect(QUESTION)
        terminal.type("take\n")
        terminal.finish()
        self.assert_tree(self.at_first)

    def test_a_model_must_say_too_and_sees_no_secret(self):
        self.agent.write(".env", "TOKEN=dummy-secret-0123456789\n")
        self.agent.shell("cp .env copy")
        client = self.serve()
        patch = client.call("diff")["patch"]
        self.assertIn("+line A", patch)
        self.assertIn("may hold secrets: .env", patch)
        self.assertNotIn("dummy-secret", patch)
        self.assertIn("dummy-secret", self.subtx("diff").stdout)

        (work,) = client.call("log")["transactions"]
        self.assertEqual(work["inferred"], ["copy", "notes"])
        self.assertEqual(client.refusal("undo")["code"], "inferred")
        client.call("undo", inferred="take")
        self.assert_tree(self.at_first)
        self.assertNotIn("dummy-secret", client.call("diff")["patch"])
        self.assertNotIn("dummy-secret", client.call("diff", id=work["id"])["patch"])
        client.call("redo")
        self.assert_absent("notes")

    def test_a_person_can_redo_what_the_agent_was_allowed_to_write(self):
        self.agent.write(".envrc", "export A=1\n")
        self.subtx("undo", "--inferred", "take")
        self.assert_absent(".envrc")
        self.subtx("redo")
        self.assert_file(".envrc", "export A=1\n")
