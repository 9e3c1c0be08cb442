"""The pager of log, diff and show, on a real pseudo-terminal."""

import os
import signal

from support.calls import write
from support.harness import SUBTX, ProjectTest, wait_until
from support.terminal import Terminal

MARKING = "sed 's/^/paged:/'"
# More than a pipe holds.
LONG = "".join(f"line {number}\n" for number in range(30_000))


class PagerTest(ProjectTest):
    def setUp(self):
        super().setUp()
        self.apply([write("long", LONG)], "--invocation", "long")
        self.apply([write("short", "words\n")], "--invocation", "short")

    def paged(self, pager, *arguments, **env):
        return Terminal(self, *arguments, env={"SUBTX_PAGER": pager, **env})

    def without_variables(self, *arguments, **env):
        return Terminal(self, "-u", "PAGER", SUBTX, *arguments, program="/usr/bin/env", env=env)

    def test_each_command_pages_and_keeps_its_colours(self):
        for command in "log", "diff":
            plain = self.paged("", command).finish()
            self.assertIn("\033[1m", plain)
            marked = "".join(f"paged:{line}" for line in plain.splitlines(keepends=True))
            self.assertEqual(self.paged(MARKING, command).finish(), marked)

    def test_which_pager_is_chosen(self):
        self.assertIn("paged:", Terminal(self, "log", env={"PAGER": MARKING}).finish())
        for none in "", "cat":
            self.assertNotIn("paged:", self.paged(none, "log", PAGER=MARKING).finish())
        for words in ["--no-pager", "log"], ["log", "--no-pager"], ["log", "--json"], ["status"]:
            self.assertNotIn("paged:", self.paged(MARKING, *words).finish())
        self.assertNotIn("paged:", self.subtx("log", env={"SUBTX_PAGER": MARKING}).stdout)

    def test_less_gets_gits_options_unless_it_has_some(self):
        self.assertEqual(self.paged('echo "[$LESS]"', "log").finish(), "[FRX]\n")
        self.assertEqual(self.paged('echo "[$LESS]"', "log", LESS="").finish(), "[]\n")

    def test_less_is_the_default_and_survives_ctrl_c(self):
        self.assertIn("+words", self.without_variables("diff").finish())
        terminal = self.without_variables("diff", "long", LESS="RX -Psprompt")
        terminal.expect("prompt")
        terminal.type("\x03")
        terminal.type("    ")  # The signal may cost less a key or a page.
        terminal.expect("+line 5")
        self.assertIsNone(terminal.process.poll())
        terminal.type("q")
        terminal.finish(-signal.SIGINT)

    def test_the_output_appears_if_the_pager_is_missing(self):
        self.assertIn("+words", self.paged("no-such-pager -R", "diff").finish())
        shown = Terminal(self, "-u", "PAGER", "PATH=/none", SUBTX, "diff", program="env").finish()
        self.assertEqual(shown, self.paged("", "diff").finish())

    def test_one_that_quits_early_is_no_error(self):
        self.assertEqual(self.paged("exit 3", "diff", "long").finish(), "")

    def test_a_refusal_starts_no_pager(self):
        shown = self.paged("echo started", "diff", "unknown").finish(2)
        self.assertIn("no transaction", shown)
        self.assertNotIn("started", shown)

    def test_a_waiting_pager_has_no_descriptor_and_holds_nobody_up(self):
        terminal = self.paged("exec sh -c 'head -n1; echo \"pid $$.\"; exec sleep 600'",
                              "diff", "long")
        terminal.expect("pid ")
        pager = int(terminal.expect(".")[:-1])
        wait_until(lambda: sorted(os.listdir(f"/proc/{pager}/fd")) == ["0", "1", "2"])

        # An open read would keep every page that these writes free.
        (data,) = self.store.glob("project-*/data.mdb")
        sizes = []
        for number in range(12):
            self.apply([write("short", f"{number}")])
            sizes.append(data.stat().st_size)
        self.assertLess(sizes[-1] - sizes[3], 200_000)
        self.subtx("gc", "--everything")
        terminal.type("\x03")
        terminal.finish(-signal.SIGINT)
