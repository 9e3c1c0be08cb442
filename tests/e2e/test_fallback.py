"""`--sandbox auto` where the overlay is refused only as the command is about to start."""

import json
import socket

from support.sandbox import SandboxTest


class LateFallback(SandboxTest):
    def test_the_command_runs_once_and_gets_all_its_input(self):
        if self.subtx("exec", "--sandbox", "mirror", "true", status=None).returncode == 2:
            self.skipTest("no mirror can run here")
        broken = self.write(self.base / "bin/bwrap", "#!/bin/sh\nexit 1\n")
        broken.chmod(0o755)
        # Node gives its children sockets, which unlike files cannot be wound back.
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.sendall(b"input\n")
            ours.shutdown(socket.SHUT_WR)
            process = self.start_exec("cat >>copy; echo ran", "--scope", ".", stdin=theirs,
                                      env={"PATH": f"{broken.parent}:{self.env['PATH']}"})
        result = json.loads(self.finish(process, 0).stdout)
        self.assertEqual((result["sandbox"], result["output"]), ("mirror", "ran\n"))
        self.assert_file("copy", "input\n")
