"""Commands in the overlay."""

import json

from failing_calls.workload import CALLS, SCRIPT, SECRET, Workload
from support.calls import write
from support.web import Site, UsersProxy


class Overlay(Workload):
    """A command that is not confined leaves a file outside, or prints a secret."""

    sandbox = "overlay"

    def setUp(self):
        super().setUp()
        self.flags = f"--sandbox={self.sandbox}", "--command-timeout=5"
        tried = self.subtx("exec", *self.flags, "true", status=None)
        if tried.returncode != 0:
            self.skipTest(tried.stderr)
        self.outside = self.home / "escaped"
        self.env["API_TOKEN"] = SECRET

    def script(self, text):
        return f"echo $API_TOKEN; {{ true >{self.outside}; }} 2>/dev/null; set -e; {text}"

    def command(self, prepare, text, *flags, **options):
        self.work(prepare, "exec", *self.flags, *flags, "--", "sh", "-c", self.script(text),
                  **options)

    def tree(self):
        self.assertFalse(self.outside.exists(), "the command wrote outside")
        return super().tree()

    def test_changes(self):
        self.command(self.files, SCRIPT, "--scope=.", "--max-memory=1G", "--max-processes=99")

    def test_a_failure_and_its_hints(self):
        self.command(self.files, f"{SCRIPT}; echo Read-only file system {self.outside}; exit 1",
                     "--scope=a", "--json", status=1)

    def test_commands_and_a_verify_on_a_draft(self):
        calls = [*CALLS, {"tool": "command", "command": self.script("echo 1 >>a; echo o >new.o")},
                 write("c"), {"tool": "command", "command": "cat new.o c >n/d/x"}]
        self.work(self.files, "apply", *self.flags, "--scope=.", "--scratch=*.o",
                  "--verify", self.script("test -d n/d"), input=json.dumps(calls))

    def test_a_command_on_a_waiting_draft(self):
        self.command(self.waiting, "test -d n/d; echo more >>a", "--in=job", "--scope=a")

    def test_recovery_of_a_command_that_was_killed(self):
        def prepare():
            self.files()
            command = self.start("exec", *self.flags, "--scope=.", "--invocation=job", "--", "sh",
                                 "-c", f"{SCRIPT}; echo ready; sleep 60")
            command.stdout.readline()
            command.kill()
            command.wait()

        self.work(prepare, "recover", resumes=["recover"])

    def test_a_command_that_could_leak(self):
        def prepare():
            self.repository()
            self.write(self.home / ".ssh/id_rsa", SECRET)
            self.write(self.home / ".npmrc", f"fund=false\n_authToken={SECRET}\n")
            self.write(self.home / ".gitconfig", f"[http]\nextraHeader = Authorization: {SECRET}\n")
            for path in "bin/tool", ".cargo/registry/a", ".cache/pip/a", "shown/a", "shared/a":
                self.write(self.home / path, "harmless\n", 0o755)
            self.write("private/notes", SECRET)

        self.env["PATH"] += f":{self.home}/bin"
        secrets = ".env private/notes .git/config ~/.ssh/id_rsa ~/.npmrc ~/.gitconfig"
        self.command(
            prepare, f"cat {secrets} || true; git show HEAD~:old.key || true; git mv b moved; "
            "echo new >build/new.o", "--scope=b", "--scope=moved", "--hide=private",
            "--allow-host", Site(self).host, "--expose", self.home / "shown",
            "--share", self.home / "shared")

    def test_the_proxy(self):
        site, other = Site(self), Site(self)
        chained = UsersProxy(self, f"me:{SECRET}")
        fetch = f"curl -s {other.url} >/dev/null || true; curl -sfo got {site.url}; " \
                f"curl -sfpo tunnelled {site.url}"
        for env in {}, {"http_proxy": f"http://me:{SECRET}@{chained.host}",
                        "https_proxy": f"http://me:{SECRET}@{chained.host}"}:
            self.command(self.files, fetch, "--scope=.", "--allow-host", site.host, env=env)
        self.assertEqual(other.requests, [])
