"""Random shell operations give the same tree through `exec` as unconfined, and `undo` restores it.

SUBTX_SEED repeats a run, and SUBTX_FULL=1 makes it longer.
"""

import shutil

from support.harness import FULL, seeded_random, snapshot
from support.sandbox import SandboxTest, as_ordinary_user

NAMES = ["a", "b", "c d", "é"]

# Links lead nowhere, so that even unconfined no operation can leave its folder.
OPERATIONS = [
    "mkdir -p {0}",
    "mkdir -p {0}; echo {word} >{0}/a; echo {word} >{0}/b",
    "echo {word} >{0}",
    "echo {word} >>{0}",
    ": >{0}",
    "test -f {0} && sed -i s/o/0/ {0}",
    "rm -rf {0}",
    "rm -rf {0}; mkdir {0}",
    "rm -rf {0}; echo {word} >{0}",
    "rmdir {0}",
    "mv {0} {1}",
    "mv -T {0} {1}",
    "mv -T {0} swap && mv -T {1} {0}; mv -T swap {1}",
    "t=${{TMPDIR:-/tmp}}/$$; test ! -e {1} && cp -a {0} $t && mv $t {1}; rm -rf $t",
    "ln -sfT nowhere/{word} {0}",
    "chmod {mode} {0}",
]


def random_script(generator, length):
    def path():
        return "'" + "/".join(generator.choices(NAMES, k=generator.choice([1, 1, 2, 2, 3]))) + "'"

    lines = [
        generator.choice(OPERATIONS).format(
            path(),
            path(),
            word=generator.choice(["one", "two", "four"]),
            mode=generator.choice([700, 750, 755]),
        )
        for _ in range(length)
    ]
    # A folder of the project is moved by copying, which must not start into the folder itself.
    guard = 'mv() { for to; do :; done; for from; do test "$from" = -T || break; done; '
    guard += 'case "$to/" in "$from"/*) return 1;; esac; command mv "$@"; }'
    return "\n".join([guard, *(f"({line}) 2>/dev/null" for line in lines), ":"])


def work_in(folder):
    return {
        path: found
        for path, found in snapshot(folder).items()
        if not found[0].startswith("d") and not path.endswith(".o")
    }


class RandomOperations(SandboxTest):
    def test_exec_agrees_with_the_shell_and_undo_restores(self):
        generator = seeded_random()
        copy = self.base / "copy"
        for _ in range(300 if FULL else 15):
            self.subtx("-c", random_script(generator, 15), program="sh")
            before = self.snapshot()
            shutil.copytree(self.root, copy, symlinks=True)
            script = random_script(generator, generator.randint(1, 30))
            self.subtx("-c", script, program="sh", cwd=copy)
            with self.subTest(script=script, before=sorted(before)):
                result = self.exec(script, "--scope", ".")
                self.assert_tree(snapshot(copy))
                if self.snapshot() != before:
                    self.subtx("undo", result["id"])
                self.assert_tree(before)
            shutil.rmtree(copy)

    def test_several_commands_among_scratch_leave_the_files_that_the_shell_does(self):
        generator = seeded_random()
        copy = self.base / "copy"
        # Folders are left out, since one that holds only scratch is not published.
        litter = "; find . -type d -exec touch {}/product.o ';'"
        for _ in range(100 if FULL else 4):
            self.subtx("-c", random_script(generator, 15), program="sh")
            shutil.copytree(self.root, copy, symlinks=True)
            scripts = [random_script(generator, 6) + generator.choice(["", litter]) for _ in "1234"]
            for script in scripts:
                self.subtx("-c", script, program="sh", cwd=copy)
            with self.subTest(scripts=scripts, before=sorted(self.snapshot())):
                calls = [{"tool": "command", "command": script} for script in scripts]
                self.apply(calls, "--on-conflict", "merge", "--scope", ".", "--scratch", "**/*.o")
                self.assertEqual(work_in(self.root), work_in(copy))
            shutil.rmtree(copy)


RandomOperationsAsOrdinaryUser = as_ordinary_user(RandomOperations)
