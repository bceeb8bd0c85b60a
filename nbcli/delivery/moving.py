"""What a moved file is called, and finding a message that a mail reader has renamed."""

from __future__ import annotations

import errno
import filecmp
import os
import re
import shutil
import time
from collections.abc import Container
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from nbcli.delivery.mailboxes import hand_over, translated_keywords
from nbcli.readers import maildir
from nbcli.store.files import sync_file, sync_folder

_INFO = re.compile(r"[:;!]2,")
_SIZES = re.compile(r",[SW]=\d+")  # Quotas are counted from these.


def in_maildir(source: str, box: str) -> str:
    """A fresh path for a message: a sync tool would take the old name's `,U=` for this folder's."""
    folder, name = os.path.split(source)
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    host = re.sub(r"[^\w.-]", "_", os.uname().nodename)
    fresh = f"{seconds}.M{microseconds}P{os.getpid()}R{os.urandom(8).hex()}.{host}"
    home = maildir.maildir_of(folder)
    if home is None:
        return os.path.join(box, "new", fresh)
    fresh += "".join(_SIZES.findall(name))
    if info := _INFO.search(name):
        fresh += info[0] + translated_keywords(maildir.flags(name), home, box)
    return os.path.join(box, os.path.basename(folder), fresh)


def in_plain_folder(source: str, folder: str, promised: Container[str]) -> str:
    """The same name if it is free, or else one like `report-2.txt`."""
    path = os.path.join(folder, os.path.basename(source))
    stem, suffix = os.path.splitext(path)
    numbers = count(2)
    while path in promised or os.path.lexists(path):
        path = f"{stem}-{next(numbers)}{suffix}"
    return path


class Finder:
    """Where files are now. Reading a message moves it to `cur/` and changes its flags."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, str]] = {}

    def __call__(self, path: str) -> str | None:
        if os.path.exists(path):
            return path
        box = maildir.maildir_of(os.path.dirname(path))
        if box is None:
            return None
        if box not in self._listings:
            self._listings[box] = {_unique(e.name): e.path for e in maildir.messages(box)}
        return self._listings[box].get(_unique(os.path.basename(path)))


def _unique(name: str) -> str:
    return re.split(r"[:;!,]", name, maxsplit=1)[0]


class Move(NamedTuple):
    """All that is needed to make a move, or to finish one that was cut short."""

    key: int  # the document's identity
    source: str
    target: str
    is_fresh: bool  # The target is in a Maildir, under a name that nothing else can have.
    changed: int  # the source's ctime, in nanoseconds, before the move
    token: int  # random

    @classmethod
    def of(cls, key: int, source: str, target: str, is_maildir: bool) -> Move:
        changed = os.stat(source).st_ctime_ns
        return cls(key, source, target, is_maildir, changed, int.from_bytes(os.urandom(6)))

    @property
    def draft(self) -> str:
        """Where a copy is written, if the target is on another file system."""
        folder = os.path.dirname(self.target)
        hidden = os.path.join(os.path.dirname(folder), "tmp") if self.is_fresh else folder
        return os.path.join(hidden, f".nb-{self.token:x}")

    def make(self) -> None:
        """If this raises OSError, the file has not been moved."""
        if self.is_fresh:
            try:
                os.rename(self.source, self.target)
                return
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
        before = _contents_stamp(self.source)
        if not _linked(self.source, self.target):
            self._copy()
        try:
            sync_folder(os.path.dirname(self.target))
            if _contents_stamp(self.source) != before:
                raise OSError(errno.EBUSY, "it is still being written")
            os.unlink(self.source)
        except OSError:
            os.unlink(self.target)  # The original is in use, or someone else has moved it.
            raise

    def settle(self, find: Finder) -> bool:
        """After an interruption, leave one copy. Returns whether the move was made."""
        with suppress(FileNotFoundError):
            os.unlink(self.draft)
        source, target = find(self.source), find(self.target)
        if source is None:
            return True
        if target and filecmp.cmp(source, target, shallow=False):
            sync_folder(os.path.dirname(target))
            os.unlink(source)
            return True
        # A file that kept its name may have gone and been put back.
        return not self.is_fresh and os.stat(source).st_ctime_ns != self.changed

    def _copy(self) -> None:
        try:
            os.close(os.open(self.draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
            with open(self.source, "rb") as original, open(self.draft, "r+b") as copy:
                shutil.copyfileobj(original, copy)
                copy.flush()
                hand_over(self.draft, like=self.source)
                shutil.copystat(self.source, self.draft)
                sync_file(copy.fileno())
            if not _linked(self.draft, self.target):
                os.rename(self.draft, self.target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(self.draft)


def _linked(source: str, target: str) -> bool:
    """Unlike a rename, a link never replaces a file. False where there can be no link."""
    try:
        os.link(source, target)
    except OSError as error:
        if isinstance(error, FileNotFoundError) or os.path.lexists(target):
            raise
        return False
    return True


def _contents_stamp(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns
