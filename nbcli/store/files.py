"""Replace a file so that a reader, or a crash, sees the old one or the new one, whole."""

from __future__ import annotations

import errno
import fcntl
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

_PRIVATE = 0o600
# From a folder that may be written but not listed, and from some shared and FUSE file systems.
_CANNOT_SYNC = {errno.EACCES, errno.EBADF, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP}


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait for the right to replace `path`. The lock's file is there only while it is held."""
    name = _beside(path, "lock")
    while True:
        descriptor = os.open(name, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, _PRIVATE)
        try:
            with suppress(FileNotFoundError, PermissionError):
                owner = os.stat(path)  # so that root's lock does not shut the owner out
                if os.fstat(descriptor).st_nlink == 1:
                    os.fchown(descriptor, owner.st_uid, owner.st_gid)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if not _is_named(descriptor, name):
                continue  # The writer before us removed this one.
            try:
                yield
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(name)
            return
        finally:
            os.close(descriptor)


def replace(path: str, pieces: Iterable[bytes]) -> None:
    """Write a private file, or keep the owner and mode of the old one. Hold `locked(path)`."""
    target, draft = os.path.realpath(path), _beside(path, "new")
    with suppress(FileNotFoundError):
        os.unlink(draft)  # left by a writer that was killed
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, _PRIVATE)) as file:
            with suppress(FileNotFoundError):
                _inherit(file.fileno(), os.stat(target))
            file.writelines(pieces)
            file.flush()
            sync_file(file.fileno())
        os.replace(draft, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise
    sync_folder(os.path.dirname(target))


def sync_file(descriptor: int) -> None:
    """Wait until the disk has it. On macOS, fsync leaves it in the drive's own cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # Not every file system has it.
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


def sync_folder(path: str) -> None:
    """Make a change of its names last, where the system has a way to."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise


def _inherit(descriptor: int, old: os.stat_result) -> None:
    for user, group in (-1, old.st_gid), (old.st_uid, -1):
        with suppress(PermissionError):  # Only root may give a file away.
            os.fchown(descriptor, user, group)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


def _beside(path: str, suffix: str) -> str:
    folder, name = os.path.split(os.path.realpath(path))
    return os.path.join(folder, f".{name}.{suffix}")


def _is_named(descriptor: int, name: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(name))
    except FileNotFoundError:
        return False
