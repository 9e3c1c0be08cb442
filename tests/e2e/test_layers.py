"""The build refuses an include that goes against the layers. Each is tried on a copy."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support.harness import REPOSITORY


class LayersTest(unittest.TestCase):
    def run_in_copy(self, *words):
        return subprocess.run(words, cwd=self.copy, capture_output=True, text=True, timeout=120)

    def test_a_wrong_include_fails_the_build(self):
        folder = tempfile.TemporaryDirectory(prefix="subtx layers ")
        self.addCleanup(folder.cleanup)
        self.copy = Path(folder.name)
        skipped = shutil.ignore_patterns("node_modules")
        for name in ("journal", "recover", "engine", "docs", "tests"):
            shutil.copytree(REPOSITORY / name, self.copy / name, ignore=skipped)
        shutil.copy(REPOSITORY / "CMakeLists.txt", self.copy)
        configured = self.run_in_copy("cmake", "-G", "Ninja", "-B", "build")
        self.assertEqual(configured.returncode, 0, configured.stderr)
        self.assertIn("Checking the layers", self.run_in_copy("ninja", "-Cbuild", "layers").stdout)
        self.assertIn("no work to do", self.run_in_copy("ninja", "-Cbuild", "layers").stdout)

        for name, included, complaint in (
            ("journal/base/map.c", "journal/store/store.h", "comes before journal/store"),
            ("engine/cron/cron.c", "journal/store/store.h", "private to the journal"),
            ("journal/base/buffer.c", "journal/base/arena.h", "contains a loop"),
        ):
            with self.subTest(complaint):
                source = self.copy / name
                sound = source.read_text()
                source.write_text(f'{sound}#include "{included}"\n')
                built = self.run_in_copy("ninja", "-Cbuild", "subtx_journal")
                source.write_text(sound)
                self.assertNotEqual(built.returncode, 0)
                self.assertIn(complaint, built.stdout)
        self.assertEqual(self.run_in_copy("ninja", "-Cbuild", "layers").returncode, 0)
