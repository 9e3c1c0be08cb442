"""Another vendor's program as the child, with a scripted stand-in for that program."""

import json
import os
import sys
from pathlib import Path

from support.calls import edit, read, write
from support.mcp_client import ServerTest

STAND_IN = Path(__file__).parent / "support" / "scripted_agent.py"
RUN = "run", "--model", "cli/claude", "--scope", "src"


class VendorTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.agent = self.home / ".claude"  # the fence lets it write there
        self.agent.mkdir()
        self.install(self.agent)
        self.env["SCRIPTED_AGENT"] = str(self.agent)
        self.env["PATH"] = f"{self.agent}:{self.env['PATH']}"
        self.write("src/a.txt", "one\n")

    def install(self, folder):
        (folder / "claude").write_text(f"#!{sys.executable} -IS\n{STAND_IN.read_text()}")
        (folder / "claude").chmod(0o755)

    def script(self, *runs):
        for old in self.agent.glob("run-*.json"):
            old.unlink()
        (self.agent / "runs.json").write_text(json.dumps(runs))

    def seen(self, number=0):
        path = self.agent / f"run-{number}.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def child(self, runs, *flags, task="go", **options):
        self.script(*runs)
        return self.subtx_json(*RUN, *flags, "--", task, **options)


class Work(VendorTest):
    def test_its_calls_are_a_childs_and_its_exit_is_the_reply(self):
        self.write(".env", "KEY=dummy-3b1f7c9e2a\n")
        first = [read("src/a.txt"), read(".env"), write("outside", "x")]
        result = self.child([[first, [edit("src/a.txt", "one", "two")], "Done."]], task="/go -x")
        self.assertEqual((result["outcome"], result["reply"]), ("committed", "Done."))
        self.assertEqual(result["provider_requests"], 3)
        self.assert_file("src/a.txt", "two\n")
        self.assert_absent("outside")

        seen = self.seen()
        self.assertEqual([refused for refused, _ in seen["answers"]], [False, True, True, False])
        self.assertNotIn("dummy-3b1f7c9e2a", json.dumps(seen))
        self.assertLessEqual({"read", "edit", "delete", "give_up"}, set(seen["tools"]))
        self.assertEqual(seen["input"], "Your task:\n\n/go -x")
        self.assertIn("You are a sub-agent", seen["system"])
        self.assertEqual(seen["files"], [])
        self.assertFalse(os.path.exists(os.path.dirname(seen["folder"])))
        self.assertEqual((seen["env"]["SUBTX_CHILD"], seen["env"]["HOME"]), ("1", str(self.home)))
