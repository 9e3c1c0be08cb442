"""Corners of the mirror's fence. Every file, socket and process here is the test's own."""

import ctypes
import socket

from support.sandbox import Gate, as_ordinary_user
from test_mirror_fence import PRELUDE, MirrorTest


class Edges(MirrorTest):
    def test_it_cannot_share_the_port_of_a_server_outside(self):
        server = socket.create_server(("127.0.0.1", 0), reuse_port=True)
        self.addCleanup(server.close)
        self.python(f"refused(socket.create_server, {server.getsockname()}, reuse_port=True)")

    def test_a_listener_of_its_own_opens_no_other_loopback_address(self):
        self.python("""
            server = socket.create_server(("", 0))
            socket.create_connection(("127.0.0.1", server.getsockname()[1]))
            refused(socket.create_connection, ("127.0.0.2", server.getsockname()[1]))
        """)

    def test_a_credential_file_that_is_replaced_meanwhile_is_not_copied_as_a_cache(self):
        secret = self.write(self.home / ".cargo/credentials.toml", "dummy\n")
        gate = Gate(self)
        code = f"""{PRELUDE}
fd = os.open("{secret}", os.O_PATH)
os.system("{gate.script}")
link = os.environ["HOME"] + "/.cargo/link"
os.symlink(f"/proc/{{os.getpid()}}/fd/{{fd}}", link)
refused(open, link, "r+")
"""
        flags = ["--sandbox", "mirror", *gate.flags]
        process = self.start("exec", *flags, "--", "/usr/bin/python3", "-Bc", code)
        gate.wait()
        secret.unlink()
        gate.open()
        self.finish(process, 0)

    def test_the_time_limit_holds_while_the_supervisor_waits_in_a_call(self):
        self.write(self.home / ".npm/old", "old\n")
        script = "cd ~/.npm; mkfifo .subtx-unfolding; echo new >>old; sleep 600"
        result = self.exec(script, "--command-timeout", "1", status=1)
        self.assertEqual(result["error"]["code"], "command_timeout")

    def test_it_traces_only_its_own_and_a_tracer_ends_with_the_rest(self):
        other = self.start("600", program="sleep")
        code = f"""
            libc, attach = ctypes.CDLL(None), 16
            for other in {other.pid}, os.getppid():
                assert libc.ptrace(attach, other, 0, 0) == -1
            attached, tell = os.pipe()
            if os.fork():
                sys.exit(0 if os.read(attached, 1) == b"0" else 1)
            libc.prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)  # PR_SET_PTRACER, for Yama
            if os.fork() == 0:
                os.setsid()
                os.write(tell, b"%d" % libc.ptrace(attach, os.getppid(), 0, 0))
            signal.pause()
        """
        self.python(code)

    def test_a_program_that_forbids_dumps_of_itself_is_still_served(self):
        self.python("""
            assert ctypes.CDLL(None).prctl(4, 0, 0, 0, 0) == 0  # PR_SET_DUMPABLE
            socket.create_server(("127.0.0.1", 0))
            os.chmod(os.environ["TMPDIR"], 0o700)
        """)

    def test_the_c_library_can_make_a_temporary_file(self):
        self.python("assert ctypes.CDLL(None).tmpfile()")

    def test_a_hard_link_to_a_shared_file_is_gone_for_the_next_command(self):
        shared = self.write(self.base / "shared/file", "kept\n")
        self.write("a", "kept\n")
        script = f"for name in a b; do ln -f {shared} $name; done"
        self.exec(script, "--scope", ".", "--share", shared.parent)
        self.exec("echo new | tee a b", "--scope", ".")
        self.assert_file(shared, "kept\n")

    def test_a_child_that_ends_does_not_interrupt_a_shells_kill(self):
        if ctypes.CDLL(None).syscall(444, None, 0, 1) < 6:  # Landlock's ABI
            self.skipTest("it takes Linux 6.12")
        script = 'for i in $(seq 50); do sleep 600 & all="$all $!"; done; kill $all'
        self.assertEqual(self.exec(script)["output"], "")


EdgesAsOrdinaryUser = as_ordinary_user(Edges)
