"""A small disk that is really full, with the store on it and off it."""

import json

from support.calls import delete, move, write
from support.crashing import crash, start_working
from support.disks import fill, mount_small
from support.harness import FULL, ProjectTest, seeded_random

LARGE = "large\n" * 50_000
WORK = [write("a"), delete("large"), move("d", "e"), write("n/new")]


class FullDisk:
    kind = None
    holds_store = None

    def setUp(self):
        super().setUp()
        self.disk = mount_small(self, self.kind, 16)
        self.root = self.disk / "project"
        if self.holds_store:
            self.env["SUBTX_HOME"] = str(self.disk / "state")
        for path in ("a", "b", "d/c"):
            self.write(path, f"old {path}\n")
        self.write("large", LARGE)
        self.before = self.snapshot()

    def check_refused(self, calls):
        ended = self.subtx("apply", "--json", input=json.dumps(calls), status=None)
        result = json.loads(ended.stdout)
        self.assertIn(ended.returncode, (1, 2), result)
        self.assertEqual(result["error"]["code"], "disk_full", result)
        self.assert_tree(self.before)

    def check_sound(self):
        self.subtx("recover")
        self.assert_tree(self.before)
        self.assertEqual(self.subtx_json("doctor")["checks"][0]["status"], "ok")
        self.apply(WORK)

    def test_the_first_transaction_is_refused(self):
        filler = fill(self.disk)
        self.check_refused([write("a")])
        filler.unlink()
        self.check_sound()

    def test_a_write_that_does_not_fit_takes_the_earlier_ones_back(self):
        calls = [write("a"), {"tool": "list"}, write("b", LARGE.upper() * 2)]
        spares = range(0, 500_000, 4096)
        for spare in spares if FULL else [0, *seeded_random().sample(spares, 3)]:
            with self.subTest(spare=spare):
                self.apply([])  # the last rollback may have used up the reserve
                filler = fill(self.disk, spare)
                self.check_refused(calls)
                filler.unlink()
        self.check_sound()

    def check_rollback_on_a_full_disk(self, roll_back, success):
        filler = fill(self.disk)
        ended = roll_back()
        if self.holds_store:
            self.assertEqual(ended.returncode, success, ended)
            self.assert_tree(self.before)
        else:
            # The reserve is on another disk, so the large file has to wait for space.
            self.assertEqual(ended.returncode, 3, ended)
            self.assertIn("free some space", ended.stdout + ended.stderr)
            self.subtx("status", status=3)
        filler.unlink()
        self.check_sound()

    def test_a_rollback_uses_the_reserve_or_waits_for_space(self):
        process = start_working(self, WORK, "--live")

        def cancel():
            process.terminate()
            return self.finish(process, None)

        self.check_rollback_on_a_full_disk(cancel, 1)

    def test_a_recovery_uses_the_reserve_or_waits_for_space(self):
        crash(self, WORK, "--live")
        self.check_rollback_on_a_full_disk(lambda: self.subtx("recover", status=None), 0)


class TmpfsWithTheStore(FullDisk, ProjectTest):
    kind, holds_store = "tmpfs", True


class TmpfsWithoutTheStore(FullDisk, ProjectTest):
    kind, holds_store = "tmpfs", False


class Ext4WithTheStore(FullDisk, ProjectTest):
    kind, holds_store = "ext4", True


class Ext4WithoutTheStore(FullDisk, ProjectTest):
    kind, holds_store = "ext4", False
