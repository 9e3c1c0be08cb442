"""The demo that `./dev demo` runs."""

from support.harness import REPOSITORY, SUBTX, ProjectTest

DEMO = REPOSITORY / "docs" / "demo.sh"


class DemoTest(ProjectTest):
    def run_demo(self, program, status):
        return self.subtx(program, program=DEMO, env={"TMPDIR": str(self.root)}, status=status)

    def test_it_commits_recovers_and_leaves_nothing_behind(self):
        shown = self.run_demo(SUBTX, 0).stdout
        self.assertIn("scripted", shown)
        self.assertIn("kill -KILL", shown)
        self.assertIn("every name, byte and mode is as the first child committed it", shown)
        self.assert_tree({})
        self.assertFalse(self.store.exists())

    def test_it_fails_if_recovery_does_nothing(self):
        once = self.base / "once"
        script = f"""#!/bin/sh
            case "$*" in *" recover") mkdir {once} 2>/dev/null || exit 0 ;; esac
            exec "{SUBTX}" "$@"
        """
        idle = self.write(self.base / "idle-second-recovery", script, 0o755)
        self.assertIn("the project's bytes are not those of", self.run_demo(idle, 1).stdout)
