"""What each of the soak's workers does: one job after another, and chores in between.

A job has a name that nothing else has, such as job-3-17. Its work puts that name as a line into
some shared files, makes a file, and may delete one, or move one or a folder. Later steps undo
and redo it.
"""

import dataclasses
import json
import re

from editor import ANCHORS, choose_file

JOB_NAME = re.compile(r"job-\d+-\d+")

# After these the work is what its targets say. A failed command may have left anything.
REDONE_REASONS = {"completed", "dry_run", "verify_failed", "rejected", "conflict", "crashed"}

# What a soak must have seen succeed.
KINDS = [
    "drafts", "live work", "commands", "verified commands", "partial accepts", "accepts",
    "recorded work", "undos of recorded work", "undos", "redos", "gc", "recoveries",
]


@dataclasses.dataclass
class Step:
    """One attempt to put a job's work in at some paths, or to take it out."""

    id: str | None  # None for a partial accept that did not live to tell it
    puts_in: bool
    paths: set
    reported: str | None  # an outcome, "refused", or None if it was killed


@dataclasses.dataclass
class Job:
    name: str
    lines: dict  # the anchor in each shared file
    made: list
    gone: list = dataclasses.field(default_factory=list)
    sources: dict = dataclasses.field(default_factory=dict)  # of the made files that were moved
    recorded: bool = False  # so its lines were saved as the person's are
    steps: list = dataclasses.field(default_factory=list)
    unjudged: set = dataclasses.field(default_factory=set)

    @property
    def paths(self):
        return {*self.lines, *self.made, *self.gone}


def _with_contents(paths):
    """Adds the one file that each folder which a job moves has in it."""
    return {*paths, *(f"{path}/file" for path in paths if path.endswith(".folder"))}


def targets(result):
    moved = [path for move in result["move_targets"] for path in move.values()]
    return _with_contents({*result["write_targets"], *result["delete_targets"], *moved})


def _outcome(report):
    return report and report.get("outcome", "refused")


def answer_keep(program, kept):
    """Answers `keep` for what is held, and adds each (job's name, path) to `kept`."""

    def note(transactions, paths):
        for each in transactions:
            for name in JOB_NAME.findall(json.dumps(each)):
                kept.update((name, path) for path in _with_contents(paths(each)))

    held = (program.run("status") or {}).get("transactions", [])
    held = [each for each in held if each["unrecovered"]]
    if held:
        # Noted first, since an answer is stored even if this recovery cannot carry it out.
        note(held, lambda each: each["unrecovered"])
        paths = {path for each in held for path in each["unrecovered"]}
        report = program.run("recover", "--choice", "keep", *sorted(paths)) or {}
        program.count("held paths", "kept", len(report.get("kept", [])))
        dealt_with = report.get("finished", []) + report.get("retained", [])
        note(dealt_with, lambda each: report["kept"])


class Worker:
    def __init__(self, number, random, scene):
        self.number, self.random, self.scene = number, random, scene
        self.program = scene.program
        self.jobs = []

    def new_job(self):
        name = f"job-{self.number}-{len(self.jobs)}"
        shared = [choose_file(self.random) for _ in range(self.random.randint(1, 4))]
        lines = {path: self.random.choice(ANCHORS) for path in shared}
        job = Job(name, lines, [f"work/new{self.random.randrange(30)}/{name}"])
        self.jobs.append(job)
        return job

    def work_once(self):
        kinds = [self.draft, self.live, self.command, self.review, self.recorded]
        self.random.choice(kinds)(self.new_job())
        self.chore()

    def run(self, *words, given=None, aim=()):
        harm = self.random if self.scene.harm else None
        return self.program.run(*words, given=given, harm=harm, aim=aim)

    def chance(self, share):
        return self.random.random() < share

    def attempt(self, kind, job, puts_in, paths, verb, *words, given=None):
        id = f"{job.name}.{len(job.steps)}t"  # The letter keeps one id from starting another.
        waiting = ["--wait-claims", "0.5"] if self.chance(0.4) else []
        report = self.run(verb, "--invocation", id, *waiting, *words, given=given, aim=job.lines)
        job.steps.append(Step(id, puts_in, paths, _outcome(report)))
        if kind:
            self.program.count_work(kind, _outcome(report) == "committed")
        return job.steps[-1]

    def old_file(self, job, purpose):
        path = f"work/{self.random.choice('abc')}/{job.name}.{purpose}"
        (self.program.root / path).parent.mkdir(exist_ok=True)
        (self.program.root / path).write_text(f"{path}\n")
        job.gone.append(path)
        return path

    def apply(self, job, *flags, kind=None):
        calls = [
            {"tool": "edit", "path": path, "old": f"{anchor}\n", "new": f"{anchor}\n{job.name}\n"}
            for path, anchor in job.lines.items()
        ]
        if self.chance(0.3):
            calls.append({"tool": "delete", "path": self.old_file(job, "deleted")})
        if self.chance(0.3):
            source = self.old_file(job, "moved")
            job.made.append(f"{job.made[0]}.moved")
            job.sources[job.made[-1]] = source
            calls.append({"tool": "move", "source": source, "destination": job.made[1]})
        if self.chance(0.2):
            inside = self.old_file(job, "folder/file")
            job.made.append(f"{job.made[0]}.folder/file")
            job.sources[job.made[-1]] = inside
            source, destination = (path.removesuffix("/file") for path in (inside, job.made[-1]))
            calls.append({"tool": "move", "source": source, "destination": destination})
        self.random.shuffle(calls)
        # The first call names the transaction, which is how a held one is traced to its job.
        calls.insert(0, {"tool": "write", "path": job.made[0], "content": f"{job.name}\n"})
        scope = ["--scope", "work"] if self.chance(0.8) else []
        return self.attempt(kind, job, True, job.paths, "apply", *scope, *flags, given=calls)

    def sandbox(self):
        return ["--sandbox", self.random.choice(["auto", "mirror"])]

    def verify(self, job, share):
        if not self.chance(share):
            return []
        check = f"test -e {job.made[0]}" if self.chance(0.8) else "false"
        return ["--verify", check]

    def draft(self, job):
        dry = ["--dry-run"] if self.chance(0.1) else []
        flags = [*dry, *self.verify(job, 0.15), *self.sandbox()]
        self.revisit(job, self.apply(job, *flags, kind="drafts").id)

    def live(self, job):
        flags = ["--live", *self.verify(job, 0.2), *self.sandbox()]
        self.revisit(job, self.apply(job, *flags, kind="live work").id)

    def command(self, job):
        folder = job.made[0].rpartition("/")[0]
        script = [f": {job.name}", f"mkdir -p {folder}", f"echo {job.name} >{job.made[0]}"]
        for path, anchor in job.lines.items():
            script += [f"sed -i '/^{anchor}$/a {job.name}' {path}", f"grep -qx {job.name} {path}"]
        if self.chance(0.3):
            script.append(f"rm {self.old_file(job, 'deleted')}")
        flags = ["--scope", "work", *self.sandbox(), *self.verify(job, 0.7)]
        flags += ["--live"] if self.chance(0.2) else []
        words = [*flags, "--", "sh", "-c", " && ".join(script)]
        kind = "verified commands" if "--verify" in flags else "commands"
        self.revisit(job, self.attempt(kind, job, True, job.paths, "exec", *words).id)

    def review(self, job):
        draft = self.apply(job, "--review", *self.sandbox())
        if draft.reported != "waiting":
            return
        part = set(self.random.sample(sorted(job.lines), self.random.randint(1, len(job.lines))))
        report = self.run("accept", draft.id, "--", *part, aim=part)
        landed = _outcome(report) == "committed"
        self.program.count_work("partial accepts", landed)
        job.steps = [Step(report["id"] if landed else None, True, part, _outcome(report))]
        if report is None:
            job.steps.append(Step(draft.id, True, set(), "waiting"))
        elif self.chance(0.7):
            rest = job.paths - part if landed else job.paths
            outcome = _outcome(self.run("accept", draft.id, aim=job.lines))
            job.steps.append(Step(draft.id, True, rest, outcome))
            self.program.count_work("accepts", outcome == "committed")
        else:
            self.run("reject", draft.id)
            job.steps.append(Step(draft.id, True, job.paths, "rolled_back"))
        if landed:
            self.revisit(job, report["id"], part)

    def recorded(self, job):
        """Plays Claude Code: edits, and perhaps a shell command, with a hook before and after."""
        root = self.program.root
        job.recorded = True

        def tell(event, **fields):
            common = {"session_id": f"s{self.number}", "cwd": str(root), "prompt_id": job.name}
            self.run("hook", "claude", given={"hook_event_name": event, **common, **fields})

        def call(tool, arguments, path, act):
            fields = {"tool_name": tool, "tool_input": arguments, "tool_use_id": job.name + path}
            tell("PreToolUse", **fields)
            act()
            tell("PostToolUse", **fields)

        tell("UserPromptSubmit", prompt=job.name)
        for path, anchor in job.lines.items():
            edit = {"old_string": anchor, "new_string": f"{anchor}\n{job.name}"}
            call("Edit", {"file_path": str(root / path), **edit}, path,
                 lambda: self.scene.editor.insert(path, anchor, job.name, self.random))
        job.made = [f"work/a/{job.name}"] if self.chance(0.4) else []
        for path in job.made:
            call("Bash", {"command": f"echo {job.name} >{path}"}, path,
                 lambda: (root / path).write_text(f"{job.name}\n"))
        tell("Stop")
        job.steps.append(Step(None, True, job.paths, "committed"))

        log = self.program.run("log", "--limit", "60")
        entries = log if isinstance(log, list) else []
        entry = next((e for e in entries if e["agent"] and e["description"] == job.name), None)
        self.program.count_work("recorded work", entry is not None)
        if entry:
            # `take` would rightly take the person's lines too. What `leave` does with a file
            # that has inferred changes depends on whether they can be parted.
            job.unjudged |= set(entry["inferred"])
            exact = job.paths & targets(entry) - set(entry["inferred"])
            words = ["undo", entry["id"], "--inferred", "leave"]
            self.attempt("undos of recorded work", job, False, exact, *words)

    def revisit(self, job, id, paths=None):
        """Undoes and redoes a transaction a few times."""
        if self.chance(0.4):
            return
        shown = self.run("show", id) or {}
        if shown.get("outcome") not in ("committed", "rolled_back"):
            return
        if shown["reason"] not in REDONE_REASONS:
            return
        is_in = shown["outcome"] == "committed"
        paths = paths or (job.paths if is_in else job.paths & targets(shown))
        for _ in range(self.random.randint(1, 3)):
            live = ["--live"] if self.chance(0.2) else []
            verb = "undo" if is_in else "redo"
            step = self.attempt(f"{verb}s", job, not is_in, paths, verb, id, *live)
            if step.reported == "committed":
                is_in = not is_in
                id = step.id if is_in else id

    def recover(self, *flags):
        report = self.run("recover", *flags) or {}
        self.program.count_work("recoveries", bool(report.get("finished")))
        self.program.count("held paths", "merged", len(report.get("merged", [])))

    def chore(self):
        draw = self.random.random()
        if draw < 0.1:
            self.recover()
        elif draw < 0.45:
            self.recover("--choice", "merge")
        elif draw < 0.52:
            self.recover("--choice", "merge")
            answer_keep(self.program, self.scene.kept)
        elif draw < 0.6:
            everything = ["--everything"] if self.scene.forgets and self.chance(0.4) else []
            self.program.count_work("gc", "removed" in (self.run("gc", *everything) or {}))
