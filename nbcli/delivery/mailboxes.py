"""Working on a folder: making it, its Dovecot keywords, and its files in parcels."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import starmap
from string import ascii_lowercase

from nbcli.documents import Batch
from nbcli.errors import InputError
from nbcli.readers.batches import IN_FOLDER, IN_MAILDIR, FilesParcel, in_groups
from nbcli.readers.maildir import PARTS
from nbcli.readers.streams import regular_size
from nbcli.store.files import replace


def can_become_maildir(folder: str) -> bool:
    """Whether it is missing, empty, or a Maildir that was left half made."""
    return not os.path.exists(folder) or set(os.listdir(folder)) <= set(PARTS)


def make_folder(path: str, is_maildir: bool) -> None:
    """Make whatever is missing. Mail is private; other folders follow the umask."""
    for folder in [path, *(os.path.join(path, part) for part in PARTS if is_maildir)]:
        if not os.path.isdir(folder):
            os.makedirs(folder, 0o700 if is_maildir else 0o777, exist_ok=True)
            if is_maildir:
                hand_over(folder, like=os.path.dirname(folder))


def hand_over(path: str, like: str) -> None:
    """What root makes in a user's mailbox must be the user's, or the mail server cannot use it."""
    owner = os.stat(like)
    with suppress(PermissionError):
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


_LIST = "dovecot-keywords"
_LOCK = "dovecot-uidlist.lock"  # Dovecot changes the list only while it holds this.
_STALE_SECONDS = 120
_PATIENCE_SECONDS = 10


def translated_keywords(flags: str, source: str, target: str) -> str:
    """The flags that mean in Maildir `target` what these do in `source`."""
    if not any(map(str.islower, flags)):
        return flags
    names, taken = read_keywords(source), read_keywords(target)

    def translate(flag: str) -> str:
        if flag not in names and flag not in taken:
            return flag
        # Dovecot gives the same stand-in to a letter that has lost its name.
        name = names.get(flag, b"unknown-%d" % ascii_lowercase.index(flag))
        return _letter_of(name, taken) or _add_keyword(name, target)

    return "".join(sorted(set(map(translate, flags))))


def read_keywords(box: str) -> dict[str, bytes]:
    try:
        with open(os.path.join(box, _LIST), "rb") as file:
            lines = [line.partition(b" ") for line in file.read().splitlines()]
    except FileNotFoundError:
        return {}
    return {
        ascii_lowercase[int(number)]: name
        for number, _, name in lines
        if name and number.isdigit() and int(number) < len(ascii_lowercase)
    }


def _letter_of(name: bytes, names: dict[str, bytes]) -> str | None:
    return next((letter for letter in names if names[letter].lower() == name.lower()), None)


def _add_keyword(name: bytes, box: str) -> str:
    path = os.path.join(box, _LIST)
    with _dotlocked(os.path.join(box, _LOCK)):
        names = read_keywords(box)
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
    while not _claim(path):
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


def _claim(path: str) -> bool:
    try:
        with open(path, "x") as lock:
            # Dovecot breaks at once the lock of a process that has died.
            lock.write(f"{os.getpid()}:{os.uname().nodename}")
    except FileExistsError:
        return False
    return True


SEVERAL = "files of several documents"


class WholeFilesParcel(FilesParcel):
    """Only the documents that are a file each. Its batch notes the others."""

    def open(self) -> Batch:
        batch = super().open()
        paths, uses = {path for path, *_ in self.files}, Counter(batch.sources)
        mboxes = {source.rpartition(":")[0] for source in uses if source not in paths}
        whole = [at for at, path in enumerate(batch.sources) if path in paths and uses[path] == 1]
        files = batch.take(whole)
        files.problems = batch.problems
        files.skipped = batch.skipped + Counter([SEVERAL] * len(mboxes))
        return files


def parcels_of(
    files: Iterable[tuple[str, str | None]], is_maildir: bool = True
) -> Iterator[FilesParcel]:
    """`files` are paths with their labels."""
    origin = IN_MAILDIR if is_maildir else IN_FOLDER
    held = ((path, label, origin) for path, label in files)
    return starmap(WholeFilesParcel, in_groups(held, lambda file: regular_size(file[0]) or 0))
