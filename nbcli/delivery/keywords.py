"""Dovecot's IMAP keywords: small letters in a file name, whose meaning differs by folder."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from string import ascii_lowercase

from nbcli.delivery.mailboxes import hand_over
from nbcli.errors import InputError
from nbcli.store.files import replace

_LIST = "dovecot-keywords"
_LOCK = "dovecot-uidlist.lock"  # Dovecot changes the list only while it holds this.
_STALE_SECONDS = 120
_PATIENCE_SECONDS = 10


def translated(flags: str, source: str, target: str) -> str:
    """The flags that mean in Maildir `target` what these do in `source`."""
    if not any(map(str.islower, flags)):
        return flags
    names, taken = _read(source), _read(target)

    def translate(flag: str) -> str:
        if flag not in names and flag not in taken:
            return flag
        # Dovecot gives the same stand-in to a letter that has lost its name.
        name = names.get(flag, b"unknown-%d" % ascii_lowercase.index(flag))
        return _letter_of(name, taken) or _add(name, target)

    return "".join(sorted(set(map(translate, flags))))


def _read(box: str) -> dict[str, bytes]:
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


def _add(name: bytes, box: str) -> str:
    path = os.path.join(box, _LIST)
    with _dotlocked(os.path.join(box, _LOCK)):
        names = _read(box)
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
