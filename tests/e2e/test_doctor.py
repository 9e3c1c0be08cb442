"""`subtx doctor` on healthy stores and wrong settings. For damaged ones see test_damage.py."""

import os
import unittest

from support.calls import delete, move, write
from support.crashing import crash, start_working
from support.disks import fill, mount, mount_small
from support.harness import ProjectTest
from support.model_server import ModelServer


class DoctorTest(ProjectTest):
    def checks(self, *flags, status=0, **options):
        report = self.subtx_json("doctor", *flags, status=status, **options)
        self.assertEqual(report["ok"], status == 0)
        return {check["name"]: check for check in report["checks"]}

    def assert_check(self, check, status, words):
        self.assertEqual(check["status"], status, check)
        self.assertIn(words, check["message"] + (check["advice"] or ""))

    def test_it_checks_everything_and_creates_nothing(self):
        checks = self.checks()
        names = ["store", "store_disk", "project_disk", "sandbox", "config", "provider"]
        self.assertEqual(list(checks), names)
        self.assert_check(checks["store"], "ok", "none yet")
        self.assert_check(checks["provider"], "warning", "SUBTX_MODEL")
        self.assertIn(str(self.root), self.subtx("doctor").stdout)
        self.assertEqual(self.snapshot(), {})
        self.assertFalse(self.store.exists())

    def test_a_store_with_every_kind_of_history_is_intact(self):
        self.write("d/a", "a")
        self.write("large", "x" * 2_000_000)
        self.apply([move("d", "e"), delete("large")])
        self.apply([write("b")], "--dry-run")
        self.subtx("undo")
        self.subtx("redo")
        start_working(self, [write("c")])
        self.assert_check(self.checks()["store"], "ok", "transactions: 5, running: 1")

    def test_a_crash_is_told_and_not_recovered(self):
        crash(self, [write("a")], "--live")
        self.assert_check(self.checks()["store"], "warning", "subtx recover")
        self.assert_file("a", "new\n")

    def test_a_store_inside_the_project_is_a_problem(self):
        checks = self.checks(status=2, env={"SUBTX_HOME": str(self.root / "state")})
        self.assert_check(checks["store"], "problem", "inside the project")
        self.assertEqual(self.snapshot(), {})

    def test_a_broken_config_file_is_a_problem_and_the_rest_is_still_checked(self):
        config = self.write(self.home / ".config" / "subtx" / "config.json", "{")
        checks = self.checks(status=2)
        self.assert_check(checks["config"], "problem", str(config))
        self.assertEqual(checks["store"]["status"], "ok")

    def test_a_missing_key_is_a_problem(self):
        checks = self.checks(status=2, env={"SUBTX_MODEL": "anthropic/any"})
        self.assert_check(checks["provider"], "problem", "ANTHROPIC_API_KEY")

    def test_no_request_is_sent_and_no_secret_shown(self):
        server = ModelServer(self, [])
        address = server.origin.replace("//", "//user:hush-password@")
        for key, status in (("hush-key", 0), ("hush-\nkey", 2)):
            env = {"OPENAI_API_KEY": key, "OPENAI_BASE_URL": address}
            for form in ([], ["--json"]):
                ended = self.subtx("doctor", "--model", "openai/m", *form, env=env, status=status)
                self.assertNotIn("hush", ended.stdout + ended.stderr)
        self.assertEqual(server.requests, [])

    def test_it_says_why_commands_would_run_in_a_mirror(self):
        checks = self.checks(env={"PATH": str(self.home)})
        self.assert_check(checks["sandbox"], "ok", "in a mirror")
        self.assertIn("bubblewrap", checks["sandbox"]["advice"])

    @unittest.skipIf(os.geteuid() == 0, "root can write anywhere")
    def test_a_store_that_cannot_be_made_is_a_problem(self):
        self.store.mkdir(0o500)
        self.assert_check(self.checks(status=2)["store_disk"], "problem", "Permission denied")

    def test_a_read_only_project_is_a_problem(self):
        self.root = mount(self, self.base / "disk", "-t", "tmpfs", "-o", "ro", "tmpfs")
        self.assert_check(self.checks(status=2)["project_disk"], "problem", "Read-only")

    def test_ext4_with_a_journal_is_fine(self):
        self.root = mount_small(self, "ext4", 16)
        self.assertEqual(self.checks()["project_disk"]["status"], "ok")

    def test_ext4_without_a_journal_is_a_warning(self):
        self.root = mount_small(self, "ext4", 16, "-O", "^has_journal")
        self.assert_check(self.checks()["project_disk"], "warning", "tune2fs")

    def test_a_store_with_little_space_is_a_warning(self):
        disk = mount_small(self, "tmpfs", 4)
        fill(disk)
        checks = self.checks(env={"SUBTX_HOME": str(disk / "state")})
        self.assert_check(checks["store_disk"], "warning", "0 MiB")
