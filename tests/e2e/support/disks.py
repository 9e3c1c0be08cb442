"""File systems of a test's own, which need root. Without it the test is skipped."""

import errno
import os
import shutil
import subprocess


def mount(test, folder, *arguments):
    """Mounts on a new folder until the test ends."""
    if os.geteuid() != 0:
        test.skipTest("mounting needs root")
    folder.mkdir()
    done = subprocess.run(["mount", *arguments, folder], capture_output=True, text=True)
    if done.returncode != 0:
        test.skipTest(f"cannot mount here: {done.stderr.strip()}")
    test.addCleanup(subprocess.run, ["umount", "--lazy", folder], check=True)
    return folder


def mount_bindfs(test, folder):
    """Shows a new folder at `folder` through FUSE until the test ends. This needs no root."""
    if not shutil.which("bindfs"):
        test.skipTest("bindfs is not installed")
    behind = test.base / "behind"
    behind.mkdir()
    command = ["bindfs", "--no-allow-other", behind, folder]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        test.skipTest(f"cannot mount FUSE here: {done.stderr.strip()}")
    test.addCleanup(subprocess.run, ["fusermount", "-uz", folder], check=True)


def mount_small(test, kind, mebibytes, *mkfs_options):
    """A "tmpfs" or an "ext4" image of that size, under the test's base folder."""
    if kind == "tmpfs":
        return mount(test, test.base / "disk", "-t", "tmpfs", "-o", f"size={mebibytes}m", "tmpfs")
    if not shutil.which("mkfs.ext4"):
        test.skipTest("mkfs.ext4 is not installed")
    image = test.base / "image"
    command = ["mkfs.ext4", "-q", "-m", "0", "-b", "4096", *mkfs_options, image, f"{mebibytes}M"]
    subprocess.run(command, check=True, capture_output=True)
    return mount(test, test.base / "disk", "-o", "loop", image)


def fill(disk, spare=0):
    """Leaves only `spare` bytes free on a mounted disk, and returns the file that has the rest."""
    assert os.path.ismount(disk) and shutil.disk_usage(disk).total < 100 << 20
    filler = disk / "filler"
    with open(filler, "ab", buffering=0) as file:
        for size in (1 << 20, 4096, 4096):
            try:
                while True:
                    file.write(bytes(size))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            os.fsync(file.fileno())  # delayed allocation gives some space back
        file.truncate(max(0, file.tell() - spare))
    return filler
