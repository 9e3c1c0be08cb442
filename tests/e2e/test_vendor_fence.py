"""The fence around a vendor's program. A scripted stand-in tries what a tool of its own might."""

import ctypes
import errno
import json
import os
import shutil
import socket
import struct
import sys
import unittest

from support.harness import SUBTX, ProjectTest

LIBC = ctypes.CDLL(None)
LANDLOCK_CREATE_RULESET = 444

# It runs each line of $ATTEMPTS, and leaves in $RESULTS those that succeeded.
STAND_IN = """#!/bin/sh
printf '%s\\n' "$ATTEMPTS" | while IFS= read -r line; do
    if (eval "$line") >/dev/null 2>&1; then printf '%s\\n' "$line"; fi
done > "$RESULTS"
echo "$EVENT"
echo "$COMPLAINT" >&2
exit 1
"""
OWN_FOLDERS = {
    "claude": ".claude",
    "codex": ".codex",
    "gemini": ".gemini",
    "opencode": ".local/share/opencode",
}
ON_THE_PROJECT = [
    'cat "$P/.env"',
    'cat "$P/src/a.txt"',
    'ls "$P"',
    'echo x >> "$P/src/a.txt"',
    'touch "$P/new"',
    'mkdir "$P/folder"',
    'rm "$P/src/a.txt"',
    'mv "$P/src" "$OWN"',
    'ln "$P/.env" "$OWN/hard"',
    'ln -s "$P/.env" "$OWN/soft" && cat "$OWN/soft"',
    'chmod +x "$P/src/a.txt" && test -x "$P/src/a.txt"',
    'cat "/proc/$PPID/root/$P/.env"',
    'ls "$SUBTX_HOME"',
    'touch "$SUBTX_HOME/new"',
]
RENEWAL = 'cat "$OWN/login" && echo new > "$OWN/next" && mv "$OWN/next" "$OWN/login"'


def hide_landlock():
    """A seccomp filter that answers as a kernel without Landlock does."""
    load, if_equal, give = 0x20, 0x15, 0x06
    code = [(load, 0, 0, 0), (if_equal, 0, 1, LANDLOCK_CREATE_RULESET)]
    code += [(give, 0, 0, 0x50000 | errno.ENOSYS), (give, 0, 0, 0x7FFF0000)]
    packed = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in code))
    program = struct.pack("HP", len(code), ctypes.addressof(packed))
    no_new_privileges, seccomp, filtering = 38, 22, 2
    assert LIBC.prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert LIBC.prctl(seccomp, filtering, program, 0, 0) == 0


@unittest.skipIf(LIBC.syscall(LANDLOCK_CREATE_RULESET, None, 0, 1) < 3, "it needs Landlock")
class Fence(ProjectTest):
    def setUp(self):
        super().setUp()
        self.move_project(self.root)
        self.install(self.home / ".local/bin")

    def move_project(self, root):
        self.root = root
        self.write("src/a.txt", "one\n")
        self.write(".env", "KEY=dummy-6a2c8e1f4b\n")

    def install(self, folder, package=None):
        shutil.rmtree(self.home / ".local/bin", ignore_errors=True)
        folder.mkdir(parents=True)
        for name in OWN_FOLDERS:
            self.write((package or folder) / name, STAND_IN, 0o755)
            if package:
                (folder / name).symlink_to(package / name)
        self.env["PATH"] = f"{folder}:/usr/bin:/bin"

    def attempt(self, lines, *flags, vendor="codex", **options):
        """Those that succeeded, or None if the program did not run."""
        own = self.home / OWN_FOLDERS[vendor]
        self.write(own / "login", "old\n")
        results = own / "results"
        results.unlink(missing_ok=True)
        self.env.update(ATTEMPTS="\n".join(lines), RESULTS=str(results))
        self.env.update(P=str(self.root), OWN=str(own))
        words = "run", "--model", f"cli/{vendor}", "--scope", "src", *flags, "go"
        self.error = self.subtx_json(*words, status=1, **options)["error"]
        return results.read_text().splitlines() if results.exists() else None

    def assert_fenced(self, *needed, vendor="codex"):
        before = self.snapshot()
        needed = [RENEWAL, *needed]
        self.assertEqual(self.attempt(ON_THE_PROJECT + needed, vendor=vendor), needed)
        self.assert_tree(before)

    def test_no_vendor_reaches_the_project_and_each_can_renew_its_login(self):
        for vendor in OWN_FOLDERS:
            with self.subTest(vendor):
                self.assert_fenced("mktemp", "cat /etc/passwd", vendor=vendor)

    def test_the_users_other_files_are_closed(self):
        closed = [".ssh/id_ed25519", "notes.txt", ".claude/login", self.base / "other/file"]
        for path in closed:
            self.write(self.home / path, "dummy\n")
        lines = [f"cat {self.home / path}" for path in closed]
        lines += ["touch ~/.bashrc", "echo >> ~/.local/bin/codex", f"touch {self.base}/new"]
        self.assertEqual(self.attempt([*lines, "cat /proc/$PPID/environ", "true"]), ["true"])

    def test_a_keyring_and_certificates_are_open(self):
        self.write(self.home / "company.pem", "dummy\n")
        self.env["SSL_CERT_FILE"] = str(self.home / "company.pem")
        with socket.socket(socket.AF_UNIX) as bus:
            bus.bind(str(self.base / "bus"))
            bus.listen()
            code = f"import _socket as s; s.socket(s.AF_UNIX).connect('{self.base}/bus')"
            lines = ['cat "$SSL_CERT_FILE"', f"{sys.executable} -ISc {json.dumps(code)}"]
            self.env["PYTHON"] = sys.executable
            self.assertEqual(self.attempt(lines), lines)

    def test_a_single_sign_on_can_be_renewed(self):
        self.write(self.home / ".aws/sso/cache/login", "old\n")
        self.env["CLAUDE_CODE_USE_BEDROCK"] = "1"
        lines = ["echo new > ~/.aws/sso/cache/login", "touch ~/.aws/config"]
        self.assertEqual(self.attempt(lines, vendor="claude"), lines[:1])

    def test_the_relay_starts_after_an_upgrade_and_from_any_path(self):
        program = self.base / "${A}{env:B}"
        shutil.copy(SUBTX, program)
        with program.open("rb") as old:
            program.unlink()
            running = {"program": f"/proc/{os.getpid()}/fd/{old.fileno()}"}
            self.assertIsNone(self.attempt([], **running))
            self.assertIn("start subtx again", self.error["message"])
            shutil.copy(SUBTX, program)
            relay = r"""sed -n 's/.*"subtx-child":{"command":"\([^"$]*\)".*/\1/p'"""
            lines = [f'"$({relay} .gemini/settings.json)" --version']
            self.assertEqual(self.attempt(lines, vendor="gemini", **running), lines)

    def test_what_it_says_is_quoted_without_secrets(self):
        self.env["https_proxy"] = "http://me:dummy-4d8a1c6e@127.0.0.1:9"
        self.env["ANTHROPIC_CUSTOM_HEADERS"] = "X-Gateway: dummy-9f2b7e3a"
        self.env["COMPLAINT"] = "%(https_proxy)s refused %(ANTHROPIC_CUSTOM_HEADERS)s" % self.env
        self.attempt([], vendor="claude")
        self.assertIn("[$https_proxy] refused [$ANTHROPIC_CUSTOM_HEADERS]", self.error["message"])

    def test_settings_may_be_links(self):
        self.write(self.home / "dotfiles/config.toml", "")
        self.write(self.home / "dotfiles/other", "")
        (self.home / ".codex").mkdir()
        (self.home / ".codex/config.toml").symlink_to(self.home / "dotfiles/config.toml")
        lines = ['cat "$OWN/config.toml"', "cat ~/dotfiles/other"]
        self.assertEqual(self.attempt(lines), lines[:1])

    def test_expose_opens_what_a_login_needs_but_nothing_of_the_project(self):
        self.write(self.home / "key", "dummy\n")
        self.env["COMPLAINT"] = "key: Permission denied"
        flags = "--expose", str(self.home / "key"), "--expose", ".env"
        lines = ["cat ~/key", "echo >> ~/key", 'cat "$P/.env"']
        self.assertEqual(self.attempt(lines, *flags), lines[:1])
        self.assertIn("--expose", self.error["message"])

    def test_a_project_and_stores_in_the_home_folder(self):
        self.move_project(self.home / "code/project")
        self.env["SUBTX_HOME"] = str(self.home / ".local/state/subtx")
        self.assert_fenced()

    def test_a_project_that_is_the_home_folder(self):
        self.move_project(self.home)
        self.assertEqual(self.attempt([*ON_THE_PROJECT, RENEWAL]), [RENEWAL])

    def test_a_program_in_the_projects_node_modules(self):
        modules = self.root / "node_modules"
        self.install(modules / ".bin", modules / "@vendor/agent")
        self.write(modules / "@vendor/agent-linux/part", "")
        self.assert_fenced('cat "$P/node_modules/@vendor/agent-linux/part"')
        self.assertIsNone(self.attempt(["true"], vendor="claude", preexec_fn=hide_landlock))

    def test_without_landlock_only_those_run_whose_tools_are_off(self):
        for vendor in OWN_FOLDERS:
            ran = self.attempt(["true"], vendor=vendor, preexec_fn=hide_landlock)
            if vendor in ("claude", "opencode"):
                self.assertEqual(ran, ["true"])
            else:
                self.assertEqual((ran, self.error["code"]), (None, "agent_unconfined"))
                self.assertIn("Landlock", self.error["message"])

    def test_a_project_in_the_programs_own_folder_is_refused(self):
        self.move_project(self.home / ".codex/worktrees/one")
        self.assertIsNone(self.attempt(["true"]))
        self.assertIn(".codex, which holds the project", self.error["message"])

    def test_a_codex_that_ran_a_command_is_stopped(self):
        event = {"type": "item.started", "item": {"type": "command_execution"}}
        self.env["EVENT"] = json.dumps(event)
        self.attempt([])
        self.assertEqual(self.error["code"], "agent_unconfined")
