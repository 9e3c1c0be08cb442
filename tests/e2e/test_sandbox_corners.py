"""Rarer ways through the fence. Every file, socket and process here is the test's own."""

import os
import platform
import socket
import subprocess
import unittest

from support import disks
from support.sandbox import SandboxTest
from support.web import Site
from test_allow_host import RAW
import test_mirror_fence as mirror


class Overlay(SandboxTest):
    def test_the_loaders_variables_hold_only_inside(self):
        """Bubblewrap runs unconfined, and a preloaded library would run with it."""
        result = self.exec("echo $LD_PRELOAD", env={"LD_PRELOAD": "absent.so"})
        self.assertEqual(result["output"].count("cannot be preloaded"), 1)
        self.assertTrue(result["output"].endswith("absent.so\n"))

    def test_a_command_that_is_too_long_is_told_so(self):
        call = {"tool": "command", "command": ": " + "x" * 200_000}
        self.assertEqual(self.apply([call], status=1)["error"]["code"], "command_too_long")

    def test_a_setting_that_only_names_an_allowed_variable_stays(self):
        self.write(self.home / ".npmrc", "//a/:_authToken=${GIVEN}\n//b/:_authToken=dummy-9c2e71\n")
        result = self.exec("cat ~/.npmrc", "--net", "--env", "GIVEN")
        self.assertIn("${GIVEN}", result["output"])
        self.assertNotIn("dummy", result["output"])

    def test_a_socket_in_an_ignored_folder_is_scratch_even_if_that_is_in_scope(self):
        self.git("init", "-q")
        self.write(".gitignore", "run/\n")
        self.exec("mkdir run; mkfifo run/pipe; echo 1 >run/pid", "--scope", "run")
        self.assertEqual(os.listdir(self.root / "run"), ["pid"])

    def test_a_cache_with_a_mount_point_is_shown_whole_but_for_its_sockets(self):
        cache = self.home / ".cache"
        self.write(cache / "file", "file\n")
        (cache / "link").symlink_to("file")
        (disks.mount(self, cache / "disk", "-t", "tmpfs", "tmpfs") / "inner").write_text("inner\n")
        server = socket.socket(socket.AF_UNIX)
        self.addCleanup(server.close)
        server.bind(str(cache / "socket"))
        (cache / "mounted").touch()
        subprocess.run(["mount", "--bind", cache / "socket", cache / "mounted"], check=True)
        self.addCleanup(subprocess.run, ["umount", cache / "mounted"], check=True)
        script = "cd ~/.cache; cat link disk/inner; touch new disk/new; find . -type s"
        self.assertEqual(self.exec(script)["output"], "file\ninner\n")
        self.assertEqual([*cache.rglob("new")], [])


class Proxy(SandboxTest):
    def test_what_it_does_not_pass_on(self):
        site = Site(self)
        chunked = f"POST {site.url}/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
        for text, said in [
            (f"TRACE {site.url}/ HTTP/1.1\r\n\r\n", "TRACE is not passed on"),
            ("CONNECT 127.0.0.1 HTTP/1.1\r\n\r\n", "names no port"),
            (chunked + f"1\r\nxGET {site.url}/smuggled HTTP/1.1\r\n\r\n", ""),
        ]:
            result = self.subtx_json("exec", "--allow-host", site.host, "--", "/usr/bin/python3",
                                     "-IS", "-c", RAW, input=text)
            self.assertIn(said, result["output"])
        self.assertEqual(site.requests, [])


class Mirror(mirror.MirrorTest):
    @unittest.skipUnless(platform.machine() == "x86_64", "the calls' numbers are x86-64's")
    def test_old_calls_for_times_and_signals_stay_inside(self):
        self.write("inside", "")
        outside = self.write(self.home / "outside", "")
        before = outside.stat().st_mtime_ns
        other = self.start("60", program="sleep")
        self.python(f"""
            call = ctypes.CDLL(None).syscall
            UTIME, UTIMES, TKILL = 132, 235, 200
            for number, numbers in (UTIME, [1, 2, 0, 0]), (UTIMES, [1, 0, 3, 0]):
                times = struct.pack("4q", *numbers)
                refused_by_number(number, b"{outside}", times)
                assert call(number, b"inside", times) == 0
                assert os.stat("inside").st_mtime == (2 if number == UTIME else 3)
            assert call(TKILL, os.getpid(), 0) == 0
            refused_by_number(TKILL, {other.pid}, signal.SIGTERM)
        """)
        self.assertEqual((outside.stat().st_mtime_ns, other.poll()), (before, None))

    def test_a_connection_waits_for_room_in_its_own_servers_queue(self):
        self.python("""
            import threading
            server = socket.socket(socket.AF_UNIX)
            server.bind(os.environ["TMPDIR"] + "/s")
            server.listen(0)
            clients = [socket.socket(socket.AF_UNIX) for _ in range(3)]
            threading.Timer(0.1, lambda: [server.accept() for _ in clients]).start()
            for client in clients:
                client.connect(server.getsockname())
            assert open("/proc/thread-self/stat").read().startswith(f"{os.getpid()} ")
        """)
