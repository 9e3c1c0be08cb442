"""The things that are compared. Each does its work once, checks it, and returns what it cost."""

import hashlib
import json
import random
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from workshop import Project, Sample, new_stamp, require

EDITED_FILES = 5
FILE_HISTORY = 5
STEPS_AROUND = 4


def subtx(project: Project, command: str, *words: str | Path) -> tuple[Sample, Any]:
    sample = project.spawn(project.workshop.program, command, "--json", "--quiet", *words)
    return sample, json.loads(project.output())


def apply(project: Project, calls: Sequence[Mapping[str, str]], *flags: str) -> tuple[Sample, Any]:
    file = project.private / "calls.json"
    file.write_text(json.dumps(calls))
    return subtx(project, "apply", *flags, file)


def edits(paths: list[str], stamp: str) -> list[dict[str, str]]:
    return [{"tool": "edit", "path": path, "old": "<top>", "new": f"<top>{stamp}"}
            for path in paths]


def edit_and_undo(project: Project) -> list[Sample]:
    paths = project.spread(EDITED_FILES)
    before, stamp = project.read(paths), new_stamp()
    editing, _ = apply(project, edits(paths, stamp))
    project.require_stamp(paths, stamp)
    undoing, _ = subtx(project, "undo")
    require(project.read(paths) == before, "a file was not restored")
    return [total([editing, undoing])]


def edit_and_commit(project: Project, paths: list[str]) -> list[Sample]:
    stamp = new_stamp()
    sample, result = apply(project, edits(paths, stamp), "--scope", ".")
    require(result["outcome"] == "committed", "the edits were not committed")
    project.require_stamp(paths, stamp)
    return [sample]


def append_in_sandbox(project: Project, sandbox: str = "overlay") -> list[Sample]:
    stamp, path = new_stamp(), project.paths[1]
    sample, result = subtx(project, "exec", "--sandbox", sandbox, "--scope", ".", "--",
                           "sh", "-c", f"echo {stamp} >>{path}")
    require(result["write_targets"] == [path], "the command's change was not published")
    project.require_stamp([path], stamp)
    return [sample]


def true_in_sandbox(project: Project) -> list[Sample]:
    sample, result = subtx(project, "exec", "--", "true")
    require(result["sandbox"] == "overlay", "the command did not run on the overlay")
    return [sample]


def true_in_bubblewrap(project: Project) -> list[Sample]:
    return [project.spawn(shutil.which("bwrap") or "bwrap", "--unshare-all", "--ro-bind", "/", "/",
                          "--dev", "/dev", "--proc", "/proc", "true")]


def find_all(project: Project) -> list[Sample]:
    sample = project.spawn("find", ".", "-printf", "%p %s %T@ %C@ %i %m\\n")
    require(project.paths[-1] in project.output(), "a file was not listed")
    return [sample]


def build(project: Project, sandbox: str | None) -> list[Sample]:
    """Configures and compiles the project, which is subtx's source, from nothing."""
    script = ("cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Debug && "
              "cmake --build build --target subtx_journal")
    fence: list[str | Path] = []
    if sandbox:
        fence = [project.workshop.program, "exec", "--sandbox", sandbox, "--"]
    sample = project.spawn(*fence, "sh", "-c", script)
    require("Linking" in project.output(), "the build did not end")
    if not sandbox:
        shutil.rmtree(project.root / "build")
    return [sample]


def driver_job(project: Project, job: str, paths: list[str]) -> list[Sample]:
    stamp = new_stamp()
    samples = project.drive(job, stamp, *paths)
    project.require_stamp(paths, stamp)
    return samples


def steps_around(project: Project, job: str, step: int) -> list[Sample]:
    return driver_job(project, job, project.paths[:step + STEPS_AROUND])[-2 * STEPS_AROUND - 1:]


def verified_tasks(project: Project, count: int) -> tuple[Sample, int]:
    """Starts that many at once, on different files. Gives their time, and the runs of verify."""
    paths, stamp = project.spread(count), new_stamp()
    shared = project.private / f"shared-{stamp}"
    shared.mkdir()
    verify = f"echo >>{shlex.quote(str(shared / 'runs'))}; sleep 1"
    lines = []
    for number, path in enumerate(paths):
        file = project.private / f"calls{number}.json"
        file.write_text(json.dumps(edits([path], stamp)))
        words = [project.workshop.program, "apply", "--quiet", "--share", shared,
                 "--verify", verify, file]
        lines.append(f"{shlex.join(map(str, words))} &")
    sample = project.spawn("sh", "-c", " ".join([*lines, "wait"]))
    project.require_stamp(paths, stamp)
    return sample, len((shared / "runs").read_text())


def edit_large_file(project: Project, count: int) -> tuple[Sample, int]:
    """A scripted child changes one word at each step. Gives its time, and the store's bytes."""
    file = project.root / "large.txt"
    file.write_text("<0>\n" + random.randbytes(2_500_000).hex("\n", 32))
    calls = [{"tool": "edit", "path": file.name, "old": f"<{n}>", "new": f"<{n + 1}>"}
             for n in range(count)]
    sample = scripted_child(project, calls, "--scope", file.name)
    project.require_stamp([file.name], f"<{count}>")
    file.unlink()
    return sample, disk_bytes(project.private / "stores")


def scripted_child(project: Project, calls: Sequence[Mapping[str, str]], *flags: str) -> Sample:
    """Makes one call at each step."""
    script = project.private / "script.json"
    script.write_text(json.dumps([*({"calls": [call]} for call in calls), "done"]))
    return subtx(project, "run", *flags, "--model", f"script/{script}",
                 "--max-steps", str(len(calls) + 1), "work")[0]


def edit_in_steps(project: Project, paths: list[str], *flags: str) -> list[Sample]:
    stamp = new_stamp()
    sample = scripted_child(project, edits(paths, stamp), "--scope", ".", *flags)
    project.require_stamp(paths, stamp)
    return [sample]


class Search:
    """Of a word that is in the last file, and in one that the first of many rules ignores."""

    def __init__(self, project: Project, rules: int) -> None:
        self.project = project
        self.word = f"needle_{new_stamp()}"
        forms = ["*.out{}", "cache{}/", "/part00/module{}.tmp", "log{}-*", "**/generated{}/*.c"]
        (project.root / ".gitignore").write_text(
            "".join(f"{forms[number % len(forms)].format(number)}\n" for number in range(rules)))
        for path in (project.paths[-1], "ignored.out0"):
            (project.root / path).write_text(f"{self.word}\n")
        self.found = f"{project.paths[-1]}:1:{self.word}\n"

    def by_child(self) -> list[Sample]:
        sample = scripted_child(self.project, [{"tool": "search", "pattern": self.word}])
        told = subtx(self.project, "show")[1]["trail"][-1]["output"]
        require(told.startswith(f"[{len(self.found)} bytes"), "the search found something else")
        return [sample]

    def by_ripgrep(self) -> list[Sample]:
        sample = self.project.spawn("rg", "-j1", "--line-number", self.word, ".")
        require(self.project.output() == f"./{self.found}", "ripgrep found something else")
        return [sample]


def disk_bytes(folder: Path) -> int:
    return sum(path.lstat().st_blocks * 512 for path in folder.rglob("*"))


def make_history(project: Project, transactions: int) -> None:
    for done in range(0, transactions, len(project.paths)):
        driver_job(project, "transact", project.paths[:transactions - done])
    require(len(subtx(project, "log", "--limit", str(transactions))[1]) == transactions,
            "the history is incomplete")


def make_moved_file(project: Project) -> str:
    """Writes a file three times, moves it in among the others and deletes it, one at a time."""
    path = f"{project.paths[0]}.moved"
    for number in range(FILE_HISTORY - 2):
        apply(project, [{"tool": "write", "path": "traced", "content": f"{number}\n"}])
    apply(project, [{"tool": "move", "source": "traced", "destination": path}])
    apply(project, [{"tool": "delete", "path": path}])
    return path


def log_of_file(project: Project, path: str) -> list[Sample]:
    sample, listed = subtx(project, "log", path)
    require(len(listed) == FILE_HISTORY, "the file's history is wrong")
    return [sample]


def recover_nothing(project: Project) -> list[Sample]:
    sample = project.spawn(project.workshop.program, "recover")
    require("Nothing to recover" in project.output(), "there was something to recover")
    return [sample]


def delete_and_restore(project: Project, mebibytes: int) -> list[Sample]:
    file = project.root / "big"
    block, written, restored = random.randbytes(1 << 20), hashlib.sha1(), hashlib.sha1()
    with file.open("wb") as stream:
        for _ in range(mebibytes):
            stream.write(block)
            written.update(block)
    deleting, _ = apply(project, [{"tool": "delete", "path": "big"}])
    require(not file.exists(), "the file was not deleted")
    undoing, _ = subtx(project, "undo")
    with file.open("rb") as reader:
        while block := reader.read(1 << 20):
            restored.update(block)
    file.unlink()
    require(restored.digest() == written.digest(), "the file was not restored")
    return [total([deleting, undoing])]


class HookedCall:
    """One call of a tool, in a turn of its own, as Claude Code tells its hooks of it."""

    def __init__(self, project: Project, tool: str, given: Mapping[str, str]) -> None:
        self.project = project
        self.turn = {"session_id": "bench", "prompt_id": new_stamp(), "cwd": str(project.root)}
        self.call = {"tool_name": tool, "tool_input": given, "tool_use_id": new_stamp()}

    def tell(self, name: str, fields: Mapping[str, Any]) -> Sample:
        event = json.dumps({"hook_event_name": name, **self.turn, **fields})
        return self.project.spawn(self.project.workshop.program, "hook", "claude", given=event)

    def before(self) -> Sample:
        return self.tell("PreToolUse", self.call)

    def append_and_finish(self, path: str, stamp: str) -> Sample:
        """Does the tool's work, and gives the time of the later hook. Then undoes the work."""
        project = self.project
        before = project.read([path])
        (project.root / path).write_bytes(before[0] + f"{stamp}\n".encode())
        sample = self.tell("PostToolUse", {**self.call, "tool_response": {}})
        self.tell("Stop", {})
        subtx(project, "undo", "--inferred", "take")
        require(project.read([path]) == before, "the change was not recorded")
        return sample


def hooked_edit(project: Project) -> list[Sample]:
    path, stamp = project.paths[1], new_stamp()
    old = (project.root / path).read_text()
    call = HookedCall(project, "Write", {"file_path": str(project.root / path),
                                         "content": f"{old}{stamp}\n"})
    return [total([call.before(), call.append_and_finish(path, stamp)])]


def hooked_command(project: Project) -> list[Sample]:
    """The times of the earlier hook and of the later."""
    path, stamp = project.paths[1], new_stamp()
    call = HookedCall(project, "Bash", {"command": f"echo {stamp} >>{path}"})
    return [call.before(), call.append_and_finish(path, stamp)]


def git_status(project: Project) -> list[Sample]:
    sample = project.spawn("git", "status", "--porcelain")
    require(not project.output(), "the repository is not clean")
    return [sample]


class ShadowGit:
    """A second repository over the project's files, as editors' checkpoints use."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.store = ["git", f"--git-dir={project.private / 'shadow'}"]
        self.git = [*self.store, f"--work-tree={project.root}"]
        project.run(*self.store, "init", "--quiet", "--bare")
        self.first_snapshot = total(self.snapshot())

    def snapshot(self) -> list[Sample]:
        return [self.project.spawn(*self.git, "add", "-A"),
                self.project.spawn(*self.git, "write-tree")]

    def checkpoint(self) -> tuple[list[Sample], str]:
        return self.snapshot(), self.project.output().strip()

    def go_back(self, checkpoint: str) -> list[Sample]:
        return [self.project.spawn(*self.git, "add", "-A"),
                self.project.spawn(*self.git, "read-tree", "-u", "--reset", checkpoint)]

    def edit_and_undo(self) -> list[Sample]:
        project = self.project
        paths = project.spread(EDITED_FILES)
        before = project.read(paths)
        parts, checkpoint = self.checkpoint()
        for path, content in zip(paths, before):
            (project.root / path).write_bytes(content + new_stamp().encode())
        parts += self.go_back(checkpoint)
        require(project.read(paths) == before, "git did not restore a file")
        return [total(parts)]

    def commit(self) -> str:
        tree = self.project.run(*self.git, "write-tree").strip()
        return self.project.run(*self.store, "-c", "user.name=bench", "-c",
                                "user.email=bench@invalid", "commit-tree", "-m", "snapshot",
                                tree).strip()

    def add_worktree(self) -> Sample:
        project, commit = self.project, self.commit()
        copy = project.private / "worktree"
        sample = project.spawn(*self.store, "worktree", "add", "--quiet", "--detach", copy, commit)
        require((copy / project.paths[-1]).exists(), "the worktree is incomplete")
        shutil.rmtree(copy)
        return sample


class TunedGit(ShadowGit):
    """The same at its best: `status` has an untracked cache, and only what it names is handled."""

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        project.run(*self.store, "config", "core.untrackedCache", "true")
        project.run(*self.store, "update-ref", "HEAD", self.commit())

    def status(self) -> tuple[Sample, list[str]]:
        sample = self.project.spawn(*self.git, "status", "--porcelain")
        return sample, [line[3:] for line in self.project.output().splitlines()]

    def checkpoint(self) -> tuple[list[Sample], str]:
        sample, changed = self.status()
        require(not changed, "the tree is not as git last saw it")
        return [sample], "HEAD"

    def go_back(self, checkpoint: str) -> list[Sample]:
        sample, changed = self.status()
        return [sample, self.project.spawn(*self.git, "add", "--", *changed),
                self.project.spawn(*self.git, "checkout", "--quiet", checkpoint, "--", *changed)]


def total(parts: list[Sample]) -> Sample:
    return Sample(sum(part.seconds for part in parts), max(part.resident_kib for part in parts),
                  sum(part.syncs for part in parts))
