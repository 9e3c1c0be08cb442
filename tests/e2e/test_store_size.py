"""History is not dropped for its size, which `doctor` tells."""

import re

from support.calls import delete, write
from support.harness import FULL, ProjectTest


class SizeTest(ProjectTest):
    def test_both_deletions_come_back_however_large_one_was(self):
        size = 740_000_000 if FULL else 1_100_000
        self.write("thesis", "the only copy")
        for name in "abc":
            with self.write(f"data/{name}", name).open("r+b") as file:
                file.truncate(size)
        small = self.apply([delete("thesis")])["id"]
        large = self.apply([delete("data", recursive=True)])["id"]
        self.apply([write("note")])

        message = self.subtx_json("doctor")["checks"][0]["message"]
        told = float(re.search(r"([\d.]+) MiB on disk", message)[1])
        counted = int(self.subtx("-sk", self.store, program="du").stdout.split()[0]) / 1024
        self.assertAlmostEqual(told, counted, delta=0.1)

        self.subtx("undo", small)
        self.subtx("undo", large)
        self.assert_file("thesis", "the only copy")
        self.assertEqual([(self.root / "data" / name).stat().st_size for name in "abc"], [size] * 3)
