"""Has sixteen processes and a person work on the same files, with kills, and judges the result.

The time is cut into rounds, each in a new project. The seed fixes each worker's dice, but not how
the processes interleave, so a round with a fault is kept, with a trace of all that was done in it.
"""

import argparse
import collections
import dataclasses
import json
import math
import queue
import random
import shutil
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

from editor import Editor, choose_file
from judge import judge
from program import Program
from worker import KINDS, Worker

ROUND_S = 20
DEFAULT_S = 120  # long enough for every kind of work to succeed
PATIENCE_S = 300


@dataclasses.dataclass
class Scene:
    """What the workers of a round share."""

    program: Program
    editor: Editor
    harm: bool  # whether processes get signals
    forgets: bool  # whether `gc --everything` runs
    kept: set = dataclasses.field(default_factory=set)  # (job's name, path) answered with `keep`


def make_scene(subtx, base, harm=True, forgets=False, patience_s=PATIENCE_S):
    (base / "user").mkdir()
    program = Program(subtx, base, patience_s)
    return Scene(program, Editor(program.root, base / "spare"), harm, forgets)


def _guarded(scene, act, *arguments):
    """An exception is a fault too: a file may have gone, or a report may lack a field."""
    try:
        return act(*arguments)
    except Exception:
        scene.program.faults.append(f"surprised: {traceback.format_exc()}")


def play(scene, seconds, seed, processes=16):
    """Returns the jobs that were done. Each worker does at least one, however slow the machine."""
    deadline = time.monotonic() + seconds
    workers = [Worker(n, random.Random(f"{seed}/{n}"), scene) for n in range(processes)]
    over = threading.Event()

    def work(worker):
        while not worker.jobs or time.monotonic() < deadline:
            worker.work_once()

    def save(dice):
        while not (over.is_set() and scene.editor.written):
            try:
                path = scene.program.interrupted.get(timeout=dice.uniform(0, 0.06))
            except queue.Empty:
                path = choose_file(dice)
            # It takes a burst to save on both sides of one swap.
            for _ in range(dice.choice([1, 1, 1, 20])):
                scene.editor.save_as_person(path, dice)

    def start(act, actor):
        thread = threading.Thread(target=_guarded, args=(scene, act, actor), daemon=True)
        thread.start()
        return thread

    person = start(save, random.Random(seed))
    for thread in [start(work, worker) for worker in workers]:
        thread.join()
    over.set()
    person.join()
    return [job for worker in workers for job in worker.jobs]


def run_round(subtx, seconds, seed, forgets):
    """Returns the faults and the counts."""
    base = Path(tempfile.mkdtemp(prefix="subtx-soak-")).resolve()
    scene = make_scene(subtx, base, forgets=forgets)
    faults = _guarded(scene, judge, scene, play(scene, seconds, seed)) or scene.program.faults
    if faults:
        trace = sorted(scene.program.trace + scene.editor.trace, key=lambda each: each["from"])
        (base / "trace.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in trace))
        (base / "faults.txt").write_text("".join(f"{each}\n" for each in faults))
        print(*faults, f"The project, its store and trace.jsonl are in {base}", sep="\n")
    else:
        shutil.rmtree(base)
    return faults, scene.program.counts


def print_counts(counts):
    for kind in KINDS:
        print(f"{kind}: {counts['succeeded', kind]} of {counts['tried', kind]} succeeded")
    for group in sorted({group for group, _ in counts} - {"succeeded", "tried"}):
        parts = [f"{count} {what}" for (its, what), count in counts.most_common() if its == group]
        print(f"{group}: {', '.join(parts)}")


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--subtx", required=True, help=argparse.SUPPRESS)
    parser.add_argument("seconds", nargs="?", type=float, default=DEFAULT_S, metavar="SECONDS")
    parser.add_argument("seed", nargs="?", type=int, default=random.getrandbits(32), metavar="SEED")
    options = parser.parse_args()
    if not 0 < options.seconds < math.inf:
        parser.error("SECONDS must be a number above 0")
    print(f"Soaking for {options.seconds:g} s with the seed {options.seed}", flush=True)
    rounds = math.ceil(options.seconds / ROUND_S)
    subtx = Path(options.subtx).resolve()
    total, faults = collections.Counter(), 0
    for number in range(rounds):
        seed = f"{options.seed}/{number}"
        found, counts = run_round(subtx, options.seconds / rounds, seed, forgets=number % 3 == 2)
        total.update(counts)
        faults += len(found)
        so_far = f"{total['processes', 'run']} processes, {faults} faults"
        print(f"After round {number + 1} of {rounds}: {so_far}", flush=True)
    print_counts(total)
    unseen = [kind for kind in KINDS if not total["succeeded", kind]]
    if unseen and options.seconds >= DEFAULT_S:
        print(f"These never succeeded: {', '.join(unseen)}")
        return 1
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
