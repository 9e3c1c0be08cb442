"""Settles a project after a round, and says what is wrong with it."""

import collections

from editor import FIRST_LINES, SHARED
from worker import answer_keep


def _settle(scene):
    """Recovers, answers for what is held and rejects what waits, as a person would."""
    program = scene.program
    yield from (f"still running: {each}" for each in program.outlast(program.patience_s))
    program.run("recover", "--choice", "merge")
    answer_keep(program, scene.kept)
    for each in (program.run("status") or {}).get("transactions", []):
        if each["state"] == "waiting":
            program.run("reject", each["id"])
    status = program.run("status") or {}
    if status.get("transactions") != [] or status["problems"]:
        yield f"not settled: {status}"
    doctor = program.run("doctor") or {}
    failed = [each for each in doctor.get("checks", []) if _displeases(each)]
    if failed or not doctor.get("ok"):
        yield f"doctor is not content: {failed or doctor}"


def _displeases(check):
    """Warnings about the machine, such as that no model is set, are not the soak's concern."""
    return check["status"] != "ok" and (check["status"] != "warning" or check["name"] == "store")


def _logged(job, step, log):
    """The outcome that history has for a step, or None."""
    if step.id:
        return log.get(step.id, {}).get("outcome")
    note = f"part of the draft {job.name}."
    parts = [each for each in log.values() if any(note in text for text in each["notes"])]
    return "committed" if any(each["outcome"] == "committed" for each in parts) else None


def _contradictions(job, log, forgets):
    for step in job.steps:
        logged = _logged(job, step, log)
        if step.id and step.reported and (logged or not forgets):
            if (step.reported == "committed") != (logged == "committed"):
                yield f"{step.id} reported {step.reported}, but the log says {logged}"


def _possible_states(job, log, forgets):
    """Each set of paths at which the job's work may now be in.

    There is one, unless `gc --everything` took the record of a step that was killed. That step
    must still be wholly in or wholly out.
    """
    states = {frozenset()}
    for step in job.steps:
        outcome = step.reported or _logged(job, step, log)
        after = {each | step.paths if step.puts_in else each - step.paths for each in states}
        if outcome == "committed":
            states = after
        elif outcome is None and forgets:
            states |= after
    return states


def _is_rescued(root, path, line):
    """Where saves raced both sides of a swap, a version may be left beside the file."""
    beside = (root / path).parent.glob("subtx-rescued-*")
    return any(line in each.read_text().splitlines() for each in beside)


def _judge_job(job, scene, log, lines):
    root = scene.program.root
    yield from _contradictions(job, log, scene.forgets)
    excused = {path for path in job.lines if (path, job.name) in scene.editor.excused}
    excused |= {path for path in job.paths if (job.name, path) in scene.kept} | job.unjudged
    if job.recorded:
        missing = {path for path in job.lines if not lines[path][job.name]}
        excused |= {path for path in missing if _is_rescued(root, path, job.name)}
    judged = job.paths - excused
    scene.program.count("changes", "judged", len(judged))
    scene.program.count("changes", "excused", len(job.paths - judged))

    found = {path for path in job.lines if lines[path][job.name]}
    found |= {path for path in job.made if (root / path).exists()}
    found |= {path for path in job.gone if not (root / path).exists()}
    states = _possible_states(job, log, scene.forgets)
    if not any(state & judged == found & judged for state in states):
        expected = " or ".join(str(sorted(state & judged)) for state in states)
        yield f"not as reported: {job.name} is in at {sorted(found & judged)}, not at {expected}"
    for path in judged & set(job.lines):
        if lines[path][job.name] > 1:
            yield f"doubled: {job.name} in {path}"
        elif path in found:
            text, anchor = (root / path).read_text().splitlines(), job.lines[path]
            above = [line for line in text[: text.index(job.name)] if line in FIRST_LINES]
            if above[-1:] != [anchor]:
                yield f"misplaced: {job.name} in {path}"
    for path in judged - set(job.lines):
        # A file that was there before holds its first path.
        content = path if path in job.gone else job.sources.get(path, job.name)
        if (root / path).exists() and (root / path).read_text() != f"{content}\n":
            yield f"damaged: {path}"


def _judge_person(scene, lines):
    root = scene.program.root
    for path, line in scene.editor.written:
        if lines[path][line] == 1:
            scene.program.count("the person's lines", "in place")
        elif (path, line) in scene.editor.excused:
            scene.program.count("the person's lines", "overwritten by their own save")
        elif lines[path][line] > 1:
            yield f"doubled: the person's line '{line}' in {path}"
        elif _is_rescued(root, path, line):
            scene.program.count("the person's lines", "in a rescued file")
        else:
            yield f"lost: the person's line '{line}' in {path}"
    for path in SHARED:
        first = [(line, count) for line, count in lines[path].items() if line in FIRST_LINES]
        if first != [(line, 1) for line in FIRST_LINES]:
            yield f"damaged: the first lines of {path}"


def _judge_strays(scene, jobs, lines):
    root = scene.program.root
    known = {*SHARED, *(path for job in jobs for path in job.paths)}
    for each in root.rglob("*"):
        path = str(each.relative_to(root))
        if each.name.startswith(".subtx-"):
            yield f"temporary left: {path}"
        elif not (each.is_dir() or path in known or each.name.startswith("subtx-rescued-")):
            yield f"stray file: {path}"
        elif each.suffix == ".folder" and not any(each.iterdir()):
            yield f"stray folder: {path}"
    for each in (*scene.program.home.glob("*/work/*"), *scene.program.tmp.iterdir()):
        yield f"temporary left: {each}"
    written = {*scene.editor.written, *((path, job.name) for job in jobs for path in job.lines)}
    for path in SHARED:
        for line in set(lines[path]) - set(FIRST_LINES):
            if (path, line) not in written:
                yield f"stray line: '{line}' in {path}"


def judge(scene, jobs):
    """Returns the faults, as sentences."""
    program = scene.program
    faults = list(_settle(scene))
    log = program.run("log")
    if not isinstance(log, list):
        return [*program.faults, *faults, f"no log: {log}"]
    log = {each["id"]: each for each in log}
    lines = collections.defaultdict(collections.Counter)
    for path in SHARED:
        if (program.root / path).exists():
            lines[path].update((program.root / path).read_text().splitlines())
    faults += _judge_person(scene, lines)
    faults += _judge_strays(scene, jobs, lines)
    for job in jobs:
        faults += _judge_job(job, scene, log, lines)
    crashed = [each for each in log.values() if each["reason"] == "crashed"]
    program.count("crashed transactions", "in all", len(crashed))
    program.count("crashed transactions", "taken back", sum(bool(e["restored"]) for e in crashed))
    return program.faults + faults
