"""An account: its folders, what each is for, and the messages that are in them now."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from nbcli.delivery.journal import Journal, if_writable, read_record, write_record
from nbcli.delivery.mailboxes import parcels_of, read_keywords
from nbcli.documents import Batch, Receipt
from nbcli.documents.labels import label_key
from nbcli.documents.parsed import identities
from nbcli.errors import InputError
from nbcli.parallel import map_batches
from nbcli.readers import ReadOptions, maildir, split_source
from nbcli.readers.maildir import Role
from nbcli.store import files

# Marks: the Maildir flags that matter here, and letters for two IMAP keywords.
FLAGGED, ANSWERED, SEEN, JUNK, NOT_JUNK = "FRSjn"
_KEYWORDS = {b"$junk": JUNK, b"$notjunk": NOT_JUNK}
_INDEX = "nb-files.json"
_UNREADABLE = 0  # in place of an identity
_ADDRESS = r"""[^\s<>()",;:]+@[^\s<>()",;:]+"""


# By a folder's place. One without a label is left out.
Labels: TypeAlias = Mapping[str, str | None]
Fail: TypeAlias = Callable[[str], None]  # hears of a problem that stops nothing


class Folder(NamedTuple):
    path: str
    place: str  # its path from the inbox, by which the records know it
    name: str
    role: Role
    label: str | None  # None if it is left out
    is_source: bool  # Otherwise only what is moved there counts, not what lies there.


class Message(NamedTuple):
    path: str
    folder: Folder
    marks: str


def is_junk_name(name: str) -> bool:
    """Of a label, or of a folder's path."""
    return maildir.role_of(maildir.shown_name(os.path.basename(name))) is Role.JUNK


def addresses(fields: Iterable[tuple[str, str]], *names: str) -> list[str]:
    return re.findall(_ADDRESS, " ".join(value for name, value in fields if name in names).lower())


class Account:
    def __init__(
        self,
        inbox: str,
        labels: Labels,
        classes: Sequence[str] = (),
        only: Container[str] | None = None,
    ) -> None:
        """`labels` overrides the folders' roles, and `classes` are the model's.

        If the user named `only` some folders as sources, the others may bring no new class.
        """
        self.inbox = inbox
        names = maildir.folders_of(inbox)
        for place in labels:  # Some may lie elsewhere, or not be there yet.
            names.setdefault(self.path_of(place), maildir.shown_name(os.path.basename(place)))
        given = [label for label in labels.values() if label]
        in_junk = (label for place, label in labels.items() if label and is_junk_name(place))
        junk_labels = [*filter(is_junk_name, [*given, *classes]), *in_junk, maildir.SPAM]
        self.spam = next(label for label in junk_labels if label != labels.get("."))
        known = {*classes, *(() if only is None else given)}
        others = sorted(known - {self.spam})
        self.ham = labels.get(".") or (others[0] if len(others) == 1 else maildir.HAM)
        self.classes = {self.ham, self.spam, *given} if only is None else known
        self.folders: list[Folder] = []
        for path, name in names.items():
            place = self.place_of(path)
            role = Role.INBOX if path == inbox else maildir.role_of(name)
            label = labels.get(place, role.label and (self.spam if role is Role.JUNK else self.ham))
            if labels.get(place) and role not in (Role.INBOX, Role.SENT):
                role = Role.JUNK if label == self.spam else Role.ARCHIVE  # The user vouches for it.
            label = label if label in self.classes else None
            self.folders.append(Folder(path, place, name, role, label, not only or place in only))
        self.in_use = [folder for folder in self.folders if folder.label]

    def path_of(self, place: str) -> str:
        return os.path.normpath(os.path.join(self.inbox, place))

    def place_of(self, path: str) -> str:
        return os.path.relpath(path, self.inbox)

    def folder_called(self, name: str) -> Folder | None:
        """By its path, its path from the inbox, or its name."""
        paths = os.path.realpath(os.path.expanduser(name)), self.path_of(name)
        named = (f for f in self.folders if f.path in paths or label_key(f.name) == label_key(name))
        return next(named, None)

    def junk(self) -> str:
        """Of several, the one that was used last. Without any, where it would be."""
        if found := [f.path for f in self.in_use if f.role is Role.JUNK]:
            return max(found, key=_last_use)
        is_beside = os.path.basename(self.inbox).casefold() == "inbox"
        is_nested = any(not folder.place.startswith(".") for folder in self.folders)
        return self.path_of("../Junk" if is_beside else "Junk" if is_nested else ".Junk")

    def messages(
        self, folders: Sequence[Folder], jobs: int | None, fail: Fail, remember: bool
    ) -> dict[int, list[Message]]:
        """The copies of each message, by its identity. Only files not seen before are opened.

        `fail` hears of an unreadable file only until it is remembered.
        """
        found: dict[int, list[Message]] = {}
        unread: dict[str, tuple[Message, str]] = {}
        before = self._index.setdefault("files", {})
        now: dict[str, dict[str, int]] = {}
        for folder in folders:
            known, marks = before.get(folder.place, {}), _Marks(folder.path)
            now[folder.place] = kept = {}
            for entry in maildir.messages(folder.path):
                unique, _, info = entry.name.partition(":")
                message = Message(entry.path, folder, marks[f":{info}" if info else unique])
                if key := known.get(unique):
                    kept[unique] = key
                    found.setdefault(key, []).append(message)
                else:
                    kept[unique] = _UNREADABLE
                    unread[entry.path] = message, unique

        reported = tuple(
            p for p, (m, name) in unread.items() if name in before.get(m.folder.place, ())
        )

        def report(receipt: Receipt) -> None:
            for problem in receipt.problems:
                if not problem.startswith(reported):
                    fail(problem)

        labelled = ((path, message.folder.role.value) for path, (message, _) in unread.items())
        for keys, own, recipients in map_batches(_read, parcels_of(labelled), jobs, report):
            for path, key in keys:
                message, unique = unread[path]
                now[message.folder.place][unique] = key
                found.setdefault(key, []).append(message)
            for name, people in ("own", own), ("recipients", recipients):
                self._index.setdefault(name, {}).update(dict.fromkeys(people))
        if remember and any(before.get(place) != kept for place, kept in now.items()):
            places = {folder.place for folder in self.folders}
            self._index["files"] = {p: kept for p, kept in (before | now).items() if p in places}
            with if_writable(), files.locked(path := os.path.join(self.inbox, _INDEX)):
                write_record(path, self._index)
        return found

    def has_written_to(self, fields: Sequence[tuple[str, str]]) -> bool:
        """Whether a message's sender is among Sent's recipients. Spam often poses as the user."""
        own = [*self._index.get("own", ()), *addresses(fields, "delivered-to", "x-original-to")]
        return any(
            sender in self._index.get("recipients", ()) and sender not in own
            for sender in addresses(fields, "from")[-1:]  # The name before it may look like one.
        )

    @cached_property
    def _index(self) -> dict[str, Any]:
        """It only spares reading the files again, so a damaged one is made anew."""
        with suppress(InputError, PermissionError):
            return read_record(os.path.join(self.inbox, _INDEX), "")
        return {}


def inbox_named(path: str) -> str | None:
    """The inbox of the account that a path is a folder of, or that it holds."""
    box = maildir.maildir_of(path) or maildir.inbox_in(os.path.realpath(path))
    return box and maildir.inbox_of(box)


def accounts_among(
    sources: Sequence[str], options: ReadOptions, is_fresh: bool
) -> tuple[list[tuple[str, Labels, bool]], list[str], tuple[str, ...]]:
    """Each account's inbox, its labels, and whether all of it is meant; then what remains of the
    sources and of `--ignore`. A labelled Maildir that stands alone is a collection, not an account.
    """
    rest, ignore = {source: split_source(source) for source in sources}, list(options.ignore)
    accounts: list[tuple[str, Labels, bool]] = []
    for source, (label, path) in list(rest.items()):
        inbox = None if options.lines or source not in rest else inbox_named(path)
        if not inbox or is_junk_name(inbox):
            continue
        account = Account(inbox, {})
        is_inbox = (
            maildir.maildir_of(path) == inbox
            if label
            else maildir.maildir_of(path) in (inbox, None)
        )
        is_alone = len(account.folders) == 1 and not os.path.exists(Journal(inbox).path)
        if label and is_alone and os.path.basename(inbox).casefold() not in maildir.INBOX_NAMES:
            continue
        if not is_inbox and (is_fresh or not maildir.maildir_of(path)):
            continue
        labels: dict[str, str | None] = {}
        is_whole = False
        for other, (label, path) in list(rest.items()):
            box = maildir.maildir_of(path)
            if not label and (box or inbox_named(path)) == inbox:
                is_whole = True
            elif (
                folder := account.folder_called(box or path)
                if box or not os.path.lexists(path)
                else None
            ):
                labels[folder.place] = label or folder.label
            elif label and is_junk_name(label) and (not is_fresh if box else _is_coming(path)):
                labels[account.place_of(box or os.path.realpath(path))] = label
            else:
                continue
            del rest[other]
        for name in list(ignore):
            if ignored := account.folder_called(name):
                inside = (f for f in account.folders if f"{f.name}/".startswith(f"{ignored.name}/"))
                labels |= {folder.place: labels.get(folder.place) for folder in inside}
                ignore.remove(name)
        accounts.append((inbox, labels, is_whole))
    if accounts and ignore and not rest:
        names = ", ".join(folder.name for folder in account.folders)
        raise InputError(f"--ignore {ignore[0]}: no such folder; there are {names}")
    return accounts, [source for source in sources if source in rest], tuple(ignore)


def _is_coming(path: str) -> bool:
    """Whether it is a Junk that nothing has been put into yet."""
    return not os.path.lexists(path) and is_junk_name(os.path.normpath(path))


class _Marks(dict[str, str]):
    """The marks that the end of a file's name stands for in one folder."""

    def __init__(self, folder: str) -> None:
        names = read_keywords(folder)
        self._meanings = {letter: _KEYWORDS.get(name.lower(), "") for letter, name in names.items()}
        self._meanings |= {flag: flag for flag in (FLAGGED, ANSWERED, SEEN)}

    def __missing__(self, name: str) -> str:
        marks = self[name] = "".join(self._meanings.get(flag, "") for flag in maildir.flags(name))
        return marks


def _read(batch: Batch) -> tuple[list[tuple[str, int]], list[str], list[str]]:
    """Each file's identity, then the senders and the recipients of those from Sent."""
    sent = batch.take([at for at, role in enumerate(batch.labels) if role == Role.SENT.value])
    fields = [field for content in sent.contents() for field in content.fields]
    keys = list(zip(batch.sources, identities(batch).tolist(), strict=True))
    return keys, addresses(fields, "from"), addresses(fields, "to", "cc", "bcc")


def _last_use(box: str) -> tuple[bool, float]:
    times = map(os.path.getmtime, maildir.message_folders(box))
    return bool(maildir.messages(box)), max(times, default=0)
