"""A Maildir account as a `MailStore`."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain

from nbcli.arrays import KEY
from nbcli.delivery import moving
from nbcli.delivery.stores import (
    ANSWERED_OR_FLAGGED,
    INBOX,
    KEYWORDS,
    NAMED_BY_NB,
    SEEN,
    Copy,
    Fail,
    Folder,
    Plan,
)
from nbcli.documents import MAX_DOCUMENT_BYTES, Parcel, Progress
from nbcli.errors import InputError
from nbcli.parallel import in_order
from nbcli.readers import maildir
from nbcli.readers.batches import IN_MAILDIR, File, file_parcels, in_groups
from nbcli.readers.imap import is_url, parse_url, state_folder
from nbcli.readers.mail.info import MessageInfo
from nbcli.readers.maildir import Role
from nbcli.readers.sniffing import digest_of, from_bytes
from nbcli.readers.streams import expanded, problem, regular_size

_DRAFT = "D"
_FLAGS = {"D": _DRAFT, "S": SEEN, "R": ANSWERED_OR_FLAGGED, "F": ANSWERED_OR_FLAGGED}


class MaildirStore:
    """A folder's id is its path from the inbox. A handle is a file's name less its flags."""

    def __init__(self, inbox: str) -> None:
        self.address = inbox
        # One may learn from a Maildir that one can only read.
        self.home = inbox if os.access(inbox, os.W_OK) else state_folder(inbox)
        self._top = maildir.top_of(inbox)
        self._paths: dict[str, dict[str, str]] = {}

    def folders(self) -> list[Folder]:
        (_, name), *others = maildir.folders_of(self.address).items()
        rest = (Folder(os.path.relpath(p, self.address), n, maildir.role_of(n)) for p, n in others)
        return [Folder(INBOX, name, Role.INBOX), *rest]

    def folder_id(self, name: str) -> str:
        """A bare name is a folder of the account, so that cron's folder does not matter."""
        if is_url(name):
            raise InputError(f"{parse_url(name).account}: mail moves only within {self.address}")
        path = maildir.maildir_of(name) or os.path.realpath(name)
        is_inside = os.sep in name and path.startswith(self._top + os.sep)
        if not (is_inside or name.startswith(("/", "./", "../")) or maildir.is_maildir(path)):
            is_nested = any(not folder.id.startswith(".") for folder in self.folders())
            is_dotted = self._top == self.address and not is_nested
            path = os.path.join(self._top, maildir.stored_name(name, is_dotted))
        if os.path.lexists(path) and not os.path.isdir(path):
            raise InputError(f"{name}: not a folder; name a Maildir or a folder")
        return os.path.relpath(path, self.address)

    def listing(self, folder: Folder) -> dict[str, str]:
        box = os.path.normpath(os.path.join(self.address, folder.id))
        keywords = maildir.keywords(box).items()
        meanings = _FLAGS | {letter: KEYWORDS.get(name.lower(), "") for letter, name in keywords}

        @cache
        def flags(end: str) -> str:
            return "".join(meanings.get(letter, "") for letter in maildir.flags(f":{end}"))

        listed, paths = {}, {}
        for entry in maildir.each_message(box):
            handle, _, end = entry.name.partition(":")
            if _DRAFT not in (own := flags(end or handle)):
                listed[handle] = own + NAMED_BY_NB if moving.SIGNATURE in handle else own
                paths[handle] = entry.path
        self._paths[folder.id] = paths
        return listed

    def identify(
        self, folder: Folder, handles: Sequence[str], jobs: int | None, progress: Progress
    ) -> Iterator[tuple[str, MessageInfo | str]]:
        groups = in_groups(map(self._paths[folder.id].__getitem__, handles), _size)
        read = in_order(lambda group: [*map(_info, group[0])], groups, jobs, lambda g: g[1])
        for done, info in enumerate(chain.from_iterable(read)):
            if not done % 500:
                progress(f"reading {folder.name}", done, len(handles))
            if info:
                yield handles[done], info

    def parcels(self, labelled: Iterable[tuple[int, Copy, str | None]]) -> Iterator[Parcel]:
        files = (File.at(self.place_of(copy), label, IN_MAILDIR) for _, copy, label in labelled)
        return file_parcels(files)

    def place_of(self, copy: Copy) -> str:
        return self._paths[copy.folder.id][copy.handle]

    def plan(self, key: int, copy: Copy, target: str) -> Plan:
        box = os.path.normpath(os.path.join(self.address, target))
        if not maildir.is_maildir(box) and target.startswith(".") and os.sep not in target:
            moving.subscribe(self.address, target[1:])
        return list(moving.planned(key, self.place_of(copy), box))

    def move(self, plans: Sequence[Plan], fail: Fail) -> list[bool]:
        return moving.carry_out([moving.Move(*plan) for plan in plans], fail)

    def settle(self, plans: Sequence[Plan]) -> list[bool]:
        return moving.settled([moving.Move(*plan) for plan in plans])

    def keep_only(self, keys: Container[int]) -> None:
        """It notes nothing."""

    def close(self) -> None:
        """It holds nothing open."""


def _size(path: str) -> int:
    return regular_size(path) or 0


def _info(path: str) -> MessageInfo | str | None:
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            data = expanded(file.read(min(status.st_size, MAX_DOCUMENT_BYTES) + 1))
        return MessageInfo.of(digest_of(from_bytes(data, path)) & int(KEY), status.st_mtime, data)
    except FileNotFoundError:
        return None
    except (OSError, InputError) as error:
        return problem(path, error)
