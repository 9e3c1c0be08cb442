"""`recover --keep` of a crashed draft."""

from support.crashing import crash
from support.sandbox import Gate, SandboxTest


class KeepDraft(SandboxTest):
    def crash(self, *flags):
        calls = [{"tool": "write", "path": "new", "content": "drafted\n"}]
        crash(self, calls, "--scope", ".", "--invocation", "dead", *flags)
        self.assert_absent("new")

    def test_it_lands_without_verify_commands(self):
        self.crash()
        self.assertEqual(self.subtx_json("recover", "--keep", "dead")["kept"], ["new"])
        self.assert_file("new", "drafted\n")

    def test_it_lands_after_its_verify_commands_in_a_project_that_was_renamed(self):
        self.crash("--verify", "cat new")
        self.root = self.root.rename(self.root.with_name("renamed"))
        recovery = self.subtx_json("recover", "--keep", "dead")
        self.assertEqual((recovery["kept"], recovery["left_alone"]), (["new"], []))
        self.assertEqual(recovery["finished"][0]["outcome"], "committed")
        self.assertEqual(self.subtx_json("log")[0]["verify"]["output"], "drafted\n")
        self.assert_file("new", "drafted\n")

    def test_a_failing_verify_lands_nothing_and_loses_nothing(self):
        self.crash("--verify", "echo broken; false")
        shown = self.subtx("recover", "--keep", "dead", status=1).stdout
        self.assertIn("broken", shown)
        self.assert_absent("new")
        self.assertEqual(self.subtx_json("log")[0]["reason"], "verify_failed")
        self.subtx("redo", "dead")
        self.assert_file("new", "drafted\n")

    def test_verify_keeps_the_fence_of_a_models_work(self):
        self.write(".env", "TOKEN=dummy-secret-value\n")
        self.crash("--verify", "! grep -q dummy .env")
        self.subtx("recover", "--keep", "dead")
        self.assert_file("new", "drafted\n")

    def test_live_work_is_not_kept_without_its_killed_commands_changes(self):
        gate = Gate(self)
        flags = ["--live", "--scope", ".", "--invocation", "dead", *gate.flags]
        process = self.start_exec(f"echo half >new; {gate.script}", *flags)
        gate.wait()
        process.kill()
        process.wait()
        error = self.subtx_json("recover", "--keep", "dead", status=2)["error"]
        self.assertEqual(error["code"], "partly_rolled_back")
        self.subtx("redo", "dead")
        self.assert_file("new", "half\n")
