"""Commands in the mirror."""

from failing_calls.overlay import Overlay
from failing_calls.workload import SCRIPT


class Mirror(Overlay):
    sandbox = "mirror"

    def test_a_mirror_that_is_out_of_date(self):
        def prepare():
            self.files()
            self.subtx("exec", *self.flags, "--scope=.", "--dry-run", "--", "sh", "-c", SCRIPT)
            self.save()
            self.write("e/new", "new\n")

        self.command(prepare, "cat a b c d/x e/new >all; touch b", "--scope=.")
