"""Running programs as in a container with Docker's defaults; see contained.c."""

import os

from support.harness import SUBTX

# The sandbox's tests run a second time, wholly in such a container, where `auto` takes the mirror.
SANDBOX = os.environ.get("SUBTX_TEST_SANDBOX", "overlay")
MIRROR = SANDBOX == "mirror"

# Give it a program and its arguments. To run a whole file so by hand, from tests/e2e:
#   SUBTX_TEST_SANDBOX=mirror ../../build/tests/contained python3 -m unittest test_NAME
CONTAINED = os.path.join(os.path.dirname(SUBTX), "tests", "contained")
