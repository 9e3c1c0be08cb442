"""A damaged store gives the right outcome or a refusal that says what to do, and nothing else."""

import collections
import hashlib
import json
import mmap
import os
import shutil
import subprocess

from support.calls import delete, move, write
from support.crashing import crash
from support.harness import FULL, ProjectTest, seeded_random

PAGE = mmap.PAGESIZE
META_BYTES = 152  # what LMDB uses of each of its first two pages
LARGE = b"large\n" * 200_000  # too large for a record


class DamageTest(ProjectTest):
    """The store holds a commit, and after it a crashed transaction."""

    def setUp(self):
        super().setUp()
        for name in "abcd":
            self.write(name, f"first {name}\n" * 30)
        self.write("large", LARGE)
        self.first = self.snapshot()
        self.apply([write("a", "second a\n"), write("e")], "--invocation", "done")
        self.committed = self.snapshot()
        calls = [write("a", "third a\n"), delete("b"), move("c", "f"), write("large"), write("g")]
        crash(self, calls, "--live", "--invocation", "crashed")
        self.crashed = self.snapshot()

        (self.folder,) = (path.parent for path in self.store.glob("*/owners"))
        (self.folder / "reserve").unlink(missing_ok=True)
        self.data = self.folder / "data.mdb"
        self.intact = self.data.read_bytes()
        self.blob = self.folder / "blobs" / hashlib.blake2b(LARGE, digest_size=32).hexdigest()
        shutil.copytree(self.folder, self.base / "saved-store")
        # Recovery knows files by their inodes, so a copy would not do.
        shutil.copytree(self.root, self.base / "saved-project", copy_function=os.link)
        self.outcomes = collections.Counter()

    def restore(self):
        shutil.rmtree(self.folder)
        shutil.copytree(self.base / "saved-store", self.folder)
        for path in self.root.iterdir():
            path.unlink()
        for path in (self.base / "saved-project").iterdir():
            os.link(path, self.root / path.name)

    def attempt(self, *command):
        """Returns whether the command worked. If not, it has said what to do."""
        process = self.subtx(*command, "--json", status=None)
        self.assertIn(process.returncode, (0, 2, 3), process)
        json.loads(process.stdout)
        if process.returncode != 0:
            self.assertIn("subtx doctor", process.stdout)
        return process.returncode == 0

    def assert_each_file_from(self, *trees):
        now = {path: state for path, state in self.snapshot().items() if ".subtx-tmp-" not in path}
        for path in {*now, *trees[0], *trees[1]}:
            self.assertIn(now.get(path), [tree.get(path) for tree in trees], path)

    def check_survives(self, data):
        """Recovers and then undoes the commit, with `data` in place of data.mdb."""
        self.restore()
        self.data.write_bytes(data)
        if not self.attempt("recover"):
            self.assert_each_file_from(self.crashed, self.committed)
            self.check_doctor_helps()
            self.outcomes["recovery refused"] += 1
            return
        self.assert_tree(self.committed)
        process = self.subtx("undo", "done", "--json", status=None)
        if process.returncode == 0:
            self.assert_tree(self.first)
            self.outcomes["unharmed"] += 1
        else:
            self.assertIn(process.returncode, (1, 2, 3))
            self.assert_each_file_from(self.committed, self.first)
            self.check_doctor_helps()
            self.outcomes["undo refused"] += 1

    def check_doctor_helps(self):
        report = self.subtx("doctor", "--json", status=None)
        self.assertIn(report.returncode, (2, 3), report.stdout)
        advice = json.loads(report.stdout)["checks"][0]["advice"]
        self.assertIn(f"mv '{self.folder}'", advice)
        return advice

    def check_each(self, cases, quick, full, damage):
        cases = list(cases)
        for case in seeded_random().sample(cases, min(len(cases), full if FULL else quick)):
            with self.subTest(case):
                self.check_survives(damage(case))
        print(f"{sum(self.outcomes.values())} damaged stores: {dict(self.outcomes)}")

    def flipped(self, bit):
        data = bytearray(self.intact)
        data[bit // 8] ^= 1 << bit % 8
        return data

    def check_refused_whole(self):
        for command in (["recover"], ["undo", "done"], ["apply"], ["status"], ["log"]):
            ended = self.subtx(*command, input=json.dumps([write("h")]), status=3)
            self.assertIn("subtx doctor", ended.stderr)
            self.assert_tree(self.crashed)
        self.check_doctor_helps()

    def test_an_intact_store_recovers_and_undoes(self):
        self.check_survives(self.intact)
        self.assertEqual(self.outcomes, {"unharmed": 1})

    def test_an_emptied_zeroed_or_missing_file_is_no_fresh_start(self):
        for data in (b"", bytes(len(self.intact)), self.intact[:2 * PAGE]):
            self.data.write_bytes(data)
            self.check_refused_whole()
            self.assertEqual(self.data.read_bytes(), data)
        self.data.unlink()
        self.check_refused_whole()

    def test_a_file_cut_anywhere(self):
        self.check_each(range(0, len(self.intact), 512), 8, 1000, lambda size: self.intact[:size])

    def test_a_zeroed_sector_or_page(self):
        cases = [(at, size) for size in (512, PAGE) for at in range(0, len(self.intact), size)]
        self.check_each(
            cases, 10, 1000,
            lambda case: self.intact[:case[0]] + bytes(case[1]) + self.intact[sum(case):],
        )

    def test_a_flipped_bit_in_a_meta_page(self):
        bits = (8 * page + bit for page in (0, PAGE) for bit in range(8 * META_BYTES))
        self.check_each(bits, 20, 16 * META_BYTES, self.flipped)

    def test_a_flipped_bit_cannot_bring_back_the_commit_before_the_last(self):
        # The last field of a meta page is its commit's number.
        bits = (8 * (page + META_BYTES - 8) + bit for page in (0, PAGE) for bit in range(6))
        self.check_each(bits, 12, 12, self.flipped)

    def test_a_flipped_bit_among_the_records(self):
        used = (at for at in range(2 * PAGE, len(self.intact)) if any(self.intact[at - 2:at + 3]))
        self.check_each((8 * at + bit for at in used for bit in range(8)), 30, 4000, self.flipped)

    def test_a_damaged_or_missing_snapshot_stops_recovery_before_it_touches_anything(self):
        for damage in (LARGE[:-1], LARGE.replace(b"large", b"barge", 1), None):
            if damage:
                self.blob.write_bytes(damage)
            else:
                self.blob.unlink()
            ended = self.subtx("recover", status=3)
            self.assertIn("stored copy of large", ended.stdout + ended.stderr)
            self.assert_tree(self.crashed)
            self.assertIn("crashed has lost a copy of large", self.subtx("doctor", status=3).stdout)
        self.blob.write_bytes(LARGE)
        self.subtx("recover")
        self.assert_tree(self.committed)

    def test_the_files_that_hold_no_records_can_be_lost_or_garbled(self):
        for garble in (False, True):
            self.restore()
            for name in ("lock.mdb", "owners", "receipt"):
                (self.folder / name).unlink()
                if garble:
                    (self.folder / name).write_bytes(b"\xff" * 8192)
            self.subtx("recover")
            self.assert_tree(self.committed)

    def test_following_the_doctors_advice_gives_a_working_store(self):
        self.data.write_bytes(self.intact[:100])
        (command,) = (line for line in self.check_doctor_helps().splitlines() if "mv '" in line)
        subprocess.run(command, shell=True, check=True)
        self.assert_tree(self.crashed)
        self.apply([write("h")])
        self.subtx("doctor")
        self.subtx("status", "--all")


class AnnexDamageTest(ProjectTest):
    """Background runs, the board and the schedules have databases of their own."""

    def test_doctor_names_the_damaged_one_and_only_that_is_set_aside(self):
        self.subtx("wait", self.apply([write("a")], "--background")["id"])
        self.subtx("task", "create", "a task")
        self.subtx("schedule", "add", "--name", "nightly", "--schedule", "0 3 * * *", "work")
        listings = {"runs": ["ps"], "board": ["task", "list"], "schedules": ["schedule", "list"]}
        for name, listing in listings.items():
            (data,) = self.store.glob(f"*/{name}/data.mdb")
            data.write_bytes(data.read_bytes()[:2 * PAGE])
            self.assertIn("subtx doctor", self.subtx(*listing, status=3).stderr)
            checks = self.subtx_json("doctor", status=3)["checks"]
            (damaged,) = (check for check in checks if check["status"] == "damaged")
            self.assertEqual(damaged["name"], name)
            (command,) = (line for line in damaged["advice"].splitlines() if "mv '" in line)
            subprocess.run(command, shell=True, check=True)
            self.subtx(*listing)
        self.subtx("doctor")
        self.subtx("undo")
        self.assert_absent("a")
