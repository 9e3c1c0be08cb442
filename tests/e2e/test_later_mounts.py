"""What the system mounts while a command runs."""

import json
import subprocess

from support import disks
from support.sandbox import Gate, SandboxTest


class LaterMounts(SandboxTest):
    def test_one_in_a_read_only_folder_is_not_written(self):
        disk = disks.mount_small(self, "tmpfs", 1)
        subprocess.run(["mount", "--make-shared", disk], check=True)
        gate = Gate(self)
        script = f"{gate.script}; ls {disk} >/dev/null && ! touch {disk}/later/file"
        process = self.start_exec(script, "--expose", disk, *gate.flags)
        gate.wait()
        later = disks.mount(self, disk / "later", "-t", "tmpfs", "tmpfs")
        gate.open()
        result = json.loads(self.finish(process, None).stdout)
        self.assertEqual(list(later.iterdir()), [])
        self.assertEqual(result["exit_code"], 0)
