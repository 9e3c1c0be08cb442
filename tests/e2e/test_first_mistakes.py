"""The mistakes that a new user makes first: each message gives the cause and the cure."""

import socket

from support.calls import delete, run_child, write
from support.harness import PATIENCE_S, ProjectTest
from support.model_server import ModelServer
from support.sandbox import SandboxTest


class Child(ProjectTest):
    def notes(self, *flags, calls=()):
        server = ModelServer(self, [{"calls": list(calls)}, "Done."] if calls else ["Done."])
        return "\n".join(self.subtx_json("run", *server.flags(), *flags, "go")["notes"])

    def test_an_agents_file_that_is_left_out_is_told(self):
        self.assertEqual(self.notes("--hide", "*.md"), "")
        agents = self.root / "AGENTS.md"
        outside = self.write(self.base / "rules.md", "rules\n")
        for make, cause in [
            (lambda: agents.symlink_to(outside), "left out.*link out of the project.*--system"),
            (lambda: agents.symlink_to("gone"), "left out.*leads nowhere"),
            (lambda: agents.write_text("x" * 40000), "only the first 32 KiB"),
            (lambda: agents.write_text("rules", "utf-16-le"), "save it as UTF-8"),
        ]:
            make()
            self.assertRegex(self.notes(), cause)
            agents.unlink()
        agents.write_text("rules\n")
        self.assertEqual(self.notes(), "")
        self.assertRegex(self.notes("--hide", "AGENTS.md"), "left out.*hidden")
        agents.rename(self.root / "agents.md")
        self.assertIn("name it AGENTS.md", self.notes())

    def test_a_scope_that_names_nothing_is_told_before_any_request(self):
        self.write("src/a.c", "")
        server = ModelServer(self, [lambda _: seen.append(process.stderr.readline()) or "Done."])
        seen = []
        process = self.start("run", *server.flags(), "--scope", "scr", "go")
        process.wait(PATIENCE_S)
        self.assertRegex(seen[0].decode(), "`scr` .* names nothing.* mean `src`")
        self.finish(process)

    def test_the_nearest_name_is_given(self):
        self.write("src/parser/a.c", "")
        self.write("private/a", "")
        for flag, typed, meant in [
            ("--write", "SRC/parsre", "src/parser"),
            ("--scope", "scr/**/*.c", "src/**/*.c"),
            ("--scope", "*.c", "**/*.c"),
            ("--scope", "scr/new.c", "src/new.c"),
            ("--scope", "{src,privte}", "private"),
            ("--protect", "scr", "src"),
            ("--hide", "privte", "private"),
        ]:
            self.assertIn(f"did you mean `{meant}`?", self.notes(flag, typed))
        self.assertNotIn("private", self.notes("--scope", "privte", "--hide", "private"))
        self.assertEqual(self.notes("--scope", "src/*/*.c", "--protect", "vendor"), "")
        self.assertEqual(self.notes("--write", "src/b.c", calls=[write("src/b.c")]), "")

    def test_what_waiting_work_deleted_is_not_missed_when_it_goes_on(self):
        self.write("old", "")
        waiting = self.apply([delete("old")], "--scope", "old", "--review")
        server = ModelServer(self, ["Done."])
        self.assertEqual(self.subtx_json("resume", waiting["id"], *server.flags())["notes"], [])
        self.assertEqual(self.subtx_json("accept")["notes"], [])

    def test_a_child_with_no_scope_that_tries_to_write(self):
        self.assertRegex(self.notes(calls=[write("a")]), "no scope was given.*--scope")
        self.write("src/a", "")
        self.assertEqual(run_child(self, [write("a")], "--scope", "src")[0]["notes"], [])


class Commands(SandboxTest):
    def notes(self, *words, **options):
        return "\n".join(self.subtx_json("exec", "--", *words, status=1, **options)["notes"])

    def test_a_command_without_the_dashes(self):
        refused = self.subtx("exec", "--scope", ".", "sed", "-i", "s/a/b/", "a", status=2)
        self.assertIn("put `--` before the command: subtx exec [FLAGS] -- sed", refused.stderr)
        ours = self.subtx("exec", "echo", "-C", ".", "a")
        self.assertRegex(ours.stderr, "`-C` is taken as subtx's own flag.*`--`")
        self.assertEqual(ours.stdout, "a\n")

    def test_shell_text_without_a_shell(self):
        for words in [["a && b"], ["A=1", "true"], ["cd", "."], ["ls", "*.c"], ["ls", "|", "wc"]]:
            self.assertIn("sh -c", self.notes(*words), words)
        self.assertEqual(self.notes("no-such-program"), "")
        self.assertEqual(self.notes("sh", "-c", "ls *.c"), "")

    def test_a_command_with_no_scope_that_writes(self):
        self.assertIn("--scope", self.notes("touch", "a"))

    def test_a_program_that_the_fence_hides(self):
        program = self.write(self.home / ".ssh/bin/greet", "#!/bin/sh\necho hello\n", 0o755)
        env = {"PATH": f"{program.parent}:{self.env['PATH']}"}
        for words in [["greet"], ["env", "greet"], ["sh", "-c", "greet"], [program]]:
            self.assertIn(f"--expose {program} ", self.notes(*words, env=env), words)
        result = self.subtx_json("exec", "--expose", program, "--", "greet", env=env)
        self.assertEqual(result["output"], "hello\n")

    def test_no_network(self):
        self.need("curl")
        with socket.create_server(("127.0.0.1", 0)) as server:
            url = f"http://127.0.0.1:{server.getsockname()[1]}"
            self.assertIn("--net", self.notes("curl", "-s", url))
        for said in [
            "npm error code EAI_AGAIN",
            "Could not find a version that satisfies the requirement a (from versions: none)",
            "[6] Could not resolve hostname",
        ]:
            self.assertIn("--net", self.notes("sh", "-c", f"echo '{said}'; false"))

    def test_git_commit(self):
        self.git("init", "-q")
        self.assertRegex(self.notes("git", "commit", "-am", "a"), "refs.* read-only")
