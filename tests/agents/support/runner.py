"""Runs the tests of this folder whose names match a regular expression. run.sh starts it."""

import re
import sys
import unittest
from pathlib import Path


def cases(suite):
    for member in suite:
        yield from cases(member) if isinstance(member, unittest.TestSuite) else [member]


def main(pattern):
    loader = unittest.TestLoader()
    found = loader.discover(str(Path(__file__).resolve().parents[1]))
    if loader.errors:
        sys.exit("\n".join(loader.errors))
    chosen = unittest.TestSuite(case for case in cases(found) if re.search(pattern, case.id()))
    if chosen.countTestCases() == 0:
        sys.exit(f"no test matches {pattern}")
    sys.exit(not unittest.TextTestRunner(verbosity=2).run(chosen).wasSuccessful())


if __name__ == "__main__":
    main(sys.argv[1])
