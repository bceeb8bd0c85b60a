"""What `nb sort` has moved out of a folder.

It is kept in that folder, so it outlives any model, and it marks the folder as one that is sorted.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nbcli.delivery.mailboxes import hand_over, maildir_of
from nbcli.delivery.moving import Move
from nbcli.errors import InputError
from nbcli.store import files

_NAME = "nb-sorted.json"


class Journal:
    def __init__(self, folder: str) -> None:
        box = maildir_of(folder)
        # A mail server may take a name with a dot for a subfolder.
        self.path = os.path.join(box, _NAME) if box else os.path.join(folder, f".{_NAME}")
        self.exists = False
        self.moved: set[int] = set()  # identities that are never to be moved again
        self.pending: Sequence[Move] = ()  # begun, and perhaps not finished

    def read(self) -> Journal:
        try:
            with open(self.path, "rb") as file:
                stored = json.load(file)
            self.moved = {int(key, 16) for key in stored["moved"]}
            self.pending = [Move(*move) for move in stored["pending"]]
            self.exists = True
        except FileNotFoundError:
            pass
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.path}: the record of moves is damaged; restore it, or remove it, "
                "after which mail that was dragged back may be moved again"
            ) from error
        return self

    @contextmanager
    def locked(self) -> Iterator[Journal]:
        """Wait for any other writer, and read what it left."""
        with files.locked(self.path):
            yield self.read()

    def save(self) -> None:
        # The standard json, because it can spell a file name that is not UTF-8.
        stored = {"moved": [f"{key:x}" for key in sorted(self.moved)], "pending": self.pending}
        files.replace(self.path, [json.dumps(stored, separators=(",", ":")).encode(), b"\n"])
        if not self.exists:
            hand_over(self.path, like=os.path.dirname(self.path))
        self.exists = True
