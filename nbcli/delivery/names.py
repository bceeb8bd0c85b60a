"""What a moved file is called, and finding a message that a mail reader has renamed."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Container
from itertools import count

from nbcli.delivery import keywords
from nbcli.delivery.mailboxes import maildir_of
from nbcli.readers import maildir

_INFO = re.compile(r"[:;!]2,")
_SIZES = re.compile(r",[SW]=\d+")  # Quotas are counted from these.


def in_maildir(source: str, box: str) -> str:
    """A fresh path for a message: a sync tool would take the old name's `,U=` for this folder's."""
    folder, name = os.path.split(source)
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    host = re.sub(r"[^\w.-]", "_", os.uname().nodename)
    fresh = f"{seconds}.M{microseconds}P{os.getpid()}R{os.urandom(8).hex()}.{host}"
    home = maildir_of(folder)
    if home is None:
        return os.path.join(box, "new", fresh)
    fresh += "".join(_SIZES.findall(name))
    if info := _INFO.search(name):
        fresh += info[0] + keywords.translated(maildir.flags(name), home, box)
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
        box = maildir_of(os.path.dirname(path))
        if box is None:
            return None
        if box not in self._listings:
            self._listings[box] = {_unique(e.name): e.path for e in maildir.messages(box)}
        return self._listings[box].get(_unique(os.path.basename(path)))


def _unique(name: str) -> str:
    return re.split(r"[:;!,]", name, maxsplit=1)[0]
