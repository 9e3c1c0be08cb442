"""Has sixteen processes and a person work on the same files, with kills, and judges the result.

The time is cut into rounds, each in a new project. The seed fixes each worker's dice, but not how
the processes interleave, so a round with a fault is kept, with a trace of all that was done in it.
"""

import argparse
import collections
import concurrent.futures
import dataclasses
import json
import math
import random
import shutil
import sys
import tempfile
import threading
import time
from pathlib import Path

from editor import Editor, choose_file
from judge import judge
from program import Program
from worker import Worker

ROUND_S = 20
PATIENCE_S = 120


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


def play(scene, seconds, seed, processes=16):
    """Returns the jobs that were done. Each worker does at least one, however slow the machine."""
    deadline = time.monotonic() + seconds
    workers = [Worker(n, random.Random(f"{seed}/{n}"), scene) for n in range(processes)]
    over = threading.Event()

    def work(worker):
        while not worker.jobs or (time.monotonic() < deadline and not over.is_set()):
            worker.work_once()

    def save(dice):
        while not over.wait(dice.uniform(0, 0.06)):
            # It takes a burst to save on both sides of one swap.
            path = choose_file(dice)
            for _ in range(dice.choice([1, 1, 1, 20])):
                scene.editor.save_as_person(path, dice)
                scene.program.count("saves")

    with concurrent.futures.ThreadPoolExecutor(processes + 1) as pool:
        person = pool.submit(save, random.Random(seed))
        try:
            list(pool.map(work, workers))
        finally:
            over.set()
        person.result()
    return [job for worker in workers for job in worker.jobs]


def run_round(subtx, seconds, seed, forgets):
    """Prints the faults, and returns the counts."""
    base = Path(tempfile.mkdtemp(prefix="subtx-soak-")).resolve()
    scene = make_scene(subtx, base, forgets=forgets)
    faults = judge(scene, play(scene, seconds, seed))
    if faults:
        trace = sorted(scene.program.trace + scene.editor.trace, key=lambda each: each["from"])
        (base / "trace.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in trace))
        print(*faults, f"The project, its store and trace.jsonl are in {base}", sep="\n")
    else:
        shutil.rmtree(base)
    scene.program.counts["faults"] = len(faults)
    return scene.program.counts


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--subtx", required=True, help=argparse.SUPPRESS)
    parser.add_argument("seconds", nargs="?", type=float, default=120, metavar="SECONDS")
    parser.add_argument("seed", nargs="?", type=int, default=random.getrandbits(32), metavar="SEED")
    options = parser.parse_args()
    if not 0 < options.seconds < math.inf:
        parser.error("SECONDS must be a number above 0")
    print(f"Soaking for {options.seconds:g} s with the seed {options.seed}", flush=True)
    rounds = math.ceil(options.seconds / ROUND_S)
    subtx = Path(options.subtx).resolve()
    total = collections.Counter()
    for number in range(rounds):
        seed = f"{options.seed}/{number}"
        total.update(run_round(subtx, options.seconds / rounds, seed, forgets=number % 3 == 2))
        counts = ", ".join(f"{count} {what}" for what, count in sorted(total.items()))
        print(f"After round {number + 1} of {rounds}: {counts}", flush=True)
    return 1 if total["faults"] else 0


if __name__ == "__main__":
    sys.exit(main())
