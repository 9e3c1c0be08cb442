"""The program on a real pseudo-terminal, which is its controlling one."""

import fcntl
import os
import pty
import select
import struct
import termios

from support.harness import PATIENCE_S, SUBTX


class Terminal:
    def __init__(self, test, *arguments, env=None, program=SUBTX):
        self._test = test
        self._fd, side = pty.openpty()
        test.addCleanup(os.close, self._fd)
        self.process = test.start(
            "--ctty", "env", "--default-signal=INT", program, *arguments, program="setsid",
            stdin=side, stdout=side, stderr=side,
            env={"TERM": "xterm", "PAGER": "cat", **(env or {})},
        )
        os.close(side)
        self._unread = b""

    def _take_more(self):
        if not select.select([self._fd], [], [], PATIENCE_S)[0]:
            raise AssertionError(f"the terminal is silent after {self._unread!r}")
        try:
            more = os.read(self._fd, 65536)
        except OSError:
            more = b""
        self._unread += more
        return bool(more)

    def _hand_out(self, size):
        shown, self._unread = self._unread[:size], self._unread[size:]
        return shown.decode().replace("\r\n", "\n")

    def expect(self, text):
        """Returns what appears from the last call on, up to and including `text`."""
        while text.encode() not in self._unread:
            self._test.assertTrue(self._take_more(), f"no {text!r} in {self._unread!r}")
        return self._hand_out(self._unread.index(text.encode()) + len(text.encode()))

    def type(self, keys):
        os.write(self._fd, keys.encode())

    def settings(self):
        return termios.tcgetattr(self._fd)

    def resize(self, rows, columns):
        fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def finish(self, status=0):
        """Checks the exit status unless that is None, and returns the rest of the output."""
        while self._take_more():
            pass
        self.process.wait(PATIENCE_S)
        if status is not None:
            self._test.assertEqual(self.process.returncode, status, self._unread)
        return self._hand_out(len(self._unread))
