"""Running programs as in a container with Docker's defaults; see contained.c."""

import os
import unittest

from support.harness import SUBTX

# The sandbox's tests run a second time, wholly in such a container, where `auto` takes the mirror.
SANDBOX = os.environ.get("SUBTX_TEST_SANDBOX", "overlay")
MIRROR = SANDBOX == "mirror"
overlay_only = unittest.skipIf(MIRROR, "it has run on the overlay, and means nothing in a mirror")

# Shell text for a command's private folder, in either sandbox.
TMP = "${TMPDIR:-/tmp}"

# Give it a program and its arguments. To run a whole file so by hand, from tests/e2e:
#   SUBTX_TEST_SANDBOX=mirror ../../build/tests/contained python3 -m unittest test_NAME
CONTAINED = os.path.join(os.path.dirname(SUBTX), "tests", "contained")
