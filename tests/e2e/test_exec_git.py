"""Git's own tools in a command: they work on a private index, and the real .git never changes."""

import os

from support.calls import run_child
from support.model_server import ModelServer
from support.sandbox import SandboxTest, as_ordinary_user

PATCH = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new\n"
WORK = """set -e
git apply --index change.patch
git mv b moved; git mv folder other; git rm -q c
echo new >added; git add added
echo spoiled >d; git restore d; echo spoiled >d; git checkout -q -- d
git diff --cached --name-only --relative --diff-filter=AM | xargs cat
git status -s; git describe; git log --format=%s; git diff; git fsck --no-dangling 2>&1
"""
SHOWN = (
    "new\nnew\nM  a\nA  added\nD  c\nR  b -> moved\nR  folder/e -> other/e\nv1\nstart\n"
)
LONG_AGO = 1_000_000_000


def record(folder):
    """All that can be told of each file and folder, but when it was last read."""
    found = {}
    for path in [folder, *folder.rglob("*")]:
        info = path.lstat()
        content = path.read_bytes() if path.is_file() else None
        found[path] = (info.st_mode, info.st_mtime_ns, info.st_ctime_ns, content)
    return found


class GitTest(SandboxTest):
    def setUp(self):
        super().setUp()
        self.need("git")

    def fill(self, *init, folder="."):
        for name in ["b", "c", "d", "folder/e"]:
            self.write(f"{folder}/{name}", f"{name}\n")
        self.write(f"{folder}/a", "old\n")
        self.write(f"{folder}/change.patch", PATCH)
        self.git("init", "-b", "main", *init)
        self.commit()
        self.git("tag", "-m", "first", "v1")

    def commit(self, **options):
        # Git reads a file that is as new as its index, whatever the index says of it.
        for path in options.get("cwd", self.root).rglob("*"):
            if ".git" not in path.parts:
                os.utime(path, (LONG_AGO, LONG_AGO))
        self.git("add", "-A", **options)
        self.git("commit", "-m", "start", **options)

    def run_git(self, script, *flags, **options):
        self.hand_over()
        before = record(self.root / ".git")
        result = self.exec(script, "--scope", ".", *flags, **options)
        self.assertEqual(record(self.root / ".git"), before)
        return result

    def assert_works(self, *flags, folder=None):
        folder = folder or self.root
        output = self.run_git(WORK, *flags, cwd=folder)["output"]
        self.assertEqual(output, SHOWN)
        self.assertEqual(
            sorted(set(os.listdir(folder)) - {".git"}),
            ["a", "added", "change.patch", "d", "moved", "other"],
        )
        self.assert_file(folder / "d", "d\n")


class Index(GitTest):
    def test_files_are_staged_moved_removed_patched_and_restored(self):
        self.fill()
        self.assert_works()

    def test_in_a_linked_worktree_when_what_is_read_can_leak(self):
        self.fill()
        self.git("worktree", "add", self.base / "tree")
        self.assert_works("--net", folder=self.base / "tree")

    def test_a_command_that_would_move_a_ref_fails_and_is_told_why(self):
        self.fill()
        self.git("branch", "other")
        self.git("pack-refs", "--all")
        self.git("commit", "--allow-empty", "-m", "later")
        attempts = (
            "commit -qam more,stash -q,checkout -q other,switch -q --detach,switch -qc new,tag v2,"
            "tag -d v1,branch new,branch -D other,update-ref refs/heads/main v1^0,config a.b c,"
            "symbolic-ref HEAD refs/heads/other,gc -q,reset -q --hard other"
        ).split(",")
        who = "-c user.name=a -c user.email=a@host.invalid"
        script = "; ".join(f"git {who} {words} && echo 'DID {words}'" for words in attempts)
        result = self.run_git(f"echo new >a; {script}; git log --format=%s; git tag", "--net")
        self.assertNotIn("DID", result["output"])
        self.assertNotIn("busy", result["output"])
        self.assertRegex(result["output"], "later\nstart\nv1\n")
        self.assertIn("refs and settings are read-only", " ".join(result["notes"]))


class Layouts(GitTest):
    def test_a_split_index_with_sha256(self):
        self.fill("--object-format=sha256")
        self.git("update-index", "--split-index")
        self.assert_works()

    def test_a_large_index_of_version_4(self):
        for number in range(400):
            self.write(f"many/{number}", "")
        self.fill()
        self.git("update-index", "--index-version", "4")
        # None of these reads a file whose entry is up to date, and the first checks the checksum.
        script = "git fsck && git diff-files --name-only && git ls-files | wc -l"
        self.assertEqual(self.run_git(script)["output"], "406\n")

    def test_an_edit_that_keeps_size_and_time_is_seen(self):
        self.fill()
        script = f"echo NEW >new; touch -d @{LONG_AGO} new; git status -s; mv new a; git status -s"
        self.assertEqual(self.run_git(script)["output"], "?? new\n M a\n")

    def test_a_project_that_is_one_folder_of_its_repository(self):
        self.write(".gitignore", "*.log\n")
        self.write("parts/beside", "")
        self.fill(folder="parts/one")
        part = self.write("parts/one/a.log", "").parent
        script = "git mv b moved && git add -A && git status --porcelain"
        result = self.run_git(script, "--root", part, "--expose", self.root, cwd=part)
        self.assertEqual(result["output"], "R  parts/one/b -> parts/one/moved\n")
        self.assert_file(part / "moved", "b\n")

    def test_submodules_and_clones_inside(self):
        self.fill()
        self.write(self.base / "library/x", "x\n")
        self.git("init", cwd=self.base / "library")
        self.commit(cwd=self.base / "library")
        self.git("-c", "protocol.file.allow=always", "submodule", "add", self.base / "library", "m")
        self.git("clone", self.base / "library", "clone")
        self.hand_over()
        before = record(self.root / "clone/.git")
        for name, flags in [("y", []), ("z", ["--net"])]:
            work = f"echo {name} >{name}; git add {name}; git diff --cached --name-only"
            script = f"set -e; (cd m; {work}; ! git tag t 2>&-); cd clone; {work}"
            self.assertEqual(self.run_git(script, *flags)["output"], f"{name}\n{name}\n")
        self.assertEqual(record(self.root / "clone/.git"), before)

    def test_a_clone_that_borrows_objects(self):
        self.fill()
        clone = self.base / "clone"
        self.git("clone", "--shared", ".", clone)
        borrowed = f"../../../{self.root.name}/.git/objects"
        self.write(clone / ".git/objects/info/alternates", borrowed)
        self.assert_works("--net", "--expose", self.root, folder=clone)

    def test_with_hidden_history(self):
        self.write("key", "made-up\n")
        self.fill()
        script = "git mv b moved && git apply --3way change.patch && git status -s; git show :key"
        result = self.run_git(f"{script}; true", "--net", "--hide", "key")
        self.assertIn("M  a\nD  b\nA  moved\n", result["output"])
        self.assertNotIn("made-up", result["output"])

    def test_what_is_hidden_of_gits_folder_is_absent(self):
        self.fill()
        self.git("config", "a.b", "made-up")
        self.write(".git/hooks/deploy", "made-up\n")
        read = f"cat {{.git,/dev/subtx$PWD/.git,{self.root}/.git}}/{{config,hooks/deploy}} 2>&-"
        script = f"bash -c '{read}'; git log --format=%s 2>&-; ls -d .git 2>&-; true"
        for flags, shown in [
            (["--hide", ".git"], ""),
            (["--hide", ".git", "--net"], ""),
            (["--hide", ".git/config", "--hide", "**/deploy"], "start\n.git\n"),
        ]:
            self.assertEqual(self.run_git(script, *flags)["output"], shown)

    def test_an_annex_shows_its_objects_and_not_its_logins(self):
        self.git("init")
        self.write(".git/annex/objects/large", "content\n")
        self.write(".git/annex/creds/remote", "made-up\n")
        output = self.run_git("cat .git/annex/*/*", "--net")["output"]
        self.assertEqual(output, "content\n")

    def test_what_a_parent_staged_does_not_show_a_nested_child_what_is_hidden(self):
        def command(script):
            return {"calls": [{"tool": "command", "command": script}]}

        self.git("init")
        self.write("notes", "made-up\n")
        scope = {"all": ["b"], "hide": ["notes"]}
        server = ModelServer(self, [
            command("git add notes"),
            {"calls": [{"tool": "delegate", "instruction": "help", "scope": scope}]},
            command("git cat-file --batch-all-objects --batch >b && echo looked >>b"),
            "Helped.",
            "Done.",
        ])
        self.subtx("run", *server.flags(), "--commands", "--scope", ".", "go")
        self.assert_file("b", "looked\n")

    def test_what_gets_past_the_locks_is_refused(self):
        self.fill()
        for script in [
            "git rev-parse HEAD >c; cp c .git/HEAD",
            "echo '[a]' >c; mv c .git/config",
        ]:
            error = self.run_git(f"echo new >a; {script}", status=None)["error"]
            self.assertEqual(error["code"], "protected")
            self.assert_file("a", "old\n")

    def test_a_tool_keeps_an_index_of_its_own_and_a_test_its_own_repository(self):
        self.fill()
        script = """set -e
        GIT_INDEX_FILE=$(git rev-parse --git-dir)/other git read-tree HEAD
        cd "$(mktemp -d)"; git init -q -b own; echo x >x; git add x
        git -c user.name=a -c user.email=a@host.invalid commit -qm own; git log --format=%s"""
        self.assertEqual(self.run_git(script)["output"], "own\n")

    def test_verify_sees_nothing_that_was_staged(self):
        self.fill()
        self.run_git("git mv b moved", "--verify", "git diff --cached --quiet && test -e moved")

    def test_a_childs_index_lasts_but_for_what_a_refused_command_staged(self):
        self.fill()
        scripts = [
            "echo between >a; git add a; git mv b moved",
            "git rm -q c; touch outside",
            "sed s/old/between/ change.patch | git apply --index; git status -s; git show :a",
        ]
        calls = [{"tool": "command", "command": script} for script in scripts]
        scope = [word for name in ["a", "b", "c", "moved"] for word in ["--scope", name]]
        _, told = run_child(self, calls, "--commands", *scope)
        self.assertIn("M  a\nR  b -> moved\nnew\n", told[2])
        self.assertEqual(self.git("diff", "--cached"), "")


IndexAsOrdinaryUser = as_ordinary_user(Index)
