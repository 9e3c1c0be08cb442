"""Generated projects, and running the driver in them."""

import os
import random
import re
import secrets
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

FILES_PER_FOLDER = 100
SYNC_CALLS = "fsync,fdatasync,msync,syncfs,sync"


class Broken(Exception):
    """A side failed, or did not do its work."""


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise Broken(complaint)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def new_stamp() -> str:
    """Text that no file has had, so that no store can save work by knowing the contents."""
    return secrets.token_hex(8)


@dataclass
class Sample:
    seconds: float
    resident_kib: int = 0
    syncs: int = 0  # only while the workshop is counting


def count_syncs(trace: str) -> list[int]:
    """For each span between the driver's marks, the syncs of all its processes."""
    lines = trace.splitlines()
    driver = lines[0].split()[0]
    counts: list[int] = []
    inside = False
    for line in lines:
        process, call = line.split(maxsplit=1)
        name = call.partition("(")[0]
        if process == driver and name in ("getppid", "getpgrp"):
            inside = name == "getppid"
            counts += [0] * inside
        elif inside:
            # LMDB ends a commit with a write of less than a page through an O_DSYNC descriptor.
            synchronous_write = re.match(r"pwrite64\(\d+<.*/data\.mdb>, .*?, \d{1,3}, ", call)
            counts[-1] += name in SYNC_CALLS.split(",") or bool(synchronous_write)
    return counts


class Workshop:
    """A folder for projects and their stores. While `counting`, runs are traced and so slow."""

    def __init__(self, build: Path, folder: Path, quick: bool) -> None:
        self.program = build / "subtx"
        self.driver = build / "tests/bench/bench_driver"
        self.folder = folder
        self.quick = quick
        self.counting = False
        self.can_count = bool(shutil.which("strace")) and not subprocess.run(
            ["strace", "-o", os.devnull, "true"], stderr=subprocess.DEVNULL).returncode
        self.trees: dict[tuple[int, int], tuple[Path, list[str]]] = {}
        self.committed: dict[int, Project] = {}

    def scaled(self, size: int) -> int:
        return max(size // 50, 20) if self.quick else size

    def settle(self) -> None:
        """Otherwise one side's syncs would pay for what another left unwritten."""
        if not self.quick:
            os.sync()

    def project(self, files: int, file_bytes: int = 1024) -> "Project":
        """A git repository of that many text files, shared between rows, with a new store."""
        if (files, file_bytes) not in self.trees:
            say(f"  generating {files:,} files")
            root = self.folder / f"tree-{files}-{file_bytes}"
            paths = generate(root, files, file_bytes)
            project = Project(self, root, paths)
            project.run("git", "init", "--quiet")
            project.run("git", "update-index", "--add", "--info-only", "--stdin",
                        given="".join(f"{path}\n" for path in paths))
            self.settle()
            self.trees[files, file_bytes] = root, paths
        return Project(self, *self.trees[files, file_bytes])

    def committed_project(self, files: int) -> "Project":
        """The same, but clean, and packed as a clone is. Whoever changes it puts it back."""
        if files not in self.committed:
            say(f"  generating and committing {files:,} files")
            root = self.folder / f"committed-{files}"
            project = Project(self, root, generate(root, files, 1024))
            git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@invalid",
                   "-c", "gc.auto=0"]
            project.run(*git, "init", "--quiet")
            project.run(*git, "add", "-A")
            project.run(*git, "commit", "--quiet", "-m", "all")
            project.run(*git, "repack", "-adq", "--window=0")
            self.committed[files] = project
        project = Project(self, self.committed[files].root, self.committed[files].paths)
        require(not project.run("git", "status", "--porcelain"), "the repository is not clean")
        self.settle()
        return project

    def own_source(self) -> "Project":
        """A copy of subtx's source, as a real project."""
        root = self.folder / f"source-{new_stamp()}"
        left_out = shutil.ignore_patterns("build", "build-*", ".git", "node_modules")
        shutil.copytree(Path(__file__).parents[2], root, ignore=left_out)
        project = Project(self, root, [])
        project.run("git", "init", "--quiet")
        return project


def generate(root: Path, files: int, file_bytes: int) -> list[str]:
    chance = random.Random(files)
    paths = []
    for index in range(files):
        folder = index // FILES_PER_FOLDER
        path = f"part{folder // 30:02}/module{folder:04}/file{index:06}.txt"
        if index % FILES_PER_FOLDER == 0:
            (root / path).parent.mkdir(parents=True)
        lines = chance.randbytes(file_bytes // 2).hex("\n", 32)
        (root / path).write_text(f"<top>\n{lines}"[:file_bytes])
        paths.append(path)
    (root / ".gitignore").write_text("/build/\n*.o\n")
    return paths


class Project:
    def __init__(self, workshop: Workshop, root: Path, paths: list[str]) -> None:
        self.workshop = workshop
        self.root = root
        self.paths = paths
        self.private = workshop.folder / f"private-{new_stamp()}"
        (self.private / "home").mkdir(parents=True)
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.private / "home"),
            "SUBTX_HOME": str(self.private / "stores"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def spread(self, count: int) -> list[str]:
        return self.paths[::len(self.paths) // count][:count]

    def read(self, paths: list[str]) -> list[bytes]:
        return [(self.root / path).read_bytes() for path in paths]

    def require_stamp(self, paths: list[str], stamp: str) -> None:
        require(all(stamp.encode() in content for content in self.read(paths)),
                "a file was not edited")

    def run(self, *words: str | Path, given: str = "") -> str:
        ended = subprocess.run(words, cwd=self.root, env=self.environment, input=given,
                               capture_output=True, text=True)
        if ended.returncode != 0:
            command = " ".join(map(str, words))[:500]
            raise Broken(f"{command} failed: {ended.stderr[-1000:]}{self.output()[:1000]}")
        return ended.stdout

    def drive(self, *words: str | Path, given: str = "") -> list[Sample]:
        trace = self.private / "trace"
        tracer: list[str | Path] = []
        if self.workshop.counting:
            tracer = ["strace", "--follow-forks", "--seccomp-bpf", "-qq", "-y", "-s0", "-o", trace,
                      f"--trace=getppid,getpgrp,pwrite64,execve,{SYNC_CALLS}"]
        lines = self.run(*tracer, self.workshop.driver, *words, given=given).splitlines()
        samples = [Sample(int(line.split()[0]) / 1e9, int(line.split()[1])) for line in lines]
        if self.workshop.counting:
            for sample, syncs in zip(samples, count_syncs(trace.read_text()), strict=True):
                sample.syncs = syncs
        return samples

    def spawn(self, *words: str | Path, given: str = "") -> Sample:
        return self.drive("spawn", self.private / "output", *words, given=given)[0]

    def output(self) -> str:
        """What the last spawned program printed."""
        file = self.private / "output"
        return file.read_text() if file.exists() else ""
