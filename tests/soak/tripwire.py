"""Has the kernel signal a process at the moment when a file is swapped.

Most of a process's time goes to starting and waiting, so a signal at a random time seldom falls
between two swaps, and on a busy machine hardly ever.
"""

import ctypes
import fcntl
import os
import select

SWAPPED_OUT = 0x800  # IN_MOVE_SELF
REMOVED = 0x4  # IN_ATTRIB, for the link that goes when the old version is cleared away

_ONCE = 0x80000000  # IN_ONESHOT
_libc = ctypes.CDLL(None)


def trip(process, signal, path, event, timeout_s):
    """Returns once `event` has sent the signal, the process has ended, or the time is up."""
    watcher = _libc.inotify_init1(os.O_CLOEXEC)
    if watcher < 0:  # A user may have only so many.
        return
    ended = os.pidfd_open(process.pid)
    try:
        fcntl.fcntl(watcher, fcntl.F_SETFL, os.O_ASYNC)
        fcntl.fcntl(watcher, fcntl.F_SETSIG, signal)
        fcntl.fcntl(watcher, fcntl.F_SETOWN, process.pid)
        if _libc.inotify_add_watch(watcher, bytes(path), ctypes.c_uint32(event | _ONCE)) >= 0:
            select.select([watcher, ended], [], [], timeout_s)
    finally:
        os.close(watcher)
        os.close(ended)
