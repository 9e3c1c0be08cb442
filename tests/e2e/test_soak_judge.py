"""The soak's judge finds faults that a wrapper plants around the real program."""

import random
import subprocess
import sys

from support.harness import REPOSITORY, SUBTX, ProjectTest

sys.path.insert(0, str(REPOSITORY / "tests" / "soak"))

from editor import ANCHORS, SHARED  # noqa: E402
from judge import judge  # noqa: E402
from soak import make_scene  # noqa: E402
from worker import Job, Worker  # noqa: E402

ONE, OTHER = SHARED[:2]


class Judge(ProjectTest):
    def stage(self, apply='real "$@"', doctor='real "$@"'):
        """Sets a scene in which shell text stands in for `apply` and `doctor`."""
        wrapper = self.base / "wrapper"
        wrapper.write_text(
            f'#!/bin/sh\nreal() {{ "{SUBTX}" "$@"; }}\ncase $1 in\n'
            f'apply) {apply} ;;\ndoctor) {doctor} ;;\n*) real "$@" ;;\nesac\n'
        )
        wrapper.chmod(0o755)
        self.home.rmdir()
        self.scene = make_scene(wrapper, self.base, harm=False)
        self.job = Job("job-0-0", {ONE: ANCHORS[0], OTHER: ANCHORS[0]}, ["work/job-0-0"])

    def apply(self, *flags):
        return Worker(0, random.Random(0), self.scene).apply(self.job, *flags)

    def verdict(self):
        """The kinds of fault that the judge finds."""
        return {fault.partition(":")[0] for fault in judge(self.scene, [self.job])}

    def verdict_on(self, **planted):
        self.stage(**planted)
        dice = random.Random(0)
        for _ in range(4):
            self.scene.editor.save_as_person(ONE, dice)
        self.apply()
        return self.verdict()

    def test_nothing_planted(self):
        self.assertEqual(self.verdict_on(), set())

    def test_a_line_of_the_persons_is_dropped(self):
        planted = "real \"$@\"; sed -i '/^person 2$/d' work/*/*.txt"
        self.assertEqual(self.verdict_on(apply=planted), {"lost"})

    def test_a_false_commit(self):
        planted = 'real "$@" --dry-run | sed s/rolled_back/committed/'
        self.assertEqual(
            self.verdict_on(apply=planted),
            {"not as reported", "job-0-0.0t reported committed, but the log says rolled_back"},
        )

    def test_a_false_rollback(self):
        planted = 'real "$@" | sed s/committed/rolled_back/'
        self.assertIn("not as reported", self.verdict_on(apply=planted))

    def test_half_a_commit(self):
        planted = f'real "$@"; sed -i /job/d {OTHER}'
        self.assertEqual(self.verdict_on(apply=planted), {"not as reported"})

    def test_work_that_did_not_report_is_held_to_the_log(self):
        self.stage()
        self.apply().reported = None
        self.assertEqual(self.verdict(), set())
        self.subtx("undo")
        self.assertEqual(self.verdict(), {"not as reported"})

    def test_a_temporary_is_left(self):
        planted = 'real "$@"; : >work/.subtx-tmp-1'
        self.assertEqual(self.verdict_on(apply=planted), {"temporary left"})

    def test_a_line_lands_in_the_wrong_place(self):
        planted = f'real "$@"; sed -i -e /job/d -e "\\$a job-0-0" {OTHER}'
        self.assertEqual(self.verdict_on(apply=planted), {"misplaced"})

    def test_a_new_file_is_left_empty(self):
        self.assertEqual(self.verdict_on(apply='real "$@"; : >work/job-0-0'), {"damaged"})

    def test_a_process_is_left(self):
        self.stage()
        left = subprocess.Popen(["sleep", "600"], cwd=self.root)
        self.addCleanup(left.wait)
        self.addCleanup(left.kill)
        self.assertEqual(len(self.scene.program.outlast(0)), 1)

    def test_a_crash(self):
        self.assertEqual(self.verdict_on(apply='real "$@"; exit 99'), {"crashed with 99"})

    def test_a_damaged_store(self):
        planted = 'truncate -s 8192 "$SUBTX_HOME"/*/data.mdb; real "$@"'
        self.assertIn("doctor is not content", self.verdict_on(doctor=planted))

    def test_a_hang(self):
        self.stage(apply="exec sleep 600")
        patience_s, self.scene.program.patience_s = self.scene.program.patience_s, 0.1
        self.apply()
        self.scene.program.patience_s = patience_s
        self.assertEqual(self.verdict(), {"hung"})

    def test_a_save_excuses_the_landing_that_it_overwrote_and_no_more(self):
        self.stage()
        test = self

        class LandsDuringTheSave(random.Random):
            def choice(self, ways):
                return ways[0]

            def uniform(self, low, high):
                if not test.job.steps:
                    test.apply()
                return 0

        self.scene.editor.insert(ONE, ANCHORS[9], "person", LandsDuringTheSave())
        self.assertEqual(self.job.steps[0].reported, "committed")
        self.assertNotIn(b"job", self.read(ONE))
        self.scene.editor.written.append((ONE, "person"))
        self.assertEqual(self.verdict(), set())
        self.write(OTHER, self.read(OTHER).replace(b"job-0-0\n", b""))
        self.assertEqual(self.verdict(), {"not as reported"})
