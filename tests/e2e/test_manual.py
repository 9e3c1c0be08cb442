"""The commands of the README and the guide do what they show, and links lead somewhere."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

from support.calls import edit
from support.crashing import crash
from support.harness import REPOSITORY, SUBTX, ProjectTest
from support.sandbox import SandboxTest
from support.terminal import Terminal

README = REPOSITORY / "README.md"
GUIDE = REPOSITORY / "docs/guide.md"
PAGES = [README, *sorted((REPOSITORY / "docs").rglob("*.md"))]
GAP = "…"


def blocks(language, page=README):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def steady(text):
    """Without what differs from run to run: ids and times."""
    for pattern, name in ((r"\b[0-9a-f]{12}\b", "ID"), (r"\d{4}-\d\d-\d\d [\d:]{8}", "TIME"),
                          (r"[\d.]+ s\)", "SECONDS)")):
        text = re.sub(pattern, name, text)
    return text


def without_blank_lines(text):
    return re.sub(r"\n+", "\n", text)


class Transcripts(SandboxTest):
    def test_the_guides_review_replays_on_a_terminal(self):
        source = "int retries = 1;\n" + "\n" * 7 + "int timeout = 5;\n"
        self.write("src/net.c", source)
        calls = [edit("src/net.c", "1;", "3;"), edit("src/net.c", "5;", "500;")]
        self.write(self.base / "fix.json", json.dumps([{"calls": calls}, "Raised both limits."]))
        shown = ""
        for command, rest in re.findall(r"^\$ (.*)\n([^$]*)", blocks("console", GUIDE)[0], re.M):
            terminal = Terminal(self, *shlex.split(command)[1:], env={"NO_COLOR": "1"})
            shown += f"$ {command}\n"
            keys = re.findall(r"\?\] (.)$", rest, re.M)
            for key in ["\n", *keys] if keys else []:
                shown += terminal.expect("?] ")
                terminal.type(key)
            shown += terminal.finish()
        rest = without_blank_lines(steady(shown))
        for excerpt in steady(blocks("console", GUIDE)[0]).split(GAP + "\n"):
            self.assertIn(excerpt, rest)
            rest = rest.split(excerpt, 1)[1]
        self.assert_file("src/net.c", source.replace("1;", "3;"))


class Examples(SandboxTest):
    def test_the_readmes_transcript_replays(self):
        env = {"PATH": f"{Path(SUBTX).parent}:{self.env['PATH']}"}
        transcript = "".join(blocks("console"))
        commands = re.findall(r"^\$ (.*)", transcript, re.M)
        self.assertTrue(commands)
        shown = ""
        for command in commands:
            ran = self.subtx("-c", f"exec 2>&1; {command}", program="sh", env=env, status=None)
            shown += f"$ {command}\n{ran.stdout}"
        self.assertEqual(steady(shown), steady(transcript))


class Guide(SandboxTest):
    """Types the guide's commands, with a scripted stand-in for Claude Code."""

    def setUp(self):
        super().setUp()
        self.agent = self.home / ".claude"
        stand_in = (REPOSITORY / "tests/e2e/support/scripted_agent.py").read_text()
        self.write(self.agent / "claude", f"#!{sys.executable} -IS\n{stand_in}", 0o755)
        self.env["SCRIPTED_AGENT"] = str(self.agent)
        self.env["PATH"] = f"{self.agent}:{Path(SUBTX).parent}:/usr/bin:/bin"
        self.write("Makefile", "test:\n\tgrep bar src/a.c\n")
        self.write("src/a.c", "foo\n")
        self.rename = [edit("src/a.c", "foo", "bar")]

    def script(self, *runs):
        self.write(self.agent / "runs.json", json.dumps(runs))

    def type(self, command, status=0):
        """Runs the guide's line that starts with `command`."""
        lines = "".join(blocks("sh", GUIDE)).splitlines()
        line = next(line for line in lines if line.startswith(f"subtx {command}"))
        return self.subtx("-c", line, program="sh", status=status).stdout

    def test_set_up_delegate_and_undo(self):
        self.type("doctor")
        self.type("setup")
        self.assertIn("hook claude", self.read(self.agent / "settings.json").decode())
        self.script([self.rename, {"exit": 1, "errors": "cut short"}], ["Done."])
        self.type("run", status=1)
        self.assertIn("cut short", self.type("show"))
        self.assert_file("src/a.c", "foo\n")
        self.type("resume")
        self.assertIn("rename foo to bar", self.type("log"))
        for command, content in ("undo ", "foo\n"), ("redo", "bar\n"), ("undo --", "foo\n"):
            self.type(command)
            self.assert_file("src/a.c", content)

    def test_review(self):
        self.apply(self.rename, "--review")
        self.assertIn("+bar", self.type("diff"))
        self.type("exec")
        self.assert_file("src/a.c", "foo\n")
        self.type("accept")
        self.assert_file("src/a.c", "bar\n")

    def test_recover(self):
        crash(self, self.rename, "--scope", "src", "--live")
        self.assertIn("crashed", self.type("status", status=3))
        self.type("recover")
        self.assert_file("src/a.c", "foo\n")
        self.type("redo")
        self.assert_file("src/a.c", "bar\n")


class Commands(ProjectTest):
    def test_each_runs_here_or_in_ci_or_needs_an_agent(self):
        in_ci = (REPOSITORY / ".ci/run").read_text().splitlines()
        lines = [line.split("#")[0].strip() for line in "".join(blocks("sh")).splitlines()]
        self.assertTrue(lines)
        for line in lines:
            with self.subTest(line):
                if line.startswith("./dev"):
                    self.assertIn(line, in_ci)
                elif line.startswith("cmake --install"):
                    self.check_installs(line)
                else:
                    self.check_lacks_only_an_agent(line[line.rindex("subtx "):])

    def test_the_manual_gives_a_command_only_flags_that_it_has(self):
        manual = "".join(page.read_text() for page in PAGES if page.name != "changelog.md")
        used = {}
        for verb, rest in re.findall(r"(?:^|`|\$ )subtx ((?:schedule |task )?[a-z]+)( [^`#\n]*)",
                                     manual, re.M):
            flags = re.findall(r" (--[a-z][a-z-]*)", rest.split(" -- ")[0])
            if flags:
                used.setdefault(verb, set()).update(flags)
        self.assertIn("--scope", used["run"])
        for verb, flags in used.items():
            page = self.subtx(*verb.split(), "--help").stdout
            self.assertEqual(flags - set(re.findall(r"^  (--[a-z-]+)", page, re.M)), set(), verb)

    def check_installs(self, line):
        # From the package's own folder, so that the manifest of a real install is left alone.
        (self.root / "build").symlink_to(Path(SUBTX).parent / "engine/package")
        self.subtx("-c", line, program=shutil.which("sh"))
        installed = self.subtx("--version", program=self.home / ".local/bin/subtx")
        self.assertEqual(installed.stdout, self.subtx("--version").stdout)

    def check_lacks_only_an_agent(self, line):
        for tool in ["sh", "bwrap"]:  # and no agent of this machine's
            if not (self.home / tool).exists():
                (self.home / tool).symlink_to(shutil.which(tool))
        script = line.replace("subtx", '"$0"', 1)
        env = {"PATH": str(self.home)}
        ran = self.subtx("-c", script, SUBTX, program="sh", env=env, status=None)
        self.assertRegex(ran.stdout + ran.stderr, "claude.* PATH|PATH.* claude")


class Links(ProjectTest):
    def test_every_link_and_heading_exists(self):
        for page in PAGES:
            prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.M | re.S)
            for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
                with self.subTest(page=page.name, link=link):
                    path, _, anchor = link.partition("#")
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, self.anchors(target))

    def test_the_readme_lists_every_page(self):
        for page in (REPOSITORY / "docs").glob("*.md"):
            self.assertIn(f"(docs/{page.name}) |", README.read_text())

    @staticmethod
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
