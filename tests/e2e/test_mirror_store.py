"""Mirrors in the store: `gc`, and a copy that cannot be finished."""

from support.sandbox import SandboxTest

MIRROR = ("--sandbox", "mirror")


class Mirrors(SandboxTest):
    def mirrors(self):
        return list(self.store.glob("*/mirrors/*"))

    def test_gc_removes_an_idle_one_and_says_so(self):
        self.write("large", bytes(1 << 20))
        self.exec("test -s large", *MIRROR)
        self.assertEqual(len(self.mirrors()), 1)
        self.assertIn("Removed 1 idle mirror and 1.0 MiB", self.subtx("gc").stdout)
        self.assertEqual(self.mirrors(), [])
        self.assertEqual(self.subtx_json("gc")["mirrors_removed"], 0)
        self.exec("test -s large", *MIRROR)

    def test_the_first_copy_obeys_the_time_limit_and_leaves_nothing(self):
        for number in range(1000):
            self.write(f"many/{number}", "")
        result = self.exec("true", *MIRROR, "--command-timeout", "0.001", status=1)
        self.assertEqual(result["error"]["code"], "command_timeout")
        self.assertIn("being copied", result["error"]["message"])
        self.assertEqual(self.mirrors(), [])
