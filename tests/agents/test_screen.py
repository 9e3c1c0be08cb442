"""Claude Code's own screen, where Esc ends a command and no hook says so."""

import os
import select

from support import agents
from support.harness import PATIENCE_S, wait_until


class Claude(agents.ClaudeTest):
    def tmux(self, *arguments, **options):
        return self.subtx("-S", self.base / "tmux", *arguments, program="tmux", **options).stdout

    def expect(self, text):
        try:
            wait_until(lambda: text in self.tmux("capture-pane", "-p"), text)
        except AssertionError as failure:
            self.fail(f"{failure}\n{self.tmux('capture-pane', '-p')}")

    def close_screen(self):
        """The agent writes in the home folder until it has gone."""
        agent = os.pidfd_open(int(self.tmux("display-message", "-p", "#{pane_pid}")))
        self.addCleanup(os.close, agent)
        self.tmux("kill-server")
        self.assertTrue(select.select([agent], [], [], PATIENCE_S)[0], "the agent did not end")

    def say(self, prompt, *turns):
        self.model.turns += turns
        self.tmux("send-keys", "-l", prompt)
        self.expect(prompt)
        self.tmux("send-keys", "Enter")

    def test_what_a_command_did_before_esc_is_undone_while_the_session_goes_on(self):
        self.git("init", "-q")
        notes = self.write("notes.txt", "never committed\n")
        self.subtx("setup")
        self.tmux("new-session", "-d", "claude --permission-mode acceptEdits --allowedTools=Bash")
        self.addCleanup(self.close_screen)
        self.expect("accept edits")

        self.say("tidy up", self.shell("rm notes.txt; tail -f /dev/null"))
        wait_until(lambda: not notes.exists(), "the deletion")
        self.tmux("send-keys", "Escape")
        self.expect("Interrupted")
        self.subtx("undo", "--inferred", "take")
        self.assert_file("notes.txt", "never committed\n")

        self.say("go on", "All is well.")
        self.expect("All is well.")
        self.assertRegex(self.model.requests[-1].text, r"subtx undo.*taken back.*\n- notes.txt")
        self.assertEqual(len(self.subtx_json("log")), 2)
