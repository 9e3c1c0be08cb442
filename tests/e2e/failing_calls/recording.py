"""Recording other agents' work through hooks."""

import os

from failing_calls.workload import LARGE, SCRIPT, Workload
from support.hooked import AGENTS


class Recording(Workload):
    """The agent always goes on. Its work is recorded, or the gap is told."""

    def hook(self, agent, event, **options):
        if not self.armed:
            return super().hook(agent, event, **options)
        ended = self.failing("hook", agent, input=event, cwd=self.base)
        self.complaints += ended.stderr
        self.assertIn(ended.returncode, (0, 1), ended.stderr)
        return {}

    def record(self, kind, start, turn):
        def prepare():
            self.armed = False
            self.complaints = ""
            self.repository()
            self.agent = kind(self)
            start(self.agent)
            self.armed = True

        def act():
            turn(self.agent)
            self.armed = False
            self.agent.stop()
            log = self.subtx_json("log")
            paths = {path for each in log for key in ("write_targets", "delete_targets")
                     for path in each[key]}
            gaps = [gap for each in log for gap in each.get("gaps", [])]
            gaps += [path.read_text() for path in self.store.glob(".hooks/health/*.failure")]
            return paths, "".join(gaps) + self.complaints, self.tree()

        def judge(result, sound):
            paths, gaps, tree = result
            self.assertEqual(sound[1], "")
            self.assertTrue(sound[0])
            self.assert_same(tree, sound[2], "a hook changed the project")
            self.assertTrue(gaps or paths >= sound[0], f"only {paths} are recorded")

        self.sweep(prepare, act, judge)

    def test_the_edits_of_each_agent(self):
        for kind in AGENTS:
            self.record(kind, lambda agent: None, lambda agent: (
                agent.prompt("go"), agent.edit("a", "line 20", "LINE 20"), agent.write("z", "z\n")))

    def test_commands(self):
        self.record(AGENTS[0], lambda agent: agent.prompt("go"), lambda agent: agent.shell(SCRIPT))

    def test_later_commands_after_a_save_and_an_undo(self):
        def start(agent):
            agent.prompt("first")
            agent.write("z", "z\n")
            agent.shell("true")
            self.subtx("undo")
            self.save()

        def turn(agent):
            agent.prompt("second")
            call = agent.start_shell("work", run_in_background=True)
            agent.sub_agent("helper").edit("a", "line 20", "LINE 20")
            call.end()
            self.sh(SCRIPT + "; echo '*.tmp' >>.gitignore")
            agent.stop()

        self.record(AGENTS[0], start, turn)

    def test_commands_on_odd_files_and_a_large_repository(self):
        def start(agent):
            self.sh("mkdir many inner; for i in $(seq 40); do echo $i >many/$i; done; "
                    "echo '*.bat eol=crlf' >.gitattributes; git init -q --template= inner")
            self.git("add", "many", ".gitattributes")
            self.git("commit", "-qm", "many")
            self.write("inner/large.log", LARGE)
            self.write("d/large.log", LARGE)
            os.setxattr(self.root / "c", "user.note", b"kept")
            agent.prompt("go")

        def turn(agent):
            agent.shell("rm -r many/1 c d; echo 2 >>many/2; echo more >>inner/large.log")
            agent.shell("echo 3 >>many/2; rm -r e; echo e >e; echo inner >>.gitignore")

        self.record(AGENTS[0], start, turn)

    def test_edits_in_new_folders_and_a_damaged_baseline(self):
        def start(agent):
            agent.write("z", "z\n")
            agent.shell("true")
            (data,) = self.store.glob("*/baseline/records/data.mdb")
            data.write_bytes(b"x" * 8192)

        def turn(agent):
            agent.shell("true")
            agent.write("new/deep/file", "1\n")
            agent.write("new/deep/file", "2\n")
            agent.shell("rm -r new; chmod 700 d")

        self.record(AGENTS[0], start, turn)

    def test_undo_of_inferred_work(self):
        def prepare():
            self.armed = False
            self.files()
            agent = AGENTS[0](self)
            agent.write("z", "z\n")
            agent.edit("a", "line 18", "LINE 18")
            agent.shell(SCRIPT)

        for answer in "take", "leave":
            self.work(prepare, "undo", "--inferred", answer)
