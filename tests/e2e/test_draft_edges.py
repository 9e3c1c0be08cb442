"""What a draft keeps and hides when others get in its way. The models are scripted."""

import json
import signal

from support.calls import move, write
from support.model_server import ModelServer
from support.sandbox import SandboxTest


class DraftEdges(SandboxTest):
    def test_a_nested_childs_work_is_kept_when_the_whole_run_is_stopped(self):
        delegate = {"tool": "delegate", "instruction": "help", "scope": {"all": ["inner"]}}
        turns = [{"calls": [write("outer"), delegate]}, {"calls": [write("inner")]}, {"hang": True}]
        server = ModelServer(self, turns)
        process = self.start("run", "--json", *server.flags(), "--scope", ".", "work")
        server.wait_until_hanging()
        process.send_signal(signal.SIGINT)
        self.assertEqual(json.loads(self.finish(process, 1).stdout)["reason"], "cancelled")
        self.assert_tree({})
        self.subtx("redo")
        self.assertEqual(sorted(self.snapshot()), ["inner", "outer"])

    def test_a_hidden_file_that_appears_in_a_moved_folder_is_hidden_from_commands(self):
        self.write("d/plain", "plain\n")

        def look(request):
            self.write("d/private", "dummy-private\n")
            return {"calls": [{"tool": "command", "command": "cat e/*"}]}

        def leave(request):
            self.told = request.tool_results()[-1]
            return {"calls": [{"tool": "give_up", "reason": "seen enough"}]}

        server = ModelServer(self, [{"calls": [move("d", "e")]}, look, leave])
        flags = ["--scope", ".", "--hide", "d/private", "--commands"]
        self.subtx("run", *server.flags(), *flags, "work", status=1)
        self.assertIn("plain", self.told)
        self.assertNotIn("dummy-private", self.told)

    def test_search_follows_the_drafts_ignore_rules(self):
        self.write(".gitignore", "old\n")
        self.write("old", "needle\n")
        self.write("new", "needle\n")
        calls = [write(".gitignore", "new\n"), {"tool": "search", "pattern": "needle"}]
        found = self.apply(calls, "--dry-run")["results"][1]
        self.assertEqual(("old:" in found, "new:" in found), (True, False))
