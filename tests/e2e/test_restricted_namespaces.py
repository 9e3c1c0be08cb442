"""Where AppArmor restricts user namespaces, commands get none by way of subtx's profile.

A file stands in for the kernel's setting, and this kernel allows what the profile would.
"""

import os
import shutil

from support.sandbox import NOBODY, SandboxTest


class RestrictedNamespaces(SandboxTest):
    def attempt(self, user, restricted):
        # A /proc with nothing mounted on it must remain, or the sandbox could not mount its own.
        setup = (
            f"mount -t proc proc {self.base}/proc && mount -t tmpfs none /proc/sys/kernel && "
            "cd /proc/sys/kernel && echo 65534 >overflowuid && echo 65534 >overflowgid && "
            f"echo {restricted} >apparmor_restrict_unprivileged_userns && cd {self.root} && "
            f'exec setpriv --reuid {user} --regid {user} --clear-groups "$@"'
        )
        script = "unshare --user true 2>/dev/null && echo made || echo refused"
        return self.subtx("--mount", "sh", "-c", setup, "sh", self.program, "exec",
                          "--sandbox", "overlay", "--", "sh", "-c", script,
                          program="unshare").stdout

    def check(self, user):
        if os.geteuid() != 0 or self.subtx("-m", "true", program="unshare", status=None).returncode:
            self.skipTest("only root can stand in for the setting")
        (self.base / "proc").mkdir()
        self.subtx("-R", f"{user}:{user}", self.base, program="chown")
        self.assertEqual([self.attempt(user, 0), self.attempt(user, 1)], ["made\n", "refused\n"])

    def test_as_root(self):
        self.check(0)

    def test_as_an_ordinary_user(self):
        self.program = shutil.copy(self.program, self.base)
        self.check(NOBODY)
