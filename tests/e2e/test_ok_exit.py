"""`exec --ok-exit`."""

from support.sandbox import SandboxTest


class OkExit(SandboxTest):
    def test_only_the_named_statuses_commit_too(self):
        for code, status in [(0, 0), (1, 0), (2, 1), (3, 0)]:
            flags = ["--scope", ".", "--ok-exit", "1,3"]
            result = self.exec(f"touch made{code}; exit {code}", *flags, status=status)
            self.assertEqual(result["exit_code"], code)
        self.assertEqual(sorted(self.snapshot()), ["made0", "made1", "made3"])

    def test_it_does_not_excuse_verify(self):
        flags = ["--scope", ".", "--ok-exit", "1", "--verify", "false"]
        self.assertEqual(self.exec("touch a", *flags, status=1)["reason"], "verify_failed")

    def test_a_malformed_list_is_refused_before_the_command_runs(self):
        for text in ["", "one", "1,", "256", "-1", "1;2"]:
            error = self.exec("touch a", "--scope", ".", f"--ok-exit={text}", status=2)["error"]
            self.assertIn("--ok-exit", error["message"])
        self.assert_tree({})
