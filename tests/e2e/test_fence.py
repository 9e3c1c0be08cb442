"""What a command cannot reach. Every file, socket and server here is the test's own."""

import fcntl
import json
import os
import pty
import select
import shutil
import signal
import socket
import termios
import tty

from support.container import MIRROR, TMP, overlay_only
from support.harness import PATIENCE_S
from support.sandbox import SandboxTest, as_ordinary_user


class Files(SandboxTest):
    def test_nothing_outside_the_project_is_written(self):
        outside = self.write(self.base / "outside" / "file", "kept\n")
        (self.root / "link").symlink_to(outside)
        script = f"cat {outside}; ! (echo x >{outside}) && ! (echo x >link)"
        script += " && ! mkdir /usr/subtx-test" if MIRROR else " && test ! -w /usr"
        self.assertIn("kept", self.exec(script, "--scope", ".", "--expose", outside)["output"])
        self.assertEqual(outside.read_text(), "kept\n")

    def test_a_file_given_as_input_cannot_be_reopened_for_writing(self):
        with open(self.write(self.base / "input", "kept\n")) as given:
            self.exec("echo x >/dev/stdin", stdin=given)
        self.assert_file(self.base / "input", "kept\n")

    def test_git_is_readable_and_read_only(self):
        self.write(".git/config", "kept\n")
        self.exec("grep kept .git/config && ! (echo x >.git/config)", "--scope", ".")
        for script in ["mv .git x", "rm -r .git"]:
            self.exec(script, "--scope", ".", status=1)
        self.assert_file(".git/config", "kept\n")

    def test_writes_in_caches_and_in_tmp_succeed_and_are_thrown_away(self):
        self.write(self.home / "notes", "kept\n")
        name = f"{self.base}-private"
        script = f"grep kept ~/notes && mkdir -p ~/.cache/a ~/.npm/a && touch {TMP}/a"
        self.exec(f"test ! -e {TMP}/a && {script}; touch {name}", status=int(MIRROR))
        self.exec(f"test ! -e {TMP}/a && {script}")
        self.assertEqual(os.listdir(self.home), ["notes"])
        self.assert_file(self.home / "notes", "kept\n")
        self.assertFalse(os.path.exists(name))

    def test_the_store_is_out_of_sight_even_at_home_or_in_an_exposed_folder(self):
        script = f"test -z \"$(find {self.base} -name '*.mdb')\""
        self.exec(script, env={"SUBTX_HOME": str(self.home / "stores")})
        self.exec(script.replace(str(self.base), str(self.store)), "--expose", self.base)
        inside = next(self.store.glob("*/data.mdb"))
        self.assertEqual(self.exec(":", "--expose", inside, status=1)["exit_code"], None)

    def test_the_command_inherits_only_its_three_streams(self):
        self.assertEqual(self.exec("ls /proc/$$/fd; :")["output"].split(), ["0", "1", "2"])

    def test_other_processes_are_out_of_sight(self):
        self.start("60001", program="sleep")
        script = "! grep -a '6000[1]' /proc/[0-9]*/cmdline"
        self.exec(script)
        self.subtx("-c", "grep -qsa '6000[1]' /proc/[0-9]*/cmdline", program="sh")

    def test_credential_files_are_masked_until_exposed(self):
        names = [".ssh/id", ".netrc", ".aws/credentials", ".config/subtx/token", ".claude.json"]
        for name in names:
            self.write(self.home / name, f"made-up {name}\n")
        script = "grep -Rsh made-up ~; :"
        self.assertEqual(self.exec(script)["output"], "")
        flags = ["--expose", self.home / ".ssh/id", "--expose", self.home / ".aws"]
        result = self.exec(script, *flags)
        self.assertEqual(
            sorted(result["output"].splitlines()), ["made-up .aws/credentials", "made-up .ssh/id"]
        )
        self.assertEqual(self.exec(script, "--expose", self.base)["output"], "")
        self.subtx("exec", "--expose", "missing", "--", "true", status=2)

    def test_hidden_paths_cannot_be_read_guessed_or_removed(self):
        for name in ["secrets/a", "src/deep/b.pem", "src/c"]:
            self.write(name, "text\n")
        before = self.snapshot()
        flags = ["--scope", ".", "--hide", "secrets", "--hide", "**/*.pem"]
        self.assertEqual(self.exec("grep -rl text .", *flags)["output"], "./src/c\n")
        for script in ["echo text >src/deep/b.pem", "rm -r src", "mv src lib"]:
            self.assertEqual(self.exec(script, *flags, status=1)["error"]["code"], "hidden")
        self.assert_tree(before)

    def test_secrets_are_withheld_until_named_and_never_stored(self):
        secrets = {
            "OPENAI_API_KEY": "made-up-1",
            "ANTHROPIC_API_KEY": "made-up-2",
            "SUBTX_TOKEN": "made-up-3",
            "GITHUB_TOKEN": "made-up-4",
            "DATABASE_URL": "postgres://me:made-up-5@localhost/db",
            "INNOCENT": "has made-up-1 in it",
        }
        env = {**secrets, "CFLAGS": "-O1", "GIT_AUTHOR_NAME": "test"}
        output = self.exec("cat /proc/[0-9]*/environ | tr '\\0' '\\n'", env=env)["output"]
        self.assertNotIn("made-up", output)
        self.assertIn("CFLAGS=-O1", output)
        self.assertIn("GIT_AUTHOR_NAME=test", output)
        ended = self.subtx("exec", "--env", "GITHUB_TOKEN", "--", "env", env=env)
        self.assertIn("GITHUB_TOKEN=made-up-4", ended.stdout)
        self.assertNotIn(b"made-up", next(self.store.glob("*/data.mdb")).read_bytes())


class Sockets(SandboxTest):
    def connects(self, family, address, *flags):
        code = f"import socket; socket.socket({int(family)}).connect({address!r})"
        result = self.subtx_json("exec", *flags, "--", "python3", "-c", code, status=None)
        self.assertRegex(result["output"], "^$|ConnectionRefusedError|FileNotFoundError")
        return result["exit_code"] == 0

    def listen(self, family, address):
        self.need("python3")
        server = socket.socket(family)
        self.addCleanup(server.close)
        server.bind(address)
        server.listen()
        return server.getsockname()

    def test_there_is_no_network_without_the_flag_and_names_resolve_with_it(self):
        address = self.listen(socket.AF_INET, ("127.0.0.1", 0))
        self.assertFalse(self.connects(socket.AF_INET, address))
        self.assertTrue(self.connects(socket.AF_INET, ("localhost", address[1]), "--net"))
        if os.path.exists("/etc/resolv.conf"):
            self.exec("test -e /etc/resolv.conf", "--net")

    def test_a_socket_in_tmp_is_out_of_reach_until_exposed(self):
        if self.base.parts[1] != "tmp":
            self.skipTest("the test's folder is not under /tmp")
        path = self.listen(socket.AF_UNIX, str(self.base / "socket"))
        self.assertFalse(self.connects(socket.AF_UNIX, path, "--net"))
        self.assertTrue(self.connects(socket.AF_UNIX, path, "--expose", path))

    def test_run_is_private(self):
        self.assertEqual(self.exec("ls -A /run 2>&- | grep -vx current-system; :")["output"], "")


class Lifetime(SandboxTest):
    # Each descendant holds the read end of the test's pipe, which shows when the last has gone.
    SCRIPT = "touch a; exec 3<&0; (trap '' TERM HUP; setsid sleep 600 <&3 &); echo ready"

    def start_with_descendant(self, rest, *flags):
        read_fd, self.write_fd = os.pipe()
        self.addCleanup(os.close, self.write_fd)
        process = self.start_exec(f"{self.SCRIPT}; {rest}", "--scope", ".", *flags, stdin=read_fd)
        os.close(read_fd)
        return process

    def assert_descendants_gone(self, patience_s=0):
        watcher = select.poll()
        watcher.register(self.write_fd, 0)
        self.assertTrue(watcher.poll(patience_s * 1000), "a process outlived the command")

    def test_descendants_end_with_the_command(self):
        self.finish(self.start_with_descendant(":"))
        self.assert_descendants_gone()

    def test_either_time_limit_kills_all_and_keeps_nothing(self):
        for flag in ["--command-timeout", "--timeout"]:
            process = self.start_with_descendant("sleep 600", flag, "1")
            self.assertEqual(json.loads(self.finish(process, 1).stdout)["reason"], "timeout")
            self.assert_descendants_gone()
            self.assert_tree({})

    def test_a_signal_cancels(self):
        process = self.start_with_descendant("sleep 600")
        self.assertEqual(process.stderr.readline(), b"ready\n")
        process.send_signal(signal.SIGTERM)
        self.assertEqual(json.loads(self.finish(process, 1).stdout)["reason"], "cancelled")
        self.assert_descendants_gone()

    def test_all_dies_with_subtx_and_recovery_removes_the_layers(self):
        process = self.start_with_descendant("sleep 600")
        self.assertEqual(process.stderr.readline(), b"ready\n")
        process.kill()
        process.wait()
        self.assert_descendants_gone(PATIENCE_S)
        self.assertTrue(list(self.store.glob("*/work/*/*")))
        self.subtx("recover")
        self.assertEqual(list(self.store.glob("*/work/*")), [])
        self.assert_tree({})


class Terminal(SandboxTest):
    def start_on_terminal(self, *command, flags=("--scope", ".")):
        self.outer, self.inner = pty.openpty()
        self.addCleanup(os.close, self.outer)
        self.addCleanup(os.close, self.inner)
        self.settings = termios.tcgetattr(self.inner)
        return self.start(
            *("exec", *flags, "--", *command),
            **dict.fromkeys(["stdin", "stdout", "stderr"], self.inner),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def expect(self, text):
        shown = b""
        while text not in shown:
            self.assertTrue(select.select([self.outer], [], [], PATIENCE_S)[0], shown)
            shown += os.read(self.outer, 4096)
        return shown

    def test_a_command_has_a_terminal_and_the_callers_is_restored(self):
        script = "test -t 0 -a -t 1 && echo name?; read name </dev/tty; echo $name >a"
        process = self.start_on_terminal("sh", "-c", script)
        self.expect(b"name?\r\n")
        os.write(self.outer, b"typed\r")
        self.finish(process)
        self.assert_file("a", "typed\n")
        self.assertEqual(termios.tcgetattr(self.inner), self.settings)

    def test_the_interrupt_key_cancels(self):
        process = self.start_on_terminal("sh", "-c", "trap '' INT; echo ready; sleep 600")
        self.expect(b"ready")
        os.write(self.outer, b"\x03")
        self.expect(b"(cancelled)")
        self.finish(process, 1)

    def start_shell(self, *flags):
        self.need("bash")
        process = self.start_on_terminal("env", "PS1=ready>", "bash", "--norc", flags=flags)
        self.expect(b"ready>")
        return process

    def enter(self, keys, answer=b"ready>"):
        os.write(self.outer, keys)
        return self.expect(answer)

    def test_in_a_shell_the_keys_interrupt_and_stop_only_its_job(self):
        process = self.start_shell("--scope", ".")
        job = f"echo $((6 * 7)) >{TMP}/number; tail -f {TMP}/number\r".encode()
        self.enter(b"touch a; " + job, b"42")
        self.enter(b"\x03")
        self.enter(job, b"42")
        self.assertIn(b"Stopped", self.enter(b"\x1a"))
        self.enter(b"exec true\r", b"committed")
        self.finish(process)
        self.assert_file("a", "")

    def test_the_system_shell_can_hand_the_terminal_back_as_it_ends(self):
        process = self.start_on_terminal("env", "PS1=ready>", "sh")
        self.expect(b"ready>")
        os.write(self.outer, b"touch a; exit\r")
        self.finish(process)
        self.assert_file("a", "")

    def test_what_a_person_typed_can_be_redone_however_it_ends(self):
        for name in ["status", "scope", "conflict", "hangup"]:
            with self.subTest(name):
                self.write("src/shared", "old\n")
                process = self.start_shell("--scope", "src")
                work = f"touch src/{name}; echo mine >src/shared; echo $((6 * 7))\r"
                self.enter(work.encode(), b"42")
                if name == "conflict":
                    self.write("src/shared", "theirs\n")
                before = self.snapshot()
                if name == "hangup":
                    process.send_signal(signal.SIGHUP)
                else:
                    ending = {"status": b"exit 3", "scope": b"touch z; exit"}.get(name, b"exit")
                    os.write(self.outer, ending + b"\r")
                shown = self.expect(b"subtx redo")
                self.finish(process, 1)
                self.assert_tree(before)
                self.assertEqual(b"redo will lack it" in shown, name == "scope")
                if name == "conflict":
                    self.assertIn("+mine", self.subtx("diff").stdout)
                    self.assertNotEqual(self.subtx("redo", status=None).returncode, 0)
                    self.assert_tree(before)
                    self.write("src/shared", "old\n")
                self.subtx("redo")
                self.assert_file(f"src/{name}", "")
                self.assert_file("src/shared", "mine\n")
                self.assert_absent("z")

    def test_keys_meant_for_a_pager_are_left_to_it(self):
        outer, inner = pty.openpty()
        self.addCleanup(os.close, outer)
        self.addCleanup(os.close, inner)
        tty.setcbreak(inner)
        os.write(outer, b"q")
        self.exec("echo shown", stdin=inner)
        os.set_blocking(inner, False)
        self.assertEqual(os.read(inner, 10), b"q")

    def test_the_command_cannot_type_into_the_callers_terminal(self):
        self.need("python3")
        code = (
            "import contextlib, fcntl, os, termios\n"
            "for fd in 0, 1, 2, os.open('/dev/tty', os.O_RDWR):\n"
            "    with contextlib.suppress(OSError):\n"
            "        fcntl.ioctl(fd, termios.TIOCSTI, b'\\n')\n"
            "print(os.fstat(0).st_rdev, 'tried')\n"
        )
        process = self.start_on_terminal("python3", "-c", code)
        device = self.expect(b"tried").split(b"tried")[0].split()[-1]
        self.finish(process)
        self.assertNotEqual(int(device), os.fstat(self.inner).st_rdev)
        self.assertEqual(select.select([self.inner], [], [], 0)[0], [])


@overlay_only
class OtherSystems(SandboxTest):
    """Each system is made in a namespace of the test's own."""

    def on_system(self, setup, script, *flags, status=0):
        self.need("unshare", "mount")
        ended = self.subtx(
            *("-Urm", "sh", "-c", f'({setup}) || exit 77; exec "$@"', "sh", self.program),
            *("exec", "--json", "--sandbox", "overlay", *flags, "--", "sh", "-c", script),
            program="unshare",
            status=None,
        )
        if ended.returncode == 77:
            self.skipTest(f"cannot make that system here: {ended.stderr}")
        self.assertEqual(ended.returncode, status, ended)
        return json.loads(ended.stdout)

    def test_a_store_on_overlayfs_holds_no_layers_yet_commands_work(self):
        self.write("d/a", "a\n")
        setup = (
            f"cd {self.base}; mkdir -p l u w state; "
            "mount -t overlay -o userxattr,lowerdir=l,upperdir=u,workdir=w overlay state"
        )
        flags = ["--scope", ".", "--scratch", "out", "--verify", "test ! -e out -a -f d/b"]
        self.on_system(setup, "rm -r d; mkdir d; touch out d/b", *flags)
        self.assertEqual(sorted(self.snapshot()), ["d", "d/b"])

    def test_a_home_with_a_mount_point_is_read_only_but_for_its_caches(self):
        self.write(self.home / ".cache/old", "old\n")
        self.write(self.home / ".netrc", "made-up\n")
        setup = "mkdir ~/disk; mount -t tmpfs none ~/disk; touch ~/disk/file"
        script = (
            "cd; cp .cache/old .cache/new && mkdir -p .npm/new && ! touch new && ls disk/file && "
            "! test -s .netrc"
        )
        self.on_system(setup, script)
        self.assertEqual(os.listdir(self.home / ".cache"), ["old"])

    def test_with_the_network_a_resolver_file_under_run_can_be_read(self):
        """As where systemd-resolved is used."""
        (self.base / "etc").mkdir()
        (self.base / "etc/resolv.conf").symlink_to("../run/resolve/stub.conf")
        setup = (
            f"mount -t overlay -o lowerdir={self.base}/etc:/etc overlay /etc && "
            "mount -t tmpfs none /run && mkdir /run/resolve && "
            "echo stub >/run/resolve/stub.conf && touch /run/resolve/other"
        )
        result = self.on_system(setup, "cat /etc/resolv.conf; ls /run/resolve", "--net")
        self.assertEqual(result["output"], "stub\nstub.conf\n")

    def test_a_mount_point_in_the_project_is_named(self):
        result = self.on_system("mkdir 'a b'; mount -t tmpfs none 'a b'", ":", status=2)
        self.assertIn(f"mount point {self.root}/a b", result["error"]["message"])

    def test_refused_namespaces_are_explained(self):
        result = self.on_system("echo 0 >/proc/sys/user/max_user_namespaces", "touch a", status=2)
        self.assertEqual(result["error"]["code"], "no_sandbox")
        self.assertIn("sysctl -w user.max_user_namespaces", result["error"]["message"])

    def test_bubblewrap_is_tried_again_unheard_and_a_lasting_failure_is_told(self):
        """It fails when a mount of the system goes away as it starts, as containers' do."""
        failed = self.base / "failed"
        wrapper = self.write(
            self.base / "bin" / "bwrap",
            f'#!/bin/sh\nrm {failed} 2>/dev/null && exec {shutil.which("bwrap")} "$@"\n'
            f"touch {failed}; echo a mount went away >&2; exit 1\n",
            0o755,
        )
        env = {"PATH": f"{wrapper.parent}:{self.env['PATH']}"}
        self.assertEqual(self.exec("cat", input="once\n", env=env)["output"], "once\n")
        wrapper.write_text("#!/bin/sh\necho it is broken >&2; exit 1\n")
        error = self.exec(":", "--sandbox", "overlay", env=env, status=2)["error"]
        self.assertIn("(it is broken)", error["message"])

    def test_without_bubblewrap_only_commands_on_the_overlay_are_refused(self):
        env = {"PATH": str(self.root)}
        overlay = ("--sandbox", "overlay")
        shutil.copy(shutil.which("bwrap"), self.root)  # one that a command could have written
        error = self.exec("touch a", "--scope", ".", *overlay, env=env, status=2)["error"]
        self.assertIn("install the package bubblewrap", error["message"])
        calls = [{"tool": "mkdir", "path": "d"}]
        self.apply(calls, "--verify", "true", *overlay, env=env, status=2)
        self.apply(calls, env=env)


FilesAsOrdinaryUser = as_ordinary_user(Files)
SocketsAsOrdinaryUser = as_ordinary_user(Sockets)
LifetimeAsOrdinaryUser = as_ordinary_user(Lifetime)
TerminalAsOrdinaryUser = as_ordinary_user(Terminal)
