"""Every release must open the stores that earlier ones wrote. See ../fixtures/make-store*.sh."""

import json
import os
import subprocess
import sys
import unittest
from pathlib import Path

from support.calls import write
from support.harness import REPOSITORY
from support.hooked import Claude, HookTest


@unittest.skipUnless(
    sys.byteorder == "little" and sys.maxsize > 2**32, "LMDB's files are not portable to this CPU"
)
class ArchiveTest(HookTest):
    def unpack(self, name):
        archive = REPOSITORY / "tests" / "fixtures" / name
        subprocess.run(["tar", "-xmf", archive, "--no-same-owner"], cwd=self.base, check=True)
        self.store.mkdir()
        self.unpacked = (self.base / "store").rename(Path(self.subtx_json("doctor")["store"]))
        # The archive's history only gets older.
        config = {"history": {"days": 365_000}}
        self.write(self.home / ".config" / "subtx" / "config.json", json.dumps(config))


class HeldTest(ArchiveTest):
    def test_what_was_held_stays_claimed_and_can_be_answered(self):
        self.unpack("store-format-1-held.tar.xz")
        (crashed,) = self.subtx_json("status", status=3)["transactions"]
        self.assertEqual((crashed["id"], crashed["state"]), ("crashed", "unrecovered"))
        refused = self.apply([write("unfinished.txt")], status=2)
        self.assertEqual(refused["error"]["code"], "claimed")
        self.subtx("recover", "--choice", "merge")
        self.assert_file("unfinished.txt", "first\na\nb\ntheirs\n")
        self.subtx("redo", "crashed")
        self.assert_file("unfinished.txt", "half done\na\nb\ntheirs\n")
        self.assert_file("large.txt", "0" * 1_100_000)
        self.assertEqual(self.subtx_json("doctor")["checks"][0]["status"], "ok")

    def test_its_work_is_resumed_once_it_is_given_a_scope(self):
        self.unpack("store-format-1-held.tar.xz")
        self.subtx("recover", "--choice", "merge")
        self.write(self.base / "turns.json", '["Done."]')
        words = "resume", "crashed", "--model", f"script/{self.base}/turns.json"
        self.assertEqual(self.subtx_json(*words, status=2)["error"]["code"], "no_scope")
        self.subtx(*words, "--scope", ".")
        self.assert_file("unfinished.txt", "half done\na\nb\ntheirs\n")


class SideDatabases:
    """What the archives of both formats hold beside the journal."""

    def assert_fields(self, record, **expected):
        self.assertEqual({name: record[name] for name in expected}, expected)

    def test_its_background_run_can_be_read(self):
        (run,) = self.subtx_json("ps")
        self.assert_fields(run, id="done", type="shell", status="completed", exit_code=0)
        self.assertEqual(self.subtx_json("wait", "done")["outcome"], "committed")
        self.assertIn(f"write {self.made}", self.subtx("output", "done").stdout)

    def test_its_board_can_be_read_and_added_to(self):
        first, second = self.subtx_json("task", "list")
        self.assert_fields(first, subject="Rename foo", owner="reviewer", metadata={"size": 3})
        self.assert_fields(second, description="after the rename", blocked_by=["1"])
        self.assertEqual(self.subtx_json("task", "create", "another")["id"], "3")

    def test_its_schedule_can_be_read_and_removed(self):
        (task,) = self.subtx_json("schedule", "list")
        self.assert_fields(task, schedule="0 3 * * *", prompt="tidy up", verify="true")
        self.assertEqual(task["scope"]["all"], ["renamed"])
        self.subtx("schedule", "rm", "nightly")
        self.assertEqual(self.subtx_json("schedule", "list"), [])


class FormatOneTest(SideDatabases, ArchiveTest):
    made = "made.txt"

    def setUp(self):
        super().setUp()
        self.unpack("store-format-1.tar.xz")

    def test_it_is_intact(self):
        checks = {check["name"]: check["message"] for check in self.subtx_json("doctor")["checks"]}
        self.assertIn("intact (transactions: 2, running: 0", checks["store"])
        self.assertEqual([checks[name] for name in ("runs", "board", "schedules")], ["intact"] * 3)

    def test_its_history_can_be_read(self):
        (done,) = self.subtx_json("log")
        self.assertEqual((done["id"], done["outcome"]), ("done", "committed"))
        self.assertEqual(done["write_targets"], ["edited.txt", "made.txt"])
        self.assertEqual(done["move_targets"], [{"source": "folder", "destination": "renamed"}])
        patch = self.subtx("diff", "done").stdout
        self.assertIn("-first\n+second\n", patch)
        self.assertIn("rename to renamed/moved.txt\n", patch)
        self.assertIn("+" + "0" * 1_100_000, self.subtx("diff", "crashed").stdout)

    def test_its_history_is_indexed_by_path_and_can_be_shown(self):
        for path, ids in ("renamed/moved.txt", ["done"]), ("made.txt", ["done"]), ("other", []):
            self.assertEqual([entry["id"] for entry in self.subtx_json("log", path)], ids)
        self.assertRegex(self.subtx("show").stdout,
                         r"(?s)^done .*Calls\n  edit\n  move\n  write\n.*folder -> renamed\n")

    def test_its_crash_is_recovered_and_its_commit_undone(self):
        # An unpacked project is other files than the store knows, so all of it is held.
        held = self.subtx_json("recover", status=3)["unrecovered"]
        self.assertEqual(held, ["large.txt", "unfinished.txt"])
        self.assert_file("unfinished.txt", "half done\n")
        self.subtx("recover", "--choice", "merge")
        self.subtx("undo", "done")
        files = {path: state[3] for path, state in self.snapshot().items() if path != "folder"}
        names = ("edited.txt", "unfinished.txt", "folder/moved.txt")
        self.assertEqual(files, dict.fromkeys(names, b"first\n"))
        self.apply([write("new.txt")])
        self.assertEqual(self.subtx_json("doctor")["checks"][0]["status"], "ok")


class FormatTwoTest(SideDatabases, ArchiveTest):
    made = "large.txt"

    def setUp(self):
        super().setUp()
        self.unpack("store-format-2.tar.xz")
        # Then the project is to the store what a fresh clone would be.
        tag = self.unpacked / "project"
        tag.write_text(tag.read_text().replace("/mnt/project", str(self.root)))

    def settle(self):
        self.assertEqual(self.subtx_json("recover", status=3)["unrecovered"], ["live.txt"])
        self.subtx("recover", "--choice", "merge")

    def assert_intact(self):
        checks = {check["name"]: check["message"] for check in self.subtx_json("doctor")["checks"]}
        self.assertIn("intact (transactions: ", checks["store"])
        self.assertEqual([checks[name] for name in ("runs", "board", "schedules")], ["intact"] * 3)

    def test_it_is_intact_and_can_be_read(self):
        self.assert_intact()
        shown = self.subtx_json("status", status=3)["transactions"]
        self.assertEqual(
            {each["id"]: each["state"] for each in shown},
            {"waiting": "waiting", "parted": "waiting", "live": "crashed", "draft": "crashed"},
        )
        recorded, part, _, _, failed, done = self.subtx_json("log")
        self.assert_fields(recorded, agent="claude", inferred=["inferred.txt"])
        self.assert_fields(part, outcome="committed", write_targets=["taken.txt"])
        self.assert_fields(failed, outcome="rolled_back", reason="verify_failed")
        self.assert_fields(done, id="done", outcome="committed")
        self.assertEqual(self.subtx_json("log", "renamed/moved.txt"), [done])
        self.assertIn("+" + "0" * 1_100_000, self.subtx("diff", "done").stdout)
        self.assertIn("Bash rm inferred.txt", self.subtx("show", recorded["id"]).stdout)

    def test_what_never_landed_can_land(self):
        self.settle()
        self.subtx("redo", "draft")
        self.subtx("redo", "failed")
        self.subtx("accept", "parted")
        verified = self.subtx_json("accept", "waiting")["verify"]
        self.assertEqual(verified, {"exit_code": 0, "output": "second\n"})
        for name in "draft", "failed", "rest", "waiting":
            self.assert_file(f"{name}.txt", "second\n")
        self.assert_intact()

    def test_all_of_it_can_be_taken_back(self):
        recorded, part, *_, done = (each["id"] for each in self.subtx_json("log"))
        self.settle()
        self.assertEqual(self.subtx_json("undo", recorded, status=2)["error"]["code"], "inferred")
        self.subtx("undo", recorded, "--inferred", "take")
        for words in ("undo", part), ("undo", done), ("reject", "parted"), ("reject", "waiting"):
            self.subtx(*words)
        files = {path: state[3] for path, state in self.snapshot().items() if path != "folder"}
        names = "done failed waiting taken rest live draft exact inferred folder/moved".split()
        self.assertEqual(files, {f"{name}.txt": b"first\n" for name in names})
        self.subtx("gc", "--everything")
        self.assert_intact()

    def test_its_baseline_goes_on(self):
        self.settle()
        with open(self.unpacked / "baseline/records/data.mdb", "rb") as baseline:
            agent = Claude(self)
            agent.prompt("more")
            agent.shell("rm done.txt")
            self.assertEqual(os.fstat(baseline.fileno()).st_nlink, 1, "it was replaced")
        self.assertEqual((self.log()["more"], self.gaps()), (([], ["done.txt"]), []))
        self.subtx("undo", "--inferred", "take")
        self.assert_file("done.txt", "second\n")
