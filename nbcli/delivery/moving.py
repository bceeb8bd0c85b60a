"""Moving a file safely: the folder that it goes to, its new name, and its Dovecot keywords."""

from __future__ import annotations

import errno
import filecmp
import os
import re
import shutil
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from string import ascii_lowercase
from typing import NamedTuple

from nbcli.errors import InputError, naming
from nbcli.readers import maildir
from nbcli.store.files import replace, sync_file, sync_folder

SIGNATURE = "_nb."  # in the name of a message that nb has moved, which outlasts any record
_INFO = re.compile(r"[:;!]2,")
_SIZES = re.compile(r",[SW]=\d+")  # Quotas are counted from these.
_LOCK = "dovecot-uidlist.lock"  # Dovecot changes the list only while it holds this.
_STALE_SECONDS = 120
_PATIENCE_SECONDS = 10


def planned(key: int, source: str, folder: str, promised: Container[str] = ()) -> Move:
    """A move into a folder, which is made if need be: as a Maildir, if the source is in one.

    Mail is private; other folders follow the umask. `promised` are the targets of other moves.
    """
    source, folder = os.path.abspath(source), maildir.maildir_of(folder) or os.path.realpath(folder)
    home = maildir.maildir_of(os.path.dirname(source))
    is_maildir = maildir.is_maildir(folder) or bool(home and _can_become_maildir(folder))
    for path in [folder, *(os.path.join(folder, part) for part in maildir.PARTS if is_maildir)]:
        if not os.path.isdir(path):
            os.makedirs(path, 0o700 if is_maildir else 0o777, exist_ok=True)
            if is_maildir:
                _hand_over(path, like=os.path.dirname(path))
    target = _in_maildir(source, home, folder) if is_maildir else _free(source, folder, promised)
    changed, token = os.stat(source).st_ctime_ns, int.from_bytes(os.urandom(6))
    return Move(key, source, target, is_maildir, changed, token)


def carry_out(moves: Sequence[Move], fail: Callable[[str], None]) -> list[bool]:
    """Says which were made."""
    made = [False] * len(moves)
    for at, move in enumerate(moves):
        with going_on(move.source, fail):
            move.make()
            made[at] = True
    for folder in {os.path.dirname(path) for m in moves for path in (m.target, m.source)}:
        with suppress(FileNotFoundError):
            sync_folder(folder)
    return made


def settled(moves: Sequence[Move]) -> list[bool]:
    """After an interruption, leave one copy of each file. Says which moves were made."""

    @cache
    def listing(box: str) -> dict[str, str]:
        return {_unique(entry.path): entry.path for entry in maildir.each_message(box)}

    def find(path: str) -> str | None:
        """Reading a message moves it to `cur/` and changes its flags."""
        if os.path.exists(path):
            return path
        box = maildir.maildir_of(os.path.dirname(path))
        return box and listing(box).get(_unique(path))

    return [move.settle(find) for move in moves]


@contextmanager
def going_on(source: str, fail: Callable[[str], None]) -> Iterator[None]:
    """One file that cannot be moved does not stop the others. One that has gone is no problem."""
    try:
        yield
    except InputError as error:
        fail(f"{source} stays: {error}")
    except OSError as error:
        if os.path.lexists(source):
            cause = f"{error.filename2 or error.filename}: {error.strerror}"
            fail(f"{source} stays: {cause}; mend that and sort again")


def write_like_folder(path: str, data: bytes) -> None:
    """Replace a file, under a lock that covers it. A new one is private to the folder's owner."""
    is_new = not os.path.exists(path)
    with naming(path):
        replace(path, [data])
    if is_new:
        _hand_over(path, like=os.path.dirname(os.path.abspath(path)))


def subscribe(inbox: str, name: str) -> None:
    """Add a Maildir++ folder to Dovecot's list of those that mail readers show."""
    path, listed = os.path.join(inbox, "subscriptions"), b""
    with suppress(FileNotFoundError), open(path, "rb") as file:
        listed = file.read()
    line = os.fsencode(name.replace(".", "\t") if listed.startswith(b"V\t2") else name)
    if line not in (lines := listed.splitlines()):
        write_like_folder(path, b"\n".join([*lines, line, b""]))


def _can_become_maildir(folder: str) -> bool:
    """Whether it is missing, empty, or a Maildir that was left half made."""
    return not os.path.exists(folder) or set(os.listdir(folder)) <= set(maildir.PARTS)


def _hand_over(path: str, like: str) -> None:
    """What root makes in a user's mailbox must be the user's, or the mail server cannot use it."""
    owner = os.stat(like)
    with suppress(PermissionError):
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _in_maildir(source: str, home: str | None, box: str) -> str:
    """A fresh path for a message: a sync tool would take the old name's `,U=` for this folder's."""
    folder, name = os.path.split(source)
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    host = re.sub(r"[^\w.-]", "_", os.uname().nodename)
    fresh = f"{seconds}.M{microseconds}P{os.getpid()}R{os.urandom(8).hex()}{SIGNATURE}{host}"
    if home is None:
        return os.path.join(box, "new", fresh)
    fresh += "".join(_SIZES.findall(name))
    if info := _INFO.search(name):
        fresh += info[0] + _translated_keywords(maildir.flags(name), home, box)
    return os.path.join(box, os.path.basename(folder), fresh)


def _free(source: str, folder: str, promised: Container[str]) -> str:
    """The same name if it is free, or else one like `report-2.txt`."""
    path = os.path.join(folder, os.path.basename(source))
    stem, suffix = os.path.splitext(path)
    numbers = count(2)
    while path in promised or os.path.lexists(path):
        path = f"{stem}-{next(numbers)}{suffix}"
    return path


def _unique(path: str) -> str:
    return re.split(r"[:;!,]", os.path.basename(path), maxsplit=1)[0]


class Move(NamedTuple):
    """All that is needed to make a move, or to finish one that was cut short."""

    key: int  # the document's identity
    source: str
    target: str
    is_to_maildir: bool  # where the target has a name that nothing else can have
    changed: int  # the source's ctime, in nanoseconds, before the move
    token: int  # random

    @property
    def draft(self) -> str:
        """Where a copy is written, if the target is on another file system."""
        folder = os.path.dirname(self.target)
        hidden = os.path.join(os.path.dirname(folder), "tmp") if self.is_to_maildir else folder
        return os.path.join(hidden, f".nb-{self.token:x}")

    def make(self) -> None:
        """If this raises OSError, the file has not been moved."""
        if self.is_to_maildir:
            try:
                os.rename(self.source, self.target)
                return
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
        before = _contents_stamp(self.source)
        if not _linked(self.source, self.target):
            with naming(self.target):
                self._copy()
        try:
            sync_folder(os.path.dirname(self.target))
            if _contents_stamp(self.source) != before:
                raise OSError(errno.EBUSY, "it is still being written", self.source)
            os.unlink(self.source)
        except OSError:
            os.unlink(self.target)  # The original is in use, or someone else has moved it.
            raise

    def settle(self, find: Callable[[str], str | None]) -> bool:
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
        return not self.is_to_maildir and os.stat(source).st_ctime_ns != self.changed

    def _copy(self) -> None:
        try:
            os.close(os.open(self.draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
            with open(self.source, "rb") as original, open(self.draft, "r+b") as copy:
                shutil.copyfileobj(original, copy)
                copy.flush()
                _hand_over(self.draft, like=self.source)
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
        lines = (b"%d %s\n" % (ascii_lowercase.index(c), names[c]) for c in sorted(names))
        write_like_folder(path, b"".join(lines))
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
