"""What nb writes down about mail: the record of moves, and a log for the user."""

from __future__ import annotations

import errno
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from nbcli.delivery.moving import Move, hand_over
from nbcli.documents import Content
from nbcli.errors import InputError
from nbcli.readers.maildir import maildir_of
from nbcli.store import files

_NAME = "nb-sorted.json"
_LOG = "nb.log"
_LOG_BYTES = 1_000_000
_LOG_CHARACTERS = 100  # of a sender or a subject


def read_record(path: str, if_removed: str) -> dict[str, Any]:
    """Nothing, if it is missing."""
    try:
        with open(path, "rb") as file:
            return dict(json.load(file))
    except FileNotFoundError:
        return {}
    except (TypeError, ValueError) as error:
        raise _damaged(path, if_removed) from error


def write_record(path: str, record: Mapping[str, Any]) -> None:
    """Hold a lock that covers it."""
    is_new = not os.path.exists(path)
    # The standard json, because it can spell a file name that is not UTF-8.
    files.replace(path, [json.dumps(record, separators=(",", ":")).encode(), b"\n"])
    if is_new:
        hand_over(path, like=os.path.dirname(os.path.abspath(path)))


def _damaged(path: str, if_removed: str) -> InputError:
    return InputError(f"{path}: this record is damaged; restore it, or remove it, {if_removed}")


@contextmanager
def if_writable() -> Iterator[None]:
    """One may learn from a Maildir that one can only read."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise


class Journal:
    """What `nb sort` has done in a folder. It is kept there, so it outlives any model."""

    def __init__(self, folder: str) -> None:
        box = maildir_of(folder)
        # A mail server may take a name with a dot for a subfolder.
        self.path = os.path.join(box, _NAME) if box else os.path.join(folder, f".{_NAME}")
        self.exists = False
        # Identities that are never to be moved again, and where they went, if that is known.
        self.moved: dict[int, str | None] = {}
        self.pending: Sequence[Move] = ()  # begun, and perhaps not finished
        self.left: set[int] = set()  # what the last run left in a Maildir
        self.left_by: Sequence[str] = ("", "")  # that run's options, and its model
        self.has_warned = False

    def read(self) -> Journal:
        if_removed = "after which mail that was dragged back may be moved again"
        if stored := read_record(self.path, if_removed):
            try:
                targets = stored.get("targets", {})
                self.moved = {int(key, 16): targets.get(key) for key in stored["moved"]}
                self.pending = [Move(*move) for move in stored["pending"]]
                self.left = set(stored.get("left", ()))
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise _damaged(self.path, if_removed) from error
            self.left_by = stored.get("left_by", self.left_by)
            self.has_warned, self.exists = stored.get("has_warned", False), True
        return self

    @contextmanager
    def locked(self) -> Iterator[Journal]:
        """Wait for any other writer, and read what it left."""
        with files.locked(self.path):
            yield self.read()

    def save(self) -> None:
        stored = {
            "moved": [f"{key:x}" for key in self.moved],
            "targets": {f"{key:x}": target for key, target in self.moved.items() if target},
            "pending": self.pending,
            "left": list(self.left),
            "left_by": self.left_by,
            "has_warned": self.has_warned,
        }
        write_record(self.path, stored)
        self.exists = True


def log_line(what: str, why: str, content: Content | None = None) -> str:
    parts = [time.strftime("%Y-%m-%d %H:%M:%S"), what, why]
    if content:
        fields = dict(reversed(content.fields))
        parts += [fields.get(name, "")[:_LOG_CHARACTERS] for name in ("from", "subject")]
    # A sender must be able neither to command a terminal nor to forge a line or a column.
    safe = ("".join(c if c.isprintable() and c != "|" else " " for c in part) for part in parts)
    return " | ".join(safe) + "\n"


def log(inbox: str, lines: Iterable[str]) -> None:
    """Add to the account's log. A full one is set aside, in place of the one before."""
    path = os.path.join(inbox, _LOG)
    if not (text := "".join(lines).encode()[-_LOG_BYTES:]):
        return
    with if_writable(), files.locked(path):
        if os.path.exists(path) and os.path.getsize(path) + len(text) > _LOG_BYTES:
            os.replace(path, f"{path}.1")
        is_new = not os.path.exists(path)
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
        with open(os.open(path, flags, 0o600), "ab") as file:
            file.write(text)
        if is_new:
            hand_over(path, like=inbox)
