"""The board, schedules and setup."""

import json
import re

from failing_calls.workload import SECRET, Ending, Workload
from support.harness import snapshot


class Records(Workload):
    """What is kept beside the project changes whole or not at all, too."""

    def change(self, prepare, arguments, look):
        def steady():
            return re.sub(r'"(id|\w+_at|\w+At)": *"[^"]*"', "", self.subtx(*look, "--json").stdout)

        def act():
            before = steady()
            ended = self.failing(*arguments)
            return Ending(ended.returncode, ended.stdout + ended.stderr, before, steady())

        def judge(ending, sound):
            self.assertEqual(sound.status, 0, sound.said)
            self.assertNotEqual(sound.before, sound.after)
            self.assert_explained(ending.status, ending.said)
            self.assertIn(ending.after, [sound.after, ending.before][:1 + (ending.status != 0)])

        self.sweep(prepare, act, judge)

    def test_the_board(self):
        def prepare():
            self.subtx("task", "create", "first", "--metadata", '{"a": 1, "b": 2}')
            self.subtx("task", "create", "second", "--blocked-by", "1")

        for words in ("create third --blocks 1 --position 1", "stop 1",
                      'update 2 --unlink 1 --blocks 1 --owner me --status in_progress',
                      'update 1 --metadata {"a":null,"c":[3]} --subject other'):
            self.change(prepare, ["task", *words.split()], ["task", "list"])

    def test_schedules(self):
        add = "schedule add --name n --cron @yearly --scope a --move b c --verify true hi".split()
        self.change(self.files, add, ["schedule", "list"])

    def test_setup(self):
        def prepare():
            self.write(self.home / ".claude/settings.json", '{"hooks": {"Stop": []}}')
            self.write(self.home / ".claude.json", json.dumps({"primaryApiKey": SECRET}))
            self.write(self.home / ".codex/config.toml", '[model_providers.own]\nenv_key = "KEY"\n')
            self.write(self.home / ".config/opencode/opencode.jsonc", '// mine\n{"a": 1,}\n')

        def sweep(prepare, *flags):
            words = "setup", "claude", "codex", "gemini", "opencode", *flags

            def act():
                before = snapshot(self.home)
                ended = self.failing(*words)
                said = ended.stdout + ended.stderr
                return Ending(ended.returncode, said, before, snapshot(self.home))

            def judge(ending, sound):
                self.assertEqual(sound.status, 0, sound.said)
                self.assert_explained(ending.status, ending.said)
                for path, (mode, *_) in ending.before.items():
                    if mode.startswith("-"):
                        self.assertIn(ending.after.get(path), (ending.before[path],
                                                               sound.after.get(path)), path)
                if ending.status == 0:
                    files = {path for path, it in sound.after.items() if it[0].startswith("-")}
                    self.assert_same({path: ending.after.get(path) for path in files},
                                     {path: sound.after[path] for path in files}, ending.said)

            self.sweep(prepare, act, judge)

        def installed():
            prepare()
            self.subtx("setup", "claude", "codex", "gemini", "opencode",
                       program=self.board.failing, env={"SUBTX_FAULTS": ""})

        sweep(prepare)
        sweep(installed, "--remove", "--json")
