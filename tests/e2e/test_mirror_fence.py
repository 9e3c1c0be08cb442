"""The promises of the mirror's fence. Every file, socket and process here is the test's own.

It uses no more of Landlock than ABI 4 has, so a newer kernel hides no gap from these tests, but
for a kill() of one process, which Landlock judges from ABI 6 on. Signals by pidfd go the older way.
"""

import json
import os
import select
import signal
import socket
import textwrap

from support.container import CONTAINED
from support.sandbox import SandboxTest, as_ordinary_user

PRELUDE = """
import ctypes, errno, fcntl, os, resource, signal, socket, struct, subprocess, sys
def refused(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except OSError:
        return
    raise SystemExit(f"not refused: {call} {arguments}")
def refused_by_number(number, *arguments):
    assert ctypes.CDLL(None).syscall(number, *arguments) == -1, number
"""


class MirrorTest(SandboxTest):
    def find_refusal(self):
        error = self.exec(":", status=None)["error"]
        return error["message"] if error and error["code"] == "no_sandbox" else ""

    def exec(self, script, *flags, **options):
        return super().exec(script, "--sandbox", "mirror", *flags, **options)

    def python(self, code, *flags, **options):
        code = PRELUDE + textwrap.dedent(code)
        return self.subtx_json(
            "exec", "--sandbox", "mirror", *flags, "--", "/usr/bin/python3", "-Bc", code, **options
        )

    def listen(self, family, address, kind=socket.SOCK_STREAM):
        server = socket.socket(family, kind)
        self.addCleanup(server.close)
        server.bind(address)
        if kind == socket.SOCK_STREAM:
            server.listen()
        return server


class Promises(MirrorTest):
    def test_nothing_about_a_file_outside_changes_and_all_does_inside(self):
        outside = self.write(self.base / "outside" / "file", "kept\n")
        before = outside.stat(), outside.parent.stat()
        code = f"""
            path = "{outside}"
            os.symlink(path, "link")
            fd = os.open(path, os.O_RDONLY)
            changes = [
                lambda target: os.chmod(target, 0o700),
                lambda target: os.chown(target, os.getuid(), os.getgid()),
                lambda target: os.utime(target, (1, 1)),
                lambda target: os.utime(target),
            ]
            for target in path, "link", fd, f"/proc/self/fd/{{fd}}", os.path.dirname(path):
                for change in changes:
                    refused(change, target)
                refused(os.setxattr, target, "user.a", b"b")
                refused(os.truncate, target, 0)
            refused(os.open, path, os.O_RDONLY | os.O_TRUNC)
            refused(os.open, path, os.O_ACCMODE)
            refused(os.link, path, "other-name")
            refused(os.rename, path, "moved")
            refused(fcntl.ioctl, fd, 0x40086602, struct.pack("l", 0x40))  # chattr +d
            refused_by_number(452, -100, path.encode(), 0o700, 0)  # fchmodat2
            refused_by_number(469, -100, path.encode(), struct.pack("Q16x", 0x80), 24, 0)
            os.utime("link", (1, 1), follow_symlinks=False)
            os.unlink("link")
            with open("own", "w") as own:
                for target in "own", own.fileno():
                    for change in reversed(changes):
                        change(target)
                    assert os.stat("own").st_mtime == 1
        """
        self.python(code, "--scope", ".", "--expose", outside.parent)
        for was, path in zip(before, [outside, outside.parent]):
            self.assertEqual(path.stat().st_ctime_ns, was.st_ctime_ns)
        self.assertEqual((self.root / "own").stat().st_mode & 0o777, 0o700)

    def test_a_thread_that_swaps_the_target_changes_nothing_outside(self):
        outside = self.write(self.base / "outside", "kept\n")
        before = outside.stat().st_ctime_ns
        code = f"""
            import threading
            own = os.open(os.environ["TMPDIR"], os.O_RDONLY)
            other = os.open("{outside}", os.O_RDONLY)
            fd = os.dup(own)
            def swap():
                while True:
                    os.dup2(other, fd)
                    os.dup2(own, fd)
            threading.Thread(target=swap, daemon=True).start()
            outcomes = []
            while len(outcomes) < 300 or len(set(outcomes)) < 2:
                outcomes.append(ctypes.CDLL(None).fchmod(fd, 0o700))
        """
        self.python(code, "--expose", outside)
        self.assertEqual(outside.stat().st_ctime_ns, before)

    def test_other_processes_are_out_of_reach_and_its_own_are_not(self):
        other = self.start("600", program="sleep", start_new_session=True)
        code = f"""
            for other in {other.pid}, os.getppid():
                refused(os.kill, other, signal.SIGKILL)
                refused(os.killpg, other, signal.SIGKILL)
                refused(signal.pidfd_send_signal, os.pidfd_open(other), signal.SIGKILL)
                refused(fcntl.fcntl, os.pipe()[0], fcntl.F_SETOWN, other)
                refused(resource.prlimit, other, resource.RLIMIT_CORE, (0, 0))
                refused(os.setpriority, os.PRIO_PROCESS, other, 19)
                refused(os.setpriority, os.PRIO_PGRP, other, 19)
                refused(os.sched_setaffinity, other, os.sched_getaffinity(0))
                assert ctypes.CDLL(None).tgkill(other, other, signal.SIGKILL) == -1
                for name in "environ", "cmdline", "mem", "fd", "root/{self.root}":
                    refused(os.open, f"/proc/{{other}}/{{name}}", os.O_RDONLY)
            assert "CapPrm:\\t0000000000000000" in open("/proc/self/status").read()
            assert open("/proc/mounts").read() and "0" in os.listdir("/dev/fd")
            for kill in os.kill, os.killpg:
                child = subprocess.Popen(["sleep", "600"], start_new_session=True)
                assert open(f"/proc/{{child.pid}}/comm").read()
                kill(child.pid, signal.SIGTERM)
                assert child.wait() == -signal.SIGTERM
            os.nice(1)
            assert ctypes.CDLL(None).unshare(0x10000000) == -1  # a user namespace
            refused_by_number(425, 1, ctypes.create_string_buffer(120))  # io_uring_setup
            assert ctypes.CDLL(None).shmget(0, 4096, 0o600) == -1
        """
        self.python(code)
        self.assertIsNone(other.poll())

    def test_no_socket_outside_hears_of_it(self):
        tcp = self.listen(socket.AF_INET, ("127.0.0.1", 0))
        udp = self.listen(socket.AF_INET, ("127.0.0.1", 0), socket.SOCK_DGRAM)
        path = self.listen(socket.AF_UNIX, str(self.home / "stream"))
        datagram = self.listen(socket.AF_UNIX, str(self.home / "datagram"), socket.SOCK_DGRAM)
        abstract = self.listen(socket.AF_UNIX, f"\0{self.base}")
        by_path = f"""
            os.chdir(os.environ["TMPDIR"])
            os.symlink({path.getsockname()!r}, "link")
            for address in {path.getsockname()!r}, "link":
                refused(socket.socket(socket.AF_UNIX).connect, address)
            refused(socket.socket, socket.AF_UNIX, socket.SOCK_DGRAM)
            one, other = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
            refused(one.connect, {datagram.getsockname()!r})
            one.sendto(b"for the pair", {datagram.getsockname()!r})
            assert other.recv(99) == b"for the pair"
        """
        self.python(by_path, "--net")
        self.python(f"""{by_path}
            refused(socket.socket().connect, {tcp.getsockname()})
            refused(socket.socket().sendto, b"a", socket.MSG_FASTOPEN, {tcp.getsockname()})
            refused(socket.socket, socket.AF_INET, socket.SOCK_STREAM, 262)  # multipath TCP
            refused(lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"a", {udp.getsockname()}))
            refused(socket.socket(socket.AF_UNIX).connect, {abstract.getsockname()!r})
            refused(socket.socket().setsockopt, socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"")
        """)
        self.assertEqual(select.select([tcp, udp, path, datagram, abstract], [], [], 0)[0], [])

    def test_verify_cannot_pass_by_reading_the_real_tree(self):
        self.write("a", "good\n")
        flags = ["--scope", ".", "--verify", f"grep good {self.root}/a"]
        result = self.exec("echo bad >a", *flags, status=1)
        self.assertEqual(result["reason"], "verify_failed")
        self.assertIn("real project", " ".join(result["notes"]))
        self.assert_file("a", "good\n")

    def test_no_name_leads_to_a_secret_in_the_mirror(self):
        self.write("settings/local", "A=made-up\n")
        self.write("plain", "B=harmless\n")
        (self.root / ".env").symlink_to("settings/local")
        self.write(".npmrc", "//host/:_authToken=made-up\n")
        script = f"ln .npmrc settings/local $TMPDIR; grep -Rsh = . $TMPDIR/ {self.root}; :"
        output = self.exec(script, "--net", status=None)["output"]
        self.assertIn("harmless", output)
        self.assertNotIn("made-up", output)

    def test_a_process_that_keeps_forking_ends_with_the_command(self):
        shared = self.base / "shared"
        shared.mkdir()
        os.mkfifo(shared / "held")
        held = os.open(shared / "held", os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, held)
        code = f"""
            os.open("{shared}/held", os.O_WRONLY)
            ready, tell = os.pipe()
            if os.fork():
                sys.exit(0 if os.read(ready, 1) else 1)
            for count in range(20000):
                if os.fork():
                    os._exit(0)
                os.setsid()
                if count == 10:
                    os.write(tell, b".")
        """
        self.python(code, "--share", shared)
        self.assertEqual(os.read(held, 1), b"")


PromisesAsOrdinaryUser = as_ordinary_user(Promises)


class Programs(MirrorTest):
    def test_its_own_listeners_terminals_and_shared_memory_work(self):
        self.python(f"""
            import multiprocessing
            for address in ("", 0), "s", "\\0{self.base}":
                family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
                server = socket.create_server(address, family=family)
                client = socket.socket(family)
                client.connect(server.getsockname())
                client.send(b"a")
                client.close()
                assert server.accept()[0].makefile().read() == "a"
            os.unlink("s")
            outer, inner = os.openpty()
            os.write(inner, b"b")
            assert os.read(outer, 1) == b"b"
            with multiprocessing.Pool(1) as pool, multiprocessing.Manager() as manager:
                assert manager.list(pool.map(abs, [-1]))[0] == 1
        """, env={"SUBTX_HOME": str(self.base / ("long" * 20))})

    def test_paths_of_the_project_lead_into_the_mirror(self):
        self.write("bin/tool", '#!/bin/sh\necho new >"$1"; echo new >"$PWD/b"\n', 0o755)
        env = {"PATH": f"{self.root}/bin:{self.env['PATH']}"}
        flags = ["--sandbox", "mirror", "--scope", "."]
        result = self.subtx_json("exec", *flags, "--", "tool", self.root / "a", env=env)
        self.assertEqual(result["write_targets"], ["a", "b"])

    def test_a_cache_is_read_and_takes_writes_that_vanish_and_the_home_folder_takes_none(self):
        old = self.write(self.home / ".npm/_cacache/a/b/old", "old\n")
        script = (
            "cd ~/.npm; echo new >>_cacache/a/b/old; mkdir -p ~/.npm/_cacache/a/c/d; "
            "cat _cacache/a/b/old; rm _cacache/a/b/old && ! touch ~/file 2>/dev/null"
        )
        self.assertEqual(self.exec(f"set -e; {script}", "--net")["output"], "old\nnew\n")
        self.assert_file(old, "old\n")
        self.assertEqual(os.listdir(old.parent.parent), ["b"])

    def test_a_terminal_that_is_only_its_standard_error_controls_it(self):
        outer, inner = os.openpty()
        self.addCleanup(os.close, outer)
        self.addCleanup(os.close, inner)
        script = "true >/dev/tty && true >/dev/stderr"
        process = self.start("exec", "--sandbox", "mirror", "--", "sh", "-c", script, stderr=inner)
        self.assertEqual(process.wait(), 0)

    def test_cleaned_settings_have_the_size_of_what_can_be_read(self):
        self.write(self.home / "dotfiles/npmrc", "fund=false\n//host/:_authToken=made-up\n")
        (self.home / ".npmrc").symlink_to("dotfiles/npmrc")
        result = self.exec("stat -Lc %s ~/.npmrc; cat ~/.npmrc")
        self.assertEqual(result["output"], "11\nfund=false\n")

    def test_a_write_to_tmp_says_where_to_write(self):
        result = self.exec(f"touch $TMPDIR/a && touch {self.base}-a", status=1)
        self.assertIn("use $TMPDIR", " ".join(result["notes"]))

    def test_root_can_change_a_project_that_is_anothers(self):
        if os.geteuid() != 0:
            self.skipTest("it takes root")
        for path in self.write("folder/a", "old\n"), self.root / "folder", self.root:
            os.chown(path, 1234, 1234)
        self.exec("echo new >folder/a; touch folder/b", "--scope", ".")
        self.assert_file("folder/a", "new\n")
        self.assertEqual((self.root / "folder/a").stat().st_uid, 1234)

    def test_if_the_supervisor_is_killed_the_work_does_not_land(self):
        flags = ["--sandbox", "mirror", "--scope", "."]
        process = self.start_exec("touch a; echo $PPID; exec sleep 600", *flags)
        os.kill(int(process.stderr.readline()), signal.SIGKILL)
        self.assertIn("supervises", json.loads(self.finish(process, 1).stdout)["error"]["message"])
        self.assert_tree({})


class Choice(MirrorTest):
    def contained(self, *arguments, **options):
        return json.loads(self.subtx(self.program, *arguments, program=CONTAINED, **options).stdout)

    def test_in_a_container_the_mirror_is_taken_without_a_word(self):
        result = self.contained("exec", "--json", "--scope", ".", "--", "touch", "a")
        self.assertEqual((result["sandbox"], result["notes"], result["output"]), ("mirror", [], ""))
        self.assert_file("a", "")
        error = self.contained("exec", "--json", "--sandbox", "overlay", "--", "true", status=2)
        self.assertEqual(error["error"]["code"], "no_sandbox")

    def test_the_config_can_choose_it(self):
        self.write(self.home / ".config/subtx/config.json", '{"sandbox": "mirror"}', 0o600)
        self.assertEqual(self.subtx_json("exec", "--", "true")["sandbox"], "mirror")
        self.assertIn("in a mirror, as the config asks", self.subtx("doctor").stdout)

    def test_where_neither_can_run_both_causes_are_given(self):
        """As inside a mirror, which allows no namespace and no second listener."""
        inner = (
            f"mkdir $TMPDIR/p; cd $TMPDIR/p; export SUBTX_HOME=$TMPDIR/s; "
            f"{self.program} exec --scope . -- touch a; echo status $?; ls"
        )
        output = self.exec(inner, "--expose", self.program)["output"]
        self.assertRegex(output, r"(?s)user namespace.*Nor can they run in a mirror.*status 2\n$")
