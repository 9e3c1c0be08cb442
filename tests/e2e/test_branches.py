"""Recovery, rollback, undo and redo after a person has committed, or switched branch, in git."""

import struct

from support.calls import delete, move, write
from support.sharing import Gate, LiveTreeTest, lines

OLD = lines()
NEW = lines(n1="task")


class RepositoryTest(LiveTreeTest):
    INIT = ()

    def setUp(self):
        super().setUp()
        for name in ("a", "b", "d/x", "other"):
            self.write(name, OLD)
        self.git("init", "-q", "-b", "main", *self.INIT)
        self.commit(".")

    def commit(self, *paths):
        self.git("add", "-A", *paths)
        self.git("commit", "-q", "--allow-empty", "-m", "a commit")

    def commit_other(self, text):
        self.write("other", text)
        self.commit("other")

    def held(self, **options):
        return self.subtx_json("recover", status=None, **options)["unrecovered"]

    def assert_refused(self, verb="undo", **options):
        before = self.read("a")
        error = self.subtx_json(verb, status=2, **options)["error"]
        self.assertEqual(error["code"], "other_branch")
        self.assert_file("a", before)
        return error["message"]

    def assert_undoes(self, **options):
        self.subtx("undo", **options)
        self.assert_file("a", OLD)


class CrashedWork(RepositoryTest):
    def test_what_was_committed_is_held_by_an_unrelated_apply(self):
        self.crash(write("a", NEW), write("n/new", NEW), delete("b"), move("d", "e"))
        self.commit(".")
        self.apply([write("unrelated", "x")])
        self.assertEqual(self.git("status", "--porcelain"), "?? unrelated\n")
        self.assertEqual(self.held(), ["a", "b", "d", "e", "n/new"])
        self.subtx("recover", "--choice", "restore", "a", status=3)
        self.subtx("recover", "--choice", "keep")
        self.assertEqual(self.git("status", "--porcelain"), " M a\n?? unrelated\n")

    def test_what_a_commit_left_out_goes_back(self):
        self.crash(write("a", NEW), write("b", NEW), write("new", NEW))
        self.commit("a")
        self.git("pack-refs", "--all")
        self.git("gc", "-q")
        self.assertEqual(self.subtx_json("recover", "--dry-run", status=None)["unrecovered"], ["a"])
        self.assertEqual(self.held(), ["a"])
        self.assertEqual(self.git("status", "--porcelain"), "")

    def test_a_commit_of_the_file_as_the_task_found_it_holds_nothing(self):
        self.write("a", "staged\n")
        self.git("add", "a")
        self.crash(write("a", NEW))
        self.git("commit", "-q", "-m", "what was staged")
        self.assertEqual(self.held(), [])
        self.assert_file("a", "staged\n")

    def test_no_file_appears_on_another_branch_and_switching_back_needs_no_answer(self):
        self.git("switch", "-q", "-c", "lean")
        self.git("rm", "-q", "b")
        self.commit(".")
        self.git("switch", "-q", "main")
        self.crash(delete("b"), write("a", NEW))
        self.git("switch", "-q", "lean")
        self.apply([write("unrelated", "x")])
        self.assert_absent("b")
        self.assertEqual(self.held(), ["a", "b"])
        self.git("switch", "-q", "main")
        self.assertEqual(self.held(), [])
        self.assert_file("a", OLD)
        self.assert_file("b", OLD)

    def test_the_first_commit_of_a_repository_made_afterwards_counts(self):
        (self.root / ".git").rename(self.base / "gone")
        self.crash(write("a", NEW), write("b", NEW))
        self.git("init", "-q")
        self.commit("a")
        self.assertEqual(self.held(), ["a"])

    def test_a_project_below_the_top_of_its_repository(self):
        self.root /= "d"
        self.crash_in_root(write("x", NEW), write("a", NEW))
        self.commit("x")
        self.assertEqual(self.subtx_json("recover", "--root", ".", status=3)["unrecovered"], ["x"])

    def crash_in_root(self, *calls):
        child = self.child("job", [{"calls": list(calls)}, {"hang": True}], "--root", ".")
        child.server.wait_until_hanging()
        child.kill()
        child.wait()

    def test_a_rollback_without_a_crash_leaves_committed_work_too(self):
        gate = Gate(self, {"text": "done"})
        calls = [write("a", NEW), write("b", NEW)]
        child = self.child("job", [{"calls": calls}, gate])
        gate.wait_until_reached()
        self.commit("a")
        child.terminate()
        self.finish(child, None)
        self.assertEqual(self.git("status", "--porcelain"), "")
        self.assertEqual(self.held(), ["a"])


class UnreadableCommits(RepositoryTest):
    INIT = ("--object-format=sha256",)

    def test_work_is_held_after_a_commit(self):
        self.crash(write("a", NEW))
        self.commit("a")
        self.assertEqual(self.held(), ["a"])

    def test_and_goes_back_without_one(self):
        self.crash(write("a", NEW))
        self.assertEqual(self.held(), [])


class BareUndo(RepositoryTest):
    def work(self, **options):
        self.apply([write("a", NEW)], "--invocation", "job", **options)

    def test_on_another_branch_only_an_id_goes_ahead(self):
        self.work()
        self.git("switch", "-q", "-c", "feature")
        self.assertRegex(self.assert_refused(), "job.* branch main.* branch feature")
        self.subtx("undo", "job")
        self.git("switch", "-q", "main")
        self.assert_refused("redo")
        self.git("switch", "-q", "feature")
        self.subtx("redo")
        self.assert_file("a", NEW)

    def test_a_redo_of_rolled_back_work_is_refused_too(self):
        self.apply([write("a", NEW)], "--invocation", "job", "--dry-run")
        self.git("switch", "-q", "-c", "feature")
        self.assert_refused("redo")
        self.subtx("redo", "job")
        self.assert_file("a", NEW)

    def test_commits_and_a_new_name_make_no_other_branch(self):
        self.work()
        self.commit("a")
        self.git("branch", "-m", "trunk")
        self.git("branch", "-m", "final")
        self.git("pack-refs", "--all")
        self.assert_undoes()

    def test_a_branch_is_another_even_once_the_first_is_deleted(self):
        self.work()
        self.git("switch", "-q", "-c", "feature")
        self.commit_other("later\n")
        self.git("branch", "-q", "-D", "main")
        self.assert_refused()

    def test_an_unborn_branch_is_the_same_after_its_first_commit(self):
        self.git("checkout", "-q", "--orphan", "fresh")
        self.work()
        self.git("symbolic-ref", "HEAD", "refs/heads/main")
        self.assert_refused()
        self.git("symbolic-ref", "HEAD", "refs/heads/fresh")
        self.commit(".")
        self.assert_undoes()

    def test_a_detached_head_may_get_commits_but_not_be_moved(self):
        self.commit_other("later\n")
        self.git("switch", "-q", "--detach", "HEAD~")
        self.work()
        self.commit_other("detached\n")
        self.assert_undoes()
        self.subtx("redo")
        self.git("switch", "-q", "--detach", "main")
        self.assert_refused()

    def test_a_rebase_is_elsewhere_until_it_ends_and_work_done_in_it_is_the_branchs(self):
        self.work()
        self.commit("a")
        self.git("rebase", "-q", "--exec", "false", "HEAD~", status=1)
        self.assertIn("a rebase of main", self.assert_refused())
        self.apply([write("b", NEW)])
        self.git("commit", "-q", "-a", "--amend", "--no-edit")
        self.git("rebase", "--continue")
        self.subtx("undo")
        self.assert_file("b", OLD)
        self.assert_undoes()

    def test_a_linked_worktree_has_its_own_branch(self):
        self.git("worktree", "add", "-q", "-b", "side", "../linked")
        first, self.root = self.root, self.base / "linked"
        self.work()
        self.git("switch", "-q", "-c", "feature")
        self.assert_refused()
        self.git("switch", "-q", "side")
        self.git("-C", first, "switch", "-q", "-c", "elsewhere")
        self.assert_undoes()

    def test_a_repository_named_by_git_dir_is_remembered(self):
        (self.root / ".git").rename(self.base / "apart")
        apart = {"GIT_DIR": "../apart"}
        self.work(env=apart)
        self.git("switch", "-q", "-c", "feature", env=apart)
        self.assert_refused()
        self.git("switch", "-q", "main", env=apart)
        self.assert_undoes()

    def add_reftable(self, name, target):
        """One table that points HEAD at a branch, since older releases of git cannot write one."""
        header = b"REFT\x01" + (4096).to_bytes(3, "big") + struct.pack(">QQ", 1, 1)
        record = bytes([0, 4 << 3 | 3]) + b"HEAD" + bytes([0, len(target)]) + target.encode()
        body = record + (len(header) + 4).to_bytes(3, "big") + struct.pack(">H", 1)
        size = len(header) + 4 + len(body)
        self.write(f".git/reftable/{name}", header + b"r" + size.to_bytes(3, "big") + body + header)
        with open(self.root / ".git/reftable/tables.list", "a") as tables:
            print(name, file=tables)

    def test_the_newest_reftable_names_the_branch(self):
        self.git("branch", "feature")
        self.write(".git/HEAD", "ref: refs/heads/.invalid\n")
        self.add_reftable("1.ref", "refs/heads/main")
        self.work()
        self.add_reftable("2.ref", "refs/heads/feature")
        self.assertRegex(self.assert_refused(), "branch main.* branch feature")
