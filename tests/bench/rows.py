"""Each row of the table: its sides, and the target that their ratio is held to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median, median_low

import sides
from workshop import Project, Sample, Workshop, say

EDIT_BYTES = 16 * 1024
SEARCHED_BYTES = 2 * 1024


@dataclass
class Side:
    label: str
    work: Callable[[], list[Sample]] | None = None
    samples: list[Sample] = field(default_factory=list)
    syncs: int | None = None
    warms_up: bool = True

    @property
    def seconds(self) -> float:
        return median(sample.seconds for sample in self.samples)


@dataclass
class Row:
    work: str
    sides: list[Side]
    figure: float
    target: float
    unit: str
    at_least: bool = False


def take_turns(workshop: Workshop, rounds: int, *compared: Side) -> list[Side]:
    """Runs each side once to warm it, once to count its syncs, and then in alternating order."""
    for side in compared:
        assert side.work
        if side.warms_up:
            side.work()
        if side.warms_up and workshop.can_count:
            workshop.counting = True
            try:
                side.syncs = median_low(sample.syncs for sample in side.work())
            finally:
                workshop.counting = False
    for turn in range(1 if workshop.quick else rounds):
        for side in compared[::-1] if turn % 2 else compared:
            assert side.work
            workshop.settle()
            side.samples += side.work()
    return list(compared)


def slowdown(work: str, measured: list[Side], target: float, unit: str = "times the time") -> Row:
    return Row(work, measured, measured[0].seconds / measured[1].seconds, target, unit)


def against_git(workshop: Workshop, files: int, rounds: int, target: float) -> Row:
    project = workshop.project(workshop.scaled(files))
    say("  taking git's first snapshot")
    shadow = sides.ShadowGit(project)
    ours, theirs = take_turns(workshop, rounds,
                              Side("subtx", lambda: sides.edit_and_undo(project)),
                              Side("shadow git, warm", shadow.edit_and_undo))
    apart = [Side("shadow git, first snapshot", samples=[shadow.first_snapshot]),
             Side("`git worktree add`", samples=[shadow.add_worktree()])]
    return Row(f"edit 5 files and undo, {len(project.paths):,}-file tree, against shadow git",
               [ours, theirs, *apart], theirs.seconds / ours.seconds, target, "times faster",
               at_least=True)


def against_tuned_git(workshop: Workshop) -> Row:
    project = workshop.project(workshop.scaled(80_000))
    say("  taking git's first snapshot")
    ours, theirs = take_turns(workshop, 9, Side("subtx", lambda: sides.edit_and_undo(project)),
                              Side("tuned git, warm", sides.TunedGit(project).edit_and_undo))
    return Row(f"edit 5 files and undo, {len(project.paths):,}-file tree, against tuned git",
               [ours, theirs], theirs.seconds / ours.seconds, 25, "times faster", at_least=True)


def by_tree_size(workshop: Workshop, work: str, rounds: int, target: float,
                 run: Callable[[Project], list[Sample]]) -> Row:
    large, small = (workshop.project(workshop.scaled(files)) for files in (80_000, 1_000))
    measured = take_turns(workshop, rounds,
                          Side(f"{len(large.paths):,} files", lambda: run(large)),
                          Side(f"{len(small.paths):,} files", lambda: run(small)))
    return slowdown(f"{work}, {measured[0].label} against {len(small.paths):,}", measured, target)


def history(workshop: Workshop) -> Row:
    count = workshop.scaled(10_000)
    old, new = (workshop.project(workshop.scaled(1_000)) for _ in range(2))
    say(f"  committing {count:,} transactions")
    sides.make_history(old, count)
    measured = take_turns(workshop, 41,
                          Side(f"{count:,} past", lambda: sides.edit_and_undo(old)),
                          Side("a new store", lambda: sides.edit_and_undo(new)))
    return slowdown(f"edit 5 files and undo, {count:,} past transactions against none",
                    measured, 1.2)


def log_path(workshop: Workshop) -> Row:
    def among(count: int) -> Side:
        project = workshop.project(workshop.scaled(1_000))
        path = sides.make_moved_file(project)
        say(f"  committing {count:,} transactions")
        sides.make_history(project, count)
        return Side(f"{count:,} later", lambda: sides.log_of_file(project, path))

    many, few = workshop.scaled(10_000), workshop.scaled(100)
    return slowdown(f"`log PATH` of a moved file, among {many:,} transactions against {few:,}",
                    take_turns(workshop, 101, among(many), among(few)), 1.5)


def exec_start(workshop: Workshop) -> Row:
    project = workshop.project(workshop.scaled(1_000))
    measured = take_turns(workshop, 101, Side("subtx", lambda: sides.true_in_sandbox(project)),
                          Side("bubblewrap", lambda: sides.true_in_bubblewrap(project)))
    return slowdown("`exec -- true` on the overlay", measured, 2.5, "times bare bubblewrap")


def edit(workshop: Workshop) -> Row:
    project = workshop.project(workshop.scaled(1_000), EDIT_BYTES)
    paths = project.spread(20)
    measured = take_turns(
        workshop, 15,
        Side("in an open transaction", lambda: sides.driver_job(project, "change", paths)),
        Side("floor", lambda: sides.driver_job(project, "replace", paths)),
        Side("with its own begin and commit", lambda: sides.driver_job(project, "transact", paths)))
    return slowdown("one 16 KiB edit through the library", measured, 2.5, "times the floor")


def batch(workshop: Workshop) -> Row:
    project = workshop.project(workshop.scaled(1_000), EDIT_BYTES)
    measured = take_turns(
        workshop, 9,
        Side("subtx", lambda: sides.edit_and_commit(project, project.paths)),
        Side("floor", lambda: sides.driver_job(project, "replace-batch", project.paths)))
    return slowdown(f"`apply` of {len(project.paths):,} such edits", measured, 1.2,
                    "times the floor")


def paths(workshop: Workshop) -> Row:
    project = workshop.project(workshop.scaled(100_000), 128)
    many, few = project.paths, project.paths[:len(project.paths) // 10]
    measured = take_turns(
        workshop, 2,
        Side(f"{len(many):,} paths", lambda: sides.edit_and_commit(project, many), warms_up=False),
        Side(f"{len(few):,} paths", lambda: sides.edit_and_commit(project, few)))
    return Row(f"`apply` on {len(many):,} paths against {len(few):,}", measured,
               measured[0].seconds / measured[1].seconds / 10, 1.3, "times per path")


def steps(workshop: Workshop, work: str, job: str, late: int, rounds: int) -> Row:
    late = workshop.scaled(late)
    project = workshop.project(late + sides.STEPS_AROUND)
    measured = take_turns(workshop, rounds,
                          Side(f"step {late:,}", lambda: sides.steps_around(project, job, late)),
                          Side("step 10", lambda: sides.steps_around(project, job, 10)))
    return slowdown(f"step {late:,} of a scripted child {work}, against step 10", measured, 1.3,
                    "times per edit")


def draft_against_live(workshop: Workshop) -> Row:
    project = workshop.project(workshop.scaled(1_000))
    paths = project.spread(workshop.scaled(50))
    draft, live = take_turns(workshop, 15,
                             Side("a draft", lambda: sides.edit_in_steps(project, paths)),
                             Side("live", lambda: sides.edit_in_steps(project, paths, "--live")))
    return Row(f"a scripted child's {len(paths)} edits in as many steps, to the commit, against "
               "`--live`", [draft, live], live.seconds / draft.seconds, 2, "times faster",
               at_least=True)


def search(workshop: Workshop, rules: int) -> Row:
    project = workshop.project(workshop.scaled(20_000), SEARCHED_BYTES)
    needle = sides.Search(project, rules)
    measured = take_turns(workshop, 11, Side("subtx", needle.by_child),
                          Side("`rg -j1`", needle.by_ripgrep))
    return slowdown(f"a scripted child's `search` of {len(project.paths):,} files, with {rules:,} "
                    "ignore rules", measured, 1.5, "times `rg -j1`")


def queue(workshop: Workshop) -> Row:
    project = workshop.project(workshop.scaled(1_000))
    measured = take_turns(
        workshop, 3,
        Side("8 tasks", lambda: [sides.verified_tasks(project, 8)[0]], warms_up=False),
        Side("one", lambda: [sides.verified_tasks(project, 1)[0]], warms_up=False))
    return slowdown("8 tasks on different files with a 1 s verify, against one", measured, 2.5)


def verify_runs(workshop: Workshop) -> Row:
    sample, runs = sides.verified_tasks(workshop.project(workshop.scaled(1_000)), 16)
    return Row("16 such tasks", [Side("subtx", samples=[sample])], runs, 16, "runs of verify")


def store_size(workshop: Workshop) -> Row:
    count = workshop.scaled(200)
    sample, size = sides.edit_large_file(workshop.project(workshop.scaled(1_000)), count)
    return Row(f"the store after {count} one-word edits of a 5 MB file",
               [Side("subtx", samples=[sample])], size / 1e6, 40, "MB")


def mirror(workshop: Workshop) -> Row:
    project = workshop.project(workshop.scaled(20_000))
    first = Side("the first, which copies", samples=sides.append_in_sandbox(project, "mirror"))
    measured = take_turns(workshop, 21,
                          Side("subtx", lambda: sides.append_in_sandbox(project, "mirror")),
                          Side("`find -printf`", lambda: sides.find_all(project)))
    return slowdown(f"`exec` of a one-line change in a warm mirror of {len(project.paths):,} files",
                    [*measured, first], 4, "times `find`")


def build(workshop: Workshop, sandbox: str) -> Row:
    project = workshop.own_source()
    measured = take_turns(workshop, 3,
                          Side(sandbox, lambda: sides.build(project, sandbox), warms_up=False),
                          Side("none", lambda: sides.build(project, None), warms_up=False))
    return slowdown(f"a build of subtx's journal on the {sandbox}, against no sandbox", measured,
                    1.15)


def big_file(workshop: Workshop) -> Row:
    size = workshop.scaled(512)
    project = workshop.project(workshop.scaled(1_000))
    side = Side("subtx", lambda: sides.delete_and_restore(project, size))
    take_turns(workshop, 1, side)
    return Row(f"delete and restore a {size} MiB file", [side],
               side.samples[0].resident_kib * 1024 / 1e6, 100, "MB resident")


def recover(workshop: Workshop) -> Row:
    project = workshop.project(workshop.scaled(1_000))
    sides.make_history(project, 10)
    measured = take_turns(workshop, 201, Side("subtx", lambda: sides.recover_nothing(project)),
                          Side("`/bin/true`", lambda: [project.spawn("/bin/true")]))
    return slowdown("`subtx recover` with nothing to do", measured, 5, "times `/bin/true`")


def hook_edit(workshop: Workshop) -> Row:
    def among(files: int) -> Side:
        project = workshop.committed_project(workshop.scaled(files))
        sides.hooked_command(project)  # so that there is a baseline, as in any real session
        return Side(f"{len(project.paths):,} files", lambda: sides.hooked_edit(project))

    large, small = take_turns(workshop, 41, among(80_000), among(1_000))
    return slowdown(f"the hooks around one file edit, {large.label} against {small.label}",
                    [large, small], 1.2)


def hook_command(workshop: Workshop) -> Row:
    project = workshop.committed_project(workshop.scaled(80_000))
    measured = take_turns(workshop, 21,
                          Side("subtx", lambda: [sides.total(sides.hooked_command(project))]),
                          Side("`git status`", lambda: sides.git_status(project)))
    return slowdown(f"the hooks around one shell command among {len(project.paths):,} files",
                    measured, 2.5, "times `git status`")


def first_baseline(workshop: Workshop) -> Row:
    files = workshop.scaled(80_000)

    def snapshot() -> list[Sample]:
        return [sides.ShadowGit(workshop.committed_project(files)).first_snapshot]

    ours, theirs = take_turns(
        workshop, 3,
        Side("subtx", lambda: sides.hooked_command(workshop.committed_project(files))[:1]),
        Side("shadow git, first snapshot", snapshot, warms_up=False))
    return Row(f"the first baseline of a clean repository of {files:,} files, against shadow git",
               [ours, theirs], theirs.seconds / ours.seconds, 5, "times faster", at_least=True)


def baseline_space(workshop: Workshop) -> Row:
    project = workshop.committed_project(workshop.scaled(80_000))
    first = sides.hooked_command(project)[:1]
    sides.ShadowGit(project)
    ours, theirs = (sides.disk_bytes(project.private / name) for name in ("stores", "shadow"))
    return Row(f"the whole store with that baseline ({ours / 1e6:.1f} MB), against shadow git",
               [Side("subtx", samples=first)], theirs / ours, 10, "times smaller", at_least=True)


ROWS: dict[str, Callable[[Workshop], Row]] = {
    "git-large": lambda workshop: against_git(workshop, 80_000, 9, 60),
    "git-tuned": against_tuned_git,
    "git-small": lambda workshop: against_git(workshop, 1_000, 41, 2.5),
    "tree": lambda workshop: by_tree_size(workshop, "edit 5 files and undo", 41, 1.2,
                                          sides.edit_and_undo),
    "history": history,
    "log-path": log_path,
    "exec": lambda workshop: by_tree_size(workshop, "`exec` of a one-line change", 21, 1.3,
                                          sides.append_in_sandbox),
    "exec-start": exec_start,
    "mirror": mirror,
    "build-overlay": lambda workshop: build(workshop, "overlay"),
    "build-mirror": lambda workshop: build(workshop, "mirror"),
    "edit": edit,
    "apply": batch,
    "paths": paths,
    "steps": lambda workshop: steps(workshop, "that works live", "child", 1_000, 7),
    "draft": lambda workshop: steps(workshop, "in a draft", "child-draft", 10_000, 3),
    "draft-live": draft_against_live,
    "search": lambda workshop: search(workshop, 10),
    "search-rules": lambda workshop: search(workshop, 10_000),
    "queue": queue,
    "verify-runs": verify_runs,
    "store": store_size,
    "big-file": big_file,
    "recover": recover,
    "hook-edit": hook_edit,
    "hook-command": hook_command,
    "baseline": first_baseline,
    "baseline-space": baseline_space,
}
