"""Moving a file safely: the folder that it goes to, its new name, and its Dovecot keywords."""

from __future__ import annotations

import errno
import filecmp
import os
import re
import shutil
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from string import ascii_lowercase
from typing import NamedTuple

from nbcli.errors import InputError
from nbcli.readers import maildir
from nbcli.store.files import replace, sync_file, sync_folder

_INFO = re.compile(r"[:;!]2,")
_SIZES = re.compile(r",[SW]=\d+")  # Quotas are counted from these.
_LOCK = "dovecot-uidlist.lock"  # Dovecot changes the list only while it holds this.
_STALE_SECONDS = 120
_PATIENCE_SECONDS = 10


def make_folder(path: str, is_for_mail: bool) -> bool:
    """Make whatever is missing. Returns whether it is a Maildir, as a new folder for mail is.

    Mail is private; other folders follow the umask.
    """
    is_maildir = maildir.is_maildir(path) or (is_for_mail and _can_become_maildir(path))
    for folder in [path, *(os.path.join(path, part) for part in maildir.PARTS if is_maildir)]:
        if not os.path.isdir(folder):
            os.makedirs(folder, 0o700 if is_maildir else 0o777, exist_ok=True)
            if is_maildir:
                hand_over(folder, like=os.path.dirname(folder))
    return is_maildir


def _can_become_maildir(folder: str) -> bool:
    """Whether it is missing, empty, or a Maildir that was left half made."""
    return not os.path.exists(folder) or set(os.listdir(folder)) <= set(maildir.PARTS)


def hand_over(path: str, like: str) -> None:
    """What root makes in a user's mailbox must be the user's, or the mail server cannot use it."""
    owner = os.stat(like)
    with suppress(PermissionError):
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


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
        fresh += info[0] + _translated_keywords(maildir.flags(name), home, box)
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
    logged: str = ""  # its line for the log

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


def _translated_keywords(flags: str, source: str, target: str) -> str:
    """The flags that mean in Maildir `target` what these do in `source`."""
    if not any(map(str.islower, flags)):
        return flags
    names, taken = maildir.keywords(source), maildir.keywords(target)

    def translate(flag: str) -> str:
        if flag not in names and flag not in taken:
            return flag
        # Dovecot gives the same stand-in to a letter that has lost its name.
        name = names.get(flag, b"unknown-%d" % ascii_lowercase.index(flag))
        return _letter_of(name, taken) or _add_keyword(name, target)

    return "".join(sorted(set(map(translate, flags))))


def _letter_of(name: bytes, names: dict[str, bytes]) -> str | None:
    return next((letter for letter in names if names[letter].lower() == name.lower()), None)


def _add_keyword(name: bytes, box: str) -> str:
    path = os.path.join(box, maildir.KEYWORD_LIST)
    with _dotlocked(os.path.join(box, _LOCK)):
        names = maildir.keywords(box)
        if letter := _letter_of(name, names):
            return letter
        letter = next((free for free in ascii_lowercase if free not in names), None)
        if letter is None:
            raise InputError(f"{path}: all 26 keywords are in use; move the message by hand")
        names[letter] = name
        before = os.path.getmtime(path) if os.path.exists(path) else 0
        replace(path, [b"%d %s\n" % (ascii_lowercase.index(c), names[c]) for c in sorted(names)])
        hand_over(path, like=box)
        # Dovecot reads the list again only if its time differs by a whole second.
        changed = max(time.time(), before + 1)
        os.utime(path, (changed, changed))
        return letter


@contextmanager
def _dotlocked(path: str) -> Iterator[None]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        with suppress(FileExistsError), open(path, "x") as lock:
            # Dovecot breaks at once the lock of a process that has died.
            lock.write(f"{os.getpid()}:{os.uname().nodename}")
            break
        if time.monotonic() > deadline:
            raise InputError(f"{path}: the mail server holds this lock; sort again later")
        with suppress(FileNotFoundError):
            if time.time() - os.path.getmtime(path) > _STALE_SECONDS:
                os.unlink(path)
        time.sleep(0.05)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            os.unlink(path)
