"""Saves files behind subtx's back, as a person's editor or another agent's tool does.

A save that reads a file and later writes it whole overwrites whatever landed in between, and
brings back whatever was taken out. That is no fault of subtx's. So each save looks at the very
file that it displaces, and the lines in which that differs from what it had read, and only those,
are excused in that file.
"""

import collections
import ctypes
import os
import threading
import time

SHARED = [f"work/{folder}/{name}.txt" for folder in "abc" for name in "klmnopqrstuvwxyz"]
ANCHORS = [f"anchor {number:02}" for number in range(40)]
FIRST_LINES = [line for anchor in ANCHORS for line in (anchor, f"after {anchor[-2:]}")]

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_libc = ctypes.CDLL(None, use_errno=True)


def _exchange(one, other):
    if _libc.renameat2(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(other))


def choose_file(random):
    """A few files are fought over all the time, and in the others slow work can land too."""
    return SHARED[int(len(SHARED) * random.random() ** 2.5)]


def _pause(random):
    time.sleep(max(0, random.uniform(-0.02, 0.005)))


class Editor:
    def __init__(self, root, spare):
        """`spare` is a free name on the project's file system, outside the project."""
        self.root, self.spare = root, spare
        self.written = []  # (path, line) of the person's
        self.excused = set()  # (path, line)
        self.trace = []
        self._saving = threading.Lock()  # Editors race with subtx, and not with each other.
        for path in SHARED:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text("".join(f"{line}\n" for line in FIRST_LINES))

    def save_as_person(self, path, random):
        line = f"person {len(self.written)}"
        if random.random() < 0.4:
            started = time.monotonic()
            with self._saving, open(self.root / path, "a") as file:
                _pause(random)
                file.write(f"{line}\n")
                names = os.fstat(file.fileno()).st_nlink
            self._note(started, "append", path, line, names=names)
        else:
            self.insert(path, random.choice(ANCHORS), line, random)
        self.written.append((path, line))

    def insert(self, path, anchor, line, random):
        save = random.choice([self._truncate, self._rename_over, self._unlink])
        with self._saving:
            started = time.monotonic()
            seen = (self.root / path).read_text()
            _pause(random)
            text = seen.replace(f"{anchor}\n", f"{anchor}\n{line}\n")
            displaced = save(self.root / path, text, random)
        read, lost = (collections.Counter(each.splitlines()) for each in (seen, displaced))
        self.excused.update((path, each) for each in (read - lost) + (lost - read))
        changes = {"overwrote": list(lost - read), "revived": list(read - lost)}
        self._note(started, save.__name__, path, line, **changes)

    def _note(self, started, how, path, line, **details):
        save = [how, path, line]
        self.trace.append({"from": started, "to": time.monotonic(), "save": save, **details})

    # Each way to save returns the text that it displaced.

    def _truncate(self, target, text, random):
        with open(target, "r+") as file:
            displaced = file.read()
            file.seek(0)
            file.truncate()
            _pause(random)
            file.write(text)
        return displaced

    def _rename_over(self, target, text, random):
        self.spare.write_text(text)
        _exchange(self.spare, target)
        return self._take_spare()

    def _unlink(self, target, text, random):
        target.rename(self.spare)
        displaced = self._take_spare()
        _pause(random)
        try:
            with open(target, "x") as file:
                file.write(text)
        except FileExistsError:  # subtx has put back a version that it had swapped out.
            return self._truncate(target, text, random)
        return displaced

    def _take_spare(self):
        text = self.spare.read_text()
        self.spare.unlink()
        return text
