"""summary.py BUILD [LAYER=PERCENT...]: adds gcov's counts in BUILD to those in BUILD/report.

Prints each layer's figures, and fails if a layer has less than its PERCENT of branches taken.
BUILD/report/missed.txt lists each line that did not run (#####) or has a branch left (taken/all).
"""

import hashlib
import json
import os
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

LAYERS = ("journal", "recover", "engine")


@dataclass
class Line:
    text: str = ""
    ran: bool = False
    branches: dict = field(default_factory=dict)


def gcov_files(build):
    """What gcov says of each source file and header, once for each object that has its code."""
    objects = [path for layer in LAYERS for path in (build / layer).rglob("*.gcno")]
    said = subprocess.run(["gcov", "--branch-probabilities", "--json-format", "--stdout", *objects],
                          capture_output=True, check=True, text=True)
    for document in said.stdout.splitlines():
        for file in json.loads(document)["files"]:
            path = Path(os.path.relpath(file["file"]))
            if path.parts[0] in LAYERS and path.exists():
                yield path, file


def collect(build, reached):
    """Maps (path, number) to Line, and adds to the set `reached`.

    A place is named by its function's text, so that it outlives an edit elsewhere in the file.
    """
    lines = defaultdict(Line)
    for path, file in gcov_files(build):
        source = path.read_text().split("\n")
        functions = {}
        for function in file["functions"]:
            first = function["start_line"]
            text = "\n".join([str(path), *source[first - 1:function["end_line"]]])
            functions[function["name"]] = first, hashlib.sha256(text.encode()).hexdigest()[:16]
        for counted in file["lines"]:
            first, digest = functions[counted["function_name"]]
            number = counted["line_number"]
            place = f"{digest}+{number - first}"
            counts = {f"{place}.{i}": each["count"] for i, each in enumerate(counted["branches"])}
            reached.update(name for name, count in {place: counted["count"], **counts}.items()
                           if count > 0)
            line = lines[path, number]
            line.text = source[number - 1]
            line.ran = place in reached
            line.branches.update({name: name in reached for name in counts})
    return lines


def list_missed(lines):
    for (path, number), line in sorted(lines.items()):
        taken = list(line.branches.values())
        if not (line.ran and all(taken)):
            mark = f"{sum(taken)}/{len(taken)}" if line.ran else "#####"
            yield f"{path}:{number}: {mark} {line.text.strip()}\n"


def branches_of(lines):
    return [taken for line in lines for taken in line.branches.values()]


def percent(reached):
    return 100 * sum(reached) / len(reached)


def show(reached):
    return f"{percent(reached):.1f}% ({sum(reached)}/{len(reached)})"


def main():
    build = Path(sys.argv[1])
    required = dict(argument.split("=") for argument in sys.argv[2:])
    kept = build / "report" / "reached.txt"
    reached = set(kept.read_text().split() if kept.exists() else [])
    lines = collect(build, reached)
    kept.write_text("\n".join(reached))
    (build / "report" / "missed.txt").write_text("".join(list_missed(lines)))

    row = "{:10}{:22}{:22}{}".format
    print(row("", "lines", "branches", "branches outside assert()"))
    short = []
    for layer in LAYERS:
        own = [line for (path, _), line in lines.items() if path.parts[0] == layer]
        plain = [line for line in own if not line.text.lstrip().startswith("assert(")]
        print(row(layer + "/", show([line.ran for line in own]), show(branches_of(own)),
                  show(branches_of(plain))))
        if percent(branches_of(own)) < float(required.get(layer, 0)):
            short.append(f"{layer}/ is below {required[layer]}% of branches")
    if short:
        sys.exit("\n".join(short))


if __name__ == "__main__":
    main()
