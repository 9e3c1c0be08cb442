"""A moment of the soak in tests/soak."""

import sys

from support.harness import REPOSITORY, SUBTX, ProjectTest, seeded_random

sys.path.insert(0, str(REPOSITORY / "tests" / "soak"))

from soak import run_round  # noqa: E402


class Soak(ProjectTest):
    def test_sixteen_processes_and_a_person(self):
        faults, counts = run_round(SUBTX, 0.5, seeded_random().getrandbits(32), forgets=False)
        self.assertEqual(faults, [])
        self.assertGreater(counts["changes", "judged"], 0)
        self.assertGreater(counts["the person's lines", "in place"], 0)
