"""Maildirs as wholes: which one a path belongs to, its neighbours, and making a new one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from nbcli.readers import maildir

PARTS = ("tmp", "new", "cur")


def maildir_of(folder: str) -> str | None:
    """The real path of the Maildir that the folder is, or whose `new/` or `cur/` it is."""
    parts = maildir.message_folders(folder)
    return os.path.realpath(os.path.dirname(os.path.abspath(parts[0]))) if parts else None


def neighbours(box: str) -> Iterator[str]:
    """The Maildirs of the same account, laid out as Maildir++, side by side, or nested."""
    top = os.path.dirname(box)
    if maildir.is_maildir(top):
        yield top
    yield from maildirs_below(top)


def maildirs_below(folder: str) -> Iterator[str]:
    try:
        with os.scandir(folder) as entries:
            children = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return
    for child in filter(maildir.is_maildir, sorted(children)):
        yield child
        yield from maildirs_below(child)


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
