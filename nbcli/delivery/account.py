"""An account: its folders, what each is for, and the messages that are in them now."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import starmap
from typing import Any, NamedTuple, TypeAlias

from nbcli.delivery.journal import Journal, if_writable, read_record, write_record
from nbcli.documents import Batch, Receipt
from nbcli.documents.labels import label_key
from nbcli.documents.parsed import identities
from nbcli.errors import InputError
from nbcli.parallel import map_batches
from nbcli.readers import ReadOptions, maildir, split_source
from nbcli.readers.batches import IN_FOLDER, IN_MAILDIR, FilesParcel, in_groups
from nbcli.readers.maildir import Role
from nbcli.readers.streams import regular_size
from nbcli.store import files

# Marks: the Maildir flags that matter here, and letters for two IMAP keywords.
FLAGGED, ANSWERED, SEEN, JUNK, NOT_JUNK = "FRSjn"
_KEYWORDS = {b"$junk": JUNK, b"$notjunk": NOT_JUNK}
SEVERAL = "files of several documents"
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
    label: str  # empty if it is left out
    is_source: bool  # Otherwise only what is moved there counts, not what lies there.


class Message(NamedTuple):
    path: str
    folder: Folder
    marks: str


def is_junk_name(name: str) -> bool:
    """Of a label, or of a folder's path."""
    return maildir.role_of(maildir.shown_name(os.path.basename(name.rstrip(os.sep)))) is Role.JUNK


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
        known = {*classes, *(() if only is None else given)}
        # The class of spam is the first that has a name for it, or else that of a Junk folder.
        in_junk = (label for place, label in labels.items() if label and is_junk_name(place))
        junk_labels = [*filter(is_junk_name, [*given, *classes]), *in_junk, maildir.SPAM]
        self.spam = next(label for label in junk_labels if label != labels.get("."))
        # That of good mail is the inbox's, or else the only other one.
        others = sorted(known - {self.spam})
        self.ham = labels.get(".") or (others[0] if len(others) == 1 else maildir.HAM)
        self.classes = {self.ham, self.spam, *given} if only is None else known
        ignored = tuple(f"{names[self.path_of(p)]}/" for p in labels if labels[p] is None)
        self.folders: list[Folder] = []
        for path, name in names.items():
            place = self.place_of(path)
            role = Role.INBOX if path == inbox else maildir.role_of(name)
            usual = role.label and (self.spam if role is Role.JUNK else self.ham)
            label = labels.get(place, None if name.startswith(ignored) else usual)
            if labels.get(place) and role not in (Role.INBOX, Role.SENT):
                role = Role.JUNK if label == self.spam else Role.ARCHIVE  # The user vouches for it.
            label = label if label and label in self.classes else ""
            is_source = only is None or place in only
            self.folders.append(Folder(path, place, name, role, label, is_source))
        self.in_use = [folder for folder in self.folders if folder.label]
        self.junk_places = tuple(f.place for f in self.folders if f.role is Role.JUNK)

    def is_junk(self, places: Iterable[str]) -> bool:
        return any(place in self.junk_places for place in places)

    def may_be_trash(self, folder: Folder) -> bool:
        """If no folder has a trash's name, any of the user's own may be that."""
        return folder.role is Role.OWN and all(f.role is not Role.TRASH for f in self.folders)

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
        reported: list[str] = []
        before = self._index.setdefault("files", {})
        now: dict[str, dict[str, int]] = {}
        for folder in folders:
            known, marks = before.get(folder.place, {}), _mark_reader(folder.path)
            now[folder.place] = kept = {}
            for entry in maildir.each_message(folder.path):
                unique, _, info = entry.name.partition(":")
                message = Message(entry.path, folder, marks(info or unique))
                if key := known.get(unique):
                    kept[unique] = key
                    found.setdefault(key, []).append(message)
                else:
                    kept[unique] = _UNREADABLE
                    unread[entry.path] = message, unique
                    reported += [entry.path] if unique in known else []

        def report(receipt: Receipt) -> None:
            for problem in receipt.problems:
                if not problem.startswith(tuple(reported)):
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


class NamedAccount(NamedTuple):
    """An account as a command line gives it."""

    inbox: str
    labels: Labels
    is_whole: bool  # Otherwise only the labelled folders are sources.


def accounts_among(
    sources: Sequence[str], options: ReadOptions, is_fresh: bool
) -> tuple[list[NamedAccount], list[str], tuple[str, ...]]:
    """The accounts, and what remains of the sources and of `--ignore`."""
    rest, ignore = {source: split_source(source) for source in sources}, list(options.ignore)
    inboxes = (_inbox_meant(*parts, is_fresh) for parts in rest.values() if not options.lines)
    named = []
    for inbox in dict.fromkeys(filter(None, inboxes)):
        account, is_whole = Account(inbox, {}), False
        labels: dict[str, str | None] = {}
        for source, (label, path) in list(rest.items()):
            box, is_missing = maildir.maildir_of(path), not os.path.lexists(path)
            is_junk_to_come = is_missing and is_junk_name(path)
            if not label and (box or inbox_named(path)) == inbox:
                is_whole = True
            elif (box or is_missing) and (folder := account.folder_called(box or path)):
                labels[folder.place] = label or folder.label
            elif label and (is_junk_to_come or (box and is_junk_name(label) and not is_fresh)):
                labels[account.place_of(box or os.path.realpath(path))] = label
            else:
                continue
            del rest[source]
        for name in list(ignore):
            if ignored := account.folder_called(name):
                inside = (f for f in account.folders if f"{f.name}/".startswith(f"{ignored.name}/"))
                labels |= {folder.place: labels.get(folder.place) for folder in inside}
                ignore.remove(name)
        named.append(NamedAccount(inbox, labels, is_whole))
    if named and ignore and not rest:
        names = ", ".join(folder.name for folder in account.folders)
        raise InputError(f"--ignore {ignore[0]}: no such folder; there are {names}")
    return named, [source for source in sources if source in rest], tuple(ignore)


def _inbox_meant(label: str | None, path: str, is_fresh: bool) -> str | None:
    """A Maildir that was picked out and labelled, to start a model or by itself, is no account."""
    inbox, box = inbox_named(path), maildir.maildir_of(path)
    if not inbox or is_junk_name(inbox) or (is_fresh and box not in (inbox, None)):
        return None
    gets_mail = (
        os.path.basename(inbox).casefold() in maildir.INBOX_NAMES
        or os.path.exists(Journal(inbox).path)
        or len(maildir.folders_of(inbox)) > 1
    )
    return inbox if not label or (box and gets_mail) else None


class _WholeFilesParcel(FilesParcel):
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
    return starmap(_WholeFilesParcel, in_groups(held, lambda file: regular_size(file[0]) or 0))


def _mark_reader(box: str) -> Callable[[str], str]:
    """Gives the marks that the end of a file's name stands for in this folder."""
    names = maildir.keywords(box)
    marks = {letter: _KEYWORDS.get(name.lower(), "") for letter, name in names.items()}
    marks |= {flag: flag for flag in (FLAGGED, ANSWERED, SEEN)}
    return cache(lambda end: "".join(marks.get(flag, "") for flag in maildir.flags(f":{end}")))


def _read(batch: Batch) -> tuple[list[tuple[str, int]], list[str], list[str]]:
    """Each file's identity, then the senders and the recipients of those from Sent."""
    sent = batch.take([at for at, role in enumerate(batch.labels) if role == Role.SENT.value])
    fields = [field for content in sent.contents() for field in content.fields]
    keys = list(zip(batch.sources, identities(batch).tolist(), strict=True))
    return keys, addresses(fields, "from"), addresses(fields, "to", "cc", "bcc")


def _last_use(box: str) -> tuple[bool, float]:
    times = map(os.path.getmtime, maildir.message_folders(box))
    return any(maildir.each_message(box)), max(times, default=0)
